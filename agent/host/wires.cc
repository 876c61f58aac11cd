#include "agent/host/wires.h"

#include <algorithm>
#include <utility>

#include "agent/host/counters.h"
#include "agent/host/ethtool.h"
#include "agent/host/qos.h"
#include "agent/host/unknowns.h"

namespace railcheck::agent {
namespace {

void AddLinkDowns(const Sysfs& sysfs, v1::WireFacts& wire) {
  const auto downs = sysfs.ReadUnsigned(sysfs.NetdevFolder(wire.netdev()) + "/carrier_down_count");
  if (downs.ok()) return wire.set_link_downs(*downs);
  AddUnknown(*wire.mutable_unknowns(), "link_downs", downs.status(), kFilePrivilege);
}

void AddNeighbour(Kernel& kernel, v1::WireFacts& wire) {
  const absl::StatusOr<LldpHearing> heard = kernel.Lldp(wire.netdev());
  if (!heard.ok()) {
    return AddUnknown(*wire.mutable_unknowns(), "neighbour", heard.status(), "CAP_NET_RAW");
  }
  wire.set_lldp_listened_seconds(heard->listened_seconds);
  if (const auto& neighbour = heard->neighbour) *wire.mutable_neighbour() = *neighbour;
}

// Such a netdev may still hear its switch, so only its silence is explained.
void ExplainNoNeighbour(const Sysfs& sysfs, Kernel& kernel, v1::WireFacts& wire) {
  if (wire.has_neighbour() || !wire.has_lldp_listened_seconds()) return;
  if (IsGuestFunction(sysfs, wire.netdev())) {
    AddBeyondHardware(*wire.mutable_unknowns(), "neighbour",
                      "no LLDP frame came, and a VF, or a BlueField in DPU mode, is passed none");
  } else if (FirmwareRunsLldp(kernel, wire.netdev())) {
    AddBeyondHardware(*wire.mutable_unknowns(), "neighbour",
                      "no LLDP frame came, and the NIC's firmware takes them for its own agent");
  }
}

void AddDriverCounters(const Sysfs& sysfs, Kernel& kernel, v1::WireFacts& wire) {
  const absl::StatusOr<DriverStatistics> own = kernel.Statistics(wire.netdev());
  DriverStatistics statistics = own.value_or(DriverStatistics());
  const absl::StatusOr<DriverStatistics> fec = ReadFecStatistics(kernel, wire.netdev());
  statistics.merge(fec.value_or(DriverStatistics()));
  const NicDriver& driver = NicDriverOfNetdev(sysfs, wire.netdev());
  *wire.mutable_counters() = NameStatistics(driver, statistics);
  const bool counts_errors = std::ranges::any_of(wire.counters(), [](const v1::Counter& counter) {
    return !counter.name().ends_with("_bytes");
  });
  const bool lists_port = driver.port_bytes != nullptr && statistics.contains(driver.port_bytes);
  if (own.ok() && !counts_errors &&
      ((lists_port && wire.counters().empty()) || IsGuestFunction(sysfs, wire.netdev()))) {
    return AddBeyondHardware(*wire.mutable_unknowns(), "counters",
                             "this PCI function is not shown the counters of its port");
  }
  // Either tells of the errors that FEC left.
  if (own.ok() && !fec.ok() && !HasCounter(wire.counters(), "uncorrected_blocks") &&
      !HasCounter(wire.counters(), "symbol_errors")) {
    AddUnknown(*wire.mutable_unknowns(), "counters.uncorrected_blocks", fec.status());
  }
  if (own.ok() && counts_errors) return;
  AddUnknown(*wire.mutable_unknowns(), "counters",
             own.ok() ? absl::NotFoundError("the driver has no error counter that railcheck knows")
                      : own.status());
}

}  // namespace

void AddWires(const Sysfs& sysfs, Kernel& kernel, v1::PortFacts& port) {
  for (const std::string& netdev : sysfs.Wires(port.netdev())) {
    v1::WireFacts& wire = *port.add_wires();
    wire.set_netdev(netdev);
    if (const std::optional<bool> up = sysfs.IsUp(netdev)) wire.set_up(*up);
    AddLinkDowns(sysfs, wire);
    if (port.link_layer() == "InfiniBand") continue;  // It has no LLDP, DCB or Ethernet counters.
    AddNeighbour(kernel, wire);
    if (sysfs.IsVirtual(netdev)) {
      *wire.mutable_counters() = NameStatistics(SoftwareNicDriver(), sysfs.KernelBytes(netdev));
      continue;
    }
    ExplainNoNeighbour(sysfs, kernel, wire);
    AddDriverCounters(sysfs, kernel, wire);
    AddPriorities(sysfs, kernel, wire);
    if (!sysfs.IsSoftware(port.device())) AddCongestionControl(sysfs, port, wire);
  }
}

}  // namespace railcheck::agent
