#ifndef RAILCHECK_AGENT_HOST_NIC_DRIVERS_H_
#define RAILCHECK_AGENT_HOST_NIC_DRIVERS_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// Of a row's aliases, which count the same events, the first that exists is used. Rows with one
// name count different events. A `#` stands for each priority in turn.
struct CounterRow {
  const char* name;
  std::array<const char*, 3> aliases;
  uint32_t bits = 64;
  uint32_t unit = 1;
  bool counts_all_resends = false;  // Also those that a NAK caused.
};

// A common counter that a driver lacks by design, in some versions or in all.
struct LackedCounter {
  const char* name;
  const char* reason;
};

// All that railcheck knows of one family of NICs. docs/hardware.md has it in words.
struct NicDriver {
  const char* family = "";  // Its provider's name in libibverbs. Empty for an unknown driver.
  std::array<const char*, 4> modules = {};  // How the names of its PCI drivers begin.
  // PCI device ids of functions whose port may be another's.
  absl::Span<const uint16_t> virtual_functions;
  absl::Span<const uint16_t> dpu_functions;

  absl::Span<const CounterRow> device_counters;  // In hw_counters/.
  absl::Span<const CounterRow> wire_counters;    // From `ethtool -S`.
  absl::Span<const LackedCounter> lacked_counters;
  bool may_count_no_loss = false;  // Some of its NICs have no counter of NAKs, timeouts or gaps.
  // Between the firmware's updates of the wire's counters and the device's bytes.
  std::chrono::milliseconds refresh{0};
  bool bytes_may_read_zero = false;
  bool priority_bytes_may_stay_zero = false;
  // The wire's counters are stuck at 0 if the first is, while one of the others has moved.
  const char* port_bytes = nullptr;
  std::array<const char*, 2> function_bytes = {};

  bool refuses_cmis_modules = false;  // With EINVAL.

  bool uc_works = false;
  bool ignores_flow_label = false;
  bool ignores_service_level = false;

  bool may_lack_dcb = false;
  bool trusts_dscp_only_with_map = false;  // Otherwise the firmware may have a map of its own.
  bool has_default_dscp_map = false;
  // Below /sys, with $0 for the device and $1 for the port: not 0 if congestion control is on.
  const char* ecn_file = nullptr;
  const char* how_to_enable_ecn = "Turn congestion control on with the NIC vendor's tool.";

  bool is_known() const { return family[0] != '\0'; }
};

absl::Span<const NicDriver> KnownNicDrivers();

// By the name of a PCI function's driver, as "mlx5_core". Any other name, or none, gives a default
// that has no counter names of its own, and lacks nothing by design.
const NicDriver& NicDriverNamed(const std::string& module);
// Soft-RoCE's, whose wire counters are the kernel's own.
const NicDriver& SoftwareNicDriver();
const NicDriver& NicDriverOfDevice(const FileReader& files, const std::string& device_folder);
const NicDriver& NicDriverOfDevice(const Sysfs& sysfs, const v1::PortFacts& port);
const NicDriver& NicDriverOfNetdev(const Sysfs& sysfs, const std::string& netdev);

// Whether the netdev is of a VF, or of the host's side of a DPU whose own cores keep the port.
bool IsGuestFunction(const Sysfs& sysfs, const std::string& netdev);
// Whether some RDMA device is a VF without a physical function, as only a virtual machine has.
bool HasPassedThroughVf(const Sysfs& sysfs);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_NIC_DRIVERS_H_
