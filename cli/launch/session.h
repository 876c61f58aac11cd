#ifndef RAILCHECK_CLI_LAUNCH_SESSION_H_
#define RAILCHECK_CLI_LAUNCH_SESSION_H_

#include <poll.h>

#include <array>
#include <map>
#include <memory>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "cli/launch/child.h"
#include "cli/launch/launcher.h"

namespace railcheck {

// How far the launch on one host has come.
struct HostLaunch {
  enum class Stage { kWaiting, kEntered, kStarted, kAttached, kFailed, kToBeRetried };

  Stage stage = Stage::kWaiting;
  absl::Time started;
  std::string dials;
  std::string said;  // Its last line.
  std::string reason;

  bool is_settled() const { return stage == Stage::kAttached || stage == Stage::kFailed; }
};

using HostLaunches = std::map<std::string, HostLaunch>;

// A delivery in progress: feeds the ssh or the srun, and follows its hosts by what they print.
class Session {
 public:
  // `tarball`, `launches` and `log` must outlive it. Hosts have `patience` to attach.
  Session(Delivery delivery, std::unique_ptr<Child> child, std::string briefing,
          absl::string_view tarball, absl::Duration patience, HostLaunches& launches,
          std::ostream& log);

  std::array<pollfd, 2> Interests() const;
  void Exchange();
  // Call several times a second, with the hosts that the controller has.
  void Advance(const std::set<std::string>& attached);
  // Tells the hosts to clean up and leave.
  void Dismiss();

  bool is_copying() const { return !dismissed_ && HasHostUpTo(HostLaunch::Stage::kEntered); }
  bool ended() const { return child_ == nullptr; }

 private:
  bool HasHostUpTo(HostLaunch::Stage stage) const;
  bool has_input() const { return !briefing_.empty() || !tarball_.empty() || !roll_call_.empty(); }
  void TakeOutput(const std::string& text);
  void TakeLine(absl::string_view line);
  void TakeOwnLine(absl::string_view line);
  void TakeHostLine(const std::string& host, absl::string_view line);
  void Fail(HostLaunch& launch, const std::string& reason) const;
  void CallRoll(const std::set<std::string>& attached);
  void End();

  const Delivery delivery_;
  const absl::Duration patience_;
  const absl::Time began_;
  HostLaunches& launches_;
  std::ostream& log_;
  std::unique_ptr<Child> child_;

  // What is still to be sent, in this order.
  std::string briefing_;
  absl::string_view tarball_;
  std::string roll_call_;

  std::string last_roll_call_;
  absl::Time roll_call_due_ = absl::InfinitePast();
  std::string unfinished_line_;
  std::map<int, std::string> host_of_task_;
  std::string own_complaint_;  // Of the ssh or the srun itself.
  bool has_entered_ = false;
  bool is_worth_retrying_ = false;
  bool dismissed_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_SESSION_H_
