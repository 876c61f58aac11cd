#ifndef RAILCHECK_SIM_SERVERS_FAKE_KERNEL_H_
#define RAILCHECK_SIM_SERVERS_FAKE_KERNEL_H_

#include <linux/dcbnl.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "agent/host/eeprom.h"
#include "agent/host/kernel.h"

namespace railcheck::sim {

// A module's memory. A page that was never written cannot be read.
class FakeEeprom {
 public:
  // Optics with four lanes at 41.5 degrees: -3 dBm received, 0 dBm sent, and a bias of 8 mA.
  static FakeEeprom Sff8636();
  static FakeEeprom Cmis();
  static FakeEeprom Sff8472();  // With one such lane.

  static constexpr int kSfpMonitors = -1;  // The page that stands for an SFP's second I2C address.

  void Put(int page, int offset, absl::string_view bytes);
  void PutByte(int page, int offset, uint8_t byte) { Put(page, offset, agent::BytesOf(byte)); }
  void PutWords(int page, int offset, const std::vector<int>& words);
  absl::StatusOr<std::string> Read(agent::EepromRange range) const;

  std::map<int, std::string> pages;  // Of 256 bytes each.
};

// Answers netlink requests in the kernel's own formats.
class FakeKernel final : public agent::Kernel {
 public:
  struct Netdev {
    std::optional<uint8_t> pfc;  // Without it, the driver has no DCB.
    std::vector<dcb_app> apps;
    std::optional<FakeEeprom> module;
    absl::StatusOr<uint64_t> uncorrectable_blocks =
        absl::UnimplementedError("Operation not supported");
    agent::DriverStatistics statistics;
    agent::LldpHearing lldp;
    uint8_t dcbx = DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE;
    absl::Status module_error;                  // The driver's answer to every read.
    std::chrono::milliseconds module_delay{0};  // Of each read.
    // As ice does: it takes a bit of its own reply for the module's word that it has no pages.
    bool misreads_flat_bit = false;
  };

  // A protection domain or a queue pair. A dump has one reply for each.
  struct Resource {
    uint32_t domain = 0;
    uint32_t thread = 0;  // 0: the kernel gives none.
    bool of_kernel = false;
    uint64_t uses = 1;        // Of a domain.
    uint32_t port = 1;        // Of a queue pair.
    bool is_reliable = true;  // The same.
  };
  struct RdmaDevice {
    std::string name;
    std::vector<Resource> domains;
    std::vector<Resource> queue_pairs;
  };

  // `address` is as "10.0.0.1".
  void AddAddress(uint32_t ifindex, const std::string& address, uint8_t prefix_length);
  void AddSourceRule(const std::string& address, uint8_t prefix_length, uint32_t table);

  absl::StatusOr<agent::NetlinkReplies> Ask(const agent::NetlinkMessage& request) override;
  absl::StatusOr<std::string> Sysctl(const std::string& path) override;
  absl::StatusOr<agent::DriverStatistics> Statistics(const std::string& netdev) override;
  absl::StatusOr<std::string> DriverVersion(const std::string& netdev) override;
  absl::StatusOr<agent::LldpHearing> Lldp(const std::string& netdev) override;
  absl::StatusOr<agent::Process> ProcessOf(uint32_t thread) override;
  bool HidesProcesses() override { return in_pid_namespace; }

  bool privileged = true;
  std::map<std::string, std::atomic<int>> module_reads;  // Of those netdevs that it lists.
  std::map<std::string, Netdev> netdevs;
  std::map<std::string, std::string> sysctls;
  std::map<std::string, uint32_t> routes;  // The ifindex, by destination.
  std::map<uint32_t, agent::Process> threads;
  bool in_pid_namespace = false;

  std::mutex rdma_mutex;                 // Guards these two while an agent is at work.
  std::vector<RdmaDevice> rdma_devices;  // Without any, the kernel has no RDMA netlink.
  int queue_pair_dumps = 0;

 private:
  absl::StatusOr<agent::NetlinkReplies> AskRdma(const agent::NetlinkMessage& request);
  absl::StatusOr<agent::NetlinkReplies> AskRoute(const agent::NetlinkMessage& request);
  absl::StatusOr<agent::NetlinkReplies> AskGeneric(const agent::NetlinkMessage& request);

  agent::NetlinkReplies addresses_;
  agent::NetlinkReplies rules_;
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SERVERS_FAKE_KERNEL_H_
