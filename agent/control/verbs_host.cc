#include "agent/control/verbs_host.h"

#include <fnmatch.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>

#include "absl/strings/str_cat.h"
#include "agent/control/hidden_ports.h"
#include "agent/control/rails.h"
#include "agent/control/split_port.h"
#include "agent/control/verbs_port.h"
#include "agent/control/verbs_watch.h"
#include "agent/host/audit.h"
#include "agent/host/port_basics.h"
#include "agent/host/port_users.h"
#include "agent/host/socket_direct.h"
#include "agent/host/traffic.h"
#include "agent/verbs/problem.h"
#include "common/log.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr char kFunctionWithoutNetdev[] =
    "it has no netdev, and so no address for RoCE, and one PCIe link cannot carry the port's rate; "
    "give the agent its netdev, or turn the NIC's multi-PF netdev mode off";

// With Socket Direct, each function counts only its own traffic.
std::optional<double> TrafficOfFunctions(const std::deque<TrafficMeter>& meters,
                                         std::chrono::microseconds window) {
  if (meters.empty()) return std::nullopt;
  double sum = 0;
  for (const TrafficMeter& meter : meters) {
    const std::optional<double> bps = meter.Finish(window);
    if (!bps) return std::nullopt;
    sum += *bps;
  }
  return sum;
}

absl::StatusOr<bool> TakesDmaBuf(Verbs& verbs, const std::string& name) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, Device::Open(verbs, name));
  const int error = verbs.TryDmaBuf(device->domain());
  if (error == EBADF) return true;
  if (error == EOPNOTSUPP || error == EPROTONOSUPPORT) return false;
  return absl::UnknownError(absl::StrCat("cannot test dma-buf on ", name, ": ", ErrorText(error)));
}

// A NIC that cannot be asked has no say, unless none can.
absl::StatusOr<bool> AllTakeDmaBuf(Verbs& verbs, const std::vector<v1::PortFacts*>& ports) {
  absl::StatusOr<bool> all = absl::NotFoundError("there is no RDMA device to test dma-buf on");
  for (const v1::PortFacts* port : ports) {
    const absl::StatusOr<bool> takes = TakesDmaBuf(verbs, port->device());
    if (takes.ok() && !*takes) return false;
    if (!all.ok()) all = takes;
  }
  return all;
}

void AddVerbsFacts(const Device& device, v1::PortFacts& facts) {
  const auto& firmware = device.limits().fw_ver;
  if (firmware[0] != '\0') facts.set_firmware(firmware, strnlen(firmware, sizeof(firmware)));
  if (const std::optional<std::string> function = device.verbs().DmaFunction(device.context()))
    facts.mutable_dma_function()->set_address(*function);
  const absl::StatusOr<ibv_port_attr> port = device.QueryPort(facts.port());
  if (!port.ok()) return;
  facts.set_link_layer(IsInfiniBand(*port) ? "InfiniBand" : "Ethernet");
  facts.set_state(PortStateName(port->state));
  facts.set_active_mtu(MtuBytes(port->active_mtu));
  // On Ethernet the netdev knows better: older kernels turn anything above 40G into 100G for verbs.
  // A port that is down reports a placeholder.
  const std::optional<double> speed = LinkSpeedGbps(*port);
  if (speed && port->state != IBV_PORT_DOWN && (IsInfiniBand(*port) || !facts.has_speed_gbps())) {
    facts.set_speed_gbps(*speed);
  }
}

}  // namespace

v1::PortFacts VerbsHost::Describe(const std::string& name, int port, const Device* device,
                                  const std::optional<InterfaceSet>& default_routes) const {
  v1::PortFacts facts = IdentifyPort(options_.sysfs, name, port);
  InterfaceSet interfaces;  // The port's netdev, and any VLANs on it.
  if (facts.has_netdev()) {
    if (const auto ifindex = options_.sysfs.Ifindex(facts.netdev())) interfaces.insert(*ifindex);
  }
  if (device != nullptr) {
    AddVerbsFacts(*device, facts);
    std::vector<GidEntry> table = device->QueryGids(port).value_or(std::vector<GidEntry>());
    for (const GidEntry& gid : table) {
      if (gid.ifindex != 0) interfaces.insert(gid.ifindex);
    }
    AddGids(options_.sysfs, std::move(table), facts);
  } else {
    AddLinkFromSysfs(options_.sysfs, facts);
  }
  if (default_routes && !interfaces.empty()) {
    facts.set_default_route(std::any_of(interfaces.begin(), interfaces.end(), [&](uint32_t index) {
      return default_routes->contains(index);
    }));
  }
  return facts;
}

std::vector<v1::PortFacts> VerbsHost::ListPorts() {
  return JoinSocketDirect(options_.sysfs, ListFunctions());
}

std::vector<v1::PortFacts> VerbsHost::ListFunctions() {
  std::vector<std::string> names = verbs_.DeviceNames();
  std::erase_if(names, [this](const std::string& name) {
    return fnmatch(options_.device_glob.c_str(), name.c_str(), /*flags=*/0) != 0;
  });
  std::vector<v1::PortFacts> hidden =
      HiddenPorts(verbs_, options_.sysfs, options_.device_glob, names);
  if (names.empty()) return hidden;
  std::sort(names.begin(), names.end());
  const std::optional<InterfaceSet> default_routes = options_.default_routes();
  std::vector<v1::PortFacts> ports;
  for (const std::string& name : names) {
    // A device that cannot be opened is still listed, so that a survey can say why.
    const std::unique_ptr<Device> device = Device::Open(verbs_, name).value_or(nullptr);
    const int count = device == nullptr ? 1 : device->limits().phys_port_cnt;
    for (int port = 1; port <= count; ++port) {
      ports.push_back(Describe(name, port, device.get(), default_routes));
    }
  }
  ports.insert(ports.end(), hidden.begin(), hidden.end());
  return ports;
}

v1::HostFacts VerbsHost::ReadFacts(const std::vector<v1::PortFacts*>& ports,
                                   const std::string& controller) const {
  AuditSources sources{options_.sysfs, *options_.kernel, controller};
  sources.rdma_core = absl::NotFoundError("the file name of libibverbs does not give its release");
  if (const std::optional<std::string> release = verbs_.Release()) sources.rdma_core = *release;
  sources.memlock_limit = verbs_.MemlockLimit();
  sources.nics_take_dma_buf = [&] { return AllTakeDmaBuf(verbs_, ports); };
  return AuditHost(sources, ports);
}

v1::HostFacts VerbsHost::Audit(const std::vector<v1::PortFacts*>& ports,
                               const std::string& controller) {
  v1::HostFacts host = ReadFacts(ports, controller);
  std::vector<v1::PortFacts*> functions = ports;
  for (v1::PortFacts* port : ports) {
    for (v1::PortFacts& other : *port->mutable_other_functions()) functions.push_back(&other);
  }
  const std::vector<GpuChoice> gpus = NearestGpus(functions, host);
  const std::lock_guard lock(gpus_mutex_);
  gpus_.clear();
  uses_rocm_ = UsesRocm(host);
  for (size_t i = 0; i < functions.size(); ++i)
    gpus_[{functions[i]->device(), functions[i]->port()}] = gpus[i];
  return host;
}

GpuOpener VerbsHost::GpuOf(const v1::PortFacts& port) {
  const std::lock_guard lock(gpus_mutex_);
  const auto found = gpus_.find({port.device(), port.port()});
  if (found == gpus_.end()) return nullptr;
  return [choice = found->second, rocm = uses_rocm_,
          device = port.device()]() -> absl::StatusOr<std::unique_ptr<Gpu>> {
    RETURN_IF_ERROR(choice.status());
    ASSIGN_OR_RETURN(std::unique_ptr<Gpu> gpu, OpenGpu(rocm, *choice));
    LogInfo(absl::StrCat(device, ": GPU memory comes from ", choice->value_or("the only GPU")));
    return gpu;
  };
}

OpenedPort VerbsHost::Open(const v1::PortFacts& port, uint32_t rail) {
  OpenedPort opened = OpenFunction(port, rail);
  if (opened.backend == nullptr) return opened;
  std::optional<SecondFunction> second;
  if (!port.other_functions().empty()) {
    const v1::PortFacts& other = port.other_functions(0);
    second = SecondFunction{
        other.device(), other.has_netdev() ? OpenFunction(other, rail)
                                           : OpenedPort{nullptr, Failure(v1::OUTCOME_NO_GID,
                                                                         kFunctionWithoutNetdev)}};
  }
  opened.backend = SplittingPort(std::move(opened.backend), std::move(second));
  return opened;
}

OpenedPort VerbsHost::OpenFunction(const v1::PortFacts& port, uint32_t rail) {
  if (const std::string* cause = WhyHidden(port))
    return {nullptr, Failure(v1::OUTCOME_SETUP_ERROR, *cause)};
  absl::StatusOr<std::unique_ptr<Device>> device = Device::Open(verbs_, port.device());
  if (!device.ok()) return {nullptr, device.status()};
  const absl::StatusOr<ibv_port_attr> attributes = (*device)->QueryPort(port.port());
  if (!attributes.ok()) return {nullptr, attributes.status()};
  const absl::Status usable = (*device)->CheckUsable(port.port(), *attributes);
  auto backend =
      OpenVerbsPort(*std::move(device), port, rail, options_.sysfs, placement_, GpuOf(port));
  if (!backend.ok()) return {nullptr, backend.status()};
  return {*std::move(backend), usable};
}

v1::Activity VerbsHost::Observe(const PortsByRail& ports, const v1::Guard& guard,
                                std::chrono::microseconds window) {
  std::map<uint32_t, std::deque<TrafficMeter>> meters;
  for (const auto& [number, port] : ports) {
    if (window.count() <= 0) break;
    meters[number].emplace_back(options_.sysfs, *options_.kernel, port);
    for (const v1::PortFacts& other : port.other_functions()) {
      if (other.has_netdev()) meters[number].emplace_back(options_.sysfs, *options_.kernel, other);
    }
  }
  v1::Activity activity;
  for (const auto& [number, port] : ports) {
    v1::Activity::Rail& rail = *activity.add_rails();
    rail.set_rail(number);
    if (const std::optional<double> bps = TrafficOfFunctions(meters[number], window))
      rail.set_bps(*bps);
  }
  // Last, so that a job that began during the window is seen.
  PortUsers users(*options_.kernel, guard);
  for (v1::Activity::Rail& rail : *activity.mutable_rails()) {
    const v1::PortFacts& port = ports.at(rail.rail());
    users.AddTo(port, rail);
    for (const v1::PortFacts& other : port.other_functions()) {
      if (rail.processes().empty()) users.AddTo(other, rail);
    }
  }
  return activity;
}

absl::StatusOr<std::unique_ptr<WatchBackend>> VerbsHost::OpenWatch(
    const std::string& controller, const Reply<v1::WatchReport>& report) {
  const auto read = [this, controller](const RailList& rails) {
    return DescribeRails(rails, ListPorts(), [&](const std::vector<v1::PortFacts*>& ports) {
      return ReadFacts(ports, controller);
    });
  };
  return OpenVerbsWatch({verbs_, options_.sysfs, options_.device_glob, read}, report);
}

}  // namespace railcheck::agent
