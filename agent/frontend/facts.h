#ifndef RAILCHECK_AGENT_FRONTEND_FACTS_H_
#define RAILCHECK_AGENT_FRONTEND_FACTS_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/host/kernel.h"
#include "agent/host/routes.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

struct FrontendSources {
  Sysfs sysfs{"/sys"};
  std::shared_ptr<Kernel> kernel = NoKernel();
  std::function<std::optional<InterfaceSet>()> default_routes = DefaultRouteInterfaces;
};

// The facts of a netdev as it is now, or NO_DEVICE.
absl::StatusOr<v1::PortFacts> ReadFrontend(const FrontendSources& sources,
                                           const std::string& netdev);

// Why a netdev with these facts cannot carry TCP, if it cannot.
absl::Status CheckFrontend(const v1::PortFacts& facts);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_FRONTEND_FACTS_H_
