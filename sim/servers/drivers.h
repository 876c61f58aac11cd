#ifndef RAILCHECK_SIM_SERVERS_DRIVERS_H_
#define RAILCHECK_SIM_SERVERS_DRIVERS_H_

#include <cstdint>

#include "absl/types/span.h"
#include "sim/servers/server_kind.h"

namespace railcheck::sim {

// What really moves a counter.
enum class Counted : uint8_t {
  kNothing,
  kSentBytes,
  kReceivedBytes,
  kSentWords,  // Of four bytes.
  kReceivedWords,
  kSentFrames,
  kReceivedFrameBits,
  kSequenceErrors,
  kTimeouts,
  kOutOfSequence,
  kEcnMarks,
  kCnpsSent,
  kCnpsHandled,
  kDiscards,
  kPausesSent,
  kPausesReceived,
  kPauseStorms,
  kDamagedFrames,
  kUncorrectedBlocks,
  kCorrectedBits,
  kLinkDowns,
};

struct DriverCounter {
  enum class Listed : uint8_t { kAlways, kForPfcPriority, kWithoutPfc };

  const char* name = "";  // A `#` stands for each priority in turn.
  Counted counts = Counted::kNothing;
  uint32_t bits = 64;
  Listed listed = Listed::kAlways;
};

// What a driver gives, as its source and others' captures have it. It owes nothing to the agent's
// table of drivers, which it is there to test.
struct DriverModel {
  const char* module = "";  // Of the PCI function.
  uint16_t pci_vendor = 0;
  const char* version = nullptr;  // One that came with the kernel has none.
  const char* board_id = nullptr;
  bool has_roce_v1 = false;

  absl::Span<const DriverCounter> files;  // Below the RDMA port's folder.
  // `ethtool -S`: of the PCI function, and of the physical port.
  absl::Span<const DriverCounter> function_statistics;
  absl::Span<const DriverCounter> port_statistics;
  bool has_fec_statistics = false;

  bool has_dcb = false;
  bool has_ofed_files = false;       // ecn/, qos/ and tc/.
  bool has_qsfp28 = false;           // It reads that module as ice does. The others have CMIS.
  bool firmware_sends_lldp = false;  // It then runs DCBX too.
  // Its firmware's LLDP agent, while on, keeps the switch's frames, and a DSCP map is refused.
  bool lldp_agent_bars_dscp = false;
  // Between the firmware's updates of the port's counters and the bytes. 0: they are always fresh.
  int refresh_ms = 0;
};

const DriverModel& ModelOf(ServerKind::Driver driver);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SERVERS_DRIVERS_H_
