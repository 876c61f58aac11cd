#include "agent/inspect/inspect.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "agent/control/verbs_host.h"
#include "agent/host/audit.h"
#include "agent/host/port_basics.h"
#include "agent/host/socket_direct.h"
#include "agent/inspect/bundle_file.h"
#include "agent/inspect/json.h"
#include "agent/inspect/recorder.h"
#include "agent/inspect/redact.h"
#include "agent/inspect/replay.h"
#include "agent/inspect/tables.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck::agent {
namespace {

constexpr absl::Duration kLldpPoll = absl::Milliseconds(200);

absl::StatusOr<Inspection> InspectCopy(const std::string& root, const std::string& device_glob) {
  const Sysfs sysfs(root);
  if (root.empty() || !sysfs.Exists(root + "/class")) {
    return absl::InvalidArgumentError(
        absl::StrCat("--sysfs-root ", Printable(root), " has no folder 'class'; ",
                     !root.empty() && sysfs.Exists(root + "/sys/class")
                         ? absl::StrCat("did you mean ", Printable(root), "/sys?")
                         : "give the folder that stands in for /sys"));
  }

  Inspection inspection{.ports = JoinSocketDirect(sysfs, PortsInSysfs(sysfs, device_glob))};
  inspection.host = AuditHost({sysfs, *NoKernel()}, PortsOf(inspection));
  return inspection;
}

bool AwaitsLldp(const Sysfs& sysfs, Kernel& kernel, const v1::PortFacts& port) {
  if (!port.has_netdev() || port.link_layer() != "Ethernet") return false;
  const std::vector<std::string> wires = sysfs.Wires(port.netdev());
  return std::any_of(wires.begin(), wires.end(), [&](const std::string& wire) {
    const absl::StatusOr<LldpHearing> heard = kernel.Lldp(wire);
    return heard.ok() && !heard->neighbour && sysfs.IsUp(wire).value_or(true);
  });
}

// Keeps in `listed` the ports as they were before the audit.
Inspection InspectWithVerbs(const Sysfs& sysfs, const std::shared_ptr<Kernel>& kernel,
                            const std::string& device_glob, std::vector<v1::PortFacts>& listed) {
  const std::unique_ptr<Verbs> verbs = SystemVerbs();
  VerbsHost host(*verbs, {.device_glob = device_glob, .sysfs = sysfs, .kernel = kernel});
  listed = host.ListFunctions();
  Inspection inspection{.ports = JoinSocketDirect(sysfs, listed)};
  inspection.host = host.Audit(PortsOf(inspection), /*controller=*/"");
  return inspection;
}

absl::StatusOr<Inspection> InspectBundle(const std::string& path) {
  ASSIGN_OR_RETURN(const v1::Bundle bundle, ReadBundle(path));
  return ReplayBundle(bundle);
}

absl::StatusOr<Inspection> InspectThisHost(const InspectOptions& options) {
  const Sysfs sysfs("/sys");
  const std::shared_ptr<Kernel> kernel = SystemKernel(sysfs, options.device_glob);
  const absl::Time deadline = absl::Now() + options.lldp_wait;
  for (const v1::PortFacts& port : PortsInSysfs(sysfs, options.device_glob)) {
    while (absl::Now() < deadline && AwaitsLldp(sysfs, *kernel, port)) absl::SleepFor(kLldpPoll);
  }
  std::vector<v1::PortFacts> listed;
  if (!options.bundle) return InspectWithVerbs(sysfs, kernel, options.device_glob, listed);

  const HostRecorder recorder(sysfs, *kernel);
  const Inspection seen =
      InspectWithVerbs(recorder.sysfs(), recorder.kernel(), options.device_glob, listed);
  v1::Bundle bundle = recorder.Finish(listed, seen.host);
  if (FormatJson(ReplayBundle(bundle)) != FormatJson(seen)) {
    LogWarning("the bundle does not give all of this host's facts; compare with plain `inspect`");
  }
  RedactBundle(bundle);
  RETURN_IF_ERROR(WriteBundle(bundle, *options.bundle));
  return ReplayBundle(bundle);  // So that the user sees what the file gives away.
}

absl::StatusOr<Inspection> InspectSource(const InspectOptions& options) {
  if (options.from_bundle) return InspectBundle(*options.from_bundle);
  if (options.sysfs_root) return InspectCopy(*options.sysfs_root, options.device_glob);
  return InspectThisHost(options);
}

}  // namespace

absl::StatusOr<std::string> Inspect(const InspectOptions& options) {
  ASSIGN_OR_RETURN(const Inspection inspection, InspectSource(options));
  return options.json ? FormatJson(inspection) : FormatTables(inspection);
}

}  // namespace railcheck::agent
