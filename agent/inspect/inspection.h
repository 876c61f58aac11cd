#ifndef RAILCHECK_AGENT_INSPECT_INSPECTION_H_
#define RAILCHECK_AGENT_INSPECT_INSPECTION_H_

#include <vector>

#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

struct Inspection {
  v1::HostFacts host;
  std::vector<v1::PortFacts> ports;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_INSPECTION_H_
