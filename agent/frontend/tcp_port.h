#ifndef RAILCHECK_AGENT_FRONTEND_TCP_PORT_H_
#define RAILCHECK_AGENT_FRONTEND_TCP_PORT_H_

#include <memory>
#include <string>

#include "agent/control/backend.h"
#include "agent/frontend/facts.h"

namespace railcheck::agent {

// Runs TCP probes on a netdev, which it looks at afresh for each round. `sources` outlives it.
std::unique_ptr<PortBackend> OpenTcpPort(const FrontendSources& sources, const std::string& netdev);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_FRONTEND_TCP_PORT_H_
