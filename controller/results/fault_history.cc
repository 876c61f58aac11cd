#include "controller/results/fault_history.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace railcheck {

namespace {

// Where else the same fault may be named. A switch's fault is not its ports'.
Cables CablesUnder(const Fabric& fabric, const std::optional<Part>& part) {
  if (!part || part->kind == Part::Kind::kGpu) return {};
  Cables cables = CablesOf(fabric, {*part});
  if (part->kind == Part::Kind::kSwitch) cables.ports.clear();
  return cables;
}

}  // namespace

FaultHistory::FaultHistory(const Fabric& fabric, const std::vector<StoredRun>& chain)
    : fabric_(fabric) {
  for (int i = 0; i < std::ssize(chain); ++i) {
    // A run that ended before its survey says nothing of any fault.
    if (!chain[i].record.has_fabric()) continue;
    RunFaults& faults = runs_.emplace_back(RunFaults{.run = i});
    for (const v1::ReportFinding& finding : chain[i].report.findings()) {
      if (!NeedsWork(finding)) continue;
      Parts& parts = faults.by_kind[finding.kind()];
      if (finding.suspects().empty()) parts.names.insert("");
      for (const std::string& suspect : finding.suspects()) {
        parts.names.insert(suspect);
        const std::optional<Part> part = FindPart(fabric, suspect);
        for (const Part& cable : CablesUnder(fabric, part).Parts()) {
          parts.touched.Add(fabric, cable);
          if (part->member == kNone) parts.whole.Add(fabric, cable);
          if (!IsFault(finding)) faults.untested.Add(fabric, cable);
        }
      }
    }
  }
}

// A later run may narrow a fault down, as from a leaf to one of its uplinks, or widen it.
bool FaultHistory::Has(const RunFaults& faults, const std::string& kind,
                       const std::string& name) const {
  const auto parts = faults.by_kind.find(kind);
  if (parts == faults.by_kind.end()) return false;
  if (parts->second.names.contains(name)) return true;
  const std::optional<Part> part = FindPart(fabric_, name);
  return part && part->kind != Part::Kind::kRail &&
         CablesUnder(fabric_, part)
             .Overlaps(part->member == kNone ? parts->second.touched : parts->second.whole);
}

FaultHistory::Age FaultHistory::AgeOf(const std::string& kind, const std::string& part) const {
  if (runs_.empty() || runs_.back().run == 0) return {};
  const Cables cables = CablesUnder(fabric_, FindPart(fabric_, part));
  int since = runs_.back().run;
  bool was_gone = false;
  for (auto faults = runs_.rbegin() + 1; faults != runs_.rend(); ++faults) {
    if (!Has(*faults, kind, part)) {
      was_gone |= !cables.Overlaps(faults->untested);
    } else if (was_gone) {
      return {"came_back", since};
    } else {
      since = faults->run;
    }
  }
  return {since == runs_.back().run ? "new" : "lasting", since};
}

std::vector<v1::EndedFault> FaultHistory::Ended(const v1::Report& last) const {
  std::vector<v1::EndedFault> ended;
  const auto add = [&](const v1::ReportFinding& finding, const char* how, int run) {
    v1::EndedFault fault;
    *fault.mutable_finding() = finding;
    fault.mutable_finding()->clear_suspects();
    for (const std::string& suspect : finding.suspects()) {
      const bool is_back = std::ranges::any_of(runs_, [&](const RunFaults& faults) {
        return faults.run > run && Has(faults, finding.kind(), suspect);
      });
      // A check's finding holds for each of its parts. A probe's suspects are alternatives.
      if (is_back && finding.checks().empty()) return;
      if (!is_back) fault.mutable_finding()->add_suspects(suspect);
    }
    if (fault.finding().suspects().empty() && !finding.suspects().empty()) return;
    fault.set_how(how);
    fault.set_run(run);
    ended.push_back(std::move(fault));
  };
  for (int i = 0; i < last.earlier_runs_size(); ++i) {
    const v1::EarlierRun& run = last.earlier_runs(i);
    for (const v1::ReportFinding& finding : run.fixed()) add(finding, "fixed", i + 1);
    for (const v1::ReportFinding& finding : run.accepted()) add(finding, "accepted", i + 1);
    for (const v1::ReportFinding& finding : run.no_longer_checked())
      add(finding, "no_longer_checked", i + 1);
  }
  return ended;
}

}  // namespace railcheck
