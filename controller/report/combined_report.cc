#include "controller/report/combined_report.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "controller/report/report_builder.h"
#include "controller/report/stored_run.h"
#include "controller/report/tested_parts.h"
#include "controller/results/waivers.h"
#include "controller/stages/uplink_planner.h"

namespace railcheck {

namespace {

template <typename Results>
void NameRun(Results& results, const std::string& run) {
  for (auto& result : results) {
    if (!result.has_run()) result.set_run(run);
  }
}

void NameRun(v1::Report& report) {
  NameRun(*report.mutable_findings(), report.run());
  NameRun(*report.mutable_ports(), report.run());
  NameRun(*report.mutable_uplinks(), report.run());
  NameRun(*report.mutable_workloads(), report.run());
}

template <typename List>
bool Contains(const List& list, const std::string& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

class Combiner {
 public:
  Combiner(const Fabric& fabric, const Scope& scope, v1::Report earlier, v1::Report retest)
      : fabric_(fabric),
        scope_(scope),
        uplinks_(UplinksInScope(fabric, scope.WithoutFocus())),
        earlier_(std::move(earlier)),
        report_(std::move(retest)) {
    NameRun(earlier_);
    NameRun(report_);
  }

  v1::Report Combine(const v1::Profile& profile, const PriorRun& prior) && {
    *report_.mutable_earlier_runs() = earlier_.earlier_runs();
    AddUnjudgedPairs();
    v1::EarlierRun& last = *report_.add_earlier_runs() = Brief();
    *report_.mutable_changes() = earlier_.changes();
    report_.mutable_changes()->Add(prior.changes.begin(), prior.changes.end());
    AddFindings(profile, last);
    AddPorts();
    AddUplinks();
    AddWorkloads(profile);
    AddCoverage(prior.pairs);
    SumUp(fabric_, scope_, report_);
    return std::move(report_);
  }

 private:
  v1::EarlierRun Brief() const {
    v1::EarlierRun brief;
    brief.set_run(earlier_.run());
    brief.set_started(earlier_.started());
    brief.set_duration_seconds(earlier_.duration_seconds());
    brief.set_state(earlier_.state());
    brief.set_verdict(earlier_.verdict());
    brief.set_rounds(earlier_.rounds());
    for (const std::string& note : earlier_.notes()) {
      if (!Contains(report_.notes(), note) && !IsWaiverNote(note) &&
          note != UnjudgedPairsNote(earlier_.coverage().pairs().rate_not_judged()))
        brief.add_notes(note);
    }
    return brief;
  }

  // A host may have been excluded since, and with a leaf's last host its uplinks.
  Cables InScope(Cables cables) const {
    std::erase_if(cables.ports, [&](PortId port) { return !scope_.IsSubject(port); });
    std::erase_if(cables.uplinks, [&](UplinkId uplink) {
      return !std::binary_search(uplinks_.begin(), uplinks_.end(), uplink);
    });
    return cables;
  }

  v1::ReportFinding InScope(v1::ReportFinding finding) const {
    auto& suspects = *finding.mutable_suspects();
    suspects.erase(std::remove_if(suspects.begin(), suspects.end(),
                                  [&](const std::string& suspect) {
                                    Cables cables;
                                    cables.Add(fabric_, suspect);
                                    cables = InScope(std::move(cables));
                                    return cables.ports.empty() && cables.uplinks.empty();
                                  }),
                   suspects.end());
    return finding;
  }

  // The hosts are audited anew, and the parts that are due get warnings of their own.
  bool IsLastingWarning(const v1::ReportFinding& finding, const Cables& cables) const {
    const Focus& focus = *scope_.focus();
    return std::all_of(finding.checks().begin(), finding.checks().end(), NeedsLoad) &&
           !(std::includes(focus.ports.begin(), focus.ports.end(), cables.ports.begin(),
                           cables.ports.end()) &&
             std::includes(focus.uplinks.begin(), focus.uplinks.end(), cables.uplinks.begin(),
                           cables.uplinks.end()));
  }

  // Under today's waivers.
  void KeepFault(v1::ReportFinding fault, const v1::Profile& profile) {
    std::vector<Finding> findings = {{.fails = true, .kind = fault.kind()}};
    for (const std::string& suspect : fault.suspects()) {
      unproven_.Add(fabric_, suspect);
      findings[0].suspects.push_back(*FindPart(fabric_, suspect));
    }
    const std::vector<std::string> unused = ApplyWaivers(fabric_, profile, findings);
    auto& notes = *report_.mutable_notes();
    notes.erase(std::remove_if(notes.begin(), notes.end(),
                               [&](const std::string& note) {
                                 return IsWaiverNote(note) && !Contains(unused, note);
                               }),
                notes.end());
    fault.set_severity(findings[0].fails ? "fail" : "warn");
    fault.clear_waiver();
    if (!findings[0].fails) *fault.mutable_waiver() = profile.waivers(findings[0].waiver);
    *report_.add_findings() = std::move(fault);
  }

  void AddFindings(const v1::Profile& profile, v1::EarlierRun& last) {
    Cables failing;
    std::map<std::string, Cables> found;  // By kind.
    for (const v1::ReportFinding& finding : report_.findings()) {
      for (const std::string& suspect : finding.suspects()) {
        if (finding.severity() == "fail") failing.Add(fabric_, suspect);
        if (IsFault(finding) || !finding.checks().empty())
          found[finding.kind()].Add(fabric_, suspect);
      }
    }
    const TestedParts tested(fabric_, report_);
    for (const v1::ReportFinding& old : earlier_.findings()) {
      const v1::ReportFinding finding = InScope(old);
      const Cables cables = InScope(CablesOf(fabric_, finding));
      const bool retested = tested.Retested(finding, PatternOf(earlier_, finding));
      if (finding.suspects().empty() || Overlap(cables, found[finding.kind()]) ||
          (retested && tested.Skipped(finding)))
        continue;
      if (!IsFault(finding)) {
        if (IsLastingWarning(finding, cables)) *report_.add_findings() = finding;
      } else if (!retested) {
        KeepFault(finding, profile);
      } else if (!Overlap(cables, failing)) {
        *last.add_fixed() = finding;
      }
    }
    std::stable_partition(
        report_.mutable_findings()->pointer_begin(), report_.mutable_findings()->pointer_end(),
        [](const v1::ReportFinding* finding) { return finding->severity() == "fail"; });
  }

  void AddPorts() {
    std::map<std::string, const v1::PortSummary*> before;
    for (const v1::PortSummary& port : earlier_.ports()) before[PartOf(port)] = &port;
    for (v1::PortSummary& port : *report_.mutable_ports()) {
      const PortId id = FindPort(fabric_, port);
      const auto old = before.find(PartOf(port));
      if (old == before.end() || port.verdict() == "fail") continue;
      const bool still_failed = unproven_.ports.contains(id) && old->second->verdict() == "fail";
      // A partner that was connected, and has no verdict, was left in doubt.
      const bool in_doubt = port.verdict() == "untested" && port.has_mtu();
      if ((scope_.IsDue(id) || in_doubt) && !still_failed) continue;
      const bool warns = port.verdict() == "warn";
      port = *old->second;
      if (warns && port.verdict() == "pass") port.set_verdict("warn");
    }
  }

  void AddUplinks() {
    std::map<UplinkId, v1::UplinkSummary> all;
    for (const v1::Report* report : {&earlier_, &report_}) {
      for (const v1::UplinkSummary& uplink : report->uplinks()) {
        const std::optional<Part> part = FindPart(fabric_, uplink.part());
        if (!part || !std::binary_search(uplinks_.begin(), uplinks_.end(), part->index)) continue;
        const bool due = scope_.focus()->uplinks.contains(part->index);
        if (report == &report_ ||
            (!due && (uplink.verdict() == "pass" || uplink.verdict() == "warn")))
          all[part->index] = uplink;
      }
    }
    for (const std::string& name : earlier_.grouped_uplinks()) {
      const std::optional<Part> part = FindPart(fabric_, name);
      if (part && all.contains(part->index) && all[part->index].run() != report_.run())
        report_.add_grouped_uplinks(name);
    }
    report_.clear_uplinks();
    for (auto& [id, uplink] : all) *report_.add_uplinks() = std::move(uplink);
  }

  void AddWorkloads(const v1::Profile& profile) {
    for (const v1::WorkloadResult& old : earlier_.workloads()) {
      // The soaks of repairs come after the profile's own stages.
      const int index = old.stage() - 1;
      const bool is_own = index < profile.stages_size() &&
                          profile.stages(index).extent() != v1::Stage::EXTENT_FOCUSED;
      if (is_own ? profile.stages(index).extent() != v1::Stage::EXTENT_CARRIED
                 : old.status() == "not_applicable")
        continue;
      const bool stands = std::any_of(report_.findings().begin(), report_.findings().end(),
                                      [&](const v1::ReportFinding& finding) {
                                        return IsFault(finding) && finding.run() == old.run() &&
                                               finding.stage() == old.stage();
                                      });
      if (!is_own && old.status() != "pass" && !stands) continue;
      v1::WorkloadResult& kept = *report_.add_workloads() = old;
      if (kept.status() != "fail" || stands) continue;
      kept.set_status("warn");
      absl::StrAppend(kept.mutable_summary(), "; its faulty parts were tested again in run ",
                      report_.run());
    }
    std::stable_sort(report_.mutable_workloads()->pointer_begin(),
                     report_.mutable_workloads()->pointer_end(),
                     [](const v1::WorkloadResult* a, const v1::WorkloadResult* b) {
                       return a->stage() < b->stage();
                     });
  }

  // The retest planned all that was missing, so what it missed is all that is missing now.
  void AddCoverage(int64_t whole_pairs) {
    const v1::Coverage& before = earlier_.coverage();
    v1::Coverage& coverage = *report_.mutable_coverage();
    const auto widen = [](auto& count, int64_t planned) {
      const uint32_t missed = count.planned() - count.measured();
      count.set_planned(std::max<int64_t>(planned, count.planned()));
      count.set_measured(count.planned() - missed);
    };
    const int added = report_.ports_size() - earlier_.ports_size();
    widen(*coverage.mutable_ports(), int64_t{before.ports().planned()} + added);
    int64_t pairs = before.pairs().planned();
    if (added != 0) pairs = std::min(pairs, whole_pairs);
    // line_rate plans around a missing port, so until none is, no run has planned the whole.
    if (coverage.ports().measured() == coverage.ports().planned())
      pairs = std::max(pairs, whole_pairs);
    widen(*coverage.mutable_pairs(), pairs);
    widen(*coverage.mutable_uplinks(), report_.uplinks_size());
  }

  // An upper bound: a pair that was measured again may be counted twice, or judged by now.
  void AddUnjudgedPairs() {
    v1::Coverage::Pairs& pairs = *report_.mutable_coverage()->mutable_pairs();
    const v1::Coverage::Pairs& before = earlier_.coverage().pairs();
    auto& notes = *report_.mutable_notes();
    notes.erase(std::remove(notes.begin(), notes.end(), UnjudgedPairsNote(pairs.rate_not_judged())),
                notes.end());
    pairs.set_rate_not_judged(std::min(std::max(before.planned(), pairs.planned()),
                                       pairs.rate_not_judged() + before.rate_not_judged()));
    if (pairs.rate_not_judged() > 0) report_.add_notes(UnjudgedPairsNote(pairs.rate_not_judged()));
  }

  const Fabric& fabric_;
  const Scope& scope_;
  const std::vector<UplinkId> uplinks_;
  v1::Report earlier_;
  v1::Report report_;
  Cables unproven_;  // Under an earlier fault that still stands.
};

}  // namespace

v1::Report CombineReports(const Fabric& fabric, const Scope& scope, const v1::Profile& profile,
                          const PriorRun& prior, v1::Report retest) {
  return Combiner(fabric, scope, prior.report, std::move(retest)).Combine(profile, prior);
}

}  // namespace railcheck
