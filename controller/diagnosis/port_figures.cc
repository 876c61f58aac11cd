#include "controller/diagnosis/port_figures.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr double kOutlierFactor = 2.5;
constexpr size_t kFewestPeers = 4;
constexpr int kFewestSamples = 3;

void KeepLowest(float& best, float value) { best = best == 0 ? value : std::min(best, value); }

}  // namespace

void PortTable::Fold(const RoundResult& result, const v1::Stage& stage) {
  const double probe_seconds = result.round.DurationMicros(stage.probe()) / 1e6;
  ece_.connections += result.ece.connections;
  ece_.agreed += result.ece.agreed;
  for (const PortSetUp& set_up : result.set_ups) ports_[set_up.port].set_up = set_up;
  for (size_t i = 0; i < result.measurements.size(); ++i) {
    const Measurement& measurement = result.measurements[i];
    if (!WasMeasured(measurement.outcome)) continue;
    const Flow& flow = result.round.flows[i];
    const Connection way = result.round.PayloadDirection(flow);
    PortFigures& sender = ports_[way.src];
    PortFigures& receiver = ports_[way.dst];
    sender.measured = receiver.measured = true;
    if (measurement.outcome != v1::OUTCOME_OK) continue;
    sender.sent_bytes += measurement.payload_bps / 8 * probe_seconds;
    if (result.round.workload) continue;
    const int kind = IsRead(flow.probe) ? 1 : 0;
    if (IsBandwidth(flow.probe)) {
      if (!measurement.loss_known) sender.loss_unknown = receiver.loss_unknown = true;
      for (PortFigures* end : {&sender, &receiver})
        (result.grades[i].reordered ? end->reordered : end->in_order) = true;
      if (stage.probe().gpu_memory()) {
        sender.gpu_send_bps = std::max(sender.gpu_send_bps, measurement.payload_bps);
        receiver.gpu_receive_bps = std::max(receiver.gpu_receive_bps, measurement.payload_bps);
      }
      sender.send_bps[kind] = std::max(sender.send_bps[kind], measurement.payload_bps);
      receiver.receive_bps[kind] = std::max(receiver.receive_bps[kind], measurement.payload_bps);
      continue;
    }
    KeepLowest(sender.latency_ns[kind], measurement.latency.p50_ns);
    KeepLowest(receiver.latency_ns[kind], measurement.latency.p50_ns);
    if (flow.probe != v1::PROBE_WRITE_LAT) continue;
    std::vector<Best>& bests = by_hops_[fabric_.UplinkHops(way.src, way.dst)];
    bests.resize(ports_.size());
    for (const PortId port : {way.src, way.dst}) {
      KeepLowest(bests[port].median_ns, measurement.latency.p50_ns);
      ++bests[port].samples;
      if (bests[port].median_ns == static_cast<float>(measurement.latency.p50_ns))
        bests[port].partner = port == way.src ? way.dst : way.src;
    }
  }
}

void PortTable::FoldUplinks(const std::vector<Observation>& observations) {
  std::map<std::pair<LinkId, int>, float> by_turn;
  for (const Observation& observation : observations) {
    if (!IsBandwidth(observation.flow.probe)) continue;
    for (const LinkId link : observation.route.out) {
      if (fabric_.KindOf(link) == LinkKind::kUplink)
        by_turn[{link, observation.flow.turn}] += observation.grade.figure;
    }
  }
  for (const auto& [key, bps] : by_turn)
    uplink_bps_[key.first] = std::max(uplink_bps_[key.first], bps);
}

std::vector<Finding> PortTable::LatencyOutliers(const std::function<bool(PortId)>& include) const {
  std::vector<Finding> findings;
  std::set<PortId> seen;  // A port is judged at the fewest hops that it has peers for.
  for (const auto& [hops, bests] : by_hops_) {
    std::vector<float> medians;
    for (const Best& best : bests) {
      if (best.samples > 0) medians.push_back(best.median_ns);
    }
    if (medians.size() < kFewestPeers) continue;
    std::nth_element(medians.begin(), medians.begin() + medians.size() / 2, medians.end());
    const float usual = medians[medians.size() / 2];
    for (PortId port = 0; port < std::ssize(bests); ++port) {
      // A figure with a faulty partner says nothing about this port.
      if (bests[port].samples < kFewestSamples || !include(bests[port].partner) ||
          !seen.insert(port).second || !include(port) ||
          bests[port].median_ns <= kOutlierFactor * usual) {
        continue;
      }
      findings.push_back(
          {.kind = "latency_outlier",
           .suspects = {Part::Port(port)},
           .summary = absl::StrCat(PortName(fabric_, port), " has a write latency of ",
                                   FormatDuration(absl::Nanoseconds(bests[port].median_ns)),
                                   " at best; other ports at the same hop count have ",
                                   FormatDuration(absl::Nanoseconds(usual))),
           .evidence = {absl::StrCat("cable: ", PartPlace(fabric_, Part::Port(port)))},
           .action = "It is within the limit. Compare this host's CPU power states, PCIe ASPM "
                     "setting and FEC mode with its neighbours'.",
           .ports = {port}});
    }
  }
  return findings;
}

}  // namespace railcheck
