#ifndef RAILCHECK_CLI_LAUNCH_SESSION_H_
#define RAILCHECK_CLI_LAUNCH_SESSION_H_

#include <poll.h>

#include <array>
#include <map>
#include <memory>
#include <ostream>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "cli/launch/agent_tarballs.h"
#include "common/child.h"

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

// Feeds one host's ssh or srun, and follows the host by what it prints.
class Session {
 public:
  // `tarballs`, `launch` and `log` must outlive it. The host has `patience` to attach.
  Session(std::string host, std::string program, std::unique_ptr<Child> child, std::string briefing,
          const AgentTarballs& tarballs, absl::Duration patience, HostLaunch& launch,
          std::ostream& log);

  std::array<pollfd, 2> Interests() const;
  void Exchange();
  // Call several times a second, with whether the controller has the host's agent.
  void Advance(bool is_attached);
  // Tells the host to clean up and leave.
  void Dismiss();

  const std::string& host() const { return host_; }
  bool is_copying() const { return !dismissed_ && launch_.stage <= HostLaunch::Stage::kEntered; }
  bool ended() const { return child_ == nullptr; }

 private:
  bool has_input() const { return !briefing_.empty() || !tarball_.empty() || !roll_call_.empty(); }
  void TakeOutput(const std::string& text);
  void TakeLine(absl::string_view line);
  void SendTarball(absl::string_view machine);
  void Fail(const std::string& reason);
  void CallRoll(bool is_attached);
  void End();

  const std::string host_;
  const std::string program_;  // "ssh" or "srun".
  const AgentTarballs& tarballs_;
  const absl::Duration patience_;
  const absl::Time began_;
  HostLaunch& launch_;
  std::ostream& log_;
  std::unique_ptr<Child> child_;

  // What is still to be sent, in this order.
  std::string briefing_;
  absl::string_view tarball_;
  std::string roll_call_;

  std::string last_roll_call_;
  absl::Time roll_call_due_ = absl::InfinitePast();
  std::string unfinished_line_;
  std::string own_complaint_;  // Of srun itself.
  bool has_entered_ = false;
  bool knows_machine_ = false;
  bool is_worth_retrying_ = false;
  bool dismissed_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_SESSION_H_
