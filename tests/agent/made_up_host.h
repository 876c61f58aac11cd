#ifndef RAILCHECK_TESTS_AGENT_MADE_UP_HOST_H_
#define RAILCHECK_TESTS_AGENT_MADE_UP_HOST_H_

#include <gmock/gmock.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/host/audit.h"
#include "agent/host/port_basics.h"
#include "agent/inspect/inspection.h"
#include "sim/servers/fake_kernel.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {

// A root port, and a switch whose two downstream ports hold the NIC and the GPU.
inline constexpr char kRoot[] = "devices/pci0000:10/0000:10:01.0";
inline constexpr char kUp[] = "devices/pci0000:10/0000:10:01.0/0000:11:00.0";
inline constexpr char kDown[] = "devices/pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:00.0";
inline constexpr char kPort[] = "class/infiniband/mlx5_0/ports/1/";

// A bridge's configuration space: AER, and then ACS with this control word.
inline std::string Config(uint16_t acs_control) {
  std::string config(4096, '\0');
  config.replace(0x100, 4, "\x01\x00\x81\x14", 4);
  config.replace(0x148, 6, "\x0d\x00\x01\x00\x1f\x00", 6);
  config[0x14e] = acs_control;
  return config;
}

// Each unknown fact, with any privilege after a colon.
template <typename Facts>
std::string UnknownIn(const Facts& facts) {
  return absl::StrJoin(facts.unknowns(), " ", [](std::string* out, const v1::Unknown& unknown) {
    EXPECT_FALSE(unknown.reason().empty());
    absl::StrAppend(out, unknown.fact(), unknown.privilege().empty() ? "" : ":",
                    unknown.privilege());
  });
}

template <typename Facts>
std::string CountersOf(const Facts& facts) {
  return absl::StrJoin(facts.counters(), " ", [](std::string* out, const v1::Counter& counter) {
    absl::StrAppend(out, counter.name(), "=", counter.value(), "/", counter.bits());
  });
}

// One ConnectX under OFED and one GPU, of which everything can be read.
class Host : public testing::Test {
 protected:
  Host() {
    Write("class/dmi/id/", {{"sys_vendor", "Acme"}, {"product_name", "GPU Server 8"}});
    kernel_.sysctls = {{"kernel/osrelease", "6.8.0"},
                       {"net/core/rmem_max", "212992"},
                       {"net/core/wmem_max", "4194304"}};
    SetArp("all", "0");
    for (const char* bridge : {kRoot, kUp, kDown}) {
      AddFunction(bridge, "0x1000", "0x060400");
      files_.Write(absl::StrCat(bridge, "/config"), Config(0));
    }
    files_.Write(absl::StrCat(kUp, "/0000:12:01.0/config"), Config(0));
    AddFunction(gpu_, "0x10de", "0x030200");
    files_.Link(gpu_ + "/driver", "bus/pci/drivers/nvidia");
    AddFunction(absl::StrCat(kRoot, "/0000:11:01.0"), "0x10de", "0x068000");  // An NVSwitch.
    AddFunction("devices/pci0000:00/0000:00:05.0", "0x1a03", "0x030000");     // The BMC.
    Write("module/", {{"nvidia/taint", "OE"}, {"mlx5_core/version", "24.10-1.1.4"}});
    files_.Link("bus/pci/drivers/mlx5_core/module", "module/mlx5_core");
    AddNic(nic_, "eth0", 2);
    AddRdmaDevice("mlx5_0", nic_, "eth0");
  }

  void Write(const std::string& folder, const std::map<std::string, std::string>& lines) const {
    for (const auto& [name, line] : lines) files_.Write(folder + name, line);
  }
  void Remove(const std::string& path) const {
    EXPECT_GT(std::filesystem::remove_all(files_.root() + "/" + path), 0) << path;
  }
  void SetArp(const std::string& scope, const std::string& value) {
    for (const char* name : {"arp_ignore", "arp_announce", "arp_filter"}) {
      kernel_.sysctls[absl::StrCat("net/ipv4/conf/", scope, "/", name)] = value;
    }
  }

  void AddFunction(const std::string& path, const char* vendor, const char* pci_class) const {
    Write(path + "/", {{"vendor", vendor},
                       {"class", pci_class},
                       {"numa_node", "1"},
                       {"current_link_speed", "32.0 GT/s PCIe"},
                       {"max_link_speed", "32.0 GT/s PCIe"},
                       {"current_link_width", "16"},
                       {"max_link_width", "16"},
                       {"aer_dev_correctable", "RxErr 0\nTOTAL_ERR_COR 0"},
                       {"aer_dev_fatal", "DLP 0\nTOTAL_ERR_FATAL 0"},
                       {"aer_dev_nonfatal", "DLP 0\nTOTAL_ERR_NONFATAL 0"}});
    files_.Link("bus/pci/devices" + path.substr(path.rfind('/')), path);
  }

  void AddNetdev(const std::string& parent, const std::string& name, int ifindex) {
    files_.Link("class/net/" + name, parent + "/net/" + name);
    Write("class/net/" + name + "/", {{"ifindex", absl::StrCat(ifindex)},
                                      {"mtu", "9000"},
                                      {"speed", "400000"},
                                      {"carrier_down_count", "2"}});
    SetArp(name, "0");
    kernel_.netdevs[name];
  }

  void AddNic(const std::string& function, const std::string& name, int ifindex) {
    AddFunction(function, "0x15b3", "0x020000");
    files_.Link(function + "/driver", "bus/pci/drivers/mlx5_core");
    AddNetdev(function, name, ifindex);
    files_.Link("class/net/" + name + "/device", function);
    for (int priority = 0; priority < 8; ++priority) {
      const std::string ecn = "class/net/" + name + "/ecn/";
      files_.Write(absl::StrCat(ecn, "roce_np/enable/", priority), "1");
      files_.Write(absl::StrCat(ecn, "roce_rp/enable/", priority), priority == 3 ? "1" : "0");
    }
    kernel_.netdevs[name] = {
        .pfc = 1 << 3,
        .apps = {{5, 3, 26}, {5, 6, 48}, {5, 1, 26}, {1, 2, 30}},
        .module = sim::FakeEeprom::Cmis(),
        .statistics = {{"rx_crc_errors_phy", 7}, {"tx_bytes_phy", 99}, {"tx_prio3_bytes", 90}},
        .lldp = {.listened_seconds = 40}};
    kernel_.AddAddress(ifindex, absl::StrCat("10.0.0.", ifindex), 24);
    kernel_.AddAddress(ifindex, "fe80::1", 64);
  }

  void AddRdmaDevice(const std::string& name, const std::string& function, const char* netdev) {
    const std::string folder = "class/infiniband/" + name + "/";
    if (!function.empty()) files_.Link(folder + "device", function);
    Write(folder, {{"fw_ver", "28.39.1002"}, {"board_id", "MT_0000000001"}});
    Write(folder + "ports/1/", {{"state", "4: ACTIVE"},
                                {"link_layer", "Ethernet"},
                                {"rate", "100 Gb/sec (2X HDR)"},
                                {"gids/0", "fe80:0000:0000:0000:0000:0000:0000:0001"},
                                {"gids/1", "0000:0000:0000:0000:0000:0000:0000:0000"},
                                {"gids/2", "0000:0000:0000:0000:0000:ffff:0a00:0002"},
                                {"gids/3", "0000:0000:0000:0000:0000:ffff:0a00:0002"},
                                {"gid_attrs/types/0", "RoCE v2"},
                                {"gid_attrs/types/2", "IB/RoCE v1"},
                                {"gid_attrs/types/3", "RoCE v2"},
                                {"gid_attrs/ndevs/0", netdev},
                                {"gid_attrs/ndevs/3", netdev},
                                {"counters/port_xmit_data", "25"},
                                {"counters/port_rcv_errors", "7"},
                                {"hw_counters/packet_seq_err", "0"}});
  }

  const v1::PortFacts& Audit(int port = 0) {
    const Sysfs sysfs(files_.root());
    seen_.ports = PortsInSysfs(sysfs, "*");
    std::vector<v1::PortFacts*> ports;
    for (v1::PortFacts& facts : seen_.ports) {
      facts.set_active_mtu(4096);
      ports.push_back(&facts);
    }
    AuditSources sources{sysfs,
                         kernel_,
                         controller_,
                         "44.0",
                         std::optional<uint64_t>(8 << 20),
                         [this] { return dma_buf_; },
                         module_time_};
    sources.wait = [this](std::chrono::milliseconds time) { waited_ += time; };
    seen_.host = AuditHost(sources, ports);
    return seen_.ports.at(port);
  }
  const v1::WireFacts& Wire() { return Audit().wires().at(0); }
  const v1::HostFacts& HostFacts() {
    Audit();
    return seen_.host;
  }

  const std::string nic_ = absl::StrCat(kDown, "/0000:13:00.0");
  const std::string gpu_ = absl::StrCat(kUp, "/0000:12:01.0/0000:14:00.0");
  const FakeSysfs files_;
  sim::FakeKernel kernel_;
  std::string controller_;
  absl::StatusOr<bool> dma_buf_ = true;
  std::chrono::milliseconds module_time_ = std::chrono::hours(1);
  std::chrono::milliseconds waited_{0};
  Inspection seen_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_TESTS_AGENT_MADE_UP_HOST_H_
