// How a run is carried on after its controller was lost.

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/timestamp.h"
#include "controller/exec/assignment.h"
#include "controller/exec/retest.h"
#include "controller/exec/run.h"

namespace railcheck {

namespace {

// An agent that lost its stream dials every three seconds, and must then open its devices.
constexpr absl::Duration kReturnPatience = absl::Seconds(20);
// So that a run which crashes the controller does not do so for ever.
constexpr uint32_t kMostRestartsWithoutARound = 5;
constexpr absl::Duration kAliveInterval = absl::Minutes(1);

}  // namespace

absl::StatusOr<std::unique_ptr<Run>> Run::Resume(const RunSetting& setting, RunNumber number,
                                                 v1::Resumption resumption, bool is_first) {
  if (resumption.restarts_without_a_round() >= kMostRestartsWithoutARound)
    return absl::AbortedError(absl::StrCat("it was restarted ", kMostRestartsWithoutARound,
                                           " times without getting further"));
  ASSIGN_OR_RETURN(const v1::RunRecord record, setting.store.LoadRecord(number));
  if (record.has_fabric() &&
      !google::protobuf::util::MessageDifferencer::Equals(record.fabric(), setting.fabric.spec()))
    return absl::FailedPreconditionError("the fabric file has changed");
  // What was unplugged meanwhile would go unseen, and a repeat would pass.
  const auto& stages = record.profile().stages();
  if (std::any_of(stages.begin(), stages.end(),
                  [](const v1::Stage& stage) { return stage.pattern() == v1::PATTERN_FAILOVER; }))
    return absl::AbortedError("a failover must be watched from beginning to end");
  if (is_first) {
    // This is stored first, in case what follows is the cause.
    resumption.set_restarts(resumption.restarts() + 1);
    resumption.set_restarts_without_a_round(resumption.restarts_without_a_round() + 1);
    RETURN_IF_ERROR(setting.store.SaveResumption(number, resumption));
  }

  v1::RunRequest request = resumption.request();
  request.set_wait_for_agents_seconds(
      std::max(request.wait_for_agents_seconds(), absl::ToDoubleSeconds(kReturnPatience)));
  ASSIGN_OR_RETURN(Assignment assignment, ResolveRequest(setting.fabric, request));
  RETURN_IF_ERROR(CheckRunnable(setting.fabric.spec(), assignment.profile));
  std::unique_ptr<Run> run(new Run(setting, request, std::move(assignment.profile),
                                   std::move(assignment.scope), resumption.seed(), {}));
  ASSIGN_OR_RETURN(run->report_, setting.store.LoadReport(number));
  run->heading_.set_run(run->report_.run());
  run->heading_.set_started(run->report_.started());
  run->number_ = number;
  run->outbox_.emplace(setting.fleet, setting.fabric.hosts().size(), setting.epoch, number);
  run->resumption_ = std::move(resumption);
  if (record.has_fabric()) RETURN_IF_ERROR(run->ResumeExecution(record));
  return run;
}

absl::Status Run::ResumeExecution(const v1::RunRecord& record) {
  const auto& skipped = resumption_->skipped();
  SkipHosts(
      setting_.fabric, [&](HostId host) { return skipped.contains(host) ? skipped.at(host) : ""; },
      scope_, skipped_);
  scope_.BorrowPartners(setting_.fabric, [&](HostId host) {
    return std::count(record.borrowed_hosts().begin(), record.borrowed_hosts().end(),
                      static_cast<uint32_t>(host)) > 0;
  });
  if (heading_.has_retest_of()) {
    v1::RunRecord planned_again = record;
    ASSIGN_OR_RETURN(
        prior_, PlanRetest(setting_.store, heading_.retest_of(), soak_us_, planned_again, scope_));
  }
  started_ = setting_.clock.Now() - (setting_.clock.TimeOfDay() - TimeOf(heading_.started()));
  phase_ = Phase::kRejoining;
  deadline_ = absl::InfiniteFuture();
  executor_.emplace(record, scope_, number_, setting_.store, *outbox_, setting_.clock,
                    setting_.clock.Now() - (setting_.clock.TimeOfDay() -
                                            absl::FromUnixMillis(resumption_->surveyed_unix_ms())));
  RETURN_IF_ERROR(executor_->Replay(record));
  if (std::cmp_equal(executor_->rounds(), resumption_->rounds())) return absl::OkStatus();
  resumption_->set_rounds(executor_->rounds());
  resumption_->set_restarts_without_a_round(0);
  return setting_.store.SaveResumption(number_, *resumption_);
}

void Run::UncountRestart() {
  if (!resumption_ || resumption_->restarts() == 0) return;
  resumption_->set_restarts(resumption_->restarts() - 1);
  resumption_->set_restarts_without_a_round(std::max(resumption_->restarts_without_a_round(), 1U) -
                                            1);
  setting_.store.SaveResumption(number_, *resumption_).IgnoreError();  // It then only counts.
}

// Returns when to call it again.
absl::Time Run::NoteAlive() {
  if (!resumption_ || ended()) return absl::InfiniteFuture();
  if (setting_.clock.Now() < alive_due_) return alive_due_;
  resumption_->set_alive_unix(absl::ToUnixSeconds(setting_.clock.TimeOfDay()));
  setting_.store.SaveResumption(number_, *resumption_)
      .IgnoreError();  // The next round reports a bad disk.
  return alive_due_ = setting_.clock.Now() + kAliveInterval;
}

// No round is sent until the hosts that had agents have been surveyed again.
void Run::Rejoin() {
  const absl::Time now = setting_.clock.Now();
  deadline_ = std::min(deadline_, now + kReturnPatience);
  std::vector<HostId> missing = scope_.AllHosts();
  std::erase_if(missing, [&](HostId host) {
    return !executor_->HasAgent(host) || (surveyed_[host] && !surveys_.contains(host));
  });
  if (!missing.empty() && now < deadline_) return;
  for (const HostId host : missing) executor_->OnDetach(host, /*awaited=*/false);
  phase_ = Phase::kExecuting;
  deadline_ = absl::InfinitePast();
}

}  // namespace railcheck
