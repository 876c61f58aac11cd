#include "controller/store/packing.h"

#include <string>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "controller/model/probe.h"
#include "controller/store/version4.h"

namespace railcheck {
namespace {

// Numbers each different text, in a list that grows as they come.
class TextTable {
 public:
  explicit TextTable(google::protobuf::RepeatedPtrField<std::string>& list) : list_(list) {}

  uint32_t IndexOf(const std::string& text) {
    const auto [entry, added] = indexes_.try_emplace(text, list_.size());
    if (added) *list_.Add() = text;
    return entry->second;
  }

 private:
  google::protobuf::RepeatedPtrField<std::string>& list_;
  absl::flat_hash_map<std::string, uint32_t> indexes_;
};

// Reads a column from the front. Past its end it gives zeros, and remembers that.
template <typename T>
class Column {
 public:
  explicit Column(const google::protobuf::RepeatedField<T>& values) : values_(values) {}

  T Next() { return next_++ < values_.size() ? values_[next_ - 1] : T(); }
  bool used_up() const { return next_ == values_.size(); }

 private:
  const google::protobuf::RepeatedField<T>& values_;
  int next_ = 0;
};

void PackFlows(const RoundResult& result, v1::PackedRound& packed) {
  const Round& round = result.round;
  absl::flat_hash_map<std::tuple<int, int, double, bool, bool, bool, bool, double>, uint32_t>
      shapes;
  int connection = 0;
  for (size_t i = 0; i < round.flows.size(); ++i) {
    const Flow& flow = round.flows[i];
    const Grade& grade = result.grades[i];
    const auto [entry, added] =
        shapes.try_emplace({flow.probe, flow.turn, flow.offered_bps, flow.paced, flow.duplex,
                            flow.shared, flow.hurried, grade.limit},
                           shapes.size());
    if (added) {
      v1::PackedRound::Shape& shape = *packed.add_shapes();
      shape.set_probe(flow.probe);
      shape.set_turn(flow.turn);
      shape.set_offered_bps(flow.offered_bps);
      shape.set_paced(flow.paced);
      shape.set_duplex(flow.duplex);
      shape.set_shared(flow.shared);
      shape.set_hurried(flow.hurried);
      shape.set_limit(grade.limit);
    }
    packed.add_shape(entry->second);
    packed.add_grades(2 * static_cast<uint32_t>(grade.symptom) + grade.reordered);
    packed.add_connection_step(flow.connection - std::exchange(connection, flow.connection));
    if (round.retest || round.workload) packed.add_trial(flow.test);
  }
}

void PackMeasurement(const Flow& flow, const Measurement& measurement, v1::PackedRound& packed) {
  packed.add_status(measurement.outcome << 5 | static_cast<int>(measurement.end) << 3 |
                    measurement.vlan << 2 | measurement.ipv6 << 1 | measurement.loss_known);
  if (!WasMeasured(measurement.outcome)) return;
  if (GivesRate(flow.probe)) {
    packed.add_payload_bps(measurement.payload_bps);
    packed.add_losses(measurement.sequence_errors);
    packed.add_losses(measurement.timeouts);
    return;
  }
  const LatencyFigures& latency = measurement.latency;
  int64_t last = 0;
  for (const int64_t ns :
       {latency.min_ns, latency.p50_ns, latency.p99_ns, latency.p999_ns, latency.max_ns}) {
    packed.add_latency_ns(ns - std::exchange(last, ns));
  }
}

bool UnpackConnections(const v1::PackedRound& packed, int64_t ports, Round& round) {
  Column offsets(packed.dst_offset());
  Column labels(packed.labels());
  Column queue_pairs(packed.queue_pairs());
  int64_t src = 0;
  for (const int32_t step : packed.src_step()) {
    src += step;
    const int64_t dst = src + offsets.Next();
    if (src < 0 || src >= ports || dst < 0 || dst >= ports) return false;
    const uint32_t pairs = queue_pairs.Next();
    round.connections.push_back({static_cast<PortId>(src), static_cast<PortId>(dst), labels.Next(),
                                 labels.Next(), pairs % 2 == 1, static_cast<int>(pairs / 2)});
  }
  return offsets.used_up() && labels.used_up() && queue_pairs.used_up();
}

bool UnpackFlows(const v1::PackedRound& packed, Round& round) {
  Column steps(packed.connection_step());
  Column tests(packed.trial());
  int64_t connection = 0;
  for (const uint32_t index : packed.shape()) {
    connection += steps.Next();
    if (connection < 0 || connection >= std::ssize(round.connections) ||
        int64_t{index} >= packed.shapes_size())
      return false;
    const v1::PackedRound::Shape& shape = packed.shapes(index);
    round.flows.push_back(
        {static_cast<int>(connection), shape.probe(), static_cast<int>(shape.turn()),
         shape.offered_bps(), shape.paced(), shape.duplex(), shape.shared(),
         round.retest || round.workload ? static_cast<int>(tests.Next()) : kNone, shape.hurried()});
  }
  return steps.used_up() && tests.used_up();
}

bool UnpackMeasurements(const v1::PackedRound& packed, RoundResult& result) {
  Column statuses(packed.status());
  Column rates(packed.payload_bps());
  Column losses(packed.losses());
  Column latencies(packed.latency_ns());
  for (const Flow& flow : result.round.flows) {
    const uint32_t status = statuses.Next();
    Measurement& measurement = result.measurements.emplace_back(
        Measurement{static_cast<v1::Outcome>(status >> 5), static_cast<End>(status >> 3 & 3),
                    (status & 2) != 0, (status & 4) != 0, (status & 1) != 0});
    if (!WasMeasured(measurement.outcome)) continue;
    if (GivesRate(flow.probe)) {
      measurement.payload_bps = rates.Next();
      measurement.sequence_errors = losses.Next();
      measurement.timeouts = losses.Next();
      continue;
    }
    LatencyFigures& latency = measurement.latency;
    uint32_t ns = 0;
    for (uint32_t* figure :
         {&latency.min_ns, &latency.p50_ns, &latency.p99_ns, &latency.p999_ns, &latency.max_ns}) {
      *figure = ns += static_cast<uint32_t>(latencies.Next());
    }
  }
  return statuses.used_up() && rates.used_up() && losses.used_up() && latencies.used_up();
}

bool UnpackGrades(const v1::PackedRound& packed, const v1::RunRecord& record, RoundResult& result) {
  if (record.judge() > 0 && packed.grades_size() != packed.shape_size()) return false;
  for (int i = 0; i < packed.shape_size(); ++i) {
    const Flow& flow = result.round.flows[i];
    const Measurement& measurement = result.measurements[i];
    Grade& grade = result.grades.emplace_back(
        Grade{.figure = GivesRate(flow.probe) ? measurement.payload_bps
                                              : static_cast<double>(measurement.latency.p50_ns)});
    grade.reordered =
        record.judge() > 0 ? packed.grades(i) % 2 == 1 : record.fabric().adaptive_routing();
    grade.gaps = grade.reordered ? 0 : measurement.sequence_errors;
    grade.losses = grade.gaps + measurement.timeouts;
    if (record.judge() > 0) {
      grade.symptom = static_cast<Symptom>(packed.grades(i) / 2);
      grade.limit = packed.shapes(packed.shape(i)).limit();
    } else if (WasMeasured(measurement.outcome)) {
      GradeAsVersion4(record, result.round.stage, flow, measurement, grade);
    }
  }
  return true;
}

bool UnpackExtras(const v1::PackedRound& packed, int64_t ports, RoundResult& result) {
  result.contact_ms.assign(packed.contact_ms().begin(), packed.contact_ms().end());
  if (!result.contact_ms.empty() && result.contact_ms.size() != 2 * result.round.connections.size())
    return false;
  for (const auto& [flow, story] : packed.stories()) result.stories[flow] = story;
  for (const auto& [flow, index] : packed.detail_of_flow()) {
    if (int64_t{index} >= packed.details_size()) return false;
    result.details[flow] = packed.details(index);
  }
  for (const v1::PackedRound::SetUp& set_up : packed.set_ups()) {
    if (set_up.port() >= ports) return false;
    result.set_ups.push_back({static_cast<PortId>(set_up.port()), set_up.mtu(), set_up.read_depth(),
                              set_up.inline_bytes(), set_up.gid_index()});
  }
  for (const v1::PackedRound::MemberLoad& load : packed.member_loads()) {
    if (load.port() >= ports || load.flow() >= result.round.flows.size()) return false;
    result.member_loads.push_back({static_cast<int>(load.flow()),
                                   static_cast<PortId>(load.port()),
                                   {load.bytes().begin(), load.bytes().end()}});
  }
  return true;
}

}  // namespace

v1::PackedRound PackRound(const RoundResult& result) {
  const Round& round = result.round;
  v1::PackedRound packed;
  packed.set_checks_pairs(round.checks_pairs);
  if (round.workload) *packed.mutable_workload() = *round.workload;
  packed.mutable_contact_ms()->Add(result.contact_ms.begin(), result.contact_ms.end());
  packed.mutable_stories()->insert(result.stories.begin(), result.stories.end());
  packed.set_began_unix_ms(result.began_unix_ms);
  packed.set_least_duration_us(round.least_duration_us);
  packed.set_screen_us(round.screen_us);
  packed.set_attempt(round.attempt);
  packed.set_reliable_connections(result.ece.connections);
  packed.set_ece_connections(result.ece.agreed);
  packed.set_stage(round.stage);
  packed.set_retest(round.retest);
  PortId src = 0;
  for (const Connection& connection : round.connections) {
    packed.add_src_step(connection.src - std::exchange(src, connection.src));
    packed.add_dst_offset(connection.dst - connection.src);
    packed.add_labels(connection.src_label);
    packed.add_labels(connection.dst_label);
    packed.add_queue_pairs(2 * connection.queue_pairs + connection.spread);
  }
  PackFlows(result, packed);
  for (size_t i = 0; i < round.flows.size(); ++i)
    PackMeasurement(round.flows[i], result.measurements[i], packed);

  TextTable details(*packed.mutable_details());
  for (const auto& [flow, detail] : result.details)
    (*packed.mutable_detail_of_flow())[flow] = details.IndexOf(detail);
  for (const PortSetUp& set_up : result.set_ups) {
    v1::PackedRound::SetUp& record = *packed.add_set_ups();
    record.set_port(set_up.port);
    record.set_mtu(set_up.mtu);
    record.set_read_depth(set_up.read_depth);
    record.set_inline_bytes(set_up.inline_bytes);
    record.set_gid_index(set_up.gid_index);
  }
  for (const MemberLoad& load : result.member_loads) {
    v1::PackedRound::MemberLoad& record = *packed.add_member_loads();
    record.set_flow(load.flow);
    record.set_port(load.port);
    record.mutable_bytes()->Add(load.bytes.begin(), load.bytes.end());
  }
  return packed;
}

absl::StatusOr<RoundResult> UnpackRound(const v1::PackedRound& packed,
                                        const v1::RunRecord& record) {
  int64_t ports = 0;
  for (const v1::HostSpec& host : record.fabric().hosts()) ports += host.ports_size();
  RoundResult result{.round = {.stage = static_cast<int>(packed.stage()),
                               .retest = packed.retest(),
                               .checks_pairs = packed.checks_pairs(),
                               .least_duration_us = packed.least_duration_us(),
                               .screen_us = packed.screen_us(),
                               .attempt = static_cast<int>(packed.attempt())},
                     .began_unix_ms = packed.began_unix_ms(),
                     .ece = {packed.reliable_connections(), packed.ece_connections()}};
  if (packed.has_workload()) result.round.workload = packed.workload();
  if (int64_t{packed.stage()} < record.profile().stages_size() &&
      UnpackConnections(packed, ports, result.round) && UnpackFlows(packed, result.round) &&
      UnpackMeasurements(packed, result) && UnpackGrades(packed, record, result) &&
      UnpackExtras(packed, ports, result)) {
    return result;
  }
  return absl::DataLossError("a stored round is damaged; restore the state folder from a backup");
}

v1::PackedTraces PackTraces(const std::vector<Trace>& traces) {
  v1::PackedTraces packed;
  TextTable addresses(*packed.mutable_addresses());
  for (const Trace& trace : traces) {
    v1::PackedTraces::Path& path = *packed.add_paths();
    path.set_src(trace.key.src);
    path.set_dst(trace.key.dst);
    path.set_label(trace.key.label);
    for (const std::string& address : trace.hops) path.add_hops(addresses.IndexOf(address));
  }
  return packed;
}

absl::StatusOr<std::vector<Trace>> UnpackTraces(const v1::PackedTraces& packed) {
  std::vector<Trace> traces;
  traces.reserve(packed.paths_size());
  for (const v1::PackedTraces::Path& path : packed.paths()) {
    Trace& trace = traces.emplace_back(Trace{
        .key = {static_cast<PortId>(path.src()), static_cast<PortId>(path.dst()), path.label()}});
    for (const uint32_t hop : path.hops()) {
      if (int64_t{hop} >= packed.addresses_size())
        return absl::DataLossError(
            "a stored trace is damaged; restore the state folder from a backup");
      trace.hops.push_back(packed.addresses(static_cast<int>(hop)));
    }
  }
  return traces;
}

}  // namespace railcheck
