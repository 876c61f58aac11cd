#ifndef RAILCHECK_AGENT_HOST_KERNEL_H_
#define RAILCHECK_AGENT_HOST_KERNEL_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "agent/host/driver_statistics.h"
#include "agent/host/lldp_memory.h"
#include "agent/host/netlink.h"
#include "agent/host/processes.h"
#include "agent/host/sysfs.h"

namespace railcheck::agent {

// All that the agent asks of the running kernel beyond sysfs and verbs. Thread-safe.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual absl::StatusOr<NetlinkReplies> Ask(const NetlinkMessage& request) = 0;
  // `path` is as "net/core/rmem_max".
  virtual absl::StatusOr<std::string> Sysctl(const std::string& path) = 0;
  virtual absl::StatusOr<DriverStatistics> Statistics(const std::string& netdev) = 0;
  virtual absl::StatusOr<std::string> DriverVersion(const std::string& netdev) = 0;
  virtual absl::StatusOr<LldpHearing> Lldp(const std::string& netdev) = 0;
  virtual absl::StatusOr<Process> ProcessOf(uint32_t thread) = 0;
  // Whether the host may have processes that the agent cannot see.
  virtual bool HidesProcesses() = 0;
};

// This machine's. While it lives, it listens for LLDP on the ports of the devices that match.
std::unique_ptr<Kernel> SystemKernel(const Sysfs& sysfs, const std::string& device_glob);

// Goes with a copy of some host's sysfs: it answers everything with NotInSysfs.
std::unique_ptr<Kernel> NoKernel();
absl::Status NotInSysfs();

// Puts "cannot ACTION: " before an error's message, unless the error is NotInSysfs.
absl::Status Cannot(absl::string_view action, const absl::Status& error);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_KERNEL_H_
