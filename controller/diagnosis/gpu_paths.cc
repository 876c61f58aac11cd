#include "controller/diagnosis/gpu_paths.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "controller/paths/round_builder.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr int kTries = 2;  // One may be an outlier.

// Every way in which a port's rate can be convicted. The first two give its figure.
constexpr struct {
  v1::Probe probe;
  bool initiates;
  int turn;
  bool duplex = false;
} kControls[] = {{v1::PROBE_WRITE_BW, true, 0},       {v1::PROBE_WRITE_BW, false, 1},
                 {v1::PROBE_READ_BW, true, 2},        {v1::PROBE_READ_BW, false, 3},
                 {v1::PROBE_WRITE_BW, true, 4, true}, {v1::PROBE_WRITE_BW, false, 4, true}};

}  // namespace

void GpuPaths::BeginStage(const v1::Stage& stage) {
  stage_ = &stage;
  looked_at_ = faults_.all().size();
}

PortId GpuPaths::PartnerOf(PortId port, const std::function<bool(PortId)>& free) const {
  const auto drawbacks = [&](PortId other) {
    const bool doubtful = faults_.IsConvicted(Fabric::Sending(other)) && !good_.contains(other);
    return std::tuple(fabric_.UplinkHops(port, other) != 0, doubtful,
                      fabric_.port(other).rate_bps < fabric_.port(port).rate_bps);
  };
  PortId best = kNone;
  for (PortId other = 0; other < std::ssize(fabric_.ports()); ++other) {
    if (fabric_.CanReach(port, other) && free(other) &&
        (best == kNone || drawbacks(other) < drawbacks(best)))
      best = other;
  }
  return best;
}

std::optional<Round> GpuPaths::Next(const std::function<bool(PortId)>& usable, uint64_t seed) {
  if (!stage_->probe().gpu_memory()) return std::nullopt;
  for (; looked_at_ < faults_.all().size(); ++looked_at_) {
    for (const Part& member : faults_.all()[looked_at_].members) {
      if (member.kind == Part::Kind::kPort && usable(member.index))
        tries_left_.emplace(member.index, kTries);
    }
  }
  Round round;
  round.workload.emplace().set_host_memory(true);
  std::set<PortId> busy;
  for (auto& [port, tries] : tries_left_) {
    if (tries == 0 || busy.contains(port)) continue;
    const PortId partner =
        PartnerOf(port, [&](PortId other) { return usable(other) && !busy.contains(other); });
    if (partner == kNone) continue;
    --tries;
    busy.insert({port, partner});
    busy.merge(fabric_.PcieSiblings(port));
    busy.merge(fabric_.PcieSiblings(partner));
    const Connection out = Connect(fabric_, port, partner, Mix(seed, tries));
    for (const auto& control : kControls) {
      round.flows.push_back(
          {.connection = static_cast<int>(round.connections.size()) + (control.initiates ? 0 : 1),
           .probe = control.probe,
           .turn = control.turn,
           .offered_bps = fabric_.FlowRate(port, partner),
           .duplex = control.duplex,
           .test = port});
    }
    round.connections.insert(round.connections.end(), {out, out.Reversed()});
  }
  std::ranges::stable_sort(round.flows, {}, &Flow::turn);
  return round.flows.empty() ? std::nullopt : std::optional(std::move(round));
}

void GpuPaths::Fold(const RoundResult& result) {
  std::map<PortId, std::vector<double>> passed;
  for (size_t i = 0; i < result.measurements.size(); ++i) {
    const Measurement& measurement = result.measurements[i];
    if (measurement.outcome == v1::OUTCOME_OK && result.grades[i].symptom == Symptom::kNone)
      passed[result.round.flows[i].test].push_back(measurement.payload_bps);
  }
  for (const auto& [port, rates] : passed) {
    if (rates.size() < std::size(kControls)) continue;
    good_[port] = std::min(rates[0], rates[1]);
    tries_left_[port] = 0;
  }
}

void GpuPaths::Reword(Finding& finding) const {
  // A rate says nothing of latency, or of the port's own state.
  const bool comparable = finding.kind == "low_bandwidth" || finding.kind == "completion_error" ||
                          finding.kind == "corruption" || finding.kind == "packet_loss" ||
                          finding.kind == "unreachable";
  if (!comparable || finding.ports.empty() ||
      !std::ranges::all_of(finding.ports, [&](PortId port) { return good_.contains(port); }))
    return;
  std::set<Part> hosts;
  for (const PortId port : finding.ports) hosts.insert(Part::Host(fabric_.port(port).host));
  const PortId first = finding.ports.front();
  finding.suspects.assign(hosts.begin(), hosts.end());
  finding.summary = absl::StrCat(
      "with GPU memory, ", finding.summary,
      "; from host memory it is good, so the fault is on the PCIe path between NIC and GPU");
  finding.evidence.push_back(absl::StrCat(PortName(fabric_, first), " reaches ",
                                          FormatRate(good_.at(first)),
                                          " each way from host memory"));
  finding.action =
      finding.kind == "low_bandwidth"
          ? "Check the GPU's PCIe width and speed, that it shares a PCIe switch with the NIC "
            "(`lspci -tv`), and the ACS settings of the bridges between them. A NIC with Data "
            "Direct needs rdma-core 54 and CUDA 12.8. The cable is good."
          : "PCIe ACS is the likely cause: set the bridges between GPU and NIC as the server's "
            "maker asks, and check the IOMMU's mode. The cable is good.";
  finding.kind = "gpu_path";
}

}  // namespace railcheck
