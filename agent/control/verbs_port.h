#ifndef RAILCHECK_AGENT_CONTROL_VERBS_PORT_H_
#define RAILCHECK_AGENT_CONTROL_VERBS_PORT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "agent/control/backend.h"
#include "agent/host/sysfs.h"
#include "agent/probe/placement.h"
#include "agent/verbs/buffer_pool.h"
#include "agent/verbs/device.h"

namespace railcheck::agent {

// Starts the threads that run `port` of `device`. `sysfs` and `placement` outlive the result.
absl::StatusOr<std::unique_ptr<PortBackend>> OpenVerbsPort(std::unique_ptr<Device> device,
                                                           const v1::PortFacts& port, uint32_t rail,
                                                           const Sysfs& sysfs, Placement& placement,
                                                           GpuOpener open_gpu);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_VERBS_PORT_H_
