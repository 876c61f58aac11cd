#include "controller/exec/run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/timestamp.h"
#include "common/version.h"
#include "controller/exec/assignment.h"
#include "controller/exec/lldp_wait.h"
#include "controller/exec/retest.h"
#include "controller/report/stored_run.h"
#include "controller/stages/patterns.h"
#include "controller/topology/shared_leaves.h"

namespace railcheck {
namespace {

constexpr double kDefaultWaitSeconds = 5;  // An agent that lost its stream is back within three.
constexpr absl::Duration kSurveyPatience = absl::Seconds(15);
constexpr absl::Duration kReportInterval = absl::Seconds(10);
constexpr absl::Duration kTimeToLookAgain = absl::Seconds(2);
constexpr char kOutOfTime[] = "the sweep's time budget ran out";
constexpr char kNotEnded[] = "the run had not reached its end";

}  // namespace

absl::StatusOr<std::unique_ptr<Run>> Run::Create(const RunSetting& setting, v1::RunRequest request,
                                                 uint64_t seed, const SweepTerms& sweep) {
  if (!request.retest_of().empty()) {
    ASSIGN_OR_RETURN(request, ResolveRetest(setting.store, setting.fabric, request));
  }
  if (request.epilog()) request.set_idle_only(true);
  if (request.idle_only() && !(request.retest_of().empty() && request.probe_src().empty()))
    return absl::InvalidArgumentError(
        "a retest or a probe cannot leave jobs alone; use `railcheck run`");
  ASSIGN_OR_RETURN(Assignment assignment, ResolveRequest(setting.fabric, request));
  // Otherwise a fault that was accepted at handover would drain its host on the first night.
  if (request.idle_only() && !request.has_waivers())
    RETURN_IF_ERROR(AdoptBaselineWaivers(setting.store, assignment.profile));
  RETURN_IF_ERROR(CheckRunnable(setting.fabric.spec(), assignment.profile));
  if (!std::isfinite(request.wait_for_agents_seconds()) || request.wait_for_agents_seconds() < 0) {
    return absl::InvalidArgumentError(
        "the time to wait for agents must be finite, and not negative");
  }
  std::unique_ptr<Run> run(new Run(setting, request, std::move(assignment.profile),
                                   std::move(assignment.scope), seed, sweep));
  run->report_ = run->MakeReport(kQueued, kNotEnded);
  // By the time of a restart, jobs may have the hosts that were idle.
  if (!request.idle_only()) {
    *run->resumption_.emplace().mutable_request() = request;
    run->resumption_->set_seed(seed);
    run->resumption_->set_alive_unix(absl::ToUnixSeconds(setting.clock.TimeOfDay()));
  }
  ASSIGN_OR_RETURN(
      run->number_,
      setting.store.AddRun(run->report_, run->resumption_ ? &*run->resumption_ : nullptr));
  run->outbox_.emplace(setting.fleet, setting.fabric.hosts().size(), setting.epoch, run->number_);
  return run;
}

Run::Run(const RunSetting& setting, const v1::RunRequest& request, v1::Profile profile, Scope scope,
         uint64_t seed, const SweepTerms& sweep)
    : setting_(setting),
      request_(request),
      must_end_(sweep.deadline),
      must_stop_(sweep.deadline - kTimeToLookAgain),
      wait_for_agents_(absl::Seconds(request.has_wait_for_agents_seconds()
                                         ? request.wait_for_agents_seconds()
                                         : kDefaultWaitSeconds)),
      scope_(std::move(scope)),
      surveyed_(setting.fabric.hosts().size()),
      surveys_(setting.fabric.hosts().size()),
      job_detector_(setting_) {
  const absl::Time now = setting.clock.TimeOfDay();
  heading_.set_run(absl::StrFormat("%s%s-%04x", setting.simulated ? "simulated-" : "",
                                   absl::FormatTime("%Y%m%d-%H%M%S", now, absl::UTCTimeZone()),
                                   Mix(seed, 0) & 0xffff));
  heading_.set_simulated(setting.simulated);
  heading_.set_profile(profile.name());
  heading_.set_started(Timestamp(now));
  heading_.set_seed(absl::StrCat(seed));
  heading_.set_version(Version());
  for (const v1::Stage& stage : profile.stages())
    tests_frontend_ |= stage.pattern() == v1::PATTERN_FRONTEND;
  *record_.mutable_profile() = std::move(profile);
  record_.set_seed(seed);
  record_.set_hosts(request.hosts());
  record_.set_rails(request.rails());
  record_.set_idle_only(request.idle_only());
  if (!sweep.name.empty()) heading_.set_sweep(sweep.name);
  if (!request.retest_of().empty()) heading_.set_retest_of(request.retest_of());
  soak_us_ = request.duration_seconds() * 1e6;
}

int Run::AbsentHosts() const {
  const std::vector<HostId>& hosts = scope_.subject_hosts();
  return std::count_if(hosts.begin(), hosts.end(),
                       [&](HostId host) { return !setting_.fleet.IsConnected(host); });
}

bool Run::HasAllAgents() {
  if (AbsentHosts() > 0) return false;
  return request_.idle_only() || scope_.BorrowPartners(setting_.fabric, [&](HostId host) {
    return setting_.fleet.IsConnected(host);
  });
}

void Run::Begin() {
  phase_ = Phase::kWaiting;
  started_ = setting_.clock.Now();
  heading_.set_started(Timestamp(setting_.clock.TimeOfDay()));
  deadline_ = started_ + wait_for_agents_;
  const std::string today =
      absl::FormatTime("%Y-%m-%d", setting_.clock.TimeOfDay(), absl::UTCTimeZone());
  for (v1::Waiver& waiver : *record_.mutable_profile()->mutable_waivers())
    waiver.set_expired(waiver.expires() < today);
  // Whoever names a held host means to test it, and a retest must account for every fault.
  if (request_.hosts().empty() && request_.probe_src().empty() && request_.retest_of().empty())
    SkipHosts(
        setting_.fabric, [&](HostId host) { return HoldOn(setting_, host); }, scope_, skipped_);
}

void Run::BeginSurvey() {
  phase_ = Phase::kSurveying;
  deadline_ = setting_.clock.Now() + kSurveyPatience;
  for (const HostId host : scope_.AllHosts()) {
    if (setting_.fleet.IsConnected(host)) SendSurvey(host);
  }
}

void Run::SendSurvey(HostId host) {
  v1::Survey& survey = *outbox_->To(host).mutable_survey();
  survey.Clear();
  AddRails(
      setting_.fabric, host, [&](PortId port) { return scope_.Includes(port); },
      *survey.mutable_rails());
  if (request_.idle_only()) *survey.mutable_guard() = job_detector_.GuardOrder();
  if (tests_frontend_)
    survey.set_frontend(absl::StrReplaceAll(setting_.fabric.spec().frontend().netdev(),
                                            {{"{host}", setting_.fabric.host(host).name}}));
  surveyed_[host] = true;
  surveys_.Add(host);
}

std::vector<HostId> Run::HostsAwaitingLldp() const {
  const v1::FabricSpec& spec = setting_.fabric.spec();
  const bool wanted = spec.topology() != v1::TOPOLOGY_DIRECT &&
                      (spec.cables().empty() ? spec.topology() != v1::TOPOLOGY_SINGLE_SWITCH &&
                                                   !IsSkipped(spec, "cabling.rail")
                                             : !IsSkipped(spec, "cabling.neighbour"));
  std::vector<HostId> hosts;
  for (const auto& [name, survey] : record_.surveys()) {
    if (wanted && AwaitsLldp(survey)) hosts.push_back(setting_.fabric.FindHost(name));
  }
  return hosts;
}

absl::Time Run::Advance() {
  const absl::Time now = setting_.clock.Now();
  if (phase_ == Phase::kQueued) Begin();
  if (now >= must_stop_ && phase_ < Phase::kExecuting) {
    Stop(kCancelled, kOutOfTime);
    return now;
  }
  if (phase_ == Phase::kWaiting && (HasAllAgents() || now >= deadline_)) {
    if (request_.idle_only() || scope_.subject_hosts().size() == 1) {
      phase_ = Phase::kLooking;
      job_detector_.Begin(*outbox_);
    } else {
      ChooseHosts();
    }
  }
  if (phase_ == Phase::kLooking) {
    if (const std::optional<absl::Time> until = job_detector_.Waiting(absl::InfiniteFuture())) {
      deadline_ = *until;
    } else {
      ChooseHosts();
    }
  }
  if (phase_ == Phase::kListening && now >= deadline_) {
    phase_ = Phase::kSurveying;
    deadline_ = now + kSurveyPatience;
    for (const HostId host : HostsAwaitingLldp()) SendSurvey(host);
  }
  if (phase_ == Phase::kSurveying && (surveys_.empty() || now >= deadline_)) {
    lldp_deadline_ = std::min(lldp_deadline_, now + absl::Seconds(kLldpSeconds));
    if (surveys_.empty() && now < lldp_deadline_ && !HostsAwaitingLldp().empty()) {
      phase_ = Phase::kListening;
      deadline_ = now + kLldpPause;
    } else {
      BeginExecution();
    }
  }
  if (phase_ == Phase::kRejoining) Rejoin();
  absl::Time next = phase_ == Phase::kExecuting ? Execute() : deadline_;
  if (is_surveying()) next = std::min(next, KeepLookingOut());
  next = phase_ == Phase::kSettling || phase_ == Phase::kLookingAgain ? LookAgain()
                                                                      : std::min(next, must_stop_);
  outbox_->Flush();
  return std::min(next, NoteAlive());
}

void Run::BeginExecution() {
  phase_ = Phase::kExecuting;
  deadline_ = absl::InfinitePast();
  *record_.mutable_fabric() = setting_.fabric.spec();
  for (const HostId host : scope_.borrowed_hosts()) record_.add_borrowed_hosts(host);
  if (heading_.has_retest_of()) {
    absl::StatusOr<PriorRun> prior =
        PlanRetest(setting_.store, heading_.retest_of(), soak_us_, record_, scope_);
    if (!prior.ok())
      return End(kInterrupted,
                 absl::StrCat("the run before could not be read: ", prior.status().message()));
    prior_ = *std::move(prior);
  } else {
    if (!jobs_.empty() && !request_.load_uplinks()) {
      const Fabric as_built = FabricOf(record_);
      SharedLeaves shared(as_built);
      for (const HostId host : jobs_) shared.AddJob(host);
      shared.MarkIslands({record_.surveys().begin(), record_.surveys().end()},
                         *record_.mutable_fabric());
    }
    if (const absl::Status chosen = ChooseSlices(setting_.store, scope_, record_); !chosen.ok())
      return End(kInterrupted,
                 absl::StrCat("earlier results could not be read: ", chosen.message()));
  }
  absl::Status stored;
  if (resumption_) {
    resumption_->clear_skipped();
    resumption_->set_surveyed_unix_ms(absl::ToUnixMillis(setting_.clock.TimeOfDay()));
    for (const auto& [host, reason] : skipped_) (*resumption_->mutable_skipped())[host] = reason;
    stored = setting_.store.SaveResumption(number_, *resumption_);
  }
  if (stored.ok()) stored = setting_.store.SaveRecord(number_, record_);
  if (!stored.ok())
    return End(kInterrupted, absl::StrCat("results could not be stored: ", stored.message()));
  executor_.emplace(std::move(record_), scope_, number_, setting_.store, *outbox_, setting_.clock,
                    setting_.clock.Now());
  executor_->Begin(setting_.fleet);
  for (const HostId host : jobs_) executor_->AddJob(host, request_.load_uplinks());
}

absl::Time Run::Execute() {
  absl::Time next = KeepLookingOut();
  if (request_.idle_only()) YieldToJobs();
  if (!job_detector_.lost_listing().empty()) {
    CutShort(kCancelled, job_detector_.lost_listing());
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
    if (request_.idle_only()) {
      phase_ = Phase::kSettling;
      deadline_ = absl::InfinitePast();  // Every flow has ended.
    } else {
      Conclude();
    }
    return next;
  }
  if (stored.ok() && setting_.clock.Now() >= deadline_) {
    outbox_->Flush();  // The agents need not wait for this.
    deadline_ = setting_.clock.Now() + kReportInterval;
    report_ = MakeReport(kRunning, kNotEnded);
    stored = setting_.store.SaveReport(number_, report_);
  }
  if (!stored.ok())
    Stop(kInterrupted, absl::StrCat("results could not be stored: ", stored.message()));
  return next;
}

void Run::Conclude() {
  End(last_state_, interruption_);
  if (report_.state() != kFinished) return;
  const absl::Status stored =
      RememberSlices(setting_.store, executor_->fabric(), scope_, executor_->profile(), report_,
                     [&](HostId src, HostId dst) {
                       return !skipped_.contains(src) && !skipped_.contains(dst) &&
                              (interruption_.empty() || executor_->HasReached(src, dst));
                     });
  if (!stored.ok())
    LogError(absl::StrCat("the next slice may repeat this one: ", stored.message()));
}

void Run::OnAttach(HostId host) {
  const std::vector<PortId>& ports = setting_.fabric.host(host).ports;
  const bool included =
      std::any_of(ports.begin(), ports.end(), [&](PortId port) { return scope_.Includes(port); });
  if (included && !skipped_.contains(host) && phase_ >= Phase::kSurveying &&
      phase_ <= Phase::kExecuting)
    SendSurvey(host);
}

void Run::OnDetach(HostId host) {
  job_detector_.Lose(host);
  if (!surveyed_[host]) return;
  surveyed_[host] = false;
  surveys_.Remove(host);
  // Orders for the old stream must not reach an agent that takes its place.
  outbox_->Discard(host);
  // Sweeps and epilog checks have a time to keep.
  if (phase_ == Phase::kExecuting) executor_->OnDetach(host, /*awaited=*/!request_.idle_only());
  if (is_surveying()) record_.mutable_surveys()->erase(setting_.fabric.host(host).name);
}

void Run::OnMessage(HostId host, v1::AgentMessage message) {
  if (message.epoch() != setting_.epoch || message.run() != static_cast<uint64_t>(number_)) return;
  if (message.has_activity()) {
    job_detector_.Take(host, message.activity());
    // At once, since the report that closes the turn may be next.
    if (phase_ == Phase::kExecuting && request_.idle_only()) YieldToJobOn(host);
    return;
  }
  if (!surveyed_[host]) return;
  if (phase_ == Phase::kRejoining && message.has_surveyed() && surveys_.Remove(host))
    return executor_->OnMessage(host, std::move(message));
  if (phase_ == Phase::kExecuting) return executor_->OnMessage(host, std::move(message));
  if (is_surveying() && message.has_surveyed() && surveys_.Remove(host)) {
    (*record_.mutable_surveys())[setting_.fabric.host(host).name] =
        std::move(*message.mutable_surveyed());
  }
}

void Run::Stop(const char* state, const std::string& reason) {
  if (executor_) executor_->Cancel();
  End(state, reason);
}

void Run::End(const char* state, const std::string& interruption) {
  for (HostId host = 0; host < std::ssize(surveyed_); ++host) {
    if (surveyed_[host]) outbox_->To(host).set_end_run(true);
  }
  outbox_->Flush();
  report_ = MakeReport(state, interruption);
  phase_ = Phase::kEnded;
  const absl::Status stored = setting_.store.SaveLastReport(
      number_, report_, absl::ToUnixSeconds(setting_.clock.TimeOfDay()));
  if (stored.ok()) return;
  report_.add_notes(absl::StrCat("The controller could not store this report: ", stored.message(),
                                 ". It keeps trying until it is stopped."));
  LogError(*report_.notes().rbegin());
}

}  // namespace railcheck
