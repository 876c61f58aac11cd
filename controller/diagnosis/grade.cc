#include "controller/diagnosis/grade.h"

#include <algorithm>
#include <cstdint>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/model/wire.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

Symptom SymptomOfOutcome(v1::Outcome outcome) {
  switch (outcome) {
    case v1::OUTCOME_STALLED:
    case v1::OUTCOME_RETRY_EXCEEDED:
      return Symptom::kUnreachable;
    case v1::OUTCOME_COMPLETION_ERROR:
      return Symptom::kError;
    case v1::OUTCOME_CORRUPT:
      return Symptom::kCorrupt;
    case v1::OUTCOME_NEIGHBOUR_UNRESOLVED:
      return Symptom::kNeighbour;
    default:
      return Symptom::kNone;
  }
}

Grade GradeLatency(const v1::Limits& limits, const Flow& flow, const Measurement& measurement) {
  Grade grade{.symptom = SymptomOfOutcome(measurement.outcome)};
  grade.figure = measurement.latency.p50_ns;
  grade.limit = IsRead(flow.probe) ? limits.read_latency_ns() : limits.write_latency_ns();
  if (grade.symptom == Symptom::kNone && grade.figure > grade.limit)
    grade.symptom = Symptom::kDelay;
  return grade;
}

Grade GradeRate(const v1::FabricSpec& spec, const v1::Stage& stage, const Flow& flow,
                const Measurement& measurement, bool reordered) {
  Grade grade{.symptom = SymptomOfOutcome(measurement.outcome),
              .reordered = reordered,
              .figure = measurement.payload_bps};
  grade.expected =
      flow.offered_bps * PayloadShare({stage.probe().mtu(), stage.probe().message_size(),
                                       measurement.ipv6, measurement.vlan});
  grade.limit = grade.expected *
                (flow.duplex ? stage.limits().duplex_bandwidth() : stage.limits().bandwidth());
  grade.gaps = reordered ? 0 : measurement.sequence_errors;
  grade.losses = grade.gaps + measurement.timeouts;
  if (grade.symptom == Symptom::kUnreachable && grade.gaps > 0) {
    grade.symptom = Symptom::kLoss;  // Something arrived, or nobody would have seen a gap.
  }
  if (grade.symptom != Symptom::kNone) return grade;

  const bool slow = grade.figure < grade.limit;
  // A lossy fabric may drop packets; there loss matters only as the cause of a low rate.
  if (grade.losses > 0 && (spec.qos().lossless() || (slow && !flow.shared))) {
    grade.symptom = Symptom::kLoss;
  } else if (slow) {
    grade.symptom = Symptom::kSlow;
  }
  return grade;
}

// A sender whose queue is full skips numbers, which the target misses too. If it skipped more than
// were missed, or nothing arrived, the flow says nothing of loss.
Grade GradeNumberedPackets(const v1::FlowStory& story) {
  const v1::Heartbeats& heard = story.heartbeats();
  Grade grade;
  if (heard.count() == 0 || heard.lost() < story.heartbeats_unsent()) return grade;
  grade.gaps = grade.losses = static_cast<uint32_t>(
      std::min<uint64_t>(heard.lost() - story.heartbeats_unsent(), INT32_MAX));
  grade.packets = static_cast<double>(heard.count()) + grade.gaps;
  if (grade.gaps > 0) grade.symptom = Symptom::kLoss;
  return grade;
}

}  // namespace

void GradeRound(const Fabric& fabric, const v1::Stage& stage, RoundResult& result) {
  const Round& round = result.round;
  // Adaptive routing reorders packets between leaves, and a port counts the gaps of all its flows
  // together.
  std::set<std::pair<int, LinkId>> reordering;  // By turn: initiators and targets.
  for (const Flow& flow : round.flows) {
    const Connection& ends = round.ConnectionOf(flow);
    if ((round.Settings().ece() || fabric.RoutesAdaptively(ends.src, ends.dst)) &&
        fabric.UplinkHops(ends.src, ends.dst) != 0)
      reordering.insert(
          {{flow.turn, Fabric::Sending(ends.src)}, {flow.turn, Fabric::Receiving(ends.dst)}});
  }
  const double seconds = round.DurationMicros(stage.probe()) / 1e6;
  const double packet_bits = 8.0 * std::min(stage.probe().mtu(), stage.probe().message_size());

  result.grades.assign(round.flows.size(), {});
  for (size_t i = 0; i < round.flows.size(); ++i) {
    const Flow& flow = round.flows[i];
    const Measurement& measurement = result.measurements[i];
    Grade& grade = result.grades[i];
    if (!WasMeasured(measurement.outcome)) continue;
    if (IsLatency(flow.probe)) grade = GradeLatency(stage.limits(), flow, measurement);
    if (round.CountsLoss(flow) && measurement.outcome == v1::OUTCOME_OK)
      grade = GradeNumberedPackets(result.StoryOf(static_cast<int>(i)));
    if (!IsRdmaLoad(flow.probe)) continue;
    const Connection& ends = round.ConnectionOf(flow);
    grade = GradeRate(fabric.spec(), stage, flow, measurement,
                      reordering.contains({flow.turn, Fabric::Sending(ends.src)}) ||
                          reordering.contains({flow.turn, Fabric::Receiving(ends.dst)}));
    if (measurement.loss_known && !grade.reordered)
      grade.packets = grade.figure * seconds / packet_bits;
  }
}

void Observe(const Fabric& fabric, const PathCache& paths, const RoundResult& result, bool traced,
             std::vector<Observation>& observations) {
  size_t count = 0;
  observations.resize(result.measurements.size());
  for (int i = 0; i < std::ssize(result.measurements); ++i) {
    const Flow& flow = result.round.flows[i];
    const v1::Outcome outcome = result.measurements[i].outcome;
    const bool numbered = result.round.CountsLoss(flow);
    if (!WasMeasured(outcome) || !(IsLatency(flow.probe) || IsRdmaLoad(flow.probe) || numbered))
      continue;
    const Connection way = result.round.PayloadDirection(flow);
    Observation& one = observations[count++];
    one.problem.clear();
    if (outcome != v1::OUTCOME_OK) one.problem = result.DetailOf(i);
    one.flow = flow;
    // Datagrams ignore the flow label, and ECE may be sprayed. Where switches hash on the queue
    // pair too, only a traced round's are steered.
    one.follows_labels = !numbered && !result.round.Settings().ece() &&
                         (traced || !fabric.spec().routing().hashes_queue_pair());
    one.route = traced && one.follows_labels ? paths.RouteOf(way)
                                             : Route{way, fabric.UntracedPath(way.src, way.dst),
                                                     fabric.UntracedPath(way.dst, way.src)};
    one.grade = result.grades[i];
  }
  observations.resize(count);
}

std::string Describe(const Fabric& fabric, const Observation& observation) {
  const Grade& grade = observation.grade;
  std::string text = absl::StrCat(PortName(fabric, observation.route.connection.src), " -> ",
                                  PortName(fabric, observation.route.connection.dst), " ",
                                  ProbeName(observation.flow.probe),
                                  observation.flow.duplex ? " (both ways at once): " : ": ");
  if (observation.flow.probe == v1::PROBE_HEARTBEAT)
    return absl::StrCat(text, Thousands(grade.gaps), " of ", Thousands(grade.packets),
                        " numbered packets were lost");
  if (!observation.problem.empty()) {
    absl::StrAppend(&text, observation.problem);
  } else if (IsRdmaLoad(observation.flow.probe)) {
    absl::StrAppend(&text, FormatRate(grade.figure), " (limit ", FormatRate(grade.limit), ")");
  } else {
    absl::StrAppend(&text, "median ", FormatDuration(absl::Nanoseconds(grade.figure)), " (limit ",
                    FormatDuration(absl::Nanoseconds(grade.limit)), ")");
  }
  if (grade.symptom == Symptom::kLoss) {
    absl::StrAppend(
        &text, ", ",
        Count(grade.losses, "sequence error or timeout", "sequence errors and timeouts"));
  }
  return text;
}

}  // namespace railcheck
