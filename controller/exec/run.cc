#include "controller/exec/run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/timestamp.h"
#include "common/version.h"
#include "controller/exec/retest.h"
#include "controller/exec/run_report.h"
#include "controller/exec/slices.h"
#include "controller/results/stored_run.h"
#include "controller/stages/patterns.h"
#include "controller/store/run_chain.h"
#include "controller/store/waivers_in_force.h"

namespace railcheck {
namespace {

// After a restart, an agent dials within three seconds, and must then open its devices.
constexpr absl::Duration kReturnPatience = absl::Seconds(20);
// For the run's own traffic to cease, which would be taken for a job's.
constexpr absl::Duration kSettlingTime = absl::Milliseconds(500);
constexpr absl::Duration kReportInterval = absl::Seconds(10);
constexpr double kReportingShare =
    0.02;  // Of the time. A very large fabric's report takes seconds.
constexpr absl::Duration kTimeToLookAgain = absl::Seconds(2);
constexpr char kOutOfTime[] = "the sweep's time budget ran out";
constexpr char kNotEnded[] = "the run had not reached its end";

}  // namespace

absl::StatusOr<std::unique_ptr<Run>> Run::Create(const RunSetting& setting, v1::RunRequest request,
                                                 uint64_t seed, const SweepTerms& sweep) {
  const bool has_waivers_file =
      request.has_waivers() && request.probe_src().empty() && request.probe_dst().empty();
  if (!request.retest_of().empty()) {
    ASSIGN_OR_RETURN(request, ResolveRetest(setting.store, setting.fabric, request));
  }
  if (request.epilog()) request.set_idle_only(true);
  if (request.idle_only() && request.include_busy())
    return absl::InvalidArgumentError(
        "--idle-only and --include-busy exclude each other; give one");
  if (request.idle_only() && !(request.retest_of().empty() && request.probe_src().empty()))
    return absl::InvalidArgumentError(
        "a retest or a probe skips busy hosts by itself; leave out --idle-only");
  ASSIGN_OR_RETURN(Assignment assignment, ResolveRequest(setting.fabric, request));
  RETURN_IF_ERROR(CheckRunnable(setting.fabric.spec(), assignment.profile));
  if (!std::isfinite(request.wait_for_agents_seconds()) || request.wait_for_agents_seconds() < 0) {
    return absl::InvalidArgumentError(
        "the time to wait for agents must be finite, and not negative");
  }
  RETURN_IF_ERROR(AgreeWaivers(setting.store, setting.fabric, assignment.scope, request,
                               has_waivers_file, assignment.profile.waivers(),
                               setting.clock.TimeOfDay()));
  if (!has_waivers_file) request.clear_waivers();  // Only a file's may take this run's figures.
  std::unique_ptr<Run> run(new Run(setting, request, std::move(assignment), seed, sweep));
  run->report_ = run->MakeReport(kQueued, kNotEnded);
  v1::Resumption resumption;
  *resumption.mutable_request() = request;
  resumption.set_seed(seed);
  resumption.set_alive_unix(absl::ToUnixSeconds(setting.clock.TimeOfDay()));
  // By the time of a restart, jobs may have the hosts that were idle.
  ASSIGN_OR_RETURN(const RunNumber number,
                   setting.store.AddRun(run->report_, request.idle_only() ? nullptr : &resumption));
  run->Number(number);
  if (!request.idle_only()) run->checkpoint_.emplace(run->setting_, number, std::move(resumption));
  return run;
}

absl::StatusOr<std::unique_ptr<Run>> Run::Resume(const RunSetting& setting, RunNumber number,
                                                 v1::Resumption resumption, bool is_first) {
  ASSIGN_OR_RETURN(const v1::RunRecord record, setting.store.LoadRecord(number));
  RunCheckpoint stored(setting, number, std::move(resumption));
  RETURN_IF_ERROR(stored.CheckResumable(record));
  if (is_first)
    RETURN_IF_ERROR(stored.CountRestart());  // First, in case what follows is the cause.

  v1::RunRequest request = stored.resumption().request();
  request.set_wait_for_agents_seconds(
      std::max(request.wait_for_agents_seconds(), absl::ToDoubleSeconds(kReturnPatience)));
  ASSIGN_OR_RETURN(Assignment assignment, ResolveRequest(setting.fabric, request));
  RETURN_IF_ERROR(CheckRunnable(setting.fabric.spec(), assignment.profile));
  std::unique_ptr<Run> run(
      new Run(setting, request, std::move(assignment), stored.resumption().seed(), {}));
  ASSIGN_OR_RETURN(run->report_, setting.store.LoadReport(number));
  run->heading_.set_run(run->report_.run());
  run->heading_.set_started(run->report_.started());
  run->Number(number);
  run->checkpoint_.emplace(run->setting_, number, stored.resumption());
  if (record.has_fabric()) RETURN_IF_ERROR(run->ResumeExecution(record));
  return run;
}

Run::Run(const RunSetting& setting, const v1::RunRequest& request, Assignment assignment,
         uint64_t seed, const SweepTerms& sweep)
    : setting_(setting),
      request_(request),
      must_end_(sweep.deadline),
      must_stop_(sweep.deadline - kTimeToLookAgain),
      hosts_(setting_, std::move(assignment.scope), request) {
  const absl::Time now = setting.clock.TimeOfDay();
  heading_.set_run(absl::StrFormat("%s%s-%04x", setting.simulated ? "simulated-" : "",
                                   absl::FormatTime("%Y%m%d-%H%M%S", now, absl::UTCTimeZone()),
                                   Mix(seed, 0) & 0xffff));
  heading_.set_simulated(setting.simulated);
  heading_.set_profile(assignment.profile.name());
  heading_.set_started(Timestamp(now));
  heading_.set_seed(absl::StrCat(seed));
  heading_.set_version(Version());
  record_.set_judge(kJudgeVersion);
  *record_.mutable_profile() = std::move(assignment.profile);
  record_.set_seed(seed);
  record_.set_hosts(request.hosts());
  record_.set_rails(request.rails());
  if (scope().has_parts()) record_.set_parts(request.parts());
  record_.set_idle_only(request.idle_only());
  if (!sweep.name.empty()) heading_.set_sweep(sweep.name);
  if (!request.retest_of().empty()) heading_.set_retest_of(request.retest_of());
}

void Run::Number(RunNumber number) {
  number_ = number;
  outbox_.emplace(setting_.fleet, setting_.fabric.hosts().size(), setting_.epoch, number);
  survey_.emplace(
      setting_, scope(), *outbox_,
      request_.include_busy() ? std::nullopt : std::optional(hosts_.job_detector().GuardOrder()),
      record_.profile());
}

absl::Status Run::PlanRetestOf(v1::RunRecord& record) {
  ASSIGN_OR_RETURN(prior_, PlanRetest(setting_.store, heading_.retest_of(),
                                      request_.duration_seconds() * 1e6, record, hosts_.scope()));
  return absl::OkStatus();
}

absl::Status Run::ResumeExecution(const v1::RunRecord& record) {
  hosts_.Restore(checkpoint_->resumption(), record);
  if (heading_.has_retest_of()) {
    v1::RunRecord planned_again = record;
    RETURN_IF_ERROR(PlanRetestOf(planned_again));
  }
  const Clock& clock = setting_.clock;
  const auto on_own_clock = [&](absl::Time time_of_day) {
    return clock.Now() - (clock.TimeOfDay() - time_of_day);
  };
  started_ = on_own_clock(TimeOf(heading_.started()));
  phase_ = Phase::kRejoining;
  deadline_ = absl::InfiniteFuture();
  executor_.emplace(
      record, scope(), number_, setting_.store, *outbox_, clock, setting_.switches,
      on_own_clock(absl::FromUnixMillis(checkpoint_->resumption().surveyed_unix_ms())));
  RETURN_IF_ERROR(executor_->Replay(record));
  ImposeJobsAndHolds();
  return checkpoint_->NoteReplayed(executor_->judge().rounds());
}

absl::StatusOr<bool> Run::Join(const std::string& hosts) {
  if (HasChosenHosts()) return false;
  const std::string all = absl::StrCat(record_.hosts(), ",", hosts);
  ASSIGN_OR_RETURN(hosts_.scope(), Scope::Select(setting_.fabric, all, record_.rails()));
  record_.set_hosts(all);
  return true;
}

void Run::Begin() {
  phase_ = Phase::kPreparing;
  started_ = setting_.clock.Now();
  heading_.set_started(Timestamp(setting_.clock.TimeOfDay()));
  preparation_.emplace(setting_, request_, must_end_, record_, hosts_, *survey_, *outbox_);
}

absl::Time Run::Advance() {
  const absl::Time now = setting_.clock.Now();
  if (phase_ == Phase::kQueued) Begin();
  if (now >= must_stop_ && phase_ < Phase::kExecuting) {
    Stop(kCancelled, kOutOfTime);
    return now;
  }
  if (phase_ == Phase::kPreparing) Prepare();
  absl::Time next = phase_ == Phase::kRejoining ? Rejoin() : deadline_;
  if (phase_ == Phase::kExecuting) next = Execute();
  if (phase_ == Phase::kPreparing && HasChosenHosts()) next = std::min(next, KeepLookingForJobs());
  next = phase_ == Phase::kSettling || phase_ == Phase::kLookingAgain ? LookAgain()
                                                                      : std::min(next, must_stop_);
  outbox_->Flush();
  if (checkpoint_ && !ended() && std::exchange(hosts_changed_, false))
    checkpoint_->NoteHosts(hosts_).IgnoreError();  // The next round reports a bad disk.
  return checkpoint_ && !ended() ? std::min(next, checkpoint_->NoteAlive()) : next;
}

void Run::Prepare() {
  if (const std::optional<absl::Time> until = preparation_->Advance()) {
    deadline_ = *until;
    return;
  }
  absl::Status read = preparation_->read_status();
  const absl::Time surveyed = preparation_->surveyed();
  preparation_.reset();
  if (read.ok()) {
    // A full cluster is no failure of the sweep. Not knowing whether it is full is one.
    if (scope().empty())
      return End(hosts_.SkippedAJob() ? kFinished : kCancelled, "no host was free to be tested");
    read = heading_.has_retest_of() ? PlanRetestOf(record_)
                                    : ChooseSlices(setting_.store, scope(), record_);
  }
  if (!read.ok())
    return End(kInterrupted, absl::StrCat("earlier results could not be read: ", read.message()));
  BeginExecution(surveyed);
}

void Run::BeginExecution(absl::Time surveyed) {
  phase_ = Phase::kExecuting;
  deadline_ = absl::InfinitePast();
  std::vector<HostId> lost = scope().AllHosts();
  std::erase_if(lost, [&](HostId host) {
    return survey_->HasAnswered(host) ||
           !record_.surveys().contains(setting_.fabric.host(host).name);
  });
  absl::Status stored = checkpoint_ ? checkpoint_->NoteSurveyed(hosts_) : absl::OkStatus();
  if (stored.ok()) stored = setting_.store.SaveRecord(number_, record_);
  if (!stored.ok())
    return End(kInterrupted, absl::StrCat("results could not be stored: ", stored.message()));
  executor_.emplace(std::exchange(record_, {}), scope(), number_, setting_.store, *outbox_,
                    setting_.clock, setting_.switches, surveyed);
  executor_->Begin(setting_.fleet);
  for (const HostId host : lost) {
    if (!hosts_.left().contains(host)) executor_->OnDetach(host, /*awaited=*/!request_.idle_only());
  }
  ImposeJobsAndHolds();
}

// Tells a new executor of those that are known already.
void Run::ImposeJobsAndHolds() {
  for (const HostId host : hosts_.left()) executor_->Leave(host);
  for (const HostId host : hosts_.jobs()) executor_->AddJob(host, hosts_.shares_uplinks());
  for (const std::string& node : hosts_.below_holds()) executor_->AddHeldUplinkOf(node);
}

// No round is sent until the hosts that had agents have been surveyed again, and jobs that began
// meanwhile have been looked for.
absl::Time Run::Rejoin() {
  const absl::Time now = setting_.clock.Now();
  deadline_ = std::min(deadline_, now + kReturnPatience);
  std::vector<HostId> missing = scope().AllHosts();
  std::erase_if(missing, [&](HostId host) {
    return !executor_->HasAgent(host) || survey_->HasAnswered(host);
  });
  if (!missing.empty() && now < deadline_) return deadline_;
  JobDetector& detector = hosts_.job_detector();
  if (!std::exchange(has_rejoined_, true)) detector.Begin(*outbox_);
  if (const std::optional<absl::Time> until = detector.Waiting(must_end_, *outbox_)) return *until;
  for (const HostId host : missing) executor_->OnDetach(host, /*awaited=*/false);
  phase_ = Phase::kExecuting;
  return deadline_ = absl::InfinitePast();
}

absl::Time Run::Execute() {
  absl::Time next = KeepLookingForJobs();
  YieldToJobs();
  if (!hosts_.job_detector().lost_listing().empty()) {
    CutShort(kCancelled, hosts_.job_detector().lost_listing());
    return next;
  }
  if (setting_.clock.Now() >= must_stop_) {
    // Once its first stage is over, what a run found of the ports stands.
    CutShort(executor_->HasEndedFirstStage() ? kFinished : kCancelled, kOutOfTime);
    return next;
  }
  next = std::min(next, executor_->Advance());
  absl::Status stored = executor_->store_status();
  if (stored.ok() && executor_->done()) {
    phase_ = Phase::kSettling;
    deadline_ = absl::InfinitePast();  // Every flow has ended.
    return next;
  }
  // A crash keeps the last report, so a new fault must not wait for the next.
  const int faults = executor_->judge().fault_count();
  if (stored.ok() && (setting_.clock.Now() >= deadline_ || faults > reported_faults_)) {
    reported_faults_ = faults;
    outbox_->Flush();  // The agents need not wait for this.
    const absl::Time began = setting_.clock.Now();
    stored = setting_.store.SaveReport(number_, MakeReport(kRunning, kNotEnded));
    deadline_ = began + std::max(kReportInterval, (setting_.clock.Now() - began) / kReportingShare);
  }
  if (!stored.ok())
    Stop(kInterrupted, absl::StrCat("results could not be stored: ", stored.message()));
  return next;
}

// The agents of the run's own hosts tell of a job unasked. The others' leaves are loaded too.
absl::Time Run::KeepLookingForJobs() {
  if (request_.include_busy()) return absl::InfiniteFuture();
  return hosts_.job_detector().KeepAsking(
      [&](HostId host) { return !survey_->WasSent(host) && !hosts_.jobs().contains(host); },
      *outbox_);
}

// Jobs that began since the hosts were chosen, and holds that were made since.
void Run::YieldToJobs() {
  for (HostId host = 0; host < std::ssize(setting_.fabric.hosts()); ++host) YieldToJobOn(host);
  if (!hosts_.TakeNewHeldUplinks()) return;
  hosts_changed_ = true;
  for (const std::string& node : hosts_.below_holds()) executor_->AddHeldUplinkOf(node);
}

void Run::YieldToJobOn(HostId host) {
  if (hosts_.TakeNewJob(host)) {
    hosts_changed_ = true;
    executor_->AddJob(host, hosts_.shares_uplinks());
  }
  if (!survey_->WasSent(host) || !hosts_.GiveUpIfTaken(host)) return;
  hosts_changed_ = true;
  executor_->Leave(host);
  outbox_->Discard(host);
  survey_->Release(host);
  outbox_->Flush();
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
    hosts_.job_detector().Begin(*outbox_);
  }
  if (const std::optional<absl::Time> until = hosts_.job_detector().Waiting(must_end_, *outbox_))
    return *until;
  YieldToJobs();
  Finish();
  executor_.reset();  // Those who are told of the end copy the report, and can use its memory.
  return absl::InfiniteFuture();
}

void Run::Finish() {
  if (!prior_) executor_->CloseAudit();  // A retest also judges by the earlier runs' fabric files.
  End(last_state_, interruption_);
  if (report_.state() != kFinished) return;
  const absl::Status stored =
      RememberSlices(setting_.store, executor_->fabric(), scope(), executor_->profile(), report_,
                     [&](HostId src, HostId dst) {
                       return !hosts_.skipped().contains(src) && !hosts_.skipped().contains(dst) &&
                              (interruption_.empty() || executor_->HasReached(src, dst));
                     });
  if (!stored.ok())
    LogError(absl::StrCat("the next slice may repeat this one: ", stored.message()));
}

void Run::OnAttach(HostId host) {
  const std::vector<PortId>& ports = setting_.fabric.host(host).ports;
  const bool included =
      std::ranges::any_of(ports, [&](PortId port) { return scope().Includes(port); });
  if (included && !hosts_.skipped().contains(host) && HasChosenHosts() &&
      phase_ <= Phase::kExecuting)
    survey_->Send(host);
}

void Run::OnDetach(HostId host) {
  hosts_.job_detector().Lose(host);
  if (!survey_->WasSent(host)) return;
  survey_->Lose(host);
  if (preparation_) preparation_->Lose(host);
  // Sweeps and epilog checks have a time to keep.
  if (phase_ == Phase::kExecuting) executor_->OnDetach(host, /*awaited=*/!request_.idle_only());
}

void Run::OnMessage(HostId host, v1::AgentMessage&& message) {
  if (message.epoch() != setting_.epoch || message.run() != static_cast<uint64_t>(number_)) return;
  if (message.has_activity()) {
    hosts_.job_detector().Take(host, message.activity());
    // At once, since the report that closes the turn may be next.
    if (phase_ == Phase::kExecuting) YieldToJobOn(host);
    return;
  }
  if (!survey_->WasSent(host)) return;
  if (preparation_) {
    preparation_->Take(host, std::move(message));
  } else if (phase_ == Phase::kExecuting ||
             (phase_ == Phase::kRejoining && message.has_surveyed() && survey_->NoteAnswer(host))) {
    executor_->OnMessage(host, std::move(message));
  }
}

void Run::Stop(const char* state, const std::string& reason) {
  if (executor_) executor_->Cancel();
  End(state, reason);
}

// The executor is not cancelled, which would journal rounds that are half done.
bool Run::Suspend() {
  if (!checkpoint_ || (executor_ && HasPattern(executor_->profile(), &Pattern::is_disturbed)))
    return false;
  for (HostId host = 0; host < std::ssize(setting_.fabric.hosts()); ++host) {
    outbox_->Discard(host);
    survey_->Release(host);
  }
  outbox_->Flush();
  if (executor_ && !setting_.store.SaveReport(number_, MakeReport(kRunning, kNotEnded)).ok())
    return false;
  return checkpoint_->NoteStop().ok();
}

void Run::End(const char* state, const std::string& interruption) {
  for (HostId host = 0; host < std::ssize(setting_.fabric.hosts()); ++host) survey_->Release(host);
  outbox_->Flush();
  preparation_.reset();
  report_ = MakeReport(state, interruption);
  phase_ = Phase::kEnded;
  const absl::Status stored = setting_.store.SaveLastReport(
      number_, report_, absl::ToUnixSeconds(setting_.clock.TimeOfDay()));
  if (stored.ok()) return;
  report_.add_notes(absl::StrCat("The controller could not store this report: ", stored.message(),
                                 ". It keeps trying until it is stopped."));
  LogError(*report_.notes().rbegin());
}

v1::Report Run::MakeReport(const char* state, const std::string& interruption) const {
  v1::Report heading = heading_;
  heading.set_state(state);
  if (phase_ != Phase::kQueued)
    heading.set_duration_seconds(absl::ToInt64Milliseconds(setting_.clock.Now() - started_) / 1e3);
  if (const uint32_t restarts = checkpoint_ ? checkpoint_->resumption().restarts() : 0;
      restarts > 0)
    heading.add_notes(absl::StrCat("The run was carried on after ", Count(restarts, "restart"),
                                   " of the controller."));
  return executor_ ? ReportOf(*executor_, request_, hosts_, prior_, setting_.store,
                              std::move(heading), interruption)
                   : EmptyReport(setting_.fabric, record_.profile(), hosts_, setting_.store,
                                 std::move(heading), interruption);
}

v1::RunProgress Run::Progress() const {
  v1::RunProgress progress;
  progress.set_run(id());
  switch (phase_) {
    case Phase::kQueued:
      progress.set_activity("queued behind another run");
      break;
    case Phase::kPreparing:
      progress.set_activity(preparation_->Activity());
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
