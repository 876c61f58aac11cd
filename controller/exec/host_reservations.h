#ifndef RAILCHECK_CONTROLLER_EXEC_HOST_RESERVATIONS_H_
#define RAILCHECK_CONTROLLER_EXEC_HOST_RESERVATIONS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/exec/commands.h"
#include "controller/exec/fleet.h"
#include "controller/store/store.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/upkeep.pb.h"

namespace railcheck {

// Which hosts are spoken for, as far as the agents cannot tell: those that an operator holds, and
// those that `busy_command` lists.
class HostReservations {
 public:
  // The references must outlive this.
  HostReservations(const Fabric& fabric, Store& store, Commands& commands, const Clock& clock)
      : fabric_(fabric),
        store_(store),
        commands_(commands),
        clock_(clock),
        holds_(fabric.hosts().size()),
        listed_(fabric.hosts().size()) {}

  absl::Status Load();

  // Each takes a Slurm host list, and changes nothing if it fails.
  absl::Status Hold(const std::string& hosts, const std::string& reason);
  absl::Status Release(const std::string& hosts);
  const v1::HostMarks& held() const { return held_; }
  // Null if the host is not held.
  const v1::HostMark* HoldOf(HostId host) const { return holds_[host]; }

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
  absl::StatusOr<std::vector<std::string>> NamesIn(const std::string& hosts, bool must_exist) const;
  absl::Status Replace(v1::HostMarks held);
  void Index();
  absl::Status TakeListing(const absl::StatusOr<std::string>& output);

  const Fabric& fabric_;
  Store& store_;
  Commands& commands_;
  const Clock& clock_;
  v1::HostMarks held_;
  std::vector<const v1::HostMark*> holds_;  // By host.
  std::vector<bool> listed_;
  std::string failure_;
  bool asking_ = false;
  absl::Time asked_ = absl::InfinitePast();
  absl::Time listed_at_ = absl::InfinitePast();
  absl::Time answer_began_ = absl::InfinitePast();
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_HOST_RESERVATIONS_H_
