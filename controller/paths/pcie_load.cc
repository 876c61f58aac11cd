#include "controller/paths/pcie_load.h"

#include <algorithm>
#include <map>
#include <utility>

namespace railcheck {

bool PcieReservations::IsFree(absl::Span<const PortId> ports) const {
  if (claimed_.empty()) return true;
  std::map<int, double> more;
  for (const PortId id : ports) {
    if (claimed_.contains(id)) continue;
    for (const int index : fabric_->port(id).shared_pcie)
      more[index] += fabric_->shared_pcie()[index].weights.at(id) * fabric_->port(id).rate_bps;
  }
  return std::ranges::none_of(more, [&](const auto& entry) {
    const SharedPcie& shared = fabric_->shared_pcie()[entry.first];
    return shared.Limits(gpu_memory_) && bps_[entry.first] > 0 &&
           bps_[entry.first] + entry.second > shared.rate_bps;
  });
}

void PcieReservations::Claim(absl::Span<const PortId> ports) {
  if (bps_.empty()) return;
  for (const PortId id : ports) {
    const Port& port = fabric_->port(id);
    if (port.shared_pcie.empty() || !claimed_.insert(id).second) continue;
    for (const int index : port.shared_pcie)
      bps_[index] += fabric_->shared_pcie()[index].weights.at(id) * port.rate_bps;
  }
}

int PcieTurns::Place(absl::Span<const PortId> ports) {
  int turn = 0;
  while (turn < std::ssize(turns_) && !turns_[turn].IsFree(ports)) ++turn;
  if (turn == std::ssize(turns_)) turns_.emplace_back(fabric_, gpu_memory_);
  turns_[turn].Claim(ports);
  return turn;
}

void PcieLoad::Add(PortId src, PortId dst, double bps) {
  for (const int way : {0, 1}) {
    const PortId port = way == 0 ? src : dst;
    for (const int index : fabric_.port(port).shared_pcie)
      bps_[2 * index + way] += fabric_.shared_pcie()[index].weights.at(port) * bps;
  }
}

double PcieLoad::ShareWith(PortId src, PortId dst, double more_bps) const {
  double share = 1;
  for (const int way : {0, 1}) {
    for (const int index : fabric_.port(way == 0 ? src : dst).shared_pcie) {
      const SharedPcie& shared = fabric_.shared_pcie()[index];
      const double bps = bps_[2 * index + way] + shared.weights.at(way == 0 ? src : dst) * more_bps;
      if (shared.Limits(gpu_memory_) && bps > shared.rate_bps)
        share = std::min(share, shared.rate_bps / bps);
    }
  }
  return share;
}

void CapAtSharedPcie(const Fabric& fabric, bool gpu_memory, Round& round) {
  if (fabric.shared_pcie().empty()) return;
  std::map<int, PcieLoad> turns;
  for (const Flow& flow : round.flows) {
    if (!IsRdmaLoad(flow.probe)) continue;
    const Connection way = round.PayloadDirection(flow);
    turns.try_emplace(flow.turn, fabric, gpu_memory)
        .first->second.Add(way.src, way.dst, flow.offered_bps);
  }
  for (Flow& flow : round.flows) {
    if (!IsRdmaLoad(flow.probe)) continue;
    const Connection way = round.PayloadDirection(flow);
    flow.offered_bps *= turns.at(flow.turn).ShareOf(way.src, way.dst);
  }
}

void MarkPcieDuplex(const Fabric& fabric, Round& round) {
  if (fabric.shared_pcie().empty()) return;
  std::set<std::pair<int, LinkId>> loaded;  // By turn.
  for (const Flow& flow : round.flows) {
    if (!IsBandwidth(flow.probe)) continue;
    const Connection way = round.PayloadDirection(flow);
    loaded.emplace(flow.turn, Fabric::Sending(way.src));
    loaded.emplace(flow.turn, Fabric::Receiving(way.dst));
  }
  for (Flow& flow : round.flows) {
    if (!IsBandwidth(flow.probe)) continue;
    const Connection way = round.PayloadDirection(flow);
    for (const PortId sibling : fabric.PcieSiblings(way.src))
      flow.duplex |= loaded.contains({flow.turn, Fabric::Receiving(sibling)});
    for (const PortId sibling : fabric.PcieSiblings(way.dst))
      flow.duplex |= loaded.contains({flow.turn, Fabric::Sending(sibling)});
  }
}

}  // namespace railcheck
