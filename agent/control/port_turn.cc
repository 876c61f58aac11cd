#include "agent/control/port_turn.h"

#include <algorithm>
#include <utility>

#include "agent/probe/probes.h"
#include "agent/probe/ring.h"
#include "agent/verbs/problem.h"

namespace railcheck::agent {
namespace {

using SharedConnection = PortTurn::SharedConnection;

bool AreOneRank(const SharedConnection& outgoing, const SharedConnection& incoming) {
  if (!outgoing.ok() || !incoming.ok()) return false;
  const Connection& out = **outgoing;
  const Connection& in = **incoming;
  return out.in_ring() && in.in_ring() && out.initiator() && !in.initiator() &&
         out.ring().SerializeAsString() == in.ring().SerializeAsString();
}

// For each connection, what it shares with the other one of its rank, or null.
std::vector<std::shared_ptr<RingJoint>> JoinRings(
    const std::vector<SharedConnection>& connections) {
  std::vector<std::shared_ptr<RingJoint>> joints(connections.size());
  for (size_t out = 0; out < connections.size(); ++out) {
    for (size_t in = 0; in < connections.size() && joints[out] == nullptr; ++in) {
      if (joints[in] != nullptr || !AreOneRank(connections[out], connections[in])) continue;
      joints[out] = joints[in] = std::make_shared<RingJoint>(RingJoint{**connections[in]});
    }
  }
  return joints;
}

bool MeasuresLatency(const v1::Start::Flow& flow) {
  return flow.probe() == v1::PROBE_WRITE_LAT || flow.probe() == v1::PROBE_READ_LAT;
}

// Reading them takes longer than a timetable's latency turn lasts. A second look at a buffer, which
// has no grace, sends nothing, and would hold up a timetable too.
bool NeedsCounters(const v1::Start& order) {
  if (order.at_us() != 0) return !std::ranges::all_of(order.flows(), MeasuresLatency);
  return order.grace_us() != 0 || order.duration_us() == 0;
}

// A target answers whenever it is asked, since the turns of the two ends are not in step.
Ticks MarginOf(const v1::Start::Flow& flow, const SharedConnection& connection) {
  const bool initiator = connection.ok() && (*connection)->initiator();
  return MeasuresLatency(flow) && initiator ? TicksFromMicros(flow.margin_us()) : 0;
}

}  // namespace

PortTurn::PortTurn(const v1::Start& order, std::vector<SharedConnection> connections, uint32_t rail,
                   const LossCounters& counters, const BondCounters& bond)
    : rail_(rail),
      counts_(NeedsCounters(order)),
      counters_(counters),
      bond_(bond),
      connections_(std::move(connections)) {
  const std::vector<std::shared_ptr<RingJoint>> joints = JoinRings(connections_);
  // The time that the worker spent on checking payloads would show as latency.
  const bool may_check = std::none_of(order.flows().begin(), order.flows().end(), MeasuresLatency);
  for (int i = 0; i < order.flows_size(); ++i) {
    const v1::Start::Flow& wanted = order.flows(i);
    const FlowOrder flow_order{.id = wanted.id(),
                               .probe = wanted.probe(),
                               .pace_bps = wanted.pace_bps(),
                               .duration = TicksFromMicros(order.duration_us()),
                               .grace = TicksFromMicros(order.grace_us()),
                               .margin = MarginOf(wanted, connections_[i]),
                               .interval_us = wanted.interval_us(),
                               .ring = joints[i],
                               .expected_bps = may_check ? wanted.expected_bps() : 0,
                               .has_interims = order.interim_us() != 0,
                               .is_timed = order.at_us() != 0};
    absl::StatusOr<std::unique_ptr<Flow>> flow =
        connections_[i].ok() ? MakeFlow(**connections_[i], flow_order) : connections_[i].status();
    if (flow.ok()) {
      flows_.push_back(*std::move(flow));
      continue;
    }
    v1::FlowResult& result = *refused_.add_flows();
    result.set_id(wanted.id());
    *result.mutable_problem() = ToProblem(flow.status());
  }
  if (!counts_) return;
  first_reading_ = counters_.Read();
  last_reading_ = first_reading_;
  first_bytes_ = bond_.Read();
}

std::vector<Flow*> PortTurn::flows() const {
  std::vector<Flow*> flows;
  flows.reserve(flows_.size());
  for (const auto& flow : flows_) flows.push_back(flow.get());
  return flows;
}

v1::TurnReport PortTurn::Interim(std::vector<v1::FlowResult> results) {
  v1::TurnReport report = refused_;
  report.set_interim(true);
  for (v1::FlowResult& result : results) *report.add_flows() = std::move(result);
  // Waiting for a fresh reading could fall behind the interval; what this misses, the next has.
  const LossCounters::Reading before = std::exchange(last_reading_, counters_.Read());
  AddCounters(before, report);
  return report;
}

v1::TurnReport PortTurn::Finish() {
  v1::TurnReport report = refused_;
  for (const auto& flow : flows_) *report.add_flows() = flow->Finish();
  const bool may_have_timed_out = std::ranges::any_of(flows_, &Flow::MayHaveTimedOut);
  flows_.clear();
  connections_.clear();
  if (!counts_) return report;
  last_reading_ = counters_.ReadAfter(last_reading_);
  AddCounters(first_reading_, report);
  v1::CounterDeltas& deltas = *report.mutable_counters(0);
  if (deltas.timeouts() > 0 && !may_have_timed_out && counters_.CountsEarlyTimeouts())
    deltas.set_timeouts(0);
  BondCounters::AddRise(first_bytes_, bond_.Read(), deltas);
  return report;
}

v1::TurnReport PortTurn::Miss() {
  v1::TurnReport report = refused_;
  for (const auto& flow : flows_) *report.add_flows() = flow->Miss();
  flows_.clear();
  connections_.clear();
  return report;
}

void PortTurn::AddCounters(const LossCounters::Reading& since, v1::TurnReport& report) {
  v1::CounterDeltas& deltas = *report.add_counters();
  deltas = counters_.Rise(since, last_reading_);
  deltas.set_rail(rail_);
}

}  // namespace railcheck::agent
