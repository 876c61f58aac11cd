#include "agent/control/port_turn.h"

#include <utility>

#include "agent/probe/probes.h"
#include "agent/verbs/problem.h"

namespace railcheck::agent {

PortTurn::PortTurn(const v1::Start& order, std::vector<SharedConnection> connections, uint32_t rail,
                   const LossCounters& counters, const BondCounters& bond)
    : rail_(rail), counters_(counters), bond_(bond), connections_(std::move(connections)) {
  for (int i = 0; i < order.flows_size(); ++i) {
    const v1::Start::Flow& wanted = order.flows(i);
    const FlowOrder flow_order{.id = wanted.id(),
                               .probe = wanted.probe(),
                               .pace_bps = wanted.pace_bps(),
                               .duration = TicksFromMicros(order.duration_us()),
                               .grace = TicksFromMicros(order.grace_us())};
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
  flows_.clear();
  connections_.clear();
  last_reading_ = counters_.ReadAfter(last_reading_);
  AddCounters(first_reading_, report);
  BondCounters::AddRise(first_bytes_, bond_.Read(), *report.mutable_counters(0));
  return report;
}

void PortTurn::AddCounters(const LossCounters::Reading& since, v1::TurnReport& report) {
  v1::CounterDeltas& deltas = *report.add_counters();
  deltas = counters_.Rise(since, last_reading_);
  deltas.set_rail(rail_);
}

}  // namespace railcheck::agent
