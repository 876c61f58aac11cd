#include "controller/ops/fabric_health.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/timestamp.h"
#include "controller/diagnosis/wording.h"
#include "controller/ops/open_findings.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr int kHarmOfAPort = 10;

// Whether the port suffers if the part is bad. An uplink is one of many.
bool IsBehind(const Fabric& fabric, const FabricHealth& fabric_health, PortId id,
              const Part& part) {
  const Port& port = fabric.port(id);
  switch (part.kind) {
    case Part::Kind::kPort:
      return part.index == id;
    case Part::Kind::kHost:
      return part.index == port.host;
    case Part::Kind::kRail:
      return part.index == port.rail;
    case Part::Kind::kUplink:
    case Part::Kind::kGpu:
      return false;
    default:
      return fabric_health.leaves[id] == kNone
                 ? std::ranges::count(fabric.host(port.host).leaves, part.index) > 0
                 : fabric_health.leaves[id] == part.index;
  }
}

std::set<HostId> HostsBehind(const Fabric& fabric, const FabricHealth& fabric_health,
                             const Part& part) {
  if (const HostId own = HostOf(fabric, part); own != kNone) return {own};
  std::set<HostId> hosts;
  for (PortId id = 0; id < std::ssize(fabric.ports()) && part.kind != Part::Kind::kUplink; ++id) {
    if (IsBehind(fabric, fabric_health, id, part)) hosts.insert(fabric.port(id).host);
  }
  return hosts;
}

std::set<Part> HeldParts(const Fabric& fabric, const HostReservations& reservations,
                         const std::vector<SwitchId>& leaves) {
  std::set<Part> held;
  for (SwitchId id = 0; id < std::ssize(fabric.switches()); ++id) {
    if (reservations.IsHeld(Part::Switch(id))) held.insert(Part::Switch(id));
  }
  for (UplinkId id = 0; id < std::ssize(fabric.uplinks()); ++id) {
    if (reservations.IsHeld(Part::Uplink(id))) held.insert(Part::Uplink(id));
  }
  for (PortId id = 0; id < std::ssize(fabric.ports()); ++id) {
    if (reservations.IsHeld(Part::Port(id)) || held.contains(Part::Switch(leaves[id])))
      held.insert(Part::Port(id));
  }
  return held;
}

// Whether it is on a held part, or on one of several cables of which a held one may be at fault.
bool IsSilenced(const Fabric& fabric, const HostReservations& reservations,
                const std::set<Part>& held, const v1::OpenFinding& open) {
  const auto is_held = [&](const std::string& name) {
    if (const std::optional<Part> part = FindWholePart(fabric, name))
      return held.contains(*part) || reservations.IsHeld(*part);
    return held.contains(Part::Switch(SwitchBelow(fabric, name)));
  };
  if (held.empty() || open.finding().suspects().empty()) return false;
  const std::string& first = open.finding().suspects(0);
  if (is_held(open.part()) || is_held(first)) return true;
  return !FindWholePart(fabric, first).value_or(Part()).IsWhole() &&
         std::ranges::any_of(open.finding().suspects(), is_held);
}

// Whether no job could use a port that has it.
bool StopsAPort(const v1::ReportFinding& finding) {
  const Symptom symptom = SymptomOfKind(finding.kind());
  return (symptom >= Symptom::kBlackHole && symptom <= Symptom::kNeighbour) ||
         symptom == Symptom::kLinkDown || finding.kind() == "missing_device" ||
         finding.kind() == "no_gid";
}

bool FailedLastTest(const LatestResults& results, PortId port) {
  return results.ports[port] && results.ports[port]->summary.verdict() == "fail";
}

// What a port that failed its last test lacked of its rate.
int HarmOfRate(const Fabric& fabric, const LatestResults& results, PortId port) {
  if (!FailedLastTest(results, port)) return 0;
  const v1::PortSummary& summary = results.ports[port]->summary;
  if (!summary.has_write_send_gbps() || !summary.has_write_receive_gbps()) return 0;
  const double share = std::min(summary.write_send_gbps(), summary.write_receive_gbps()) * 1e9 /
                       fabric.port(port).rate_bps;
  return static_cast<int>(std::lround(kHarmOfAPort * std::max(0.0, 1 - share)));
}

// Whether the watch has not seen its finding on these ports since they may have been repaired.
bool IsStaleOn(const std::vector<PortId>& ports, const v1::ReportFinding& finding,
               const WatchView& watch) {
  std::vector<std::string> names(finding.checks().begin(), finding.checks().end());
  names.push_back(finding.kind());
  bool is_stale = false;
  for (const PortId port : ports) {
    for (const std::string& name : names) {
      const auto seen = watch.seen_again.find({port, name});
      if (seen == watch.seen_again.end()) continue;
      if (seen->second) return false;
      is_stale = true;
    }
  }
  return is_stale;
}

// A failure makes a host critical if every suspect is its own, or if it stops one of its ports.
// `counts` says which findings may.
FabricHealth::Cause CauseOf(const Fabric& fabric, const FabricHealth& fabric_health, HostId host,
                            const WatchView* watch,
                            absl::FunctionRef<bool(const v1::OpenFinding&)> counts) {
  const auto is_of_host = [&](const std::string& name) {
    const std::optional<Part> part = FindWholePart(fabric, name);
    return part && HostOf(fabric, *part) == host;
  };
  const LatestResults& results = *fabric_health.results;
  const auto& findings = fabric_health.hosts[host].findings();
  FabricHealth::Cause cause;
  std::set<PortId> stopped;
  for (int i = 0; i < findings.size(); ++i) {
    const v1::OpenFinding& open = findings[i];
    if (open.finding().severity() != "fail" || !counts(open)) continue;
    const Part part = FindWholePart(fabric, open.part()).value_or(Part());
    const bool is_own = std::ranges::all_of(open.finding().suspects(), is_of_host);
    // A stale one only warns, or NHC would drain the host. A switch's needs a port that is cut off.
    if (is_own && open.source() == kFromWatch && watch != nullptr &&
        !fabric_health.hosts[host].held() &&
        IsStaleOn(part.kind == Part::Kind::kPort ? std::vector<PortId>{part.index}
                                                 : fabric.host(host).ports,
                  open.finding(), *watch))
      continue;
    bool stops = false;
    for (const PortId port : fabric.host(host).ports) {
      if (!StopsAPort(open.finding()) || !IsBehind(fabric, fabric_health, port, part)) continue;
      // A switch is also named for one of its uplinks, and a rail for some of its paths.
      const bool shows_it = open.source() == kFromWatch ? watch != nullptr && watch->cut_off[port]
                                                        : FailedLastTest(results, port);
      if (!is_own && !(HostOf(fabric, part) == kNone && shows_it)) continue;
      stopped.insert(port);
      stops = true;
    }
    if (!is_own && !stops) continue;
    cause.is_own |= is_own;
    if (cause.finding == kNone || findings[cause.finding].source() == kFromWatch) cause.finding = i;
  }
  if (cause.finding == kNone) return cause;
  for (const PortId port : fabric.host(host).ports)
    cause.harm += stopped.contains(port) ? kHarmOfAPort : HarmOfRate(fabric, results, port);
  return cause;
}

void SetStatus(const Fabric& fabric, HostId host, const FabricHealth& fabric_health,
               v1::HostHealth& health) {
  const LatestResults& results = *fabric_health.results;
  const FabricHealth::Cause& cause = fabric_health.causes[host];
  // The waiver may have been given after the port's last test.
  const auto is_waived = [&](PortId port) {
    return std::ranges::any_of(health.findings(), [&](const v1::OpenFinding& open) {
      const std::optional<Part> part = FindWholePart(fabric, open.part());
      return open.finding().has_waiver() && part && IsBehind(fabric, fabric_health, port, *part);
    });
  };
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
    if (FailedLastTest(results, port) && !is_waived(port)) failed = port;
  }
  if (oldest != INT64_MAX) health.set_tested(Timestamp(absl::FromUnixSeconds(oldest)));
  if (fabric.IsExcluded(host)) return set("unknown", "it is excluded in the fabric file");

  const auto& findings = health.findings();
  const std::string more =
      findings.size() > 1 ? absl::StrCat(" (and ", Count(findings.size() - 1, "more finding"), ")")
                          : "";
  if (cause.finding != kNone)
    return set("critical", findings[cause.finding].finding().summary() + more);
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

FabricHealth HealthOf(const Fabric& fabric, std::shared_ptr<const LatestResults> results,
                      const v1::OpenFindings& findings, const HostReservations& reservations,
                      const v1::HostMarks& drained, const WatchView* watch) {
  FabricHealth fabric_health{.results = std::move(results),
                             .hosts = std::vector<v1::HostHealth>(fabric.hosts().size())};
  for (PortId port = 0; port < std::ssize(fabric.ports()); ++port)
    fabric_health.leaves.push_back(watch == nullptr ? fabric.port(port).leaf : watch->leaves[port]);
  fabric_health.held = HeldParts(fabric, reservations, fabric_health.leaves);
  const auto is_silenced = [&](const v1::OpenFinding& open) {
    return IsSilenced(fabric, reservations, fabric_health.held, open);
  };
  for (const v1::OpenFinding& open : findings.findings()) {
    const std::optional<Part> part = FindWholePart(fabric, open.part());
    const HostId own = part ? HostOf(fabric, *part) : kNone;
    if (part ? own != kNone && fabric.IsExcluded(own) : !IsLearnedName(open.part())) continue;
    *(is_silenced(open) ? fabric_health.silenced : fabric_health.findings).add_findings() = open;
    if (!part) continue;
    for (const HostId host : HostsBehind(fabric, fabric_health, *part))
      *fabric_health.hosts[host].add_findings() = open;
  }
  const v1::HostMarks& held = reservations.held();
  for (const auto& [marks, set] : {std::pair(&held, &v1::HostHealth::set_held),
                                   std::pair(&drained, &v1::HostHealth::set_drained)}) {
    for (const v1::HostMark& mark : marks->hosts()) {
      if (const HostId host = fabric.FindHost(mark.host()); host != kNone)
        (fabric_health.hosts[host].*set)(true);
    }
  }
  for (HostId host = 0; host < std::ssize(fabric.hosts()); ++host) {
    v1::HostHealth& health = fabric_health.hosts[host];
    health.set_host(fabric.host(host).name);
    // Work on a held switch or cable only warns, or NHC would drain the hosts behind it.
    fabric_health.causes.push_back(
        CauseOf(fabric, fabric_health, host, watch,
                [&](const v1::OpenFinding& open) { return health.held() || !is_silenced(open); }));
    SetStatus(fabric, host, fabric_health, health);
  }
  return fabric_health;
}

}  // namespace railcheck
