#ifndef RAILCHECK_AGENT_CONTROL_SPLIT_PORT_H_
#define RAILCHECK_AGENT_CONTROL_SPLIT_PORT_H_

#include <memory>
#include <optional>
#include <string>

#include "agent/control/backend.h"

namespace railcheck::agent {

// The second RDMA device of a Socket Direct port.
struct SecondFunction {
  std::string device;
  OpenedPort opened;
};

// A port that can make a connection as two halves, and reports on them as one. Without a second
// function, both go through the first. All else goes to the first unchanged.
std::unique_ptr<PortBackend> SplittingPort(std::unique_ptr<PortBackend> first,
                                           std::optional<SecondFunction> second);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_SPLIT_PORT_H_
