#include "controller/topology/scope.h"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/host_list.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr size_t kBorrowedHosts = 2;

absl::StatusOr<std::vector<int>> SelectRails(const Fabric& fabric, const std::string& list) {
  const int last_rail = fabric.rail_count() - 1;
  const std::string ranges = list.empty() ? absl::StrFormat("0-%d", last_rail) : list;
  std::set<int> rails;
  for (const absl::string_view range : absl::StrSplit(ranges, ',')) {
    const std::vector<absl::string_view> ends = absl::StrSplit(range, absl::MaxSplits('-', 1));
    int first = 0;
    int last = 0;
    if (!absl::SimpleAtoi(ends.front(), &first) || !absl::SimpleAtoi(ends.back(), &last) ||
        first > last || last > last_rail) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "--rails: '%s' is not a rail or a range of rails; this fabric has 0 to %d, written as "
          "0,2-3",
          Printable(range), last_rail));
    }
    for (int rail = first; rail <= last; ++rail) rails.insert(rail);
  }
  return std::vector<int>(rails.begin(), rails.end());
}

absl::StatusOr<std::set<HostId>> SelectHosts(const Fabric& fabric, const std::string& list) {
  std::vector<std::string> names;
  if (list.empty()) {
    for (const Host& host : fabric.hosts()) names.push_back(host.name);
  } else {
    ASSIGN_OR_RETURN(names, ExpandHostList(list));
  }
  std::set<HostId> hosts;
  for (const std::string& name : names) {
    const HostId host = fabric.MatchHost(name);
    if (host == kNone)
      return absl::InvalidArgumentError(
          absl::StrCat("--hosts: ", NoSuchHost(fabric, name).message()));
    if (!fabric.IsExcluded(host)) hosts.insert(host);
  }
  if (hosts.empty()) {
    return absl::InvalidArgumentError(
        "--hosts: every host named is excluded; take it out of `exclude` in the fabric file");
  }
  return hosts;
}

// How good a partner `other` is for `host`: a point for each pair of ports that can talk, and more
// where no uplink lies between them.
int Affinity(const Fabric& fabric, HostId host, HostId other) {
  int points = 0;
  for (const PortId port : fabric.host(host).ports) {
    int best = 0;
    for (const PortId partner : fabric.host(other).ports) {
      if (!fabric.CanReach(port, partner)) continue;
      const bool as_fast = fabric.port(partner).rate_bps >= fabric.port(port).rate_bps;
      best =
          std::max(best, 1 + (fabric.UplinkHops(port, partner) == 0 ? 1 : 0) + (as_fast ? 2 : 0));
    }
    points += best;
  }
  return points;
}

// Those that a run on the whole fabric would test. All, if cables have yet to find their rails.
std::set<UplinkId> TestableUplinks(const Fabric& fabric, const Scope& whole) {
  const std::vector<UplinkId> crossed = UplinksInScope(fabric, whole);
  std::set<UplinkId> uplinks(crossed.begin(), crossed.end());
  const bool is_unbound = std::ranges::any_of(fabric.ports(), [&](const Port& port) {
    return port.leaf == kNone && !fabric.host(port.host).leaves.empty();
  });
  for (UplinkId id = 0; is_unbound && id < std::ssize(fabric.uplinks()); ++id) uplinks.insert(id);
  return uplinks;
}

// Of the leaves that have two hosts or more, and no port of the whole fabric but these.
std::vector<UplinkId> UplinksServingOnly(const Fabric& fabric, const Scope& whole,
                                         const std::set<PortId>& ports) {
  std::vector<UplinkId> uplinks;
  for (SwitchId leaf = 0; leaf < std::ssize(fabric.switches()); ++leaf) {
    std::set<HostId> hosts;
    bool has_other = false;
    for (const PortId port : PortsAt(fabric, leaf)) {
      if (!whole.Includes(port)) continue;
      hosts.insert(fabric.port(port).host);
      has_other |= !ports.contains(port);
    }
    if (has_other || hosts.size() < 2) continue;
    for (const LinkId link : fabric.node(leaf).links_out)
      uplinks.push_back(fabric.PartOf(link).index);
  }
  return uplinks;
}

}  // namespace

absl::StatusOr<Scope> Scope::Select(const Fabric& fabric, const std::string& hosts,
                                    const std::string& rails) {
  Scope scope;
  scope.roles_.assign(fabric.ports().size(), Role::kOutside);
  ASSIGN_OR_RETURN(scope.rails_, SelectRails(fabric, rails));
  ASSIGN_OR_RETURN(const std::set<HostId> selected, SelectHosts(fabric, hosts));
  for (const HostId host : selected) {
    scope.Assign(fabric, host, Role::kSubject);
    const std::vector<PortId>& ports = fabric.host(host).ports;
    if (std::ranges::any_of(ports, [&](PortId id) { return scope.IsSubject(id); })) {
      scope.subject_hosts_.push_back(host);
    }
  }
  if (scope.subject_hosts_.empty()) {
    return absl::InvalidArgumentError("none of these hosts has one of these rails; widen --rails");
  }
  return scope;
}

Scope Scope::OfPair(const Fabric& fabric, PortId a, PortId b) {
  Scope scope;
  scope.roles_.assign(fabric.ports().size(), Role::kOutside);
  scope.roles_[a] = scope.roles_[b] = Role::kSubject;
  scope.subject_hosts_ = {fabric.port(std::min(a, b)).host, fabric.port(std::max(a, b)).host};
  const std::set<int> rails = {fabric.port(a).rail, fabric.port(b).rail};
  scope.rails_.assign(rails.begin(), rails.end());
  return scope;
}

absl::StatusOr<Scope> Scope::OfParts(const Fabric& fabric, const std::string& list) {
  const auto refuse = [](absl::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat("--parts: ", why));
  };
  const absl::StatusOr<std::vector<std::string>> names = ExpandPartList(fabric, list);
  if (!names.ok()) return refuse(names.status().message());
  ASSIGN_OR_RETURN(const Scope whole, Select(fabric, "", ""));
  const std::set<UplinkId> testable = TestableUplinks(fabric, whole);
  Scope scope;
  scope.roles_.assign(fabric.ports().size(), Role::kOutside);
  std::set<PortId> of_hosts;  // Named other than by their leaf.
  std::set<HostId> hosts;
  std::set<int> rails;
  for (const std::string& name : *names) {
    const std::optional<Part> part = FindPart(fabric, name);
    if (!part && !IsLearnedName(name)) return refuse(NoSuchPart(fabric, name).message());
    const HostId host = part ? HostOf(fabric, *part) : kNone;
    if (host != kNone && fabric.IsExcluded(host)) continue;
    Cables cables =
        part ? CablesOf(fabric, {*part}) : CablesOf(fabric, UplinksNamedBy(fabric, name));
    if (part && part->kind == Part::Kind::kSwitch) {
      for (const PortId port : PortsAt(fabric, part->index)) cables.ports.insert(port);
    } else {
      of_hosts.insert(cables.ports.begin(), cables.ports.end());
    }
    std::erase_if(cables.ports, [&](PortId port) { return !whole.Includes(port); });
    std::erase_if(cables.uplinks, [&](UplinkId uplink) { return !testable.contains(uplink); });
    if (cables.empty())
      return refuse(absl::StrCat("no path between two hosts crosses ", Quoted(name),
                                 "; see `exclude`, `planes` and the cabling in the fabric file"));
    scope.parts_.insert(Printable(name));
    scope.uplinks_.insert(cables.uplinks.begin(), cables.uplinks.end());
    for (const PortId port : cables.ports) {
      scope.roles_[port] = Role::kSubject;
      hosts.insert(fabric.port(port).host);
      rails.insert(fabric.port(port).rail);
    }
  }
  if (!scope.has_parts())
    return refuse("every host named is excluded; take it out of `exclude` in the fabric file");
  scope.subject_hosts_.assign(hosts.begin(), hosts.end());
  scope.rails_.assign(rails.begin(), rails.end());
  for (const UplinkId uplink : UplinksServingOnly(fabric, whole, of_hosts)) {
    if (testable.contains(uplink)) scope.uplinks_.insert(uplink);
  }
  std::set<SwitchId> below;
  for (const UplinkId uplink : scope.uplinks_) below.insert(fabric.uplinks()[uplink].lower);
  for (const UplinkId uplink : testable) {
    if (below.contains(fabric.uplinks()[uplink].lower)) scope.sibling_uplinks_.insert(uplink);
  }
  return scope;
}

void Scope::BorrowPorts(const Fabric& fabric, const std::set<PortId>& ports) {
  Drop(fabric, [](HostId) { return false; });
  std::set<HostId> hosts;
  for (const PortId port : ports) {
    roles_[port] = Role::kBorrowed;
    hosts.insert(fabric.port(port).host);
  }
  for (const HostId host : subject_hosts_) hosts.erase(host);
  borrowed_hosts_.assign(hosts.begin(), hosts.end());
}

const std::set<UplinkId>& Scope::NamedUplinks(const Fabric& fabric) const {
  const bool is_learned =
      !uplinks_.empty() && IsLearnedName(PartName(fabric, Part::Uplink(*uplinks_.begin())));
  return is_learned ? sibling_uplinks_ : uplinks_;
}

bool Scope::Concerns(const Fabric& fabric, const Part& part) const {
  const Cables cables = CablesOf(fabric, {part});
  const std::set<UplinkId>& named = NamedUplinks(fabric);
  return std::ranges::any_of(cables.uplinks, [&](UplinkId id) { return named.contains(id); }) ||
         (part.kind != Part::Kind::kUplinkGroup &&
          std::ranges::any_of(cables.ports, [&](PortId id) { return IsSubject(id); }));
}

bool Scope::BorrowPartners(const Fabric& fabric, const std::function<bool(HostId)>& available) {
  if (subject_hosts_.size() != 1) return true;
  Drop(fabric, [](HostId) { return false; });

  const HostId subject = subject_hosts_.front();
  std::vector<std::pair<int, HostId>> ranked;
  for (HostId host = 0; host < std::ssize(fabric.hosts()); ++host) {
    const int affinity = fabric.IsExcluded(host) ? 0 : Affinity(fabric, subject, host);
    if (affinity > 0) ranked.emplace_back(-affinity, host);
  }
  std::ranges::sort(ranked);
  for (const auto& [rank, host] : ranked) {
    if (borrowed_hosts_.size() == kBorrowedHosts || !available(host)) continue;
    Borrow(fabric, host);
  }
  return borrowed_hosts_.size() == std::min(kBorrowedHosts, ranked.size());
}

void Scope::BorrowLeafMates(const Fabric& fabric, const std::function<bool(HostId)>& available) {
  const int count = fabric.hosts().size();
  std::vector<bool> taken(count);
  for (const HostId host : AllHosts()) taken[host] = true;
  for (const HostId subject : subject_hosts_) {
    // Without cabling, neighbours in the host list are the likeliest to share a leaf.
    const std::vector<SwitchId>& leaves = fabric.host(subject).leaves;
    std::vector<std::tuple<bool, int, HostId>> mates;
    for (HostId host = 0; host < count; ++host) {
      const std::vector<SwitchId>& others = fabric.host(host).leaves;
      const bool is_mate = leaves.empty()
                               ? Affinity(fabric, subject, host) > 0
                               : std::find_first_of(leaves.begin(), leaves.end(), others.begin(),
                                                    others.end()) != leaves.end();
      if (is_mate && host != subject &&
          (taken[host] || (!fabric.IsExcluded(host) && available(host))))
        mates.emplace_back(!taken[host] && !leaves.empty(), std::abs(host - subject), host);
    }
    std::ranges::sort(mates);
    mates.resize(std::min(mates.size(), kBorrowedHosts));
    for (const auto& [is_new, distance, host] : mates) {
      if (!taken[host]) Borrow(fabric, host);
      taken[host] = true;
    }
  }
  if (borrowed_hosts_.empty()) BorrowPartners(fabric, available);
}

void Scope::Drop(const Fabric& fabric, const std::function<bool(HostId)>& unwanted) {
  borrowed_hosts_.clear();
  std::ranges::replace(roles_, Role::kBorrowed, Role::kOutside);
  std::erase_if(subject_hosts_, [&](HostId host) {
    if (!unwanted(host)) return false;
    Assign(fabric, host, Role::kOutside);
    return true;
  });
}

void Scope::LeaveOut(const Fabric& fabric, const std::set<PortId>& ports) {
  left_out_.insert(ports.begin(), ports.end());
  for (const PortId port : ports) roles_[port] = Role::kOutside;
  Drop(fabric, [&](HostId host) {
    return std::ranges::none_of(fabric.host(host).ports, [&](PortId id) { return IsSubject(id); });
  });
}

void Scope::Borrow(const Fabric& fabric, HostId host) {
  borrowed_hosts_.push_back(host);
  Assign(fabric, host, Role::kBorrowed);
}

Scope Scope::WithoutFocus() const {
  Scope whole = *this;
  whole.focus_ = nullptr;
  return whole;
}

std::vector<HostId> Scope::AllHosts() const {
  std::vector<HostId> hosts = subject_hosts_;
  hosts.insert(hosts.end(), borrowed_hosts_.begin(), borrowed_hosts_.end());
  return hosts;
}

std::vector<PortId> Scope::AllPorts() const {
  std::vector<PortId> ports;
  for (PortId port = 0; port < std::ssize(roles_); ++port) {
    if (Includes(port)) ports.push_back(port);
  }
  return ports;
}

void Scope::Assign(const Fabric& fabric, HostId host, Role role) {
  for (const PortId port : fabric.host(host).ports) {
    if (std::ranges::binary_search(rails_, fabric.port(port).rail) && !left_out_.contains(port)) {
      roles_[port] = role;
    }
  }
}

std::vector<UplinkId> UplinksInScope(const Fabric& fabric, const Scope& scope) {
  if (scope.IsOfOneHost()) return {};
  std::map<int, std::set<SwitchId>> planes;
  for (const PortId id : scope.AllPorts()) {
    if (fabric.port(id).leaf != kNone) planes[fabric.port(id).plane].insert(fabric.port(id).leaf);
  }
  std::vector<bool> used(fabric.uplinks().size());
  for (const auto& [plane, members] : planes) {
    const std::vector<SwitchId> leaves(members.begin(), members.end());
    // The two leaves that use one uplink mostly use the next too, which saves a search.
    std::pair<SwitchId, SwitchId> users(leaves.front(), leaves.front());
    for (UplinkId uplink = 0; uplink < std::ssize(used); ++uplink) {
      if (fabric.LiesBetween(fabric.Upward(uplink), users.first, users.second)) used[uplink] = true;
      if (used[uplink]) continue;
      fabric.ForEachLeafPairAcross(fabric.Upward(uplink), leaves, [&](SwitchId from, SwitchId to) {
        users = {from, to};
        used[uplink] = true;
        return false;
      });
    }
  }
  const std::set<UplinkId>& named = scope.NamedUplinks(fabric);
  std::vector<UplinkId> uplinks;
  for (UplinkId uplink = 0; uplink < std::ssize(used); ++uplink) {
    if (scope.has_parts() && !named.contains(uplink)) continue;
    if (used[uplink] && (scope.focus() == nullptr || scope.focus()->uplinks.contains(uplink)))
      uplinks.push_back(uplink);
  }
  return uplinks;
}

bool HasUnknownUplinks(const Fabric& fabric, const Scope& scope) {
  if (scope.has_parts()) return false;  // They cannot be among those.
  std::map<int, PortId> first_of_plane;
  for (const PortId port : scope.AllPorts()) {
    const PortId first = first_of_plane.emplace(fabric.port(port).plane, port).first->second;
    if (first != port && fabric.UplinkHops(first, port) == kNone)
      return scope.subject_hosts().size() > 1;
  }
  return false;
}

}  // namespace railcheck
