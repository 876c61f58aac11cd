// What a run tells of itself: its progress and its report.

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/exec/run.h"
#include "controller/report/left_alone.h"
#include "controller/report/regressions.h"
#include "controller/report/report_builder.h"
#include "controller/topology/part_names.h"
#include "controller/topology/shared_leaves.h"

namespace railcheck {

v1::Report Run::MakeReport(const char* state, const std::string& interruption) const {
  v1::Report heading = heading_;
  heading.set_state(state);
  if (phase_ != Phase::kQueued)
    heading.set_duration_seconds(absl::ToInt64Milliseconds(setting_.clock.Now() - started_) / 1e3);
  v1::Report report;
  if (executor_) {
    report = executor_->MakeReport(std::move(heading), interruption, prior_);
  } else {
    PathCache paths(setting_.fabric, record_.seed());
    const Judge untried(setting_.fabric, scope_, record_.profile(), paths, record_.seed());
    report = BuildReport(std::move(heading), setting_.fabric, scope_, untried, interruption);
  }
  AddSkippedHosts(setting_.fabric, skipped_, report);
  if (executor_ && !jobs_.empty() && !request_.load_uplinks() &&
      MayHaveUplinks(setting_.fabric.spec())) {
    report.add_notes(absl::StrCat("No uplink that a job may be using was loaded, so ports beside ",
                                  Count(jobs_.size(), "host"),
                                  " that may have jobs were tested only against idle leaf-mates."));
  }
  if (executor_ && request_.idle_only() && state == absl::string_view(kFinished)) {
    const Cables disturbed = executor_->Disturbed();
    const absl::Status compared = AddRegressions(
        setting_.store, executor_->profile(),
        [&](const std::string& part) {
          const std::optional<Part> port = FindPart(setting_.fabric, part);
          return port && disturbed.ports.contains(port->index);
        },
        report);
    if (!compared.ok())
      report.add_notes(absl::StrCat("The baseline could not be read: ", compared.message(), "."));
  }
  if (resumption_ && resumption_->restarts() > 0)
    report.add_notes(absl::StrCat("The run was carried on after ",
                                  Count(resumption_->restarts(), "restart"),
                                  " of the controller."));
  SumUp(setting_.fabric, scope_, report);
  return report;
}

v1::RunProgress Run::Progress() const {
  v1::RunProgress progress;
  progress.set_run(id());
  switch (phase_) {
    case Phase::kQueued:
      progress.set_activity("queued behind another run");
      break;
    case Phase::kWaiting:
      progress.set_activity(AbsentHosts() > 0
                                ? absl::StrCat("waiting for ", Count(AbsentHosts(), "agent"))
                                : "waiting for partners");
      break;
    case Phase::kLooking:
      progress.set_activity("looking for jobs");
      break;
    case Phase::kSurveying:
    case Phase::kListening:
      progress.set_activity(HostsAwaitingLldp().empty() ? "checking hosts" : "listening for LLDP");
      break;
    case Phase::kRejoining:
      progress.set_activity("waiting for agents after a restart");
      break;
    case Phase::kExecuting:
    case Phase::kSettling:
    case Phase::kLookingAgain:
      executor_->DescribeProgress(progress);
      break;
    case Phase::kEnded:
      progress.set_activity(report_.state());
      progress.set_share_done(1);
      *progress.mutable_report() = report_;
      break;
  }
  return progress;
}

}  // namespace railcheck
