#include "agent/frontend/frontend_host.h"

#include "agent/frontend/tcp_port.h"

namespace railcheck::agent {

absl::StatusOr<v1::PortFacts> FrontendHost::DescribeFrontend(const std::string& netdev) {
  return ReadFrontend(sources_, netdev);
}

OpenedPort FrontendHost::OpenFrontend(const v1::PortFacts& port) {
  return {OpenTcpPort(sources_, port.netdev()), CheckFrontend(port)};
}

}  // namespace railcheck::agent
