#include "sim/fault.h"

#include <algorithm>

#include "controller/topology/fabric.h"

namespace railcheck::sim {

v1::FabricSpec Miswired(const v1::FabricSpec& plan, std::vector<Fault>& faults) {
  v1::FabricSpec built = plan;
  const auto is_swap = [](const Fault& fault) { return fault.kind == Fault::Kind::kSwap; };
  if (std::none_of(faults.begin(), faults.end(), is_swap)) return built;
  const Fabric before(plan);
  const auto far_end = [&](const Part& part) {
    if (part.kind == Part::Kind::kPort)
      return built.mutable_cables(before.port(part.index).cables[std::max(part.member, 0)])
          ->mutable_z();
    const Uplink& uplink = before.uplinks()[part.index];
    v1::CableSpec& cable = *built.mutable_cables(uplink.cable);
    return cable.a().node() == before.node(uplink.lower).name ? cable.mutable_z()
                                                              : cable.mutable_a();
  };
  for (const Fault& fault : faults) {
    if (is_swap(fault)) far_end(fault.part)->Swap(far_end(fault.with));
  }
  const Fabric after(built);
  for (Fault& fault : faults) {
    if (fault.part.kind == Part::Kind::kSwitch)
      fault.part.index = after.FindSwitch(before.node(fault.part.index).name);
  }
  return built;
}

}  // namespace railcheck::sim
