#ifndef RAILCHECK_AGENT_HOST_AUDIT_H_
#define RAILCHECK_AGENT_HOST_AUDIT_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/host/kernel.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

struct AuditSources {
  const Sysfs& sysfs;
  Kernel& kernel;
  std::string controller;  // Its IP address, or empty.

  // What libibverbs knows.
  absl::StatusOr<std::string> rdma_core = NotInSysfs();
  absl::StatusOr<std::optional<uint64_t>> memlock_limit = NotInSysfs();
  std::function<absl::StatusOr<bool>()> nics_take_dma_buf = NotInSysfs;

  // For all modules together, from the start of the audit. Default: ModuleTime of the ports.
  std::optional<std::chrono::milliseconds> module_time;

  // For firmware that refreshes its counters only now and then.
  std::function<void(std::chrono::milliseconds)> wait = [](std::chrono::milliseconds time) {
    std::this_thread::sleep_for(time);
  };
};

// Adds the audit's facts to ports that have their basics, and returns those of the host. It
// changes nothing, and whatever it cannot read gets an Unknown.
v1::HostFacts AuditHost(const AuditSources& sources, const std::vector<v1::PortFacts*>& ports);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_AUDIT_H_
