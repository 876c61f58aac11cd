#include "sim/turn_reports.h"

#include <cmath>

#include "sim/servers/drivers.h"

namespace railcheck::sim {

namespace {

v1::TurnReport BlankReport(const Cast& cast) {
  v1::TurnReport report;
  report.set_round(cast.round);
  report.set_turn(cast.turn);
  report.mutable_flows()->Reserve(cast.roles.size());
  return report;
}

// Counters rise evenly through a turn. `from` and `to` are shares of it.
v1::CounterDeltas& AddCounters(const Network& network, PortId port, const TurnResult& turn,
                               double from, double to, v1::TurnReport& report) {
  const auto found = turn.counters.find(port);
  const auto rise = [&](double PortCounters::*counter) -> uint64_t {
    const double whole = found == turn.counters.end() ? 0 : found->second.*counter;
    return std::floor(whole * to) - std::floor(whole * from);
  };
  v1::CounterDeltas& deltas = *report.add_counters();
  deltas.set_rail(network.fabric().port(port).rail);
  if (network.server().nics.counts_no_loss) return deltas;
  deltas.set_sequence_errors(rise(&PortCounters::sequence_errors));
  deltas.set_timeouts(rise(&PortCounters::timeouts));
  deltas.set_out_of_sequence(rise(&PortCounters::out_of_sequence));
  return deltas;
}

void Sample(int attempt, const Interval& interval, const TurnResult& turn, Chance& chance,
            v1::FlowResult& sample) {
  const v1::FlowResult& whole = turn.attempts[attempt].seen;
  const double rate = turn.MeanRate(attempt, interval.from, interval.to);
  sample.set_payload_bps(Steady(rate, chance));
  const double bits = sample.payload_bps() * (interval.to - interval.from);
  const double share =
      whole.payload_bps() > 0 ? bits / whole.payload_bps() / interval.turn_seconds : 0;
  sample.mutable_queue_pair_messages()->Reserve(whole.queue_pair_messages_size());
  for (const uint64_t messages : whole.queue_pair_messages())
    sample.add_queue_pair_messages(messages * share);
}

}  // namespace

v1::TurnReport FinalReport(const Network& network, const Cast& cast, const TurnResult& turn,
                           double share) {
  v1::TurnReport report = BlankReport(cast);
  for (const Cast::Role& role : cast.roles) {
    v1::FlowResult& result = *report.add_flows();
    if (role.attempt != kNone) {
      const AttemptResult& attempt = turn.attempts[role.attempt];
      result = role.initiator ? attempt.seen : attempt.seen_by_target;
    } else if (role.initiator) {
      result.mutable_problem()->set_outcome(v1::OUTCOME_SKIPPED);
    }
    result.set_id(role.flow);
  }
  const auto bytes = [&](WireId wire) -> uint64_t {
    return turn.bond_bytes.contains(wire) ? share * turn.bond_bytes.at(wire) : 0;
  };
  for (const PortId port : cast.ports) {
    v1::CounterDeltas& deltas = AddCounters(network, port, turn, 0, share, report);
    // Counters that lag cannot tell which turn a member's bytes belong to.
    if (ModelOf(network.server().driver).refresh_ms > 0) continue;
    const int members = network.fabric().port(port).members;
    for (int i = 0; members > 1 && i < members; ++i) {
      v1::CounterDeltas::Member& member = *deltas.add_members();
      member.set_sent_bytes(bytes(network.SendingWire(port, i)));
      member.set_received_bytes(bytes(network.SendingWire(port, i) ^ 1));
    }
  }
  return report;
}

v1::TurnReport MissedReport(const v1::Start& order) {
  v1::TurnReport report = BlankReport({.round = order.round(), .turn = order.turn()});
  for (const v1::Start::Flow& flow : order.flows()) {
    v1::FlowResult& result = *report.add_flows();
    result.set_id(flow.id());
    result.mutable_problem()->set_outcome(v1::OUTCOME_MISSED_TURN);
  }
  return report;
}

v1::TurnReport InterimReport(const Network& network, const Cast& cast, const Interval& interval,
                             TurnResult& turn, Chance& chance) {
  v1::TurnReport report = BlankReport(cast);
  report.set_interim(true);
  for (const Cast::Role& role : cast.roles) {
    v1::FlowResult& sample = *report.add_flows();
    sample.set_id(role.flow);
    if (role.attempt == kNone) {
      if (role.initiator) sample.mutable_problem()->set_outcome(v1::OUTCOME_SKIPPED);
      continue;
    }
    const AttemptResult& attempt = turn.attempts[role.attempt];
    const v1::FlowResult& whole = role.initiator ? attempt.seen : attempt.seen_by_target;
    if (attempt.fails_at <= interval.to && whole.has_problem())
      *sample.mutable_problem() = whole.problem();
    if (whole.has_heartbeats()) {
      HeartbeatLog& log = turn.heartbeats.at(role.attempt);
      if (role.initiator) {
        sample.mutable_heartbeats()->set_count(log.SentBy(interval.to));
      } else {
        *sample.mutable_heartbeats() = log.HeardBy(interval.to);
      }
    } else if (role.initiator && !attempt.phase_bps.empty() && !whole.has_ring()) {
      Sample(role.attempt, interval, turn, chance, sample);
    }
  }
  for (const PortId port : cast.ports) {
    AddCounters(network, port, turn, interval.from / interval.turn_seconds,
                interval.to / interval.turn_seconds, report);
  }
  return report;
}

}  // namespace railcheck::sim
