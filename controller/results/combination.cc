#include "controller/results/combination.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "controller/checks/causes.h"
#include "controller/results/changed_limits.h"
#include "controller/results/stored_run.h"
#include "controller/results/verdict.h"
#include "controller/results/waivers.h"
#include "controller/stages/patterns.h"

namespace railcheck {

namespace {

template <typename List>
void NameRun(List& list, const std::string& run) {
  for (auto& result : list) {
    if (!result.has_run()) result.set_run(run);
  }
}

class Combiner {
 public:
  Combiner(const PriorRun& prior, const Fabric& fabric, const Scope& scope,
           const v1::Profile& profile, const Audit& audit, Results& results)
      : prior_(prior),
        fabric_(fabric),
        scope_(scope),
        profile_(profile),
        audit_(audit),
        results_(results),
        report_(results.report),
        uplinks_(UplinksInScope(fabric, scope.WithoutFocus())),
        earlier_(prior.report),
        before_(Coverage::Of(fabric, earlier_)) {
    NameRun(*earlier_.mutable_findings(), earlier_.run());
    NameRun(*earlier_.mutable_ports(), earlier_.run());
    NameRun(*earlier_.mutable_uplinks(), earlier_.run());
    NameRun(*earlier_.mutable_workloads(), earlier_.run());
    NameRun(*report_.mutable_workloads(), report_.run());
    for (Finding& finding : results.findings) finding.run = report_.run();
    for (auto& [id, port] : results.ports) port.set_run(report_.run());
    for (auto& [id, uplink] : results.uplinks) uplink.set_run(report_.run());
  }

  void Combine() {
    *report_.mutable_earlier_runs() = earlier_.earlier_runs();
    *report_.mutable_changes() = earlier_.changes();
    report_.mutable_changes()->Add(prior_.changes.begin(), prior_.changes.end());
    AddFindings(*report_.add_earlier_runs() = Brief());
    AddParts();
    AddWorkloads();
    AddPairs();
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
    // The verdict writes these anew, for all the runs together.
    std::set<std::string> outdated = {
        UnjudgedPairsNote(earlier_.coverage().pairs().rate_not_judged())};
    for (const v1::Waiver& waiver : earlier_.waivers()) outdated.insert(UnusedWaiverNote(waiver));
    for (const std::string& note : earlier_.notes()) {
      if (!outdated.contains(note)) brief.add_notes(note);
    }
    return brief;
  }

  // A host may have been excluded since, and with a leaf's last host its uplinks.
  Cables InScope(const std::vector<Part>& parts) const {
    Cables cables = CablesOf(fabric_, parts);
    std::erase_if(cables.ports, [&](PortId port) { return !scope_.IsSubject(port); });
    std::erase_if(cables.uplinks,
                  [&](UplinkId uplink) { return !std::ranges::binary_search(uplinks_, uplink); });
    return cables;
  }

  // The hosts are audited anew, and the parts that are due get warnings of their own.
  bool IsLastingWarning(const Finding& finding, const Cables& cables) const {
    const Focus& focus = *scope_.focus();
    return std::ranges::all_of(finding.checks, NeedsLoad) &&
           !(std::includes(focus.ports.begin(), focus.ports.end(), cables.ports.begin(),
                           cables.ports.end()) &&
             std::includes(focus.uplinks.begin(), focus.uplinks.end(), cables.uplinks.begin(),
                           cables.uplinks.end()));
  }

  bool IsAccepted(const Finding& fault) {
    const v1::FabricSpec& then = prior_.fabrics.at(fault.run);
    return IsAcceptedByChange(fabric_, then, fault, [&] {
      if (!audits_.contains(fault.run)) audits_[fault.run] = audit_.OutcomeUnder(then);
      for (const CheckResult& result : audits_[fault.run].results) {
        if (std::ranges::count(fault.checks, result.check->name) == 0) continue;
        for (const Observation& defect : result.defects) {
          if (defect.fails &&
              CablesOf(fabric_, defect.parts).Overlaps(CablesOf(fabric_, fault.suspects)))
            return true;
        }
      }
      return false;
    });
  }

  // Whether the ports are excused the stage from GPU memory, as on hosts without GPUs.
  bool OwesNoGpuMemory(const Cables& cables) const {
    for (int stage = 0; stage < profile_.stages_size(); ++stage) {
      if (profile_.stages(stage).gpu_hosts() == v1::Stage::GPU_HOSTS_ALL) continue;
      return std::ranges::all_of(cables.Parts(), [&](const Part& part) {
        return results_.coverage.HasBeenThrough(part, stage) &&
               !results_.coverage.parts().at(part).Passed(Aspect::kGpuRate);
      });
    }
    return false;
  }

  void Keep(Finding finding, const Cables& cables) {
    for (const v1::PortSummary& port : earlier_.ports()) {
      const PortId id = FindPort(fabric_, port);
      if (cables.ports.contains(id) &&
          (port.verdict() == "warn" || (finding.fails && port.verdict() == "fail")))
        finding.ports.push_back(id);
    }
    if (finding.fails) unproven_.insert(finding.ports.begin(), finding.ports.end());
    results_.findings.push_back(std::move(finding));
  }

  void AddFindings(v1::EarlierRun& last) {
    Cables failing;
    std::map<std::pair<std::string, bool>, Cables> found;  // By kind, and whether they fail.
    for (const Finding& finding : results_.findings) {
      for (const Part& suspect : finding.suspects) {
        if (finding.fails) failing.Add(fabric_, suspect);
        if (finding.fails || !finding.checks.empty())
          found[{finding.kind, finding.fails}].Add(fabric_, suspect);
      }
    }
    for (const v1::ReportFinding& old : earlier_.findings()) {
      Finding finding = FindingFrom(fabric_, old, earlier_);
      std::erase_if(finding.suspects, [&](const Part& part) { return InScope({part}).empty(); });
      if (const Cables& again = found[{finding.kind, true}];
          InScope(finding.suspects).Overlaps(again)) {
        // Some of the ports that shared it may have been mended.
        std::optional<Finding> rest = WithoutPorts(fabric_, finding, again.ports);
        if (!rest || !rest->fails || !results_.coverage.Ends(*rest)) continue;
        finding = *std::move(rest);
      }
      const Cables cables = InScope(finding.suspects);
      if (cables.empty()) continue;
      const bool still_warns = cables.Overlaps(found[{finding.kind, false}]);
      const bool excused =
          finding.fails && finding.kind == "gpudirect_unavailable" && OwesNoGpuMemory(cables);
      const bool ended = excused || results_.coverage.Ends(finding);
      const bool skipped = excused || (ended && results_.coverage.Skips(finding));
      if (!finding.fails) {
        const bool is_retested = ended && IsHostTestName(finding.pattern);
        if (!skipped && !still_warns && !is_retested && IsLastingWarning(finding, cables))
          Keep(std::move(finding), cables);
      } else if (!ended) {
        Keep(std::move(finding), cables);
      } else if (skipped) {
        *last.add_no_longer_checked() = Written(fabric_, finding);
      } else if (IsAccepted(finding)) {
        *last.add_accepted() = Written(fabric_, finding);
      } else if (!still_warns && !cables.Overlaps(failing)) {
        *last.add_fixed() = Written(fabric_, finding);
      }
    }
  }

  // A part that was not due keeps what it had proved, unless it did badly as a partner.
  void AddParts() {
    std::map<Part, Proof>& parts = results_.coverage.parts();
    const auto inherit = [&](const Part& part) {
      const uint64_t own_stages = parts[part].stages;
      parts[part] = before_.parts().at(part);
      parts[part].stages |= own_stages;
    };
    for (const v1::PortSummary& old : earlier_.ports()) {
      const PortId id = FindPort(fabric_, old);
      if (!results_.ports.contains(id)) continue;
      const Proof& own = parts[Part::Port(id)];
      const bool is_in_doubt = own.failed || (own.measured && !own.IsDecided());
      if (!scope_.IsDue(id) && !is_in_doubt) {
        inherit(Part::Port(id));
        // If the profile needed it, it would be due. A retest may add `line_rate` for other ports.
        parts[Part::Port(id)].planned = old.verdict() != "untested";
        results_.ports[id] = old;
      } else if (unproven_.contains(id) && !own.measured) {
        results_.ports[id] = old;
      }
    }
    uint64_t repeated = 0;
    for (const v1::WorkloadResult& workload : report_.workloads())
      repeated |=
          workload.gaps().empty() ? Proof::StageBit(static_cast<int>(workload.stage()) - 1) : 0;
    for (const v1::UplinkSummary& old : earlier_.uplinks()) {
      const std::optional<Part> part = FindPart(fabric_, old.part());
      if (!part || parts.contains(*part) || InScope({*part}).empty()) continue;
      parts[*part].stages = repeated;
      inherit(*part);
      results_.uplinks[part->index] = old;
    }
    for (int stage = 0; stage < profile_.stages_size(); ++stage) {
      if (profile_.stages(stage).extent() != v1::Stage::EXTENT_CARRIED) continue;
      for (auto& [part, proof] : parts)
        proof.stages |= before_.HasBeenThrough(part, stage) ? Proof::StageBit(stage) : 0;
    }
  }

  void AddWorkloads() {
    for (const v1::WorkloadResult& old : earlier_.workloads()) {
      // The soaks of repairs come after the profile's own stages.
      const int index = old.stage() - 1;
      const bool is_own = index < profile_.stages_size() &&
                          profile_.stages(index).extent() != v1::Stage::EXTENT_FOCUSED;
      if (is_own ? profile_.stages(index).extent() != v1::Stage::EXTENT_CARRIED
                 : old.status() == "not_applicable")
        continue;
      const bool stands = std::ranges::any_of(results_.findings, [&](const Finding& finding) {
        return finding.fails && finding.run == old.run() && finding.stage == index;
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
  void AddPairs() {
    const v1::Coverage::Pairs& before = earlier_.coverage().pairs();
    v1::Coverage::Pairs& pairs = *report_.mutable_coverage()->mutable_pairs();
    // An upper bound: a pair that was measured again may be counted twice, or judged by now.
    pairs.set_rate_not_judged(std::min(std::max(before.planned(), pairs.planned()),
                                       pairs.rate_not_judged() + before.rate_not_judged()));

    int64_t planned = before.planned();
    if (std::ssize(results_.ports) != earlier_.ports_size())
      planned = std::min(planned, prior_.pairs);
    // line_rate plans around a missing port, so until none is, no run has planned the whole.
    const auto& parts = results_.coverage.parts();
    if (std::ranges::none_of(parts, [](const auto& part) {
          return part.first.kind == Part::Kind::kPort && part.second.planned &&
                 !part.second.measured;
        }))
      planned = std::max(planned, prior_.pairs);
    const uint32_t missed = pairs.planned() - pairs.measured();
    pairs.set_planned(std::max<int64_t>(planned, pairs.planned()));
    pairs.set_measured(pairs.planned() - missed);
  }

  const PriorRun& prior_;
  const Fabric& fabric_;
  const Scope& scope_;
  const v1::Profile& profile_;
  const Audit& audit_;
  Results& results_;
  v1::Report& report_;
  const std::vector<UplinkId> uplinks_;
  v1::Report earlier_;
  const Coverage before_;
  std::set<PortId> unproven_;                     // Under an earlier fault that still stands.
  std::map<std::string, Audit::Outcome> audits_;  // Under the fabric file of each earlier run.
};

}  // namespace

void CombineWith(const PriorRun& prior, const Fabric& fabric, const Scope& scope,
                 const v1::Profile& profile, const Audit& audit, Results& results) {
  Combiner(prior, fabric, scope, profile, audit, results).Combine();
}

}  // namespace railcheck
