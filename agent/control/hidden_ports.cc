#include "agent/control/hidden_ports.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/control/rails.h"
#include "agent/host/nic_drivers.h"
#include "agent/host/port_basics.h"

namespace railcheck::agent {
namespace {

// By the driver of the PCI function, which may be the Ethernet one.
std::string ProviderLibraryOf(const std::string& driver) {
  const NicDriver& known = NicDriverNamed(driver);
  if (known.is_known()) return absl::StrCat("lib", known.family, "-rdmav*.so");
  return "its provider";
}

std::string CauseOfHiding(Verbs& verbs, const v1::PortFacts& port) {
  if (!verbs.HasDeviceFile(port.device())) {
    return absl::StrCat(port.device(),
                        " has no device file in /dev/infiniband; run 'modprobe ib_uverbs', or give "
                        "the agent's container that folder");
  }
  return absl::StrCat("no provider for this driver: sysfs lists ", port.device(),
                      port.has_driver() ? absl::StrCat(" (", port.driver(), ")") : "",
                      ", and libibverbs ", verbs.Release().value_or("as loaded"),
                      " does not; install ", ProviderLibraryOf(port.driver()),
                      " for that libibverbs and this kernel driver, from ibverbs-providers or the "
                      "NIC's maker");
}

}  // namespace

std::vector<v1::PortFacts> HiddenPorts(Verbs& verbs, const Sysfs& sysfs,
                                       const std::string& device_glob,
                                       const std::vector<std::string>& listed) {
  std::vector<v1::PortFacts> ports;
  for (const std::string& device : sysfs.Devices(device_glob)) {
    if (std::ranges::count(listed, device) > 0) continue;
    for (const int number : sysfs.Ports(device)) {
      v1::PortFacts& port = ports.emplace_back(IdentifyPort(sysfs, device, number));
      AddLinkFromSysfs(sysfs, port);
      MarkHidden(port, CauseOfHiding(verbs, port));
    }
  }
  return ports;
}

}  // namespace railcheck::agent
