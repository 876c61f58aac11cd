#include "controller/report/rail_matrices.h"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "common/status_macros.h"

namespace railcheck {

namespace {

constexpr int kMostCellsASide = 640;  // More than a page can show, or carry.
constexpr size_t kMostUnsettled = 1 << 20;

}  // namespace

RailMatrices::RailMatrices(const Fabric& fabric, const v1::Report& report)
    : fabric_(fabric), place_(fabric.ports().size(), kNone) {
  std::map<int, std::vector<PortId>> members;
  std::map<SwitchId, int> order;  // Leaves as the host list meets them.
  for (const v1::PortSummary& summary : report.ports()) {
    const PortId port = FindPort(fabric, summary);
    if (port == kNone) continue;
    members[summary.rail()].push_back(port);
    order.emplace(fabric.port(port).leaf, order.size());
  }
  for (auto& [number, ports] : members) {
    std::ranges::stable_sort(ports, [&](PortId a, PortId b) {
      return order[fabric.port(a).leaf] < order[fabric.port(b).leaf];
    });
    Rail& rail = rails_[number];
    const int stride = (ports.size() + kMostCellsASide - 1) / kMostCellsASide;
    is_coarse_ |= stride > 1;
    rail.side = (ports.size() + stride - 1) / stride;
    rail.heading.set_rail(number);
    rail.heading.set_stride(stride);
    for (const PortId port : ports) {
      place_[port] = rail.heading.hosts_size() / stride;
      rail.heading.add_hosts(fabric.host(fabric.port(port).host).name);
      rail.heading.set_line_gbps(
          std::max(rail.heading.line_gbps(), fabric.port(port).rate_bps / 1e9));
    }
  }
}

absl::Status RailMatrices::Fold(Store& store, const StoredRun& run, int index) {
  const std::vector<PortId> today = PortsIn(fabric_, run.record.fabric());
  const std::vector<bool> slow = SlowPorts(fabric_, run.report);
  // A cell of several pairs shows the worst, so a bad result waits to see if it is repeated.
  std::map<std::tuple<PortId, PortId, v1::Probe>, std::pair<double, Cell>> unsettled;
  RETURN_IF_ERROR(store.ForEachRound(run.number, run.record, [&](const RoundResult& result) {
    const Round& round = result.round;
    const v1::Stage& stage = run.record.profile().stages(round.stage);
    if (round.workload ||
        stage.probe().gpu_memory() != run.record.profile().stages(0).probe().gpu_memory())
      return absl::OkStatus();
    for (size_t i = 0; i < round.flows.size(); ++i) {
      const Flow& flow = round.flows[i];
      const Measurement& measurement = result.measurements[i];
      const PortId src = today[round.ConnectionOf(flow).src];
      const PortId dst = today[round.ConnectionOf(flow).dst];
      if (IsRead(flow.probe) || !WasMeasured(measurement.outcome) || src == kNone || dst == kNone)
        continue;
      // A flow that was asked for part of the pair's rate says nothing of the rest.
      if (IsBandwidth(flow.probe) && flow.offered_bps < kFullLoad * fabric_.FlowRate(src, dst))
        continue;
      const Grade& grade = result.grades[i];
      const bool is_slow = grade.symptom == Symptom::kSlow;
      const bool excused =
          is_slow && (flow.shared || flow.duplex) && !round.retest && !slow[src] && !slow[dst];
      const State state = grade.symptom == Symptom::kNone ? kGood : excused ? kShared : kBad;
      const Cell cell{.state = state, .run = static_cast<uint8_t>(index)};
      if (is_coarse_ && state != kGood && unsettled.size() < kMostUnsettled) {
        unsettled[{src, dst, flow.probe}] = {grade.figure, cell};
        continue;
      }
      if (is_coarse_ && (round.retest || round.attempt > 0))
        unsettled.erase({src, dst, flow.probe});
      Put(src, dst, flow.probe, grade.figure, cell);
    }
    return absl::OkStatus();
  }));
  for (const auto& [key, result] : unsettled)
    Put(std::get<0>(key), std::get<1>(key), std::get<2>(key), result.first, result.second);
  return absl::OkStatus();
}

void RailMatrices::Put(PortId src, PortId dst, v1::Probe probe, double figure, Cell cell) {
  if (place_[src] == kNone || place_[dst] == kNone ||
      fabric_.port(src).rail != fabric_.port(dst).rail)
    return;
  Rail& rail = rails_.at(fabric_.port(src).rail);
  rail.bandwidth.resize(rail.side * rail.side);
  rail.latency.resize(rail.side * rail.side);
  const double code = IsBandwidth(probe) ? figure / (rail.heading.line_gbps() * 1e6)
                                         : 200 * std::log(std::max(figure, 1.0));
  cell.value = std::lround(std::clamp(code, 0.0, 65535.0));
  Cell& old =
      (IsBandwidth(probe) ? rail.bandwidth : rail.latency)[place_[src] * rail.side + place_[dst]];
  // The last word on a pair stands, but a shared round does not undo one that the pair had alone.
  const bool stands = rail.heading.stride() > 1
                          ? old.state > cell.state
                          : cell.state == kShared && old.state != kUntested && old.state != kShared;
  if (old.run != cell.run || !stands) old = cell;
}

std::string RailMatrices::Planes(const std::vector<Cell>& cells) {
  std::vector<Bytef> planes(3 * cells.size());
  for (size_t i = 0; i < cells.size(); ++i) {
    planes[i] = cells[i].value >> 8;
    planes[cells.size() + i] = cells[i].value & 0xff;
    planes[2 * cells.size() + i] = cells[i].state | cells[i].run << 2;
  }
  uLongf size = compressBound(planes.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, planes.data(), planes.size());
  packed.resize(size);
  return packed;
}

void RailMatrices::AddTo(v1::ReportDetails& details) const {
  for (const auto& [number, rail] : rails_) {
    if (rail.bandwidth.empty()) continue;
    v1::RailMatrix& matrix = *details.add_matrices() = rail.heading;
    matrix.set_bandwidth(Planes(rail.bandwidth));
    matrix.set_latency(Planes(rail.latency));
  }
}

}  // namespace railcheck
