#include "controller/exec/host_survey.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_replace.h"
#include "common/survey_time.h"
#include "controller/exec/job_detector.h"
#include "controller/exec/lldp_wait.h"
#include "controller/model/skipped_checks.h"
#include "controller/stages/patterns.h"

namespace railcheck {

HostSurvey::HostSurvey(const RunSetting& setting, const Scope& scope, Outbox& outbox,
                       std::optional<v1::Guard> guard, const v1::Profile& profile)
    : setting_(setting),
      scope_(scope),
      outbox_(outbox),
      guard_(std::move(guard)),
      reads_rails_(NeedsRails(profile)),
      reads_frontend_(HasPattern(profile, &Pattern::tests_frontend)),
      sent_(setting.fabric.hosts().size()),
      awaited_(setting.fabric.hosts().size()) {}

void HostSurvey::Begin() {
  deadline_ = setting_.clock.Now() + SurveyPatience(setting_.fabric.rail_count());
  for (const HostId host : scope_.AllHosts()) {
    if (setting_.fleet.IsConnected(host)) Send(host);
  }
}

void HostSurvey::Send(HostId host) {
  v1::Survey& survey = *outbox_.To(host).mutable_survey();
  survey.Clear();
  AddRails(
      setting_.fabric, host, [&](PortId port) { return reads_rails_ && scope_.Includes(port); },
      *survey.mutable_rails());
  if (guard_) *survey.mutable_guard() = *guard_;
  if (reads_frontend_)
    survey.set_frontend(absl::StrReplaceAll(setting_.fabric.spec().frontend().netdev(),
                                            {{"{host}", setting_.fabric.host(host).name}}));
  sent_[host] = true;
  awaited_.Add(host);
}

std::vector<HostId> HostSurvey::HostsAwaitingLldp() const {
  const v1::FabricSpec& spec = setting_.fabric.spec();
  const bool wanted = spec.topology() != v1::TOPOLOGY_DIRECT &&
                      (spec.cables().empty() ? spec.topology() != v1::TOPOLOGY_SINGLE_SWITCH &&
                                                   !IsSkipped(spec, "cabling.rail")
                                             : !IsSkipped(spec, "cabling.neighbour"));
  std::vector<HostId> hosts;
  for (const auto& [host, survey] : surveys_) {
    if (wanted && AwaitsLldp(survey)) hosts.push_back(host);
  }
  return hosts;
}

std::optional<absl::Time> HostSurvey::Advance() {
  const absl::Time now = setting_.clock.Now();
  if (listening_ && now >= deadline_) {
    listening_ = false;
    deadline_ = now + SurveyPatience(setting_.fabric.rail_count());
    for (const HostId host : HostsAwaitingLldp()) Send(host);
  }
  if (listening_ || (!awaited_.empty() && now < deadline_)) return deadline_;
  for (const HostId host : awaited_.List()) outbox_.fleet().NoteSilent(host);
  lldp_deadline_ = std::min(lldp_deadline_, now + absl::Seconds(kLldpSeconds));
  if (!awaited_.empty() || now >= lldp_deadline_ || !awaits_lldp()) return std::nullopt;
  listening_ = true;
  return deadline_ = now + kLldpPause;
}

void HostSurvey::MoveSurveysTo(v1::RunRecord& record) {
  for (auto& [host, survey] : std::exchange(surveys_, {}))
    (*record.mutable_surveys())[setting_.fabric.host(host).name] = std::move(survey);
}

void HostSurvey::Take(HostId host, v1::Surveyed survey) {
  if (NoteAnswer(host)) surveys_[host] = std::move(survey);
}

void HostSurvey::Lose(HostId host) {
  sent_[host] = false;
  awaited_.Remove(host);
  surveys_.erase(host);
  outbox_.Discard(host);  // Orders for the old stream must not reach an agent that takes its place.
}

void HostSurvey::Release(HostId host) {
  if (sent_[host]) outbox_.To(host).set_end_run(true);
  sent_[host] = false;
}

}  // namespace railcheck
