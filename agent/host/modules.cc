#include "agent/host/modules.h"

#include <iterator>
#include <string>

#include "agent/host/ethtool.h"
#include "agent/host/nic_drivers.h"
#include "agent/host/unknowns.h"

namespace railcheck::agent {
namespace {

struct Cage {
  v1::WireFacts* wire;
  ModuleReader reader;
};

// Why the driver will never give this module's memory, or null.
const char* WhyDriverRefuses(const Sysfs& sysfs, const Cage& cage) {
  const absl::Status& refusal = cage.reader.refusal();
  const v1::WireFacts& wire = *cage.wire;
  if (refusal.ok() || absl::IsPermissionDenied(refusal)) return nullptr;
  if (absl::IsUnimplemented(refusal)) return "the driver gives no access to the module";
  // An empty cage, or a failure of the bus, is another error.
  if (absl::IsInvalidArgument(refusal) &&
      NicDriverOfNetdev(sysfs, wire.netdev()).refuses_cmis_modules)
    return "the driver reads only SFP, QSFP+ and QSFP28 modules, and none of CMIS";
  // Firmware refuses these with any error. The cage of a link that is up is not empty.
  if (wire.up() && IsGuestFunction(sysfs, wire.netdev()))
    return "this PCI function is not shown the module of its port";
  return nullptr;
}

void AddModuleOf(const Sysfs& sysfs, const Cage& cage) {
  const DecodedModule& decoded = cage.reader.decoded();
  Unknowns& unknowns = *cage.wire->mutable_unknowns();
  if (const std::optional<v1::Module>& module = decoded.module)
    *cage.wire->mutable_module() = *module;
  if (const char* reason = WhyDriverRefuses(sysfs, cage)) {
    AddBeyondHardware(unknowns, "module", reason);
  } else if (!decoded.status.ok()) {
    AddUnknown(unknowns, "module", decoded.status, "CAP_NET_ADMIN");
  }
}

}  // namespace

void AddModules(const Sysfs& sysfs, Kernel& kernel, std::chrono::steady_clock::time_point deadline,
                const std::vector<v1::PortFacts*>& ports) {
  std::vector<Cage> cages;
  for (v1::PortFacts* port : ports) {
    for (v1::WireFacts& wire : *port->mutable_wires()) {
      if (!sysfs.IsVirtual(wire.netdev()))
        cages.push_back({&wire, ModuleReader(kernel, wire.netdev())});
    }
  }
  int64_t waiting = std::ssize(cages);
  for (Cage& cage : cages) {
    const auto now = std::chrono::steady_clock::now();
    cage.reader.ReadUntil(now + (deadline - now) / waiting--);
  }
  for (Cage& cage : cages) {
    if (!cage.reader.finished()) cage.reader.ReadUntil(deadline);
    AddModuleOf(sysfs, cage);
  }
}

}  // namespace railcheck::agent
