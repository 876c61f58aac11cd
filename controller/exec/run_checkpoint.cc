#include "controller/exec/run_checkpoint.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "controller/results/results.h"
#include "controller/stages/patterns.h"

namespace railcheck {

namespace {

// So that a run which crashes the controller does not do so for ever.
constexpr uint32_t kMostRestartsWithoutARound = 5;
constexpr absl::Duration kAliveInterval = absl::Minutes(1);

}  // namespace

absl::Status RunCheckpoint::CheckResumable(const v1::RunRecord& record) const {
  if (resumption_.restarts_without_a_round() >= kMostRestartsWithoutARound)
    return absl::AbortedError(absl::StrCat("it was restarted ", kMostRestartsWithoutARound,
                                           " times without getting further"));
  if (!record.has_fabric()) return absl::OkStatus();
  if (record.judge() != kJudgeVersion)
    return absl::FailedPreconditionError("another release began it, and judged by other rules");
  v1::FabricSpec file = record.fabric();
  for (v1::HostSpec& host : *file.mutable_hosts()) {
    for (v1::PortSpec& port : *host.mutable_ports()) port.clear_island();  // The run's own doing.
  }
  if (!google::protobuf::util::MessageDifferencer::Equals(file, setting_.fabric.spec()))
    return absl::FailedPreconditionError("the fabric file has changed");
  // What was unplugged meanwhile would go unseen.
  if (HasPattern(record.profile(), &Pattern::is_disturbed))
    return absl::AbortedError("a failover must be watched from beginning to end");
  return absl::OkStatus();
}

absl::Status RunCheckpoint::CountRestart() {
  resumption_.set_restarts(resumption_.restarts() + 1);
  resumption_.set_restarts_without_a_round(resumption_.restarts_without_a_round() + 1);
  return Save();
}

void RunCheckpoint::UncountRestart() {
  if (resumption_.restarts() == 0) return;
  resumption_.set_restarts(resumption_.restarts() - 1);
  resumption_.set_restarts_without_a_round(std::max(resumption_.restarts_without_a_round(), 1U) -
                                           1);
  Save().IgnoreError();  // It then only counts.
}

absl::Status RunCheckpoint::NoteReplayed(int rounds) {
  if (std::cmp_equal(rounds, resumption_.rounds())) return absl::OkStatus();
  resumption_.set_rounds(rounds);
  resumption_.set_restarts_without_a_round(0);
  return Save();
}

absl::Status RunCheckpoint::NoteSurveyed(const HostSelection& hosts) {
  resumption_.set_surveyed_unix_ms(absl::ToUnixMillis(setting_.clock.TimeOfDay()));
  return NoteHosts(hosts);
}

absl::Status RunCheckpoint::NoteHosts(const HostSelection& hosts) {
  hosts.Save(resumption_);
  return Save();
}

absl::Time RunCheckpoint::NoteAlive() {
  if (setting_.clock.Now() < alive_due_) return alive_due_;
  resumption_.set_alive_unix(absl::ToUnixSeconds(setting_.clock.TimeOfDay()));
  Save().IgnoreError();  // The next round reports a bad disk.
  return alive_due_ = setting_.clock.Now() + kAliveInterval;
}

absl::Status RunCheckpoint::NoteStop() {
  resumption_.set_restarts_without_a_round(0);
  resumption_.set_alive_unix(absl::ToUnixSeconds(setting_.clock.TimeOfDay()));
  return Save();
}

}  // namespace railcheck
