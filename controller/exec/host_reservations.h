#ifndef RAILCHECK_CONTROLLER_EXEC_HOST_RESERVATIONS_H_
#define RAILCHECK_CONTROLLER_EXEC_HOST_RESERVATIONS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/exec/commands.h"
#include "controller/exec/fleet.h"
#include "controller/store/store.h"
#include "controller/topology/fabric.h"
#include "controller/topology/part_names.h"
#include "railcheck/v1/operator.pb.h"
#include "railcheck/v1/upkeep.pb.h"

namespace railcheck {

// What is spoken for, as far as the agents cannot tell: the hosts and parts that an operator holds,
// and the hosts that `busy_command` lists.
class HostReservations {
 public:
  // The references must outlive this.
  HostReservations(const Fabric& fabric, Store& store, Commands& commands, const Clock& clock)
      : fabric_(fabric),
        store_(store),
        commands_(commands),
        clock_(clock),
        holds_(fabric.hosts().size()),
        port_holds_(fabric.ports().size()),
        listed_(fabric.hosts().size()) {}

  absl::Status Load();

  // Each takes a list of hosts and parts, and changes nothing if it fails.
  absl::Status Hold(const v1::HoldRequest& request);
  absl::Status Release(const std::string& parts);
  // Drops the holds that are over. Returns whether there was any.
  bool Expire();
  absl::Time next_expiry() const { return next_expiry_; }  // By the time of day.

  const v1::HostMarks& held() const { return held_; }
  // Null if the host is not held.
  const v1::HostMark* HoldOf(HostId host) const { return holds_[host]; }
  // Whether the part is held, or is a cable of a host, a switch or a rail that is.
  bool IsHeld(const Part& part) const;
  // These two pass over the holds on the `lifted` parts.
  // A hold, other than its host's, that keeps runs off the port; or null.
  const v1::PartHold* HoldOnPort(PortId port, const std::set<std::string>& lifted) const;
  // The switches that have an uplink which is held, or leads to a held switch.
  std::set<std::string> SwitchesBelowHolds(const std::set<std::string>& lifted) const;

  // Runs `busy_command`, unless there is none or it is running.
  void Ask();
  // The same, once `interval` has passed since the last one began. Returns when to call it again,
  // or else when the command ends.
  absl::Time AskEvery(absl::Duration interval);
  // Whether a command that was started then, or later, has ended. True if there is none.
  bool HasAnswerSince(absl::Time time) const;
  // Why the last one failed, or "".
  const std::string& failure() const { return failure_; }
  // By the last one that succeeded.
  bool IsListed(HostId host) const { return listed_[host]; }
  absl::Time listed_at() const { return listed_at_; }

 private:
  absl::Status Replace(v1::HostMarks held);
  void Index();
  void IndexPart(const v1::PartHold& hold);
  absl::Status TakeListing(const absl::StatusOr<std::string>& output);

  const Fabric& fabric_;
  Store& store_;
  Commands& commands_;
  const Clock& clock_;
  v1::HostMarks held_;
  std::vector<const v1::HostMark*> holds_;  // By host.
  std::vector<std::vector<const v1::PartHold*>> port_holds_;
  std::set<Part> held_parts_;                                 // With their cables.
  std::map<std::string, std::set<std::string>> below_holds_;  // By held part.
  absl::Time next_expiry_ = absl::InfiniteFuture();
  std::vector<bool> listed_;
  std::string failure_;
  bool asking_ = false;
  absl::Time asked_ = absl::InfinitePast();
  absl::Time listed_at_ = absl::InfinitePast();
  absl::Time answer_began_ = absl::InfinitePast();
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_HOST_RESERVATIONS_H_
