#include "agent/host/nic_traits.h"

#include <algorithm>
#include <string>

#include "agent/host/counters.h"
#include "agent/host/nic_drivers.h"
#include "agent/host/unknowns.h"

namespace railcheck::agent {
namespace {

// Whether the counter was read, or is there and could not be.
bool HasSourceOf(const v1::PortFacts& port, const std::string& name) {
  const auto on_wire = [&](const v1::WireFacts& wire) { return HasCounter(wire.counters(), name); };
  const auto unread = [&](const v1::Unknown& unknown) {
    return unknown.fact() == "counters" || unknown.fact() == "counters." + name;
  };
  return HasCounter(port.counters(), name) || std::ranges::any_of(port.wires(), on_wire) ||
         std::ranges::any_of(port.unknowns(), unread);
}

}  // namespace

void AddNicTraits(const Sysfs& sysfs, v1::PortFacts& port) {
  const NicDriver& driver = NicDriverOfDevice(sysfs, port);
  v1::NicTraits& traits = *port.mutable_traits();
  traits.set_family(driver.family);
  traits.set_ignores_flow_label(driver.ignores_flow_label);
  traits.set_ignores_service_level(driver.ignores_service_level);
  traits.set_counts_no_loss(!HasSourceOf(port, "sequence_naks") && !HasSourceOf(port, "timeouts") &&
                            !HasSourceOf(port, "out_of_sequence"));
  traits.set_priority_bytes_may_stay_zero(driver.priority_bytes_may_stay_zero);
  traits.set_how_to_enable_ecn(driver.how_to_enable_ecn);
  for (const v1::WireFacts& wire : port.wires()) {
    if (NicDriverOfNetdev(sysfs, wire.netdev()).has_default_dscp_map)
      traits.set_has_default_dscp_map(true);
    // The tool comes with OFED, as these folders do.
    const std::string folder = sysfs.NetdevFolder(wire.netdev());
    if (sysfs.Exists(folder + "/qos/trust") || sysfs.Exists(folder + "/ecn"))
      traits.set_has_mlnx_qos(true);
  }
  for (const LackedCounter& lacked : driver.lacked_counters) {
    if (!HasSourceOf(port, lacked.name))
      AddBeyondHardware(*port.mutable_unknowns(), std::string("counters.") + lacked.name,
                        lacked.reason);
  }
}

}  // namespace railcheck::agent
