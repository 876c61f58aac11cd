#include "controller/checks/inventory.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace railcheck {

Part PortView::PartOf(int wire) const {
  const bool bonded = plan->members > 1 && plan->members == facts->wires_size();
  return {Part::Kind::kPort, id, bonded ? wire : kNone};
}

const v1::WireFacts* PortView::WireAfter(int wire) const {
  if (after == nullptr) return nullptr;
  for (const v1::WireFacts& later : after->wires()) {
    if (later.netdev() == facts->wires(wire).netdev()) return &later;
  }
  return nullptr;
}

bool PortView::is_roce_hardware() const {
  const auto is_pcie = [](const v1::Unknown& unknown) { return unknown.fact() == "pcie"; };
  return !is_infiniband() && (facts->has_pcie() || std::ranges::any_of(facts->unknowns(), is_pcie));
}

std::string PortView::Slot() const {
  return absl::StrCat(host->model(), "/", plan->link_bps, "/", plan->rail);
}

const v1::PortFacts* FactsOfRail(const v1::Surveyed& survey, int rail) {
  for (const v1::Surveyed::Rail& found : survey.rails()) {
    if (static_cast<int>(found.rail()) == rail && found.has_facts()) return &found.facts();
  }
  return nullptr;
}

HostView ViewOf(const Fabric& fabric, HostId host, const v1::Surveyed& before,
                const v1::Surveyed* after, double seconds, const PortTable& figures) {
  HostView view{host, &before.host()};
  view.seconds = seconds;
  if (after != nullptr) view.after = &after->host();
  for (const PortId id : fabric.host(host).ports) {
    const Port& plan = fabric.port(id);
    PortView port{id,
                  &plan,
                  view.facts,
                  FactsOfRail(before, plan.rail),
                  after == nullptr ? nullptr : FactsOfRail(*after, plan.rail),
                  &figures.of(id)};
    if (port.facts == nullptr) continue;
    port.seconds = seconds;
    if (port.after != nullptr) port.rises = Rises(port.facts->counters(), port.after->counters());
    port.wire_rises.resize(port.facts->wires_size());
    for (int i = 0; i < port.facts->wires_size(); ++i) {
      const v1::WireFacts* later = port.WireAfter(i);
      if (port.after != nullptr)
        port.wire_rises[i] =
            Rises(port.facts->wires(i).counters(),
                  (later == nullptr ? v1::WireFacts::default_instance() : *later).counters());
      port.wire_rises[i].AssumeBits(seconds * port.facts->speed_gbps() * 1e9 /
                                    std::max(1, port.facts->members_size()));
      port.rises.Add(port.wire_rises[i]);
    }
    view.ports.push_back(std::move(port));
  }
  return view;
}

}  // namespace railcheck
