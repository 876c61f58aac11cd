#ifndef RAILCHECK_AGENT_CONTROL_HIDDEN_PORTS_H_
#define RAILCHECK_AGENT_CONTROL_HIDDEN_PORTS_H_

#include <string>
#include <vector>

#include "agent/host/sysfs.h"
#include "agent/verbs/verbs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// The ports of the matching devices that sysfs has, and that are not among those `listed` by
// libibverbs. WhyHidden gives the cause for each.
std::vector<v1::PortFacts> HiddenPorts(Verbs& verbs, const Sysfs& sysfs,
                                       const std::string& device_glob,
                                       const std::vector<std::string>& listed);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_HIDDEN_PORTS_H_
