#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_SCOPE_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_SCOPE_H_

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/model/schedule.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// What a retest has left to do.
struct Focus {
  std::set<PortId> ports;
  std::set<UplinkId> uplinks;
  std::map<v1::Pattern, Schedule> pairs;  // Of each matrix.
};

// The ports that a run is about, and those that it borrows as partners for them.
class Scope {
 public:
  // `hosts` is a Slurm host list and `rails` a list such as "0,2-3". Empty means all. Excluded
  // hosts are never selected.
  static absl::StatusOr<Scope> Select(const Fabric& fabric, const std::string& hosts,
                                      const std::string& rails);

  static Scope OfPair(const Fabric& fabric, PortId a, PortId b);

  // `list` is as ExpandPartList takes it. The subjects are the cables of those parts, and the
  // uplinks of each leaf that serves only the named hosts or rails.
  static absl::StatusOr<Scope> OfParts(const Fabric& fabric, const std::string& list);

  // A scope of parts borrows ports, and not whole hosts. Some may be of its own hosts.
  void BorrowPorts(const Fabric& fabric, const std::set<PortId>& ports);

  // A run on one host has nobody to talk to. This borrows up to two of the `available` hosts for
  // it, leaf-mates first, and returns whether it got all that the fabric could offer.
  bool BorrowPartners(const Fabric& fabric, const std::function<bool(HostId)>& available);

  // Borrows `available` leaf-mates until each subject has two to talk to, as far as there are any.
  void BorrowLeafMates(const Fabric& fabric, const std::function<bool(HostId)>& available);

  // Takes out those subjects, and gives back all that was borrowed. No subject need be left.
  void Drop(const Fabric& fabric, const std::function<bool(HostId)>& unwanted);

  // Takes out those ports, and each subject that has no other. They are not borrowed either.
  void LeaveOut(const Fabric& fabric, const std::set<PortId>& ports);

  bool IsSubject(PortId port) const { return roles_[port] == Role::kSubject; }
  bool Includes(PortId port) const { return roles_[port] != Role::kOutside; }

  // As PartName writes them. Empty, unless it is a scope of parts.
  const std::set<std::string>& parts() const { return parts_; }
  bool has_parts() const { return !parts_.empty(); }
  // Of those parts. A run that has learned the links cannot tell which of a switch's uplinks is
  // the named one, and so takes them all.
  const std::set<UplinkId>& NamedUplinks(const Fabric& fabric) const;
  // Whether one of the part's cables is a subject port or a named uplink.
  bool Concerns(const Fabric& fabric, const Part& part) const;

  // Such a run leaves the uplinks to whoever else is using them.
  bool IsOfOneHost() const { return subject_hosts_.size() < 2 && uplinks_.empty(); }
  // Whether no host takes part.
  bool empty() const { return subject_hosts_.empty() && borrowed_hosts_.empty(); }

  // Without a focus, everything is due.
  void SetFocus(Focus focus) { focus_ = std::make_shared<const Focus>(std::move(focus)); }
  const Focus* focus() const { return focus_.get(); }
  bool IsDue(PortId port) const {
    return IsSubject(port) && (!focus_ || focus_->ports.contains(port));
  }
  Scope WithoutFocus() const;

  const std::vector<HostId>& subject_hosts() const { return subject_hosts_; }
  const std::vector<HostId>& borrowed_hosts() const { return borrowed_hosts_; }
  const std::vector<int>& rails() const { return rails_; }
  std::vector<HostId> AllHosts() const;
  std::vector<PortId> AllPorts() const;

 private:
  enum class Role : uint8_t { kOutside, kBorrowed, kSubject };

  void Assign(const Fabric& fabric, HostId host, Role role);

  void Borrow(const Fabric& fabric, HostId host);

  std::vector<Role> roles_;
  std::set<PortId> left_out_;
  std::vector<HostId> subject_hosts_;
  std::vector<HostId> borrowed_hosts_;
  std::vector<int> rails_;
  std::set<std::string> parts_;
  std::set<UplinkId> uplinks_;
  std::set<UplinkId> sibling_uplinks_;  // Those, and all others of the switches below them.
  std::shared_ptr<const Focus> focus_;
};

// The uplinks that lie on a shortest path between two of the scope's ports, and in its focus. In a
// scope of parts, only the named ones.
std::vector<UplinkId> UplinksInScope(const Fabric& fabric, const Scope& scope);

// Whether some of the scope's ports reach each other over links that the fabric file does not name.
bool HasUnknownUplinks(const Fabric& fabric, const Scope& scope);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_SCOPE_H_
