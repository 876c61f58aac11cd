#include "tests/campaign/audit_faults.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "controller/topology/part_names.h"
#include "sim/chance.h"
#include "sim/faults_file.h"

namespace railcheck {
namespace {

using sim::Fault;
using Kind = Fault::Kind;

constexpr size_t kMostAuditFaults = 8;

constexpr std::pair<Kind, const char*> kChecks[] = {{Kind::kOldFirmware, "firmware.nic"},
                                                    {Kind::kNarrowPcie, "pcie.link"},
                                                    {Kind::kPcieErrors, "pcie.aer"},
                                                    {Kind::kAcs, "pcie.acs"},
                                                    {Kind::kNoPfc, "qos.pfc"},
                                                    {Kind::kWrongDscp, "qos.dscp"},
                                                    {Kind::kNoEcn, "qos.ecn"},
                                                    {Kind::kFlap, "link.flaps"},
                                                    {Kind::kCrcErrors, "counters.errors"},
                                                    {Kind::kHighBer, "counters.ber"},
                                                    {Kind::kDimOptic, "optics.power"},
                                                    {Kind::kHotOptic, "optics.temperature"},
                                                    {Kind::kSwap, "cabling.neighbour"},
                                                    {Kind::kMissingGpu, "gpu.count"},
                                                    {Kind::kNoGpuDirect, "gpu.direct"},
                                                    {Kind::kSharedSubnet, "system.routing"},
                                                    {Kind::kLowMemlock, "system.memlock"}};

std::string CheckOf(Kind kind) {
  return std::find_if(std::begin(kChecks), std::end(kChecks),
                      [&](const auto& row) { return row.first == kind; })
      ->second;
}

std::string GroupOf(const std::string& check) { return check.substr(0, check.find('.')); }

std::set<std::string> PartsOf(const Fabric& fabric, const Fault& fault) {
  if (fault.kind == Kind::kSwap)
    return {PartName(fabric, fault.part), PartName(fabric, fault.with)};
  return {PartName(fabric, fault.part)};
}

// A finding may name a host by all of its ports.
std::set<std::string> SuspectsOf(const Fabric& fabric, const v1::ReportFinding& finding) {
  std::set<std::string> suspects(finding.suspects().begin(), finding.suspects().end());
  for (HostId host = 0; finding.kind() == "shared_subnet" && host < std::ssize(fabric.hosts());
       ++host) {
    size_t erased = 0;
    for (const PortId port : fabric.host(host).ports)
      erased += suspects.erase(PartName(fabric, Part::Port(port)));
    if (erased > 0) suspects.insert(PartName(fabric, Part::Host(host)));
  }
  return suspects;
}

}  // namespace

void DrawAuditFaults(const Fabric& fabric, uint64_t seed, std::vector<Fault>& faults) {
  sim::Chance chance(Mix(seed, 1));
  std::set<Part> taken;
  for (const Fault& fault : faults)
    taken.insert(fault.part.kind == Part::Kind::kPort
                     ? Part::Host(fabric.port(fault.part.index).host)
                     : fault.part);
  const auto take_port = [&]() -> PortId {
    const PortId id = chance.Below(fabric.ports().size());
    const Port& port = fabric.port(id);
    return !taken.contains(Part::Switch(port.leaf)) && taken.insert(Part::Host(port.host)).second
               ? id
               : kNone;
  };
  // The sound hosts stay a majority.
  for (size_t i = 0; i < std::min(kMostAuditFaults, (fabric.hosts().size() - 1) / 2); ++i) {
    Fault fault{.part = Part::Port(take_port()),
                .kind = kChecks[chance.Below(std::size(kChecks))].first};
    if (fault.kind == Kind::kSwap) fault.with = Part::Port(take_port());
    if (fault.part.index == kNone || (fault.kind == Kind::kSwap && fault.with.index == kNone))
      continue;
    if (fault.is_of_a_host()) fault.part = Part::Host(fabric.port(fault.part.index).host);
    faults.push_back(fault);
  }
}

void ScoreAudit(const Fabric& fabric, const std::vector<Fault>& faults,
                const std::set<Kind>& indirect, std::vector<const v1::ReportFinding*>& findings,
                Score& score) {
  std::map<const v1::ReportFinding*, std::set<std::string>> unclaimed;
  for (const Fault& fault : faults) {
    if (!fault.shows_in_facts()) continue;
    const std::string check = CheckOf(fault.kind);
    std::set<std::string> parts = PartsOf(fabric, fault);
    const bool by_any_means = indirect.contains(fault.kind);
    const auto names_it = [&](const v1::ReportFinding* finding) {
      const std::set<std::string> left =
          unclaimed.contains(finding) ? unclaimed[finding] : SuspectsOf(fabric, *finding);
      return (by_any_means ||
              std::count(finding->checks().begin(), finding->checks().end(), check) > 0) &&
             (finding->severity() == "fail" || GroupOf(check) == "system") &&
             std::includes(left.begin(), left.end(), parts.begin(), parts.end());
    };
    auto match = std::find_if(findings.begin(), findings.end(), names_it);
    // Probes charge what lies between a NIC and its GPU to their host.
    if (match == findings.end() && by_any_means && fault.kind == Kind::kAcs) {
      parts = {PartName(fabric, Part::Host(fabric.port(fault.part.index).host))};
      match = std::find_if(findings.begin(), findings.end(), names_it);
    }
    Counts& counts = score.by_check[GroupOf(check)];
    ++(match == findings.end() ? counts.missed : counts.found);
    if (match == findings.end()) {
      score.mistakes.push_back("missed: " + FaultText(fabric, fault));
      continue;
    }
    std::set<std::string>& left =
        unclaimed.try_emplace(*match, SuspectsOf(fabric, **match)).first->second;
    for (const std::string& part : parts) left.erase(part);
  }
  for (const auto& [finding, left] : unclaimed) {
    std::erase(findings, finding);
    if (left.empty()) continue;
    score.by_check[finding->checks().empty() ? "probes" : GroupOf(finding->checks(0))]
        .false_findings += left.size();
    score.mistakes.push_back(
        absl::StrCat("false: ", finding->kind(), " ", absl::StrJoin(left, ",")));
  }
}

}  // namespace railcheck
