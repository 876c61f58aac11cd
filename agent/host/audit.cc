#include "agent/host/audit.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "agent/host/counters.h"
#include "agent/host/gpus.h"
#include "agent/host/ip_setup.h"
#include "agent/host/modules.h"
#include "agent/host/nic_drivers.h"
#include "agent/host/nic_traits.h"
#include "agent/host/pci.h"
#include "agent/host/qos.h"
#include "agent/host/socket_direct.h"
#include "agent/host/unknowns.h"
#include "agent/host/wires.h"
#include "common/status_macros.h"
#include "common/survey_time.h"

namespace railcheck::agent {
namespace {

constexpr const char* kSysctls[] = {"net.core.rmem_max", "net.core.wmem_max"};

void SetText(const char* fact, const absl::StatusOr<std::string>& text, Unknowns& unknowns,
             absl::FunctionRef<std::string*()> field) {
  if (!text.ok()) return AddUnknown(unknowns, fact, text.status(), kFilePrivilege);
  *field() = *text;
}

absl::StatusOr<std::string> ReadModel(const Sysfs& sysfs) {
  const std::string folder = sysfs.root() + "/class/dmi/id/";
  ASSIGN_OR_RETURN(const std::string product, sysfs.ReadText(folder + "product_name"));
  const std::optional<std::string> maker = sysfs.ReadLine(folder + "sys_vendor");
  return maker ? absl::StrCat(*maker, " ", product) : product;
}

void AddLimits(const AuditSources& sources, v1::HostFacts& host) {
  Unknowns& unknowns = *host.mutable_unknowns();
  if (sources.memlock_limit.ok()) {
    const std::optional<uint64_t> limit = *sources.memlock_limit;
    host.set_memlock_unlimited(!limit);
    if (limit) host.set_memlock_bytes(*limit);
  } else {
    AddUnknown(unknowns, "memlock_bytes", sources.memlock_limit.status());
  }
  for (const char* name : kSysctls) {
    const auto text = sources.kernel.Sysctl(absl::StrReplaceAll(name, {{".", "/"}}));
    if (int64_t value = 0; text.ok() && absl::SimpleAtoi(*text, &value)) {
      (*host.mutable_sysctls())[name] = value;
    } else {
      AddUnknown(unknowns, "sysctls", text.ok() ? Unexpected(name, *text) : text.status());
    }
  }
}

// Only NVIDIA's driver has a board id. For the others, the PCI subsystem names the board.
absl::StatusOr<std::string> ReadBoardId(const Sysfs& sysfs, const std::string& folder) {
  absl::StatusOr<std::string> id = sysfs.ReadText(folder + "/board_id");
  const std::optional<std::string> vendor = sysfs.ReadLine(folder + "/device/subsystem_vendor");
  const std::optional<std::string> board = sysfs.ReadLine(folder + "/device/subsystem_device");
  if (!absl::IsNotFound(id.status()) || !vendor || !board) return id;
  return absl::StrCat(absl::StripPrefix(*vendor, "0x"), ":", absl::StripPrefix(*board, "0x"));
}

// A driver that came with the kernel has no version file, and tells ethtool the kernel's.
absl::StatusOr<std::string> DriverVersionOf(const AuditSources& sources,
                                            const v1::PortFacts& port) {
  absl::StatusOr<std::string> version = sources.sysfs.ReadText(
      sources.sysfs.DeviceFolder(port.device()) + "/device/driver/module/version");
  if (version.ok()) return version;
  if (!port.wires().empty()) return sources.kernel.DriverVersion(port.wires(0).netdev());
  return sources.kernel.Sysctl("kernel/osrelease");
}

void AddHardware(const AuditSources& sources, v1::PortFacts& port) {
  Unknowns& unknowns = *port.mutable_unknowns();
  const std::string folder = sources.sysfs.DeviceFolder(port.device());
  if (!port.has_firmware()) {
    SetText("firmware", sources.sysfs.ReadText(folder + "/fw_ver"), unknowns,
            [&] { return port.mutable_firmware(); });
  }
  SetText("board_id", ReadBoardId(sources.sysfs, folder), unknowns,
          [&] { return port.mutable_board_id(); });
  SetText("driver_version", DriverVersionOf(sources, port), unknowns,
          [&] { return port.mutable_driver_version(); });
  AddPcie(sources.sysfs, port);
}

void ExplainMissingBasics(const Sysfs& sysfs, v1::PortFacts& port) {
  Unknowns& unknowns = *port.mutable_unknowns();
  const std::string folder = sysfs.PortFolder(port.device(), port.port());
  const auto explain = [&](const char* fact, const char* file) {
    const absl::StatusOr<std::string> text = sysfs.ReadText(folder + file);
    AddUnknown(unknowns, fact, text.ok() ? Unexpected(folder + file, *text) : text.status(),
               kFilePrivilege);
  };
  if (!port.has_link_layer()) explain("link_layer", "/link_layer");
  if (!port.has_state()) explain("state", "/state");
  if (!port.has_speed_gbps() && port.state() != "down") explain("speed_gbps", "/rate");
  if (!port.has_active_mtu()) {
    AddUnknown(unknowns, "active_mtu", "only libibverbs tells, and it has not opened the device");
  }
  const bool roce = port.link_layer() != "InfiniBand";
  if (roce && !port.has_active_mtu() && sysfs.NamesIn(folder + "/gids").empty()) {
    AddUnknown(unknowns, "gid_index", "sysfs has no GID table for the port");
  }
  if (port.has_netdev()) return;
  AddUnknown(unknowns, "wires", "the agent sees no netdev of the port");
  if (roce) AddUnknown(unknowns, "ip", "the agent sees no netdev of the port");
}

// So that the counters hold all that happened before they were asked for.
void AwaitFreshCounters(const AuditSources& sources, const std::vector<v1::PortFacts*>& ports) {
  std::chrono::milliseconds longest{0};
  for (const v1::PortFacts* port : ports)
    longest = std::max(longest, NicDriverOfDevice(sources.sysfs, *port).refresh);
  if (longest.count() > 0) sources.wait(longest);
}

}  // namespace

v1::HostFacts AuditHost(const AuditSources& sources, const std::vector<v1::PortFacts*>& ports) {
  AwaitFreshCounters(sources, ports);
  const auto deadline = std::chrono::steady_clock::now() +
                        sources.module_time.value_or(ModuleTime(std::ssize(ports)));
  v1::HostFacts host;
  Unknowns& unknowns = *host.mutable_unknowns();
  SetText("model", ReadModel(sources.sysfs), unknowns, [&] { return host.mutable_model(); });
  SetText("kernel", sources.kernel.Sysctl("kernel/osrelease"), unknowns,
          [&] { return host.mutable_kernel(); });
  SetText("rdma_core", sources.rdma_core, unknowns, [&] { return host.mutable_rdma_core(); });
  AddLimits(sources, host);
  AddGpus(sources.sysfs, sources.nics_take_dma_buf, host);

  const IpSetup ip(sources.sysfs, sources.kernel, sources.controller);
  for (v1::PortFacts* port : ports) {
    ExplainMissingBasics(sources.sysfs, *port);
    if (port->has_netdev()) {
      ip.AddTo(*port);
      AddWires(sources.sysfs, sources.kernel, *port);
    }
    if (!sources.sysfs.IsSoftware(port->device())) AddHardware(sources, *port);
    AddPortCounters(sources.sysfs, *port);
    for (v1::PortFacts& function : *port->mutable_other_functions()) {
      if (function.has_netdev()) ip.AddTo(function);
    }
    AddOtherFunctions(sources.sysfs, *port);
    AddForcedTrafficClass(sources.sysfs, *port);
    AddNicTraits(sources.sysfs, *port);
  }
  // Last, so that a slow module can cost nothing but other modules.
  AddModules(sources.sysfs, sources.kernel, deadline, ports);
  return host;
}

}  // namespace railcheck::agent
