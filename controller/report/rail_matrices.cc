#include "controller/report/rail_matrices.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "common/status_macros.h"
#include "controller/report/deflate.h"

namespace railcheck {

namespace {

constexpr int kMostCellsASide = 640;  // More than a page can show, or carry.
constexpr size_t kMostUnsettled = 1 << 20;
constexpr int kFixedCause = 65535;
constexpr int kAcceptedCause = 65534;

constexpr uint8_t kGoodGravity = 1;

constexpr uint8_t GravityOf(PairCauses::State state) {
  return kGoodGravity + 1 + static_cast<uint8_t>(state);
}

}  // namespace

RailMatrices::RailMatrices(const Fabric& fabric, const v1::Report& report)
    : fabric_(fabric), causes_(fabric, report), place_(fabric.ports().size(), kNone) {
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
      if (IsBandwidth(flow.probe)) NoteLimit(src, flow.duplex, grade.limit);
      const bool is_slow = grade.symptom == Symptom::kSlow;
      const PairCauses::Cause cause =
          grade.symptom == Symptom::kNone ? PairCauses::Cause() : causes_.Of(src, dst, index);
      const bool excused = is_slow && (flow.shared || flow.duplex) && !round.retest && !slow[src] &&
                           !slow[dst] && !cause.slows_an_end;
      const State state = grade.symptom == Symptom::kNone ? kGood : excused ? kShared : kBad;
      const Cell cell = CellOf(state, index, excused ? PairCauses::Cause() : cause);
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

RailMatrices::Cell RailMatrices::CellOf(State state, int run, const PairCauses::Cause& cause) {
  const int code = cause.state == PairCauses::State::kFixed      ? kFixedCause
                   : cause.state == PairCauses::State::kAccepted ? kAcceptedCause
                   : cause.finding + 1 < kAcceptedCause          ? cause.finding + 1
                                                                 : 0;
  return {.state = state,
          .run = static_cast<uint8_t>(run),
          .cause = static_cast<uint16_t>(code),
          .gravity = state == kGood ? kGoodGravity : GravityOf(cause.state)};
}

void RailMatrices::NoteLimit(PortId port, bool duplex, double bps) {
  if (place_[port] == kNone || bps == 0) return;
  v1::RailMatrix& heading = rails_.at(fabric_.port(port).rail).heading;
  const double known = duplex ? heading.duplex_limit_gbps() : heading.limit_gbps();
  if (known > 0 && known <= bps / 1e9) return;
  if (duplex) {
    heading.set_duplex_limit_gbps(bps / 1e9);
  } else {
    heading.set_limit_gbps(bps / 1e9);
  }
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
  // Nor does a retest of one pair hide an open fault of another in the same cell.
  const bool is_open = old.gravity >= GravityOf(PairCauses::State::kWaived);
  const bool stands = rail.heading.stride() > 1
                          ? old.gravity > cell.gravity && (old.run == cell.run || is_open)
                          : old.run == cell.run && cell.state == kShared &&
                                old.state != kUntested && old.state != kShared;
  if (!stands) old = cell;
}

std::string RailMatrices::Planes(const std::vector<Cell>& cells) {
  std::string planes(3 * cells.size(), '\0');
  for (size_t i = 0; i < cells.size(); ++i) {
    planes[i] = static_cast<char>(cells[i].value >> 8);
    planes[cells.size() + i] = static_cast<char>(cells[i].value);
    planes[2 * cells.size() + i] = static_cast<char>(cells[i].state | cells[i].run << 2);
  }
  return Deflated(planes);
}

std::string RailMatrices::CausePlanes(const std::vector<Cell>& cells) {
  std::string planes(2 * cells.size(), '\0');
  for (size_t i = 0; i < cells.size(); ++i) {
    planes[i] = static_cast<char>(cells[i].cause >> 8);
    planes[cells.size() + i] = static_cast<char>(cells[i].cause);
  }
  return Deflated(planes);
}

void RailMatrices::AddTo(v1::ReportDetails& details) const {
  for (const auto& [number, rail] : rails_) {
    if (rail.bandwidth.empty()) continue;
    v1::RailMatrix& matrix = *details.add_matrices() = rail.heading;
    matrix.set_bandwidth(Planes(rail.bandwidth));
    matrix.set_latency(Planes(rail.latency));
    matrix.set_bandwidth_causes(CausePlanes(rail.bandwidth));
    matrix.set_latency_causes(CausePlanes(rail.latency));
  }
}

}  // namespace railcheck
