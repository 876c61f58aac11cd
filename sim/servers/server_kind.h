#ifndef RAILCHECK_SIM_SERVERS_SERVER_KIND_H_
#define RAILCHECK_SIM_SERVERS_SERVER_KIND_H_

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>

#include "sim/nic_kind.h"
#include "sim/pcie_kind.h"

namespace railcheck::sim {

// What the simulated hosts are made of. The controller is not told. The defaults are a ConnectX-7
// under OFED, with queue pairs that have no habits of their own.
struct ServerKind {
  enum class Driver : uint8_t { kMlx5Ofed, kMlx5, kBnxt, kIonic, kIrdma };
  // Only the first owns its port. A DPU's cores keep its LLDP, QoS and module. The host of a
  // virtual machine also keeps the port's counters and the PCIe tree.
  enum class Function : uint8_t { kPhysical, kOfDpu, kVirtual };
  enum class Gpus : uint8_t { kNvidia, kNvidiaDataDirect, kAmdDmaBuf, kAmdPeerDirect };

  Driver driver = Driver::kMlx5Ofed;
  uint16_t pci_device = 0x1021;
  Function function = Function::kPhysical;
  Gpus gpus = Gpus::kNvidia;
  NicKind nics;
  PcieKind pcie;
  double gpu_start_seconds = 0;  // For all of a host's GPUs, once in a run.

  auto operator<=>(const ServerKind&) const = default;
};

struct ServerModel {
  const char* name;
  ServerKind kind;
};

inline constexpr double kDcqcnSettleSeconds = 0.3;
inline constexpr NicKind kMlx5Nics = {
    .offers_ece = true, .settle_seconds = kDcqcnSettleSeconds, .retry_seconds = 3.7};

// The first is the default.
inline constexpr ServerModel kServerModels[] = {
    {"connectx-ofed", {.nics = kMlx5Nics}},
    {"connectx-inbox", {.driver = ServerKind::Driver::kMlx5, .nics = kMlx5Nics}},
    {"bluefield3",
     {.pci_device = 0xa2dc, .function = ServerKind::Function::kOfDpu, .nics = kMlx5Nics}},
    {"connectx8-direct",
     {.pci_device = 0x1023, .gpus = ServerKind::Gpus::kNvidiaDataDirect, .nics = kMlx5Nics}},
    {"thor2",
     {.driver = ServerKind::Driver::kBnxt,
      .pci_device = 0x1760,
      .gpus = ServerKind::Gpus::kAmdDmaBuf,
      .nics = {.settle_seconds = kDcqcnSettleSeconds,
               .lacks_uc = true,
               .ignores_flow_label = true}}},
    {"pollara",
     {.driver = ServerKind::Driver::kIonic,
      .pci_device = 0x1002,
      .gpus = ServerKind::Gpus::kAmdPeerDirect,
      .nics = {.settle_seconds = kDcqcnSettleSeconds, .lacks_uc = true}}},
    {"e810",
     {.driver = ServerKind::Driver::kIrdma,
      .pci_device = 0x1592,
      .nics = {.settle_seconds = kDcqcnSettleSeconds, .counts_no_loss = true, .lacks_uc = true}}},
    {"mlx5-vf",
     {.pci_device = 0x101e, .function = ServerKind::Function::kVirtual, .nics = kMlx5Nics}},
    {"shared-pcie", {.nics = kMlx5Nics, .pcie = {.rails_per_link = 2}}},
    {"socket-direct", {.nics = kMlx5Nics, .pcie = {.socket_direct = true}}},
};

inline constexpr auto kServerNames = [] {
  std::array<const char*, std::size(kServerModels)> names = {};
  for (size_t i = 0; i < names.size(); ++i) names[i] = kServerModels[i].name;
  return names;
}();

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SERVERS_SERVER_KIND_H_
