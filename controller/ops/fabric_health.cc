#include "controller/ops/fabric_health.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/timestamp.h"
#include "controller/ops/open_findings.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

// The hosts that suffer if the part is bad. An uplink is one of many.
std::set<HostId> HostsBehind(const Fabric& fabric, const Part& part) {
  if (const HostId own = HostOf(fabric, part); own != kNone) return {own};
  std::set<HostId> hosts;
  for (HostId id = 0; id < std::ssize(fabric.hosts()) && part.kind != Part::Kind::kUplink; ++id) {
    const std::vector<SwitchId>& leaves = fabric.host(id).leaves;
    if (part.kind == Part::Kind::kRail ? fabric.FindPort(id, part.index) != kNone
                                       : std::ranges::count(leaves, part.index) > 0)
      hosts.insert(id);
  }
  return hosts;
}

void SetStatus(const Fabric& fabric, HostId host, const LatestResults& results,
               v1::HostHealth& health) {
  const auto set = [&](const char* status, std::string summary) {
    health.set_status(status);
    health.set_summary(std::move(summary));
  };
  int64_t oldest = INT64_MAX;
  PortId failed = kNone;
  for (const PortId port : fabric.host(host).ports) {
    health.set_ports(health.ports() + 1);
    if (results.TestedAt(port) == 0) {
      health.set_untested_ports(health.untested_ports() + 1);
      continue;
    }
    oldest = std::min(oldest, results.TestedAt(port));
    if (results.ports[port]->summary.verdict() == "fail") failed = port;
  }
  if (oldest != INT64_MAX) health.set_tested(Timestamp(absl::FromUnixSeconds(oldest)));
  if (fabric.IsExcluded(host)) return set("unknown", "it is excluded in the fabric file");

  const auto& findings = health.findings();
  const v1::OpenFinding* const own = OwnFault(fabric, host, health);
  const std::string more =
      findings.size() > 1 ? absl::StrCat(" (and ", Count(findings.size() - 1, "more finding"), ")")
                          : "";
  if (own != nullptr) return set("critical", own->finding().summary() + more);
  // The ports' verdicts are stored first, and a crash or a full disk may keep the findings from
  // following.
  if (failed != kNone && (findings.empty() || findings[0].finding().severity() != "fail"))
    return set("critical", absl::StrCat(PortName(fabric, failed), " failed its last test"));
  if (!findings.empty()) return set("warning", findings[0].finding().summary() + more);
  if (health.untested_ports() > 0)
    return set("unknown", absl::StrCat(health.untested_ports(), " of ",
                                       Count(health.ports(), "port"), " never tested"));
  set("ok",
      absl::StrCat(Count(health.ports(), "port"), " passed, at ", health.tested(), " or later"));
}

}  // namespace

const v1::OpenFinding* OwnFault(const Fabric& fabric, HostId host, const v1::HostHealth& health) {
  const auto is_own = [&](const std::string& name) {
    const std::optional<Part> part = FindWholePart(fabric, name);
    return part && HostOf(fabric, *part) == host;
  };
  const v1::OpenFinding* found = nullptr;
  for (const v1::OpenFinding& open : health.findings()) {
    if (open.finding().severity() == "fail" &&
        std::ranges::all_of(open.finding().suspects(), is_own) &&
        (found == nullptr || found->source() == kFromWatch))
      found = &open;
  }
  return found;
}

FabricHealth HealthOf(const Fabric& fabric, std::shared_ptr<const LatestResults> results,
                      const v1::OpenFindings& findings, const v1::HostMarks& held,
                      const v1::HostMarks& drained, std::vector<SwitchId> leaves) {
  FabricHealth fabric_health{.results = std::move(results),
                             .hosts = std::vector<v1::HostHealth>(fabric.hosts().size()),
                             .leaves = std::move(leaves)};
  for (PortId port = fabric_health.leaves.size(); port < std::ssize(fabric.ports()); ++port)
    fabric_health.leaves.push_back(fabric.port(port).leaf);
  for (const v1::OpenFinding& open : findings.findings()) {
    const std::optional<Part> part = FindWholePart(fabric, open.part());
    if (!part && IsLearnedName(open.part())) *fabric_health.findings.add_findings() = open;
    if (!part || (HostOf(fabric, *part) != kNone && fabric.IsExcluded(HostOf(fabric, *part))))
      continue;
    *fabric_health.findings.add_findings() = open;
    for (const HostId host : HostsBehind(fabric, *part))
      *fabric_health.hosts[host].add_findings() = open;
  }
  for (const auto& [marks, set] : {std::pair(&held, &v1::HostHealth::set_held),
                                   std::pair(&drained, &v1::HostHealth::set_drained)}) {
    for (const v1::HostMark& mark : marks->hosts()) {
      if (const HostId host = fabric.FindHost(mark.host()); host != kNone)
        (fabric_health.hosts[host].*set)(true);
    }
  }
  for (HostId host = 0; host < std::ssize(fabric.hosts()); ++host) {
    fabric_health.hosts[host].set_host(fabric.host(host).name);
    SetStatus(fabric, host, *fabric_health.results, fabric_health.hosts[host]);
  }
  return fabric_health;
}

}  // namespace railcheck
