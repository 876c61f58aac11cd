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

// A driver that always has such counters, or shows none of its own at all, has had them hidden.
void ExplainNoLossCounter(const Sysfs& sysfs, const NicDriver& driver, v1::PortFacts& port) {
  for (const char* name : {"sequence_naks", "timeouts", "out_of_sequence"}) {
    if (HasSourceOf(port, name)) return;
  }
  const std::string folder = sysfs.PortFolder(port.device(), port.port()) + "/hw_counters";
  if (!driver.is_known() || (driver.may_count_no_loss && !sysfs.NamesIn(folder).empty())) {
    port.mutable_traits()->set_counts_no_loss(true);
  } else if (!sysfs.IsSoftware(port.device())) {
    AddUnknown(*port.mutable_unknowns(), "counters.sequence_naks",
               absl::NotFoundError(folder + " is hidden, or lacks the driver's counters of loss"));
  }
}

}  // namespace

void AddNicTraits(const Sysfs& sysfs, v1::PortFacts& port) {
  const NicDriver& driver = NicDriverOfDevice(sysfs, port);
  v1::NicTraits& traits = *port.mutable_traits();
  traits.set_family(driver.family);
  traits.set_ignores_flow_label(driver.ignores_flow_label);
  traits.set_ignores_service_level(driver.ignores_service_level);
  ExplainNoLossCounter(sysfs, driver, port);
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
