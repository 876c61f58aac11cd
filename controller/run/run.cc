#include "controller/run/run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/version.h"
#include "controller/plan/patterns.h"
#include "controller/report/report_builder.h"
#include "controller/run/assignment.h"
#include "controller/run/lldp_wait.h"
#include "controller/run/retest.h"

namespace railcheck {
namespace {

constexpr double kDefaultWaitSeconds = 5;  // An agent that lost its stream is back within three.
constexpr absl::Duration kSurveyPatience = absl::Seconds(15);
constexpr absl::Duration kReportInterval = absl::Seconds(10);
constexpr char kNotEnded[] = "the run had not reached its end";

std::string Timestamp(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Run>> Run::Create(const RunSetting& setting, v1::RunRequest request,
                                                 uint64_t seed) {
  if (!request.retest_of().empty()) {
    ASSIGN_OR_RETURN(request, ResolveRetest(setting.store, setting.fabric, request));
  }
  ASSIGN_OR_RETURN(Assignment assignment, ResolveRequest(setting.fabric, request));
  RETURN_IF_ERROR(CheckRunnable(setting.fabric.spec(), assignment.profile));
  if (!std::isfinite(request.wait_for_agents_seconds()) || request.wait_for_agents_seconds() < 0) {
    return absl::InvalidArgumentError(
        "the time to wait for agents must be finite, and not negative");
  }
  std::unique_ptr<Run> run(
      new Run(setting, request, std::move(assignment.profile), std::move(assignment.scope), seed));
  run->report_ = run->MakeReport(kQueued, kNotEnded);
  ASSIGN_OR_RETURN(run->number_, setting.store.AddRun(run->report_));
  run->outbox_.emplace(setting.fleet, setting.fabric.hosts().size(), setting.epoch, run->number_);
  return run;
}

Run::Run(const RunSetting& setting, const v1::RunRequest& request, v1::Profile profile, Scope scope,
         uint64_t seed)
    : setting_(setting),
      wait_for_agents_(absl::Seconds(request.has_wait_for_agents_seconds()
                                         ? request.wait_for_agents_seconds()
                                         : kDefaultWaitSeconds)),
      scope_(std::move(scope)),
      surveyed_(setting.fabric.hosts().size()),
      surveys_(setting.fabric.hosts().size()) {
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
  if (!request.retest_of().empty()) heading_.set_retest_of(request.retest_of());
  soak_us_ = request.duration_seconds() * 1e6;
}

int Run::AbsentHosts() const {
  const std::vector<HostId>& hosts = scope_.subject_hosts();
  return std::count_if(hosts.begin(), hosts.end(),
                       [&](HostId host) { return !setting_.fleet.IsConnected(host); });
}

bool Run::HasAllAgents() {
  const bool has_partners = scope_.BorrowPartners(
      setting_.fabric, [&](HostId host) { return setting_.fleet.IsConnected(host); });
  return has_partners && AbsentHosts() == 0;
}

void Run::SendSurvey(HostId host) {
  v1::Survey& survey = *outbox_->To(host).mutable_survey();
  survey.Clear();
  for (const PortId id : setting_.fabric.host(host).ports) {
    if (!scope_.Includes(id)) continue;
    v1::Survey::Rail& rail = *survey.add_rails();
    rail.set_rail(setting_.fabric.port(id).rail);
    rail.set_selector(setting_.fabric.port(id).selector);
  }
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
  if (phase_ == Phase::kQueued) {
    phase_ = Phase::kWaiting;
    started_ = now;
    heading_.set_started(Timestamp(setting_.clock.TimeOfDay()));
    deadline_ = now + wait_for_agents_;
    const std::string today =
        absl::FormatTime("%Y-%m-%d", setting_.clock.TimeOfDay(), absl::UTCTimeZone());
    for (v1::Waiver& waiver : *record_.mutable_profile()->mutable_waivers())
      waiver.set_expired(waiver.expires() < today);
  }
  if (phase_ == Phase::kWaiting && (HasAllAgents() || now >= deadline_)) {
    phase_ = Phase::kSurveying;
    deadline_ = now + kSurveyPatience;
    for (const HostId host : scope_.AllHosts()) {
      if (setting_.fleet.IsConnected(host)) SendSurvey(host);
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
      BeginExamination();
    }
  }
  const absl::Time next = phase_ == Phase::kExamining ? Examine() : deadline_;
  outbox_->Flush();
  return next;
}

void Run::BeginExamination() {
  phase_ = Phase::kExamining;
  deadline_ = absl::InfinitePast();
  *record_.mutable_fabric() = setting_.fabric.spec();
  for (const HostId host : scope_.borrowed_hosts()) record_.add_borrowed_hosts(host);
  if (heading_.has_retest_of()) {
    absl::StatusOr<Precedent> precedent =
        PlanRetest(setting_.store, heading_.retest_of(), soak_us_, record_, scope_);
    if (!precedent.ok())
      return End(kInterrupted,
                 absl::StrCat("the run before could not be read: ", precedent.status().message()));
    precedent_ = *std::move(precedent);
  }
  examination_.emplace(std::move(record_), scope_, number_, setting_.store, setting_.fleet,
                       *outbox_, setting_.clock);
}

absl::Time Run::Examine() {
  const absl::Time next = examination_->Advance();
  absl::Status stored = examination_->store_status();
  if (stored.ok() && examination_->done()) {
    End(kFinished, "");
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

void Run::OnAttach(HostId host) {
  const std::vector<PortId>& ports = setting_.fabric.host(host).ports;
  const bool included =
      std::any_of(ports.begin(), ports.end(), [&](PortId port) { return scope_.Includes(port); });
  if (included && (is_surveying() || phase_ == Phase::kExamining)) SendSurvey(host);
}

void Run::OnDetach(HostId host) {
  if (!surveyed_[host]) return;
  surveyed_[host] = false;
  surveys_.Remove(host);
  // Orders for the old stream must not reach an agent that takes its place.
  outbox_->Discard(host);
  if (phase_ == Phase::kExamining) examination_->OnDetach(host);
  if (is_surveying()) record_.mutable_surveys()->erase(setting_.fabric.host(host).name);
}

void Run::OnMessage(HostId host, v1::AgentMessage message) {
  if (message.epoch() != setting_.epoch || message.run() != static_cast<uint64_t>(number_) ||
      !surveyed_[host])
    return;
  if (phase_ == Phase::kExamining) return examination_->OnMessage(host, std::move(message));
  if (is_surveying() && message.has_surveyed() && surveys_.Remove(host)) {
    (*record_.mutable_surveys())[setting_.fabric.host(host).name] =
        std::move(*message.mutable_surveyed());
  }
}

v1::Report Run::MakeReport(const char* state, const std::string& interruption) const {
  v1::Report heading = heading_;
  heading.set_state(state);
  if (phase_ != Phase::kQueued)
    heading.set_duration_seconds(absl::ToInt64Milliseconds(setting_.clock.Now() - started_) / 1e3);
  if (examination_) return examination_->MakeReport(std::move(heading), interruption, precedent_);
  PathBook paths(setting_.fabric, record_.seed());
  const Judge untried(setting_.fabric, scope_, record_.profile(), paths, record_.seed());
  return BuildReport(std::move(heading), setting_.fabric, scope_, untried, interruption);
}

void Run::Stop(const char* state, const std::string& reason) {
  if (examination_) examination_->Cancel();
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
  report_.add_notes(
      absl::StrCat("The controller could not store this report: ", stored.message(), "."));
  LogError(*report_.notes().rbegin());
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
    case Phase::kSurveying:
    case Phase::kListening:
      progress.set_activity(HostsAwaitingLldp().empty() ? "checking hosts" : "listening for LLDP");
      break;
    case Phase::kExamining:
      examination_->DescribeProgress(progress);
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
