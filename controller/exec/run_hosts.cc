// How a run chooses its hosts, and gives them up to jobs.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "controller/exec/run.h"

namespace railcheck {
namespace {

// For the run's own traffic to cease, which would be taken for a job's.
constexpr absl::Duration kSettlingTime = absl::Milliseconds(500);

}  // namespace

absl::StatusOr<bool> Run::Join(const std::string& hosts) {
  if (phase_ > Phase::kLooking) return false;
  const std::string all = absl::StrCat(record_.hosts(), ",", hosts);
  ASSIGN_OR_RETURN(scope_, Scope::Select(setting_.fabric, all, record_.rails()));
  record_.set_hosts(all);
  return true;
}

bool Run::IsFreePartner(HostId host) const {
  if (!setting_.fleet.IsConnected(host) || !HoldOn(setting_, host).empty()) return false;
  return (request_.idle_only() ? job_detector_.DoubtAbout(host) : job_detector_.JobOn(host))
      .empty();
}

void Run::ChooseHosts() {
  const Fabric& fabric = setting_.fabric;
  const auto is_free = [&](HostId host) { return IsFreePartner(host); };
  if (request_.idle_only()) {
    for (HostId host = 0; host < std::ssize(fabric.hosts()); ++host) {
      if (job_detector_.MayHaveJob(host)) jobs_.insert(host);
    }
    SkipHosts(
        fabric,
        [&](HostId host) {
          const std::string hold = HoldOn(setting_, host);
          return hold.empty() ? job_detector_.DoubtAbout(host) : hold;
        },
        scope_, skipped_);
    if (must_end_ != absl::InfiniteFuture() && !scope_.subject_hosts().empty()) {
      const absl::Status kept = KeepToBudget(setting_, must_end_ - setting_.clock.Now(),
                                             *record_.mutable_profile(), scope_, skipped_);
      if (!kept.ok())
        return End(kInterrupted,
                   absl::StrCat("earlier results could not be read: ", kept.message()));
    }
    scope_.BorrowLeafMates(fabric, is_free);
  } else {
    scope_.BorrowPartners(fabric, is_free);
  }
  if (scope_.subject_hosts().empty()) {
    // A full cluster is no failure of the sweep. Not knowing whether it is full is one.
    const auto is_known = [&](const auto& skipped) {
      return request_.idle_only() && job_detector_.IsKnownBusy(skipped.first);
    };
    return End(std::any_of(skipped_.begin(), skipped_.end(), is_known) ? kFinished : kCancelled,
               "no host was free to be tested");
  }
  BeginSurvey();
}

// The agents of the run's own hosts tell of a job unasked. The others' leaves are loaded too.
absl::Time Run::KeepLookingOut() {
  if (!request_.idle_only()) return absl::InfiniteFuture();
  return job_detector_.KeepAsking(
      [&](HostId host) { return !surveyed_[host] && !jobs_.contains(host); }, *outbox_);
}

// Jobs that began since the hosts were chosen, and holds that were made since.
void Run::YieldToJobs() {
  for (HostId host = 0; host < std::ssize(surveyed_); ++host) YieldToJobOn(host);
}

void Run::YieldToJobOn(HostId host) {
  if (job_detector_.MayHaveJob(host) && jobs_.insert(host).second)
    executor_->AddJob(host, request_.load_uplinks());
  if (!surveyed_[host]) return;
  std::string reason = job_detector_.ReasonToLeave(host);
  if (reason.empty()) reason = HoldOn(setting_, host);
  if (reason.empty()) return;
  surveyed_[host] = false;
  executor_->Leave(host);
  outbox_->Discard(host);
  outbox_->To(host).set_end_run(true);
  outbox_->Flush();
  skipped_[host] = absl::StrCat("left during the run; ", reason);
}

void Run::CutShort(const char* state, const std::string& reason) {
  executor_->Cancel();
  last_state_ = state;
  interruption_ = reason;
  phase_ = Phase::kSettling;
  deadline_ = setting_.clock.Now() + kSettlingTime;
}

// A guard sees only queue pairs. Traffic shows only while the run sends none.
absl::Time Run::LookAgain() {
  if (phase_ == Phase::kSettling) {
    if (setting_.clock.Now() < deadline_) return deadline_;
    phase_ = Phase::kLookingAgain;
    job_detector_.Begin(*outbox_);
  }
  if (const std::optional<absl::Time> until = job_detector_.Waiting(must_end_)) return *until;
  YieldToJobs();
  Conclude();
  return absl::InfiniteFuture();
}

}  // namespace railcheck
