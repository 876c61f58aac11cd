#include "agent/inspect/inspection.h"

#include <algorithm>
#include <utility>

#include "agent/host/port_basics.h"
#include "agent/host/unknowns.h"

namespace railcheck::agent {

std::vector<v1::PortFacts*> PortsOf(Inspection& inspection) {
  std::vector<v1::PortFacts*> ports;
  ports.reserve(inspection.ports.size());
  for (v1::PortFacts& port : inspection.ports) ports.push_back(&port);
  return ports;
}

void AddHiddenPorts(const Sysfs& sysfs, const std::string& device_glob,
                    std::vector<v1::PortFacts>& ports) {
  for (v1::PortFacts& port : PortsInSysfs(sysfs, device_glob)) {
    const auto same = [&](const v1::PortFacts& listed) {
      return listed.device() == port.device() && listed.port() == port.port();
    };
    if (std::any_of(ports.begin(), ports.end(), same)) continue;
    AddUnknown(*port.mutable_unknowns(), "active_mtu",
               "libibverbs does not list the device; check its provider and /dev/infiniband");
    ports.push_back(std::move(port));
  }
}

}  // namespace railcheck::agent
