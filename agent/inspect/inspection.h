#ifndef RAILCHECK_AGENT_INSPECT_INSPECTION_H_
#define RAILCHECK_AGENT_INSPECT_INSPECTION_H_

#include <vector>

#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

struct Inspection {
  v1::HostFacts host;
  std::vector<v1::PortFacts> ports;
};

inline std::vector<v1::PortFacts*> PortsOf(Inspection& inspection) {
  std::vector<v1::PortFacts*> ports;
  ports.reserve(inspection.ports.size());
  for (v1::PortFacts& port : inspection.ports) ports.push_back(&port);
  return ports;
}

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_INSPECTION_H_
