#include "agent/inspect/inspect.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "agent/control/verbs_host.h"
#include "agent/host/audit.h"
#include "agent/host/port_basics.h"
#include "agent/host/unknowns.h"
#include "agent/inspect/json.h"
#include "agent/inspect/tables.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck::agent {
namespace {

constexpr absl::Duration kLldpPoll = absl::Milliseconds(200);

std::vector<v1::PortFacts*> PortsOf(Inspection& inspection) {
  std::vector<v1::PortFacts*> ports;
  ports.reserve(inspection.ports.size());
  for (v1::PortFacts& port : inspection.ports) ports.push_back(&port);
  return ports;
}

absl::StatusOr<Inspection> InspectCopy(const std::string& root, const std::string& device_glob) {
  if (root.empty() || !Exists(root + "/class")) {
    return absl::InvalidArgumentError(
        absl::StrCat("--sysfs-root ", Printable(root), " has no folder 'class'; ",
                     !root.empty() && Exists(root + "/sys/class")
                         ? absl::StrCat("did you mean ", Printable(root), "/sys?")
                         : "give the folder that stands in for /sys"));
  }
  const Sysfs sysfs(root);
  Inspection inspection{.ports = PortsInSysfs(sysfs, device_glob)};
  inspection.host = AuditHost({sysfs, *NoKernel()}, PortsOf(inspection));
  return inspection;
}

// A device without a provider or a device file is invisible to libibverbs, and to every job.
void AddHiddenPorts(const Sysfs& sysfs, const std::string& device_glob,
                    std::vector<v1::PortFacts>& ports) {
  for (v1::PortFacts& port : PortsInSysfs(sysfs, device_glob)) {
    const auto same = [&](const v1::PortFacts& listed) {
      return listed.device() == port.device() && listed.port() == port.port();
    };
    if (std::any_of(ports.begin(), ports.end(), same)) continue;
    AddUnknown(*port.mutable_unknowns(), "active_mtu",
               "libibverbs does not list the device; check its provider and /dev/infiniband");
    ports.push_back(std::move(port));
  }
}

bool AwaitsLldp(const Sysfs& sysfs, Kernel& kernel, const v1::PortFacts& port) {
  if (!port.has_netdev() || port.link_layer() != "Ethernet") return false;
  const std::vector<std::string> wires = sysfs.Wires(port.netdev());
  return std::any_of(wires.begin(), wires.end(), [&](const std::string& wire) {
    const absl::StatusOr<LldpHearing> heard = kernel.Lldp(wire);
    return heard.ok() && !heard->neighbour && sysfs.IsUp(wire).value_or(true);
  });
}

Inspection InspectThisHost(const InspectOptions& options) {
  const Sysfs sysfs("/sys");
  const std::shared_ptr<Kernel> kernel = SystemKernel(sysfs, options.device_glob);
  const absl::Time deadline = absl::Now() + options.lldp_wait;
  for (const v1::PortFacts& port : PortsInSysfs(sysfs, options.device_glob)) {
    while (absl::Now() < deadline && AwaitsLldp(sysfs, *kernel, port)) absl::SleepFor(kLldpPoll);
  }
  const std::unique_ptr<Verbs> verbs = SystemVerbs();
  VerbsHost host(*verbs, {.device_glob = options.device_glob, .kernel = kernel});
  Inspection inspection{.ports = host.ListPorts()};
  AddHiddenPorts(sysfs, options.device_glob, inspection.ports);
  inspection.host = host.Audit(PortsOf(inspection), /*controller=*/"");
  return inspection;
}

}  // namespace

absl::StatusOr<std::string> Inspect(const InspectOptions& options) {
  ASSIGN_OR_RETURN(const Inspection inspection,
                   options.sysfs_root ? InspectCopy(*options.sysfs_root, options.device_glob)
                                      : InspectThisHost(options));
  return options.json ? FormatJson(inspection) : FormatTables(inspection);
}

}  // namespace railcheck::agent
