#include "controller/exec/run_preparation.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/results/stored_run.h"
#include "controller/stages/patterns.h"
#include "controller/store/waivers_in_force.h"
#include "controller/topology/switch_index.h"

namespace railcheck {
namespace {

constexpr double kDefaultWaitSeconds = 5;  // An agent that lost its stream is back within three.

}  // namespace

RunPreparation::RunPreparation(const RunSetting& setting, const v1::RunRequest& request,
                               absl::Time must_end, v1::RunRecord& record, HostSelection& hosts,
                               HostSurvey& survey, Outbox& outbox)
    : setting_(setting),
      must_end_(must_end),
      agents_due_(setting.clock.Now() + absl::Seconds(request.has_wait_for_agents_seconds()
                                                          ? request.wait_for_agents_seconds()
                                                          : kDefaultWaitSeconds)),
      record_(record),
      hosts_(hosts),
      survey_(survey),
      outbox_(outbox) {
  // If they cannot be read, the run waives nothing.
  *record.mutable_profile()->mutable_waivers() =
      LoadWaiversInForce(setting.store, setting.fabric, setting.clock.TimeOfDay())
          .value_or(Waivers());
  // So as not to wait for their agents. An epilog check may yet be given more hosts.
  if (!request.epilog()) hosts.SkipHeld();
}

std::optional<absl::Time> RunPreparation::Advance() {
  if (phase_ == Phase::kWaiting) {
    if (!hosts_.HasAllAgents(record_.profile()) && setting_.clock.Now() < agents_due_)
      return agents_due_;
    phase_ = Phase::kLooking;
    hosts_.job_detector().Begin(outbox_);
  }
  if (phase_ == Phase::kLooking) {
    if (const auto until = hosts_.job_detector().Waiting(absl::InfiniteFuture(), outbox_))
      return until;
    ChooseHosts();
  }
  if (phase_ == Phase::kSurveying) {
    if (const auto until = survey_.Advance()) return until;
    BeginReadingSwitches();
    if (hosts_.scope().empty()) return std::nullopt;
  }
  if (phase_ == Phase::kReadingSwitches) {
    if (const auto until = switch_call_ ? switch_call_->Advance() : std::nullopt) return until;
    BeginRoutingSurvey();
  }
  if (phase_ == Phase::kRouting) {
    if (routing_ && hosts_.HasNewJobOrHold()) YieldSurveyToJobs();
    if (const auto until = routing_ ? routing_->Advance() : std::nullopt) return until;
    ConfirmRouting();
    survey_.MoveSurveysTo(record_);  // Those of agents that have come since.
    const Scope& scope = hosts_.scope();
    for (const HostId host : scope.borrowed_hosts()) record_.add_borrowed_hosts(host);
    for (const PortId port : scope.AllPorts()) {
      if (scope.has_parts() && !scope.IsSubject(port)) record_.add_borrowed_ports(port);
    }
  }
  return std::nullopt;
}

void RunPreparation::ChooseHosts() {
  read_status_ = hosts_.Choose(must_end_ - setting_.clock.Now(), *record_.mutable_profile());
  if (!read_status_.ok() || hosts_.scope().empty()) return;
  phase_ = Phase::kSurveying;
  survey_.Begin();
}

void RunPreparation::BeginReadingSwitches() {
  phase_ = Phase::kReadingSwitches;
  surveyed_ = setting_.clock.Now();
  *record_.mutable_fabric() = setting_.fabric.spec();
  survey_.MoveSurveysTo(record_);
  if (hosts_.avoids_uplinks()) {
    const Fabric as_built = FabricOf(record_);
    hosts_.AvoidedIn(as_built).MarkIslands(record_.surveys(), *record_.mutable_fabric());
    hosts_.SkipProbeIfSplit(FabricOf(record_));
  }
  if (setting_.fabric.spec().switch_access().empty() || !NeedsRails(record_.profile())) return;
  if (std::vector<std::string> names = SwitchesToRead(FabricOf(record_), hosts_.scope());
      !names.empty())
    switch_call_.emplace(setting_.switches, setting_.clock,
                         SwitchOrder{std::move(names), /*queues=*/true, /*inventory=*/true});
}

void RunPreparation::BeginRoutingSurvey() {
  phase_ = Phase::kRouting;
  if (switch_call_) *record_.mutable_switches() = switch_call_->Take();
  if (!RoutingSurvey::IsNeeded(setting_.fabric, hosts_.scope(), record_.profile())) return;
  routing_.emplace(record_, hosts_.scope(), outbox_, setting_.clock);
}

void RunPreparation::YieldSurveyToJobs() {
  for (const HostId host : hosts_.scope().AllHosts()) {
    if (!survey_.WasSent(host) || !hosts_.GiveUpIfTaken(host)) continue;
    routing_->Lose(host);
    outbox_.Discard(host);
    survey_.Release(host);
  }
  routing_->StopLoading();
}

// Where the experiments could not tell, the fabric file or an earlier run may.
void RunPreparation::ConfirmRouting() {
  v1::Routing earlier;
  if (!record_.routing().unconfirmed() || !setting_.store.LoadState(kRoutingState, earlier).ok())
    return;
  if (earlier.balancing() == v1::Routing::BALANCING_UNTESTED
          ? record_.fabric().says_ecmp()
          : earlier.balancing() == v1::Routing::BALANCING_HASHED)
    record_.mutable_routing()->clear_unconfirmed();
}

void RunPreparation::Take(HostId host, v1::AgentMessage message) {
  if (message.has_surveyed()) return survey_.Take(host, std::move(*message.mutable_surveyed()));
  if (routing_) routing_->Take(host, std::move(message));
}

std::string RunPreparation::Activity() const {
  switch (phase_) {
    case Phase::kWaiting:
      return hosts_.AbsentHosts() > 0
                 ? absl::StrCat("waiting for ", Count(hosts_.AbsentHosts(), "agent"))
                 : "waiting for partners";
    case Phase::kLooking:
      return "looking for jobs";
    case Phase::kSurveying:
      return survey_.awaits_lldp() ? "listening for LLDP" : "checking hosts";
    case Phase::kReadingSwitches:
      return "reading switches";
    case Phase::kRouting:
      break;
  }
  return routing_ && routing_->learns_links() ? "learning the uplinks from traces"
                                              : "finding how the switches route";
}

}  // namespace railcheck
