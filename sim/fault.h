#ifndef RAILCHECK_SIM_FAULT_H_
#define RAILCHECK_SIM_FAULT_H_

#include <cstdint>
#include <vector>

#include "absl/time/time.h"
#include "controller/model/part.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck::sim {

// Something wrong with a simulated fabric. Only the simulated network ever sees it.
struct Fault {
  enum class Kind : uint8_t {
    kSlow,
    kLoss,
    kBlackHole,
    kMtu,
    kDown,
    kDelay,
    // These show in a port's facts.
    kOldFirmware,
    kNarrowPcie,
    kPcieErrors,
    kAcs,
    kNoPfc,
    kWrongDscp,
    kNoEcn,
    kFlap,
    kCrcErrors,
    kHighBer,
    kDimOptic,
    kHotOptic,
    kSwap,
    // And these in a host's.
    kMissingGpu,
    kNoGpuDirect,
    kSharedSubnet,
    kLowMemlock,
    // The workloads find the rest. The first two are a host's too.
    kSlowFrontend,
    kSharedNic,
    kOutage,
    kDip,
    kOverheat,
    kLateEcn,
    kPolarised,
    kLeak,
    kSlowGpu,
    kSlowArp,
    kSilent,
    kSlowPair,
    // Only a controller that sweeps or watches meets these. The second is a host's.
    kPauseStorm,
    kBusy,
    kUnreadable,  // A switch's, which then answers no `switch_access`.

    // The host tests find the rest. These are a GPU's,
    kSlowCopy,
    kSlowNvlink,
    kNvlinkDown,
    kNvlinkErrors,
    kGpuEcc,
    // these a host's,
    kGpuInUse,
    kNoNccl,
    kNcclVersion,
    kNcclSockets,
    kNcclNoGpuDirect,
    kSlowNccl,
    kNcclHang,
    kNcclCorrupt,
    kSlowStorage,
    kStorageHang,
    kStorageCorrupt,
    kNotMounted,
    // and this a port's.
    kNcclUnusedRail,
  };
  // Up leads away from the hosts, so it is the direction in which a port sends.
  enum class Direction : uint8_t { kBoth, kUp, kDown };

  Part part;
  Kind kind = Kind::kSlow;
  Direction direction = Direction::kBoth;
  double factor = 1;     // The slow kinds, and a dip: the share of its rate that is left.
  double rate = 0;       // Loss: the share of packets that are dropped.
  uint32_t bytes = 0;    // MTU: larger IP packets are dropped.
  absl::Duration delay;  // Added to each packet; for slow ARP, taken by a first contact.
  Part with;             // Swap and slow pair: the other port or uplink.
  absl::Duration at;     // Outage, dip and overheat: from the run's survey.
  absl::Duration length;

  // Whether the host checks find it.
  bool shows_in_facts() const {
    return kind >= Kind::kOldFirmware && kind <= Kind::kLowMemlock &&
           part.kind != Part::Kind::kSwitch && part.kind != Part::Kind::kUplink;
  }
  bool is_of_a_host() const {
    return (kind >= Kind::kMissingGpu && kind <= Kind::kSharedNic) || kind == Kind::kBusy ||
           (kind >= Kind::kGpuInUse && kind <= Kind::kNotMounted);
  }
  bool is_of_host_tests() const { return kind >= Kind::kSlowCopy; }
  bool is_of_a_gpu() const { return kind >= Kind::kSlowCopy && kind <= Kind::kGpuEcc; }
  bool comes_and_goes() const { return kind >= Kind::kOutage && kind <= Kind::kOverheat; }
  // It acts on the packets on a link, and so may have a direction.
  bool is_of_links() const {
    return kind <= Kind::kDelay || kind == Kind::kOutage || kind == Kind::kDip;
  }
};

// Of the packets that a cable with CRC errors delivers.
inline constexpr double kDamagedShare = 1e-4;

// The speed of the x16 PCIe link that a NIC of this rate has.
constexpr double PcieGts(double link_bps) {
  return link_bps > 400e9 ? 64 : link_bps > 200e9 ? 32 : link_bps > 100e9 ? 16 : 8;
}

// The fabric with the cables of each swap exchanged. It numbers its switches anew, so the parts of
// `faults` are changed to match.
v1::FabricSpec Miswired(const v1::FabricSpec& plan, std::vector<Fault>& faults);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_FAULT_H_
