#include "sim/servers/server_files.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "sim/servers/cable_end.h"
#include "sim/servers/pci_tree.h"

namespace railcheck::sim {
namespace {

constexpr uint32_t kPriorityCount = 8;
constexpr uint32_t kFrontendIfindex = 2;
constexpr char kKernelRelease[] = "6.8.0";

void SetArpOf(const std::string& scope, bool strict, FakeKernel& kernel) {
  const std::string folder = absl::StrCat("net/ipv4/conf/", scope, "/");
  kernel.sysctls[folder + "arp_ignore"] = strict ? "1" : "0";
  kernel.sysctls[folder + "arp_announce"] = strict ? "2" : "0";
  kernel.sysctls[folder + "arp_filter"] = "0";
}

void WriteGpuDriver(const ServerState& state, agent::MemoryFiles& files) {
  using Gpus = ServerKind::Gpus;
  const bool direct = !state.Has(Fault::Kind::kNoGpuDirect);
  if (state.kind.gpus < Gpus::kAmdDmaBuf) {
    files.Write("module/nvidia/taint",
                direct ? "OE" : "POE");  // The closed modules have no dma-buf.
    return;
  }
  files.Write(absl::StrCat("/boot/config-", kKernelRelease),
              direct && state.kind.gpus == Gpus::kAmdDmaBuf
                  ? "CONFIG_PCI_P2PDMA=y\nCONFIG_DMABUF_MOVE_NOTIFY=y"
                  : "CONFIG_PCI_P2PDMA=y\n# CONFIG_DMABUF_MOVE_NOTIFY is not set");
  if (direct && state.kind.gpus == Gpus::kAmdPeerDirect)
    files.Write("kernel/mm/memory_peers/amdkfd/version", "1.0");
}

// Writes one rail's NIC.
class NicWriter {
 public:
  NicWriter(const ServerState& state, const NicState& nic, ServerFiles& server)
      : state_(state),
        nic_(nic),
        driver_(ModelOf(state.kind.driver)),
        server_(server),
        files_(*server.files) {}

  void Write() {
    const NicFunctions functions = WritePciTree(state_.kind, nic_, files_);
    if (!functions.dma_address.empty())
      server_.dma_functions[RdmaDeviceOf(nic_.rail)] = functions.dma_address;
    for (int i = 0; i < std::ssize(functions.folders); ++i) {
      const char* const suffix = i == 0 ? "" : "b";
      const std::string netdev = absl::StrCat("rail", nic_.rail, suffix);
      const uint32_t ifindex = AddCables(functions.folders[i], netdev);
      const int number = nic_.rail + 1;
      AddAddress(netdev, ifindex, absl::StrCat(10 + i, ".0.0.", number));
      AddRdmaDevice(functions.folders[i], RdmaDeviceOf(nic_.rail) + suffix, netdev,
                    absl::StrFormat("0000:0000:0000:0000:0000:ffff:%02x00:%04x", 10 + i, number));
    }
  }

 private:
  bool owns_port() const { return state_.kind.function == ServerKind::Function::kPhysical; }
  bool is_virtual() const { return state_.kind.function == ServerKind::Function::kVirtual; }
  bool has_pfc() const { return state_.lossless && !nic_.Has(Fault::Kind::kNoPfc); }
  double cable_bps() const { return nic_.link_bps / static_cast<double>(nic_.cables.size()); }
  double live_bps() const {
    return cable_bps() *
           static_cast<double>(std::ranges::count(nic_.cables, true, &CableState::up));
  }
  // The one that RoCE really goes by.
  uint32_t used_priority() const {
    if (!nic_.Has(Fault::Kind::kWrongDscp)) return state_.priority;
    return state_.priority == 0 ? 1 : 0;
  }
  // It is how RoCE comes to be on priority 0 of such a NIC.
  bool lldp_agent_is_on() const {
    return driver_.lldp_agent_bars_dscp && nic_.Has(Fault::Kind::kWrongDscp) &&
           used_priority() == 0;
  }
  bool firmware_runs_lldp() const { return driver_.firmware_sends_lldp || lldp_agent_is_on(); }

  void List(absl::Span<const DriverCounter> rows, bool filled, agent::DriverStatistics& values) {
    using Listed = DriverCounter::Listed;
    for (const DriverCounter& row : rows) {
      if (row.listed == (has_pfc() ? Listed::kWithoutPfc : Listed::kForPfcPriority)) continue;
      const bool by_priority = absl::StrContains(row.name, '#');
      const bool of_pauses =
          row.counts == Counted::kPausesSent || row.counts == Counted::kPausesReceived;
      for (uint32_t priority = 0; priority < (by_priority ? kPriorityCount : 1); ++priority) {
        const bool in_use =
            !by_priority || priority == (of_pauses ? state_.priority : used_priority());
        if (!in_use && row.listed == Listed::kForPfcPriority) continue;
        const std::string name = absl::StrReplaceAll(row.name, {{"#", absl::StrCat(priority)}});
        const bool moves = filled && in_use && row.counts != Counted::kNothing;
        values[name] = moves ? 1 : 0;
        if (moves) server_.counters[name.substr(name.find('/') + 1)] = row;
      }
    }
  }

  // Returns its ifindex. It is down if it has no speed.
  uint32_t AddNetdev(const std::string& parent, const std::string& name, double bps) {
    server_.kernel.netdevs.try_emplace(name);
    const uint32_t ifindex = kFrontendIfindex + server_.kernel.netdevs.size();
    files_.Link("class/net/" + name, absl::StrCat(parent, "/net/", name));
    files_.WriteIn("class/net/" + name,
                   {{"ifindex", absl::StrCat(ifindex)},
                    {"mtu", "9000"},
                    {"operstate", bps > 0 ? "up" : "down"},
                    {"speed", absl::StrCat(bps > 0 ? std::lround(bps / 1e6) : -1)},
                    {"carrier_down_count", "0"}});
    return ifindex;
  }

  // Makes `netdev` of the one cable, or as a bond of several. Returns its ifindex.
  uint32_t AddCables(const std::string& function, const std::string& netdev) {
    if (nic_.cables.size() == 1) return AddCable(function, netdev, 0);
    std::vector<std::string> members;
    members.reserve(nic_.cables.size());
    for (int i = 0; i < std::ssize(nic_.cables); ++i)
      AddCable(function, members.emplace_back(absl::StrCat(netdev, ".", i)), i);
    const uint32_t ifindex = AddNetdev("devices/virtual", netdev, live_bps());
    files_.WriteIn("class/net/" + netdev, {{"bonding/mode", "802.3ad 4"},
                                           {"bonding/slaves", absl::StrJoin(members, " ")}});
    return ifindex;
  }

  uint32_t AddCable(const std::string& function, const std::string& name, int member) {
    const CableState& cable = nic_.cables[member];
    const uint32_t ifindex = AddNetdev(function, name, cable.up ? cable_bps() : 0);
    const std::string folder = "class/net/" + name;
    files_.Link(folder + "/device", function);
    FakeKernel::Netdev& netdev = server_.kernel.netdevs.at(name);
    List(driver_.function_statistics, /*filled=*/true, netdev.statistics);
    List(driver_.port_statistics, /*filled=*/!is_virtual(), netdev.statistics);
    if (driver_.has_fec_statistics && !is_virtual()) {
      netdev.uncorrectable_blocks = uint64_t{1};
      server_.counters["fec_uncorrectable_blocks"] = {.counts = Counted::kUncorrectedBlocks};
    }
    netdev.lldp =
        LldpHearingOf(owns_port() && cable.up && !lldp_agent_is_on(), firmware_runs_lldp());
    if (!owns_port()) {
      // The firmware refuses the module's register.
      netdev.module_error = absl::InvalidArgumentError("Invalid argument");
      return ifindex;
    }
    const int port =
        state_.kind.pcie.one_card ? nic_.rail % state_.kind.pcie.rails_per_link : member;
    files_.Write(folder + "/phys_port_name", absl::StrCat("p", port));
    files_.Write(folder + "/phys_switch_id", "0100000000000002");
    netdev.module = ModuleMemoryOf(cable, nic_.Has(Fault::Kind::kDimOptic), driver_.has_qsfp28);
    netdev.misreads_flat_bit = driver_.has_qsfp28;
    AddQos(folder, netdev);
    return ifindex;
  }

  void AddQos(const std::string& folder, FakeKernel::Netdev& netdev) {
    if (driver_.has_dcb) {
      if (firmware_runs_lldp()) netdev.dcbx = DCB_CAP_DCBX_LLD_MANAGED | DCB_CAP_DCBX_VER_IEEE;
      netdev.pfc = static_cast<uint8_t>(has_pfc() ? 1U << state_.priority : 0U);
    }
    if (driver_.has_dcb && !lldp_agent_is_on()) {
      netdev.apps.push_back({.selector = IEEE_8021QAZ_APP_SEL_DSCP,
                             .priority = static_cast<uint8_t>(used_priority()),
                             .protocol = static_cast<uint16_t>(state_.dscp)});
    }
    if (!driver_.has_ofed_files) return;
    files_.Write(folder + "/qos/trust", "dscp");
    for (const char* role : {"roce_np", "roce_rp"}) {
      for (uint32_t priority = 0; priority < kPriorityCount; ++priority)
        files_.Write(absl::StrCat(folder, "/ecn/", role, "/enable/", priority),
                     nic_.Has(Fault::Kind::kNoEcn) ? "0" : "1");
    }
  }

  void AddAddress(const std::string& netdev, uint32_t ifindex, const std::string& address) {
    constexpr uint32_t kFirstTable = 1000;
    server_.kernel.AddAddress(ifindex, address, 8);
    SetArpOf(netdev, /*strict=*/false, server_.kernel);
    if (!state_.Has(Fault::Kind::kSharedSubnet))
      server_.kernel.AddSourceRule(address, 32, kFirstTable + ifindex);
  }

  void AddRdmaDevice(const std::string& function, const std::string& name,
                     const std::string& netdev, const std::string& gid) {
    const std::string folder = "class/infiniband/" + name;
    const int card =
        state_.kind.pcie.one_card ? state_.kind.pcie.FirstRailOf(nic_.rail) : nic_.rail;
    files_.Link(folder, absl::StrCat(function, "/infiniband/", name));
    files_.Link(folder + "/device", function);
    // Every model has the same firmware, so that one fabric file serves for them all.
    files_.WriteIn(folder,
                   {{"fw_ver", nic_.Has(Fault::Kind::kOldFirmware) ? "28.36.1010" : "28.39.1002"},
                    {"sys_image_guid", absl::StrFormat("0200:0000:0000:%04x", card)}});
    if (driver_.board_id != nullptr) files_.Write(folder + "/board_id", driver_.board_id);
    if (driver_.has_ofed_files) files_.WriteBytes(folder + "/tc/1/traffic_class", "");
    const std::string port = folder + "/ports/1/";
    files_.WriteIn(port, {{"state", live_bps() > 0 ? "4: ACTIVE" : "1: DOWN"},
                          {"link_layer", "Ethernet"},
                          {"rate", absl::StrCat(nic_.link_bps / 1e9, " Gb/sec (4X NDR)")},
                          {"hw_counters/lifespan", "10"}});
    AddGids(port, netdev, gid);
    agent::DriverStatistics counters;
    List(driver_.files, /*filled=*/true, counters);
    for (const auto& [file, value] : counters) files_.Write(port + file, absl::StrCat(value));
    if (!is_virtual()) return;
    // They come from the port's register, which a VF may not read.
    for (const char* file :
         {"port_rcv_errors", "symbol_error", "link_downed", "port_xmit_discards"})
      files_.Fail(absl::StrCat(port, "counters/", file), EINVAL);
  }

  void AddGids(const std::string& port, const std::string& netdev, const std::string& gid) {
    int index = 0;
    for (const char* address : {"fe80:0000:0000:0000:0000:00ff:fe00:0001", gid.c_str()}) {
      for (int version = driver_.has_roce_v1 ? 1 : 2; version <= 2; ++version, ++index) {
        files_.Write(absl::StrCat(port, "gids/", index), address);
        files_.Write(absl::StrCat(port, "gid_attrs/types/", index),
                     version == 1 ? "IB/RoCE v1" : "RoCE v2");
        files_.Write(absl::StrCat(port, "gid_attrs/ndevs/", index), netdev);
      }
    }
  }

  const ServerState& state_;
  const NicState& nic_;
  const DriverModel& driver_;
  ServerFiles& server_;
  agent::MemoryFiles& files_;
};

}  // namespace

std::string RdmaDeviceOf(int rail) { return absl::StrCat("rdma", rail); }

void WriteServer(const ServerState& state, ServerFiles& server) {
  agent::MemoryFiles& files = *server.files;
  files.Write("class/dmi/id/product_name", "simulated");
  server.kernel.sysctls = {{"kernel/osrelease", kKernelRelease},
                           {"net/core/rmem_max", "268435456"},
                           {"net/core/wmem_max", "268435456"}};
  SetArpOf("all", /*strict=*/!state.Has(Fault::Kind::kSharedSubnet), server.kernel);
  server.kernel.routes[kControllerAddress] = kFrontendIfindex;
  const DriverModel& driver = ModelOf(state.kind.driver);
  const std::string module = absl::StrCat("module/", driver.module);
  files.Link(absl::StrCat("bus/pci/drivers/", driver.module, "/module"), module);
  if (driver.version != nullptr) files.Write(module + "/version", driver.version);
  WriteGpuDriver(state, files);
  for (const NicState& nic : state.nics) NicWriter(state, nic, server).Write();
}

}  // namespace railcheck::sim
