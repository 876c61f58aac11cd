#include "controller/monitor/reading_judge.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "controller/checks/audit.h"
#include "controller/results/stored_run.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

// A defect that has been seen once is forgotten after as many. So one that recurs is a finding
// either all the time or never.
constexpr int kGoodReadingsToEnd = 10;
// Ten bursts, which chance does not give a link within its standard.
constexpr double kMostExcessBlocks = 20;

bool IsActivePort(const v1::PortFacts* facts) {
  return facts != nullptr && facts->state() == "active";
}

// A link that is down is dark whatever is wrong, and makes errors as it goes down and comes up.
bool HasEveryLinkUp(const v1::PortFacts* facts) {
  return IsActivePort(facts) && std::ranges::none_of(facts->wires(), [](const v1::WireFacts& wire) {
           return wire.has_up() && !wire.up();
         });
}

}  // namespace

ReadingJudge::ReadingJudge(const Fabric& fabric)
    : fabric_(fabric),
      checks_(ChecksBesideJobs(fabric.spec())),
      no_figures_(fabric),
      excess_blocks_(fabric.ports().size()) {}

void ReadingJudge::Restore(const v1::ReportFinding& finding) {
  Cables cables;
  for (const std::string& part : finding.suspects()) cables.Add(fabric_, part);
  for (const std::string& name : finding.checks()) {
    const auto check =
        std::ranges::find_if(checks_, [&](const Check* one) { return name == one->name; });
    if (check == checks_.end()) {
      changed_ = true;  // `skip_checks` has it now.
      continue;
    }
    for (const PortId port : cables.ports) {
      Case& open = cases_[Key(port, check - checks_.begin(), IsFault(finding))];
      open.restored = finding;
      open.is_open = true;
      open.readings_to_confirm = 1;
      if (name == "counters.errors") excess_blocks_[port] = kMostExcessBlocks;
    }
  }
}

void ReadingJudge::Take(HostId host, const v1::Surveyed& before, const v1::Surveyed& after,
                        double seconds) {
  const std::vector<LldpNeighbor> no_neighbors;
  Inventory inventory{fabric_, no_neighbors};
  inventory.hosts.push_back(ViewOf(fabric_, host, before, &after, seconds, no_figures_));
  inventory.is_of_a_run = false;
  std::set<PortId> active;
  std::set<PortId> up;
  for (const PortView& port : inventory.hosts[0].ports) {
    inventory.ports.push_back(&port);
    // The management NIC need not have a rail's speed.
    if (IsActivePort(port.facts) && IsActivePort(port.after) &&
        (!port.facts->default_route() || fabric_.spec().allow_default_route()))
      active.insert(port.id);
    if (!HasEveryLinkUp(port.facts) || !HasEveryLinkUp(port.after)) continue;
    up.insert(port.id);
    double& excess = excess_blocks_[port.id];
    // One large burst is for the check itself to judge.
    if (port.rises.AreErrorsWithinStandard())
      excess = std::clamp(excess + port.rises.BlocksBeyondStandard(), 0.0, kMostExcessBlocks);
  }
  for (size_t check = 0; check < checks_.size(); ++check) {
    Sheet sheet([](const Part&) { return true; });
    checks_[check]->run(inventory, sheet);
    if (!cases_.empty() || !sheet.defects().empty())
      Fold(check, sheet, absl::StartsWith(checks_[check]->name, "link.") ? active : up);
  }
}

void ReadingJudge::Fold(size_t check, const Sheet& sheet, std::set<PortId> up) {
  std::set<Key> bad;
  for (const Observation& defect : sheet.defects()) {
    // Errors for which a run would load the link again are few enough to be chance, until they
    // add up.
    const bool counts = std::ranges::all_of(defect.parts, [&](const Part& part) {
      return up.contains(part.index) && (!sheet.to_reload().contains(part.index) ||
                                         excess_blocks_[part.index] == kMostExcessBlocks);
    });
    const Key key(defect.parts[0].index, check, defect.fails);
    if (!counts || !bad.insert(key).second) continue;
    const auto [entry, is_new] = cases_.try_emplace(key);
    Case& seen = entry->second;
    seen.readings_to_confirm = std::max(0, seen.readings_to_confirm - 1);
    if (seen.readings_to_confirm > 0) continue;
    seen.good_readings = 0;
    // A steady finding keeps its words, so that it is not stored anew at each reading.
    const bool is_steady = !defect.fails || !HasMoved(seen.defect.measures, defect.measures);
    if (is_new || (seen.is_open && !seen.restored && is_steady)) continue;
    seen = {.defect = defect, .is_open = true};
    MakePrintable(seen.defect);
    changed_ = true;
  }
  for (const auto& [obstacle, parts] : sheet.obstacles()) {
    for (const Part& unread : parts) up.erase(unread.index);
  }
  for (const PortId port : up) {
    for (const bool fails : {true, false}) {
      const auto entry = cases_.find(Key(port, check, fails));
      if (entry == cases_.end() || bad.contains(entry->first) ||
          ++entry->second.good_readings < kGoodReadingsToEnd)
        continue;
      changed_ |= entry->second.is_open;
      cases_.erase(entry);
    }
  }
}

void ReadingJudge::ExpectRepair(PortId port) {
  for (auto entry = cases_.lower_bound(Key(port, 0, false));
       entry != cases_.end() && std::get<0>(entry->first) == port; ++entry) {
    entry->second.good_readings = kGoodReadingsToEnd - 1;
    entry->second.readings_to_confirm = 2;
  }
}

void ReadingJudge::Describe(SeenAgain& seen_again) const {
  for (const auto& [key, seen] : cases_) {
    const auto& [port, check, fails] = key;
    if (fails && seen.is_open)
      seen_again[{port, checks_[check]->name}] |= seen.readings_to_confirm == 0;
  }
}

std::vector<v1::ReportFinding> ReadingJudge::FindingsWith(std::vector<Finding> probes) const {
  std::vector<CheckResult> results;
  results.reserve(checks_.size());
  for (const Check* check : checks_) results.push_back({.check = check});
  std::vector<v1::ReportFinding> restored;
  for (const auto& [key, seen] : cases_) {
    const auto& [port, check, fails] = key;
    const auto failure = cases_.find(Key(port, check, true));
    if (!seen.is_open || (!fails && failure != cases_.end() && failure->second.is_open)) continue;
    if (seen.restored) {
      restored.push_back(*seen.restored);
    } else {
      results[check].defects.push_back(seen.defect);
    }
  }
  AddDefects(fabric_, results, probes);
  std::vector<v1::ReportFinding> findings;
  findings.reserve(probes.size() + restored.size());
  for (const Finding& finding : probes) findings.push_back(Written(fabric_, finding));
  findings.insert(findings.end(), restored.begin(), restored.end());
  return findings;
}

}  // namespace railcheck
