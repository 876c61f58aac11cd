#ifndef RAILCHECK_AGENT_INSPECT_INSPECTION_H_
#define RAILCHECK_AGENT_INSPECT_INSPECTION_H_

#include <string>
#include <vector>

#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

struct Inspection {
  v1::HostFacts host;
  std::vector<v1::PortFacts> ports;
};

std::vector<v1::PortFacts*> PortsOf(Inspection& inspection);

// A device without a provider or a device file is invisible to libibverbs, and to every job.
void AddHiddenPorts(const Sysfs& sysfs, const std::string& device_glob,
                    std::vector<v1::PortFacts>& ports);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_INSPECTION_H_
