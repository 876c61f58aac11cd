#include "controller/diagnosis/isolation_test.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "controller/paths/pcie_load.h"
#include "controller/paths/round_builder.h"

namespace railcheck {
namespace {

// The probes of one leg share a path, so each result throws light on the others.
std::optional<Observation> DiagnoseLeg(const std::vector<const Observation*>& leg,
                                       ProbeSet judged) {
  bool small_messages_pass = false;
  bool large_messages_pass = false;
  for (const Observation* observation : leg) {
    const Grade& grade = observation->grade;
    if (IsBandwidth(observation->flow.probe)) {
      large_messages_pass |= grade.figure > 0 || grade.symptom == Symptom::kLoss;
    } else {
      small_messages_pass |= grade.symptom <= Symptom::kDelay;
    }
  }
  std::optional<Observation> worst;
  for (const Observation* observation : leg) {
    const v1::Probe probe = observation->flow.probe;
    Symptom symptom = observation->grade.symptom;
    if (symptom == Symptom::kDelay && !judged.Has(probe)) continue;
    if (symptom == Symptom::kUnreachable && large_messages_pass) {
      symptom = Symptom::kLoss;
    } else if (symptom == Symptom::kUnreachable && IsBandwidth(probe) && small_messages_pass) {
      symptom = Symptom::kBlackHole;
    }
    // Of equals, the latency probe speaks for a dead path, as it implicates the way back too; for
    // loss the bandwidth probe does, as it has the counts.
    const bool better = !worst || symptom > worst->grade.symptom ||
                        (symptom == Symptom::kLoss && worst->grade.symptom == Symptom::kLoss);
    if (symptom == Symptom::kNone || !better) continue;
    worst = *observation;
    worst->grade.symptom = symptom;
  }
  return worst;
}

bool LoadsAGroup(const Fabric& fabric, const IsolationTest& test) {
  const auto is_group = [&](LinkId link) { return fabric.KindOf(link) == LinkKind::kGroup; };
  return std::ranges::any_of(test.legs, [&](const IsolationTest::Leg& leg) {
    // One flow on one path collides with nothing.
    return leg.probes.HasBandwidth() && (leg.route.connection.spread || test.legs.size() > 1) &&
           std::ranges::any_of(leg.route.out, is_group);
  });
}

}  // namespace

double IsolationTest::LoadOn(LinkId link) const {
  double load = 0;
  for (const Leg& leg : legs) {
    if (std::ranges::count(leg.route.out, link) > 0) load += leg.offered_bps;
  }
  return load;
}

Round RetestRound(const Fabric& fabric, const std::vector<IsolationTest>& tests,
                  const v1::ProbeSettings& settings) {
  Round round{.retest = true};
  for (int id = 0; id < std::ssize(tests); ++id) {
    if (LoadsAGroup(fabric, tests[id])) round.least_duration_us = kSettledLoadMicros;
    for (const IsolationTest::Leg& leg : tests[id].legs) {
      const Connection& connection = leg.route.connection;
      for (const v1::Probe probe : kProbes) {
        if (!leg.probes.Has(probe)) continue;
        // Each probe has queue pairs of its own, so that one that stalls does not skip the rest.
        Flow flow{
            .connection = static_cast<int>(round.connections.size()), .probe = probe, .test = id};
        round.connections.push_back(PayloadReturns(probe) ? connection.Reversed() : connection);
        if (IsBandwidth(probe)) {
          flow.offered_bps = leg.offered_bps;
          flow.paced = NeedsPacing(fabric, connection, leg.offered_bps);
          flow.duplex = tests[id].duplex;
        } else {
          round.connections.back().queue_pairs = 1;
        }
        round.flows.push_back(flow);
      }
    }
  }
  AssignTurns(settings.max_parallel_latency(), round);
  MarkPcieDuplex(fabric, round);
  return round;
}

std::vector<Observation> Diagnose(const std::vector<Observation>& test, ProbeSet judged) {
  // The two directions of a connection are one leg.
  using LegKey = std::tuple<PortId, PortId, uint32_t, uint32_t>;
  std::map<LegKey, std::vector<const Observation*>> legs;
  for (const Observation& observation : test) {
    const Connection& connection = observation.route.connection;
    const Connection way = connection.src < connection.dst ? connection : connection.Reversed();
    legs[{way.src, way.dst, way.src_label, way.dst_label}].push_back(&observation);
  }
  std::vector<Observation> bad;
  for (const auto& [key, leg] : legs) {
    if (std::optional<Observation> worst = DiagnoseLeg(leg, judged))
      bad.push_back(*std::move(worst));
  }
  return bad;
}

}  // namespace railcheck
