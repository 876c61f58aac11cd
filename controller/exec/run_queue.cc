#include "controller/exec/run_queue.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/units.h"

namespace railcheck {
namespace {

constexpr size_t kMostRuns = 100;
// After longer than this, nobody may be expecting the fabric to be loaded.
constexpr absl::Duration kLongestAbsence = absl::Minutes(30);
// After longer than this, the caller's Slurm job may have ended, and another may have its nodes.
constexpr absl::Duration kLongestAbsenceInAJob = absl::Minutes(2);

}  // namespace

absl::Status RunQueue::Load() {
  Store& store = setting_.store;
  ASSIGN_OR_RETURN(auto left, store.Resumptions());
  absl::Time last_stored = absl::InfinitePast();
  for (const auto& [number, resumption] : left)
    last_stored = std::max(last_stored, absl::FromUnixSeconds(resumption.alive_unix()));
  const absl::Duration absence = setting_.clock.TimeOfDay() - last_stored;
  const bool is_recent = absence <= kLongestAbsence;
  for (auto& [number, resumption] : left) {
    if (absence > kLongestAbsenceInAJob) resumption.mutable_request()->clear_own_hosts();
    absl::StatusOr<std::unique_ptr<Run>> run =
        is_recent ? Run::Resume(setting_, number, resumption, runs_.empty())
                  : absl::DeadlineExceededError(absl::StrCat("it was away for more than ",
                                                             FormatDuration(kLongestAbsence)));
    if (run.ok()) {
      LogInfo(absl::StrCat("run ", (*run)->id(), " is carried on"));
      runs_.push_back(*std::move(run));
      continue;
    }
    const std::string reason =
        absl::StrCat("the controller stopped during the run, and could not carry it on: ",
                     run.status().message(), "; run it again");
    LogWarning(reason);
    RETURN_IF_ERROR(store.Interrupt(number, reason));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::RunSummary> RunQueue::Submit(const v1::RunRequest& request, uint64_t seed,
                                                const SweepTerms& sweep) {
  if (request.epilog() && request.hosts().empty())
    return absl::InvalidArgumentError("an epilog check needs a host");
  // The hosts of one job end together, and none of them can wait behind a sweep.
  for (size_t i = 0; request.epilog() && i < runs_.size(); ++i) {
    if (!runs_[i]->is_epilog())
      return absl::AbortedError(absl::StrCat("run ", runs_[i]->id(), " is in progress"));
    ASSIGN_OR_RETURN(const bool joined, runs_[i]->Join(request.hosts()));
    if (joined) return SummaryOf(runs_[i]->report());
  }
  if (runs_.size() >= kMostRuns) {
    return absl::ResourceExhaustedError(
        absl::StrCat(kMostRuns, " runs are queued already; wait, or cancel some"));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Run> run, Run::Create(setting_, request, seed, sweep));
  return SummaryOf(runs_.emplace_back(std::move(run))->report());
}

absl::StatusOr<v1::RunSummary> RunQueue::Cancel(const std::string& id) {
  const auto found = std::ranges::find_if(runs_, [&](const auto& run) { return run->id() == id; });
  if (found == runs_.end())
    return absl::FailedPreconditionError(absl::StrCat("run ", id, " has already ended"));
  const std::unique_ptr<Run> run = std::move(*found);
  runs_.erase(found);
  run->Stop(kCancelled, "the run was cancelled");
  on_end_(run->Progress());
  return SummaryOf(run->report());
}

void RunQueue::Interrupt(Run& run) {
  run.Stop(kInterrupted, "the controller stopped during the run; run it again");
  on_end_(run.Progress());
}

void RunQueue::Shutdown() {
  for (const std::unique_ptr<Run>& run : std::exchange(runs_, {})) Interrupt(*run);
}

void RunQueue::Suspend() {
  suspended_ = true;
  for (std::unique_ptr<Run>& run : std::exchange(runs_, {})) {
    if (run->Suspend()) {
      LogInfo(absl::StrCat("run ", run->id(), " is carried on if the controller is back within ",
                           FormatDuration(kLongestAbsence)));
      runs_.push_back(std::move(run));
    } else {
      Interrupt(*run);
    }
  }
}

void RunQueue::OnAttach(HostId host) {
  if (is_active()) runs_.front()->OnAttach(host);
}

void RunQueue::OnDetach(HostId host) {
  if (is_active()) runs_.front()->OnDetach(host);
}

void RunQueue::OnMessage(HostId host, v1::AgentMessage&& message) {
  if (is_active()) runs_.front()->OnMessage(host, std::move(message));
}

absl::Time RunQueue::Advance() {
  for (; is_active(); runs_.pop_front()) {
    const absl::Time next = runs_.front()->Advance();
    if (!runs_.front()->ended()) return next;
    on_end_(runs_.front()->Progress());
  }
  return absl::InfiniteFuture();
}

std::vector<v1::RunProgress> RunQueue::Progress() const {
  std::vector<v1::RunProgress> all;
  all.reserve(runs_.size());
  for (const std::unique_ptr<Run>& run : runs_) all.push_back(run->Progress());
  return all;
}

}  // namespace railcheck
