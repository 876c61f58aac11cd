#include "controller/exec/routing_survey.h"

#include <algorithm>
#include <map>
#include <utility>

#include "controller/checks/inventory.h"
#include "controller/diagnosis/grade.h"
#include "controller/diagnosis/switch_readings.h"
#include "controller/exec/orders.h"
#include "controller/model/traffic_class.h"
#include "controller/paths/learned_links.h"
#include "controller/paths/round_builder.h"
#include "controller/paths/trace_plan.h"
#include "controller/results/stored_run.h"
#include "controller/stages/patterns.h"
#include "controller/store/packing.h"
#include "controller/topology/shared_leaves.h"

namespace railcheck {

namespace {

constexpr int kMostLoads = 3;  // The link that was chosen may be a bad one.
constexpr int kMostRestarts = 2;

v1::Stage ExperimentStage(const v1::RunRecord& record) {
  v1::Stage stage = record.profile().stages(0);
  stage.set_pattern(v1::PATTERN_UPLINKS);
  v1::ProbeSettings& probe = *stage.mutable_probe();
  probe.set_duration_us(record.fabric().probe().duration_us());
  probe.set_gpu_memory(false);
  probe.set_latency_samples(1);
  probe.set_max_parallel_latency(0);
  return stage;
}

bool AnyHop(const std::vector<Trace>& traces,
            const std::function<bool(const std::string&)>& which) {
  return std::ranges::any_of(
      traces, [&](const Trace& trace) { return std::ranges::any_of(trace.hops, which); });
}

}  // namespace

bool RoutingSurvey::IsNeeded(const Fabric& fabric, const Scope& scope, const v1::Profile& profile) {
  if (!MayHaveUplinks(fabric.spec())) return false;
  std::map<SwitchId, int> ports_on;
  for (const PortId port : scope.AllPorts()) ++ports_on[fabric.port(port).leaf];
  const bool all_have_leaf_mates = std::ranges::all_of(
      ports_on, [](const auto& leaf) { return leaf.first != kNone && leaf.second > 1; });
  return std::ranges::any_of(profile.stages(), [&](const v1::Stage& stage) {
    const Pattern& pattern = PatternOf(stage);
    // A run on one host leaves uplinks alone.
    const bool prefers_leaf_mates = pattern.subject == Subject::kPorts || scope.IsOfOneHost();
    return !pattern.sends_no_rdma && !(prefers_leaf_mates && all_have_leaf_mates);
  });
}

RoutingSurvey::RoutingSurvey(v1::RunRecord& record, const Scope& scope, Outbox& outbox,
                             const Clock& clock)
    : record_(record),
      routing_(*record.mutable_routing()),
      scope_(scope),
      outbox_(outbox),
      clock_(clock),
      surveys_(record.surveys()),
      as_built_(AsBuilt(record.fabric(), LldpNeighborsOf(record, surveys_))),
      stage_(ExperimentStage(record)),
      lost_(as_built_.hosts_size()),
      links_awaited_(as_built_.hosts_size()) {
  Rebuild();
  // Counters name a link by its port, which is better than by an address.
  const SwitchReadings switches(*fabric_, record.switches());
  const std::vector<UplinkId> uplinks = UplinksInScope(*fabric_, scope);
  may_learn_ = !fabric_->uplinks().empty() &&
               2 * std::ranges::count_if(
                       uplinks, [&](UplinkId uplink) { return switches.CanCount(uplink); }) <=
                   std::ssize(uplinks);
  experiments_.emplace(*fabric_, WorkingPorts(), record.seed());
}

void RoutingSurvey::Rebuild() {
  fabric_.emplace(AsRouted(as_built_, routing_), surveys_);
  paths_.emplace(*fabric_, Mix(record_.seed(), 1));
  const auto agent = [this](HostId host) {
    return lost_[host] ? v1::OUTCOME_AGENT_LOST : v1::OUTCOME_OK;
  };
  context_.emplace(RoundDriver::Context{
      *fabric_, outbox_, [this, agent](PortId port) { return agent(fabric_->port(port).host); },
      agent, std::vector<bool>(fabric_->ports().size()), clock_, [] { return false; },
      [this](PortId, PortId) { return may_load_; }, surveys_, *paths_});
}

// Null unless the port may be used.
const v1::PortFacts* RoutingSurvey::FactsOf(PortId id) const {
  const Port& port = fabric_->port(id);
  const auto survey = surveys_.find(fabric_->host(port.host).name);
  if (survey == surveys_.end() || lost_[port.host]) return nullptr;
  for (const v1::Surveyed::Rail& rail : survey->second.rails()) {
    if (std::cmp_equal(rail.rail(), port.rail) && rail.has_facts() && !rail.has_problem() &&
        (!rail.facts().default_route() || as_built_.allow_default_route()))
      return &rail.facts();
  }
  return nullptr;
}

std::vector<PortId> RoutingSurvey::WorkingPorts() const {
  std::vector<PortId> ports = scope_.AllPorts();
  std::erase_if(ports, [&](PortId port) {
    const SwitchId leaf = fabric_->port(port).leaf;
    return FactsOf(port) == nullptr || (leaf != kNone && aside_.contains(fabric_->node(leaf).name));
  });
  return ports;
}

bool RoutingSurvey::waiting() const {
  return round_ ? round_->waiting() : tracer_ ? tracer_->waiting() : !links_awaited_.empty();
}

absl::Duration RoutingSurvey::patience() const {
  return round_ ? round_->patience() : tracer_ ? tracer_->patience() : links_patience_;
}

std::vector<HostId> RoutingSurvey::Stragglers() const {
  return round_ ? round_->Stragglers() : tracer_ ? tracer_->Stragglers() : links_awaited_.List();
}

std::optional<absl::Time> RoutingSurvey::Advance() {
  if (waiting() && clock_.Now() < deadline_) return deadline_;
  for (const HostId host : Stragglers()) Lose(host);
  while (!waiting()) {
    if (phase_ == Phase::kDone) {
      SortLeaves();
      return std::nullopt;
    }
    if (!Proceed()) NextPhase();
  }
  return deadline_ = clock_.Now() + patience();
}

// Returns whether the phase goes on.
bool RoutingSurvey::Proceed() {
  if (tracer_) return tracer_->Proceed(next_number_++, context_->HasAgent(), outbox_);
  if (links_) {
    const std::optional<absl::Duration> patience = links_->Proceed(outbox_, links_awaited_);
    links_patience_ = patience.value_or(absl::ZeroDuration());
    return patience.has_value();
  }
  if (!round_ || round_->done()) return false;
  round_->Proceed();
  return true;
}

void RoutingSurvey::Take(HostId host, v1::AgentMessage message) {
  if (round_) return round_->Take(host, std::move(message));
  if (tracer_ && message.has_traced()) tracer_->Take(host, message.traced());
  if (links_ && links_->Take(host, message)) links_awaited_.Remove(host);
}

void RoutingSurvey::Lose(HostId host) {
  lost_[host] = true;
  links_awaited_.Remove(host);
  if (round_) round_->Lose(host, v1::OUTCOME_AGENT_LOST);
  if (tracer_) tracer_->Lose(host);
}

void RoutingSurvey::StopLoading() {
  may_load_ = false;
  if (round_ && round_->is_probing()) round_->StopForJobs();
}

void RoutingSurvey::NextPhase() {
  switch (phase_) {
    case Phase::kNew:
      phase_ = Phase::kDone;
      if (!experiments_->empty()) BeginRound(Phase::kContact, ContactRound());
      return;
    case Phase::kContact:
      has_ece_ = round_->uses_ece();
      EndRound();
      phase_ = Phase::kScout;
      BeginTraces(experiments_->KeysToScout(*fabric_));
      if (tracer_) tracer_->SendPlain();
      return;
    case Phase::kScout:
      return AfterScouting();
    case Phase::kRepeat:
      return AfterRepeat();
    case Phase::kLearn:
      return AfterLearning();
    case Phase::kPin:
      pins_ = EndTraces();
      for (const Trace& trace : pins_) {
        paths_->Learn(trace);
        if (const Path* path = paths_->Find(trace.key);
            path != nullptr && paths_->WaysAlong(*path) > 1)
          routing_.set_unconfirmed(true);
      }
      return BeginLoad();
    case Phase::kLoad:
      return AfterLoad();
    case Phase::kApart:
      return AfterApart();
    case Phase::kEceLoad:
      together_ = EndRound();
      // One that measured nothing must not let ECE prove single links.
      routing_.set_sprays_ece(
          Balancing() != v1::Routing::BALANCING_UNTESTED ||
          RoutingExperiments::Hashing(*fabric_, stage_.probe(), together_, apart_).empty());
      phase_ = Phase::kDone;
      return;
    case Phase::kDone:
      return;
  }
}

void RoutingSurvey::BeginRound(Phase phase, Round round) {
  phase_ = phase;
  round_.emplace(*context_, stage_, next_number_++, std::move(round));
}

RoundResult RoutingSurvey::EndRound() {
  RoundResult result = round_->Finish();
  round_.reset();
  GradeRound(*fabric_, stage_, result);
  *record_.add_routing_rounds() = PackRound(result);
  return result;
}

void RoutingSurvey::BeginTraces(const std::vector<FlowKey>& keys) {
  if (!keys.empty())
    tracer_.emplace(*fabric_, surveys_, *paths_, stage_, keys,
                    phase_ == Phase::kScout ? TraceDriver::Hops::kAll : TraceDriver::Hops::kNeeded);
}

std::vector<Trace> RoutingSurvey::EndTraces() {
  std::vector<Trace> traces = tracer_ ? tracer_->Finish() : std::vector<Trace>();
  tracer_.reset();
  return traces;
}

// A trace would resolve a port's next hop unseen, so each port that will send one connects first.
Round RoutingSurvey::ContactRound() const {
  Pairs pairs = experiments_->pairs();
  if (!KnowsSwitchAddresses(*fabric_) && may_learn_) {
    std::map<SwitchId, PortId> last_on;
    for (const PortId port : WorkingPorts()) {
      PortId& last = last_on.try_emplace(fabric_->port(port).leaf, port).first->second;
      if (fabric_->CanReach(last, port)) pairs.emplace_back(last, port);
      last = port;
    }
  }
  Round round =
      ScreeningRound(*fabric_, pairs, {v1::PROBE_WRITE_LAT}, stage_.probe(), record_.seed());
  round.retest = true;
  round.workload.emplace().set_ece(true);  // To learn whether the NICs have it.
  return round;
}

void RoutingSurvey::AfterScouting() {
  scouts_ = EndTraces();
  if (const HopsByPlane hops = RoutingExperiments::AnsweringHops(*fabric_, scouts_);
      !hops.empty()) {
    routing_.mutable_answering_hops()->insert(hops.begin(), hops.end());
    Rebuild();
  }
  phase_ = Phase::kRepeat;
  BeginTraces(experiments_->KeysToRepeat(*fabric_, 0));
}

void RoutingSurvey::AfterRepeat() {
  repeats_.push_back(EndTraces());
  if (!AnyHop(repeats_.front(), [](const std::string& address) { return !address.empty(); }))
    return BeginLoad();
  if (repeats_.size() == 2) {
    const RoutingExperiments::Leaves leaves =
        RoutingExperiments::Differing(*fabric_, repeats_[0], repeats_[1]);
    if (!leaves.empty()) return SetAside(v1::Routing::BALANCING_SPRAYED, leaves);
  }
  if (repeats_.size() < 3)
    return BeginTraces(experiments_->KeysToRepeat(*fabric_, repeats_.size() == 2 ? 1 : 0));
  routing_.set_hashes_queue_pair(
      !RoutingExperiments::Differing(*fabric_, repeats_[0], repeats_[2]).empty());
  const bool is_known = AnyHop(repeats_.front(), [&](const std::string& address) {
    return fabric_->FindResponder(address).node != kNone;
  });
  if (!is_known && may_learn_ && HasPattern(record_.profile(), Subject::kUplinks))
    return BeginLearning();
  BeginPinning();
}

void RoutingSurvey::BeginLearning() {
  phase_ = Phase::kLearn;
  PathSurvey::Setting setting{
      .leaves = static_cast<int>(fabric_->switches().size()),
      .rails = fabric_->rail_count(),
      .ready = [this](HostId host) { return !lost_[host]; },
      .replies_per_second = static_cast<double>(as_built_.icmp_replies_per_second())};
  for (const PortId id : WorkingPorts()) {
    const Port& port = fabric_->port(id);
    if (port.leaf != kNone)
      setting.ports.push_back({port.host, port.rail, port.plane, port.leaf, FactsOf(id)});
  }
  setting.blank.set_id(1U << 29);
  setting.blank.set_traffic_class(TrafficClass(as_built_));
  if (stage_.probe().has_gid_index()) setting.blank.set_gid_index(stage_.probe().gid_index());
  setting.blank.set_timeout_us(absl::ToInt64Microseconds(AnswerTimeout(stage_)));
  links_.emplace(std::move(setting));
}

void RoutingSurvey::AfterLearning() {
  const absl::StatusOr<SwitchGraph> graph = links_->Infer();
  links_.reset();
  const absl::Status learned = graph.ok() ? LearnLinks(*fabric_, *graph, routing_) : graph.status();
  routing_.set_not_learned(std::string{learned.message()});
  BeginPinning();
}

void RoutingSurvey::BeginPinning() {
  phase_ = Phase::kPin;
  if (routing_.hashes_queue_pair() || !routing_.cables().empty()) Rebuild();
  routing_.set_answers_from_exit(RoutingExperiments::AnswerFromExit(*fabric_, scouts_));
  if (routing_.answers_from_exit()) Rebuild();
  if (KnowsSwitchAddresses(*fabric_)) BeginTraces(experiments_->KeysToPin(*fabric_, *paths_));
}

void RoutingSurvey::BeginLoad() {
  Round round = experiments_->Load(*fabric_, *paths_, pins_, loads_++, /*apart=*/false);
  phase_ = Phase::kDone;
  if (!round.flows.empty()) BeginRound(Phase::kLoad, std::move(round));
}

v1::Routing::Balancing RoutingSurvey::Balancing(const RoundResult& apart) const {
  return RoutingExperiments::BalancingOf(*fabric_, stage_.probe(), together_, apart);
}

void RoutingSurvey::AfterLoad() {
  together_ = EndRound();
  if (const v1::Routing::Balancing found = Balancing(); found != v1::Routing::BALANCING_UNTESTED) {
    // Without paths, no other leaf can be shown to hash.
    return SetAside(found, pins_.empty()
                               ? RoutingExperiments::Leaves()
                               : RoutingExperiments::Adaptive(*fabric_, stage_.probe(), together_));
  }
  phase_ = Phase::kDone;
  Round round = experiments_->Load(*fabric_, *paths_, pins_, loads_ - 1, /*apart=*/true);
  if (!round.flows.empty()) BeginRound(Phase::kApart, std::move(round));
}

void RoutingSurvey::AfterApart() {
  apart_ = EndRound();
  const bool is_untested = Balancing(apart_) == v1::Routing::BALANCING_UNTESTED;
  if (!is_untested) {
    routing_.set_balancing(v1::Routing::BALANCING_HASHED);
    routing_.clear_unconfirmed();
    routing_.set_sprays_ece(has_ece_);  // Until that is tried.
  }
  hashing_.merge(RoutingExperiments::Hashing(*fabric_, stage_.probe(), together_, apart_));
  phase_ = Phase::kDone;

  const bool lacks_leaves = !aside_.empty() && hashing_.size() < experiments_->leaf_count();
  if (loads_ < (is_untested || lacks_leaves ? kMostLoads : experiments_->turns()))
    return BeginLoad();
  if (is_untested || !has_ece_) return;
  // Some switches route adaptively only the packets of queue pairs that have agreed to it.
  Round round = experiments_->Load(*fabric_, *paths_, pins_, loads_ - 1, /*apart=*/false);
  round.workload.emplace().set_ece(true);
  BeginRound(Phase::kEceLoad, std::move(round));
}

void RoutingSurvey::SetAside(v1::Routing::Balancing found,
                             const RoutingExperiments::Leaves& leaves) {
  if (found_aside_ == v1::Routing::BALANCING_UNTESTED) found_aside_ = found;
  hashing_.clear();
  phase_ = Phase::kDone;
  if (leaves.empty() || restarts_++ == kMostRestarts) return;
  aside_.insert(leaves.begin(), leaves.end());
  experiments_.emplace(*fabric_, WorkingPorts(), record_.seed());
  repeats_.clear();
  pins_.clear();
  loads_ = 0;
  phase_ = Phase::kNew;
}

// Beside a leaf that routes adaptively, each other one must show for itself that it hashes.
void RoutingSurvey::SortLeaves() {
  if (found_aside_ == v1::Routing::BALANCING_UNTESTED) return;
  routing_.clear_unconfirmed();
  if (hashing_.size() < 2) {
    routing_.set_balancing(found_aside_);
    routing_.clear_sprays_ece();
    return;
  }
  routing_.set_balancing(v1::Routing::BALANCING_HASHED);
  RoutingExperiments::Leaves others;
  for (const PortId port : scope_.AllPorts()) {
    const SwitchId leaf = fabric_->port(port).leaf;
    if (leaf != kNone && !hashing_.contains(fabric_->node(leaf).name))
      others.insert(fabric_->node(leaf).name);
  }
  routing_.mutable_adaptive_leaves()->Assign(others.begin(), others.end());
}

}  // namespace railcheck
