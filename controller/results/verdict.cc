#include "controller/results/verdict.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "controller/checks/audit.h"
#include "controller/model/skipped_checks.h"
#include "controller/results/routing_notes.h"
#include "controller/results/stored_run.h"
#include "controller/results/summaries.h"
#include "controller/results/waivers.h"

namespace railcheck {

namespace {

std::string SomePorts(const Fabric& fabric, const std::vector<PortId>& ports) {
  constexpr size_t kNamed = 6;
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(kNamed, ports.size()); ++i)
    names.push_back(PortName(fabric, ports[i]));
  if (ports.size() > kNamed) names.emplace_back("...");
  return absl::StrCat(Count(ports.size(), "port"), " (", absl::StrJoin(names, ", "), ")");
}

std::string Share(size_t part, size_t whole, const char* noun) {
  return part == whole ? Count(whole, noun) : absl::StrCat(part, " of ", Count(whole, noun));
}

void SetVerdict(v1::Report& report) {
  const bool fails = SummaryOf(report).failures() > 0;
  report.set_verdict(fails ? "fail" : report.gaps().empty() ? "pass" : "incomplete");
}

// For a check or a workload that failed. `tells_of` picks its findings.
template <typename Result>
void MarkIfWaived(const ReportFindings& findings, Result& result,
                  absl::FunctionRef<bool(const v1::ReportFinding&)> tells_of) {
  result.clear_waived();
  if (result.status() != "fail") return;
  bool is_waived = false;
  for (const v1::ReportFinding& finding : findings) {
    if (!tells_of(finding)) continue;
    if (finding.severity() == "fail") return;
    is_waived |= finding.has_waiver();
  }
  if (is_waived) result.set_waived(true);
}

void MarkWaivedResults(v1::Report& report) {
  for (v1::CheckSummary& summary : *report.mutable_checks()) {
    const auto check = std::ranges::find(AllChecks(), summary.check(), &Check::name);
    if (check == AllChecks().end()) continue;
    const auto names_it = [&](const v1::ReportFinding& finding) {
      return std::ranges::count(finding.checks(), summary.check()) > 0;
    };
    const bool is_named = std::ranges::any_of(report.findings(), names_it);
    // What the probes' own set-up finds, as a wrong speed or MTU, may name no check.
    MarkIfWaived(report.findings(), summary, [&](const v1::ReportFinding& finding) {
      return names_it(finding) || (finding.checks().empty() && finding.kind() == check->kind) ||
             (!is_named && std::ranges::count(check->explains, finding.kind()) > 0);
    });
  }
  for (v1::WorkloadResult& workload : *report.mutable_workloads()) {
    MarkIfWaived(report.findings(), workload, [&](const v1::ReportFinding& finding) {
      // A workload also fails across a part that was convicted before it.
      return !finding.has_stage() || finding.stage() <= workload.stage();
    });
  }
}

class Conclusion {
 public:
  Conclusion(const Fabric& fabric, const Scope& scope, const v1::Profile& profile, Results results)
      : fabric_(fabric),
        scope_(scope),
        profile_(profile),
        results_(std::move(results)),
        report_(results_.report) {}

  v1::Report Draw() && {
    for (const std::string& part : scope_.parts()) report_.add_parts(part);
    AddFindings();
    MarkWaivedResults(report_);
    AddPorts();
    AddUplinks();
    AddWholeGaps();
    if (const int64_t pairs = report_.coverage().pairs().rate_not_judged(); pairs > 0)
      report_.add_notes(UnjudgedPairsNote(pairs));
    DropRepeatedNotes();
    for (const int rail : scope_.rails()) *report_.add_rails() = RailSummaryOf(rail, report_);
    SetVerdict(report_);
    report_.set_headline(Headline());
    return std::move(report_);
  }

 private:
  enum class Mark : uint8_t { kClear, kWarned, kWaived, kFailed };

  void AddMarks(const Finding& finding, Mark mark) {
    Cables cables = CablesOf(fabric_, finding.suspects);
    // A switch's fault is not its ports'. Of other suspects, the finding lists those that it
    // decides.
    cables.ports = {finding.ports.begin(), finding.ports.end()};
    for (const Part& suspect : finding.suspects) {
      if (suspect.kind == Part::Kind::kPort && mark != Mark::kWarned)
        cables.ports.insert(suspect.index);
      if (suspect.kind != Part::Kind::kUplink || mark != Mark::kFailed) continue;
      // A retest of a pair can convict an uplink that no stage planned.
      results_.coverage.parts().try_emplace(suspect, Proof{.planned = false, .failed = true});
    }
    for (const Part& cable : cables.Parts()) marks_[cable] = std::max(marks_[cable], mark);
  }

  bool IsOfOtherHosts(const v1::Waiver& waiver) const {
    Cables cables;
    cables.Add(fabric_, waiver.part());
    return !cables.ports.empty() &&
           std::ranges::none_of(cables.ports, [&](PortId port) { return scope_.IsSubject(port); });
  }

  void AddFindings() {
    std::set<int> used;
    std::vector<PortId> left_out;
    for (const Finding& finding : results_.findings)
      *report_.add_findings() = Written(fabric_, finding);
    Waivers& waivers = *report_.mutable_waivers() = profile_.waivers();
    BindWaivers(fabric_, report_.findings(), waivers);
    for (int i = 0; i < std::ssize(results_.findings); ++i) {
      const Finding& finding = results_.findings[i];
      v1::ReportFinding& written = *report_.mutable_findings(i);
      for (const int index : ApplyWaivers(fabric_, waivers, written)) used.insert(index);
      AddMarks(finding, !finding.fails         ? Mark::kWarned
                        : written.has_waiver() ? Mark::kWaived
                                               : Mark::kFailed);
      if (!written.has_waiver()) continue;
      for (const PortId port : finding.ports) {
        const auto proof = results_.coverage.parts().find(Part::Port(port));
        if (proof != results_.coverage.parts().end() && proof->second.failed &&
            std::ranges::count(left_out, port) == 0)
          left_out.push_back(port);
      }
    }
    std::stable_partition(
        report_.mutable_findings()->pointer_begin(), report_.mutable_findings()->pointer_end(),
        [](const v1::ReportFinding* finding) { return finding->severity() == "fail"; });
    for (int i = 0; i < waivers.size(); ++i) {
      if (!used.contains(i) && !IsOfOtherHosts(waivers[i]))
        report_.add_notes(UnusedWaiverNote(waivers[i]));
    }
    if (!left_out.empty() && !report_.workloads().empty()) {
      report_.mutable_coverage()->mutable_ports()->set_left_out(left_out.size());
      report_.add_notes(absl::StrCat(
          "Waived, and left out of the workloads and any soak from when the fault was found: ",
          SomePorts(fabric_, left_out), "."));
    }
  }

  template <typename Summary>
  void Decide(const Part& part, const Proof& proof, Summary& summary) {
    const Mark mark = marks_.contains(part) ? marks_.at(part) : Mark::kClear;
    const bool stands =
        proof.failed ? mark == Mark::kWaived : proof.IsDecided() && !proof.group_only;
    summary.set_verdict(mark == Mark::kFailed  ? "fail"
                        : !stands              ? "untested"
                        : mark == Mark::kClear ? "pass"
                                               : "warn");
    *summary.mutable_proof() = Written(proof, profile_.stages_size());
  }

  void AddPorts() {
    v1::Coverage::Parts& counts = *report_.mutable_coverage()->mutable_ports();
    std::map<std::pair<bool, std::string>, std::vector<PortId>>
        gaps;  // By whether they were measured, and the reason.
    for (auto& [port, summary] : results_.ports) {
      const Proof& proof = results_.coverage.parts()[Part::Port(port)];
      Decide(Part::Port(port), proof, *report_.add_ports() = std::move(summary));
      if (!proof.planned) continue;
      counts.set_planned(counts.planned() + 1);
      counts.set_measured(counts.measured() + (proof.measured ? 1 : 0));
      if (!proof.measured || !proof.IsDecided())
        gaps[{proof.measured, proof.shortfall}].push_back(port);
    }
    for (const auto& [cause, ports] : gaps) {
      report_.add_gaps(
          absl::StrCat(cause.first ? "neither proved nor found faulty: " : "not measured: ",
                       SomePorts(fabric_, ports), cause.second.empty() ? "" : "; ", cause.second));
    }
  }

  void AddUplinks() {
    v1::Coverage::Parts& counts = *report_.mutable_coverage()->mutable_uplinks();
    for (const auto& [part, proof] : results_.coverage.parts()) {
      if (part.kind != Part::Kind::kUplink) continue;
      v1::UplinkSummary& summary = *report_.add_uplinks() = std::move(results_.uplinks[part.index]);
      summary.set_part(PartName(fabric_, part));
      summary.set_upper(fabric_.node(fabric_.uplinks()[part.index].upper).name);
      Decide(part, proof, summary);
      if (!proof.planned) continue;
      counts.set_planned(counts.planned() + 1);
      if (!proof.IsDecided()) {
        v1::UncoveredUplink& uncovered = *report_.add_uncovered_uplinks();
        uncovered.set_part(summary.part());
        uncovered.set_reason(proof.shortfall);
      } else if (proof.group_only) {
        report_.add_grouped_uplinks(summary.part());
      }
    }
    counts.set_group_only(report_.grouped_uplinks_size());
    counts.set_measured(counts.planned() - counts.group_only() - report_.uncovered_uplinks_size());
    if (!report_.uncovered_uplinks().empty()) {
      const v1::UncoveredUplink& first = report_.uncovered_uplinks(0);
      report_.add_gaps(absl::StrCat("not covered: ", report_.uncovered_uplinks_size(), " of ",
                                    Count(counts.planned(), "uplink"), "; for ", first.part(), ", ",
                                    first.reason()));
    }
    if (counts.group_only() > 0) ExplainGroups(Count(counts.group_only(), "uplink"));
  }

  void ExplainGroups(const std::string& uplinks) {
    if (IsSkipped(fabric_.spec(), kEachUplink)) {
      report_.add_notes(absl::StrCat("`skip_checks: [uplinks.each]` accepts ", uplinks,
                                     " that were tested only as a group, each leaf's together. One "
                                     "of them may still be dead, slow or lossy."));
      return;
    }
    report_.add_gaps(absl::StrCat("tested only as a group, which proves no single link: ", uplinks,
                                  "; ", WhyUnpinned(fabric_.spec()),
                                  fabric_.spec().switch_access().empty()
                                      ? ", or give `switch_access`"
                                      : ", or see the note on the switches' counters",
                                  ", or accept them with `skip_checks: [uplinks.each]`"));
  }

  void AddWholeGaps() {
    if (!report_.gaps().empty()) return;
    // A host that could not take part to the end has not passed, though the plan went around it.
    for (const Finding& finding : results_.findings) {
      const bool has_subject = std::ranges::any_of(finding.suspects, [&](const Part& part) {
        return part.kind == Part::Kind::kHost &&
               std::ranges::count(scope_.subject_hosts(), part.index) > 0;
      });
      if (!finding.fails && finding.kept_from_probing && has_subject)
        report_.add_gaps(finding.summary);
    }
    const bool any_workload = std::ranges::any_of(
        report_.workloads(),
        [](const v1::WorkloadResult& workload) { return workload.status() != "not_applicable"; });
    const bool any_named_uplink = scope_.has_parts() && report_.coverage().uplinks().planned() > 0;
    if (report_.coverage().ports().measured() == 0 && !any_workload && !any_named_uplink)
      report_.add_gaps("nothing was measured: no stage of the profile applies to these hosts");
  }

  void DropRepeatedNotes() {
    if (report_.earlier_runs().empty()) return;
    auto& notes = *report_.mutable_earlier_runs()->rbegin()->mutable_notes();
    notes.erase(std::remove_if(notes.begin(), notes.end(),
                               [&](const std::string& note) {
                                 return std::ranges::count(report_.notes(), note) > 0;
                               }),
                notes.end());
  }

  std::string Headline() const {
    std::string headline = absl::StrCat(
        report_.simulated() ? "SIMULATED " : "", absl::AsciiStrToUpper(report_.verdict()), ": ",
        report_.profile(), " on ", report_.fabric(), ", ",
        scope_.has_parts()
            ? absl::StrCat("only ", PartListText(scope_.parts()))
            : absl::StrCat(Share(report_.hosts().selected(), report_.hosts().total(), "host"), ", ",
                           Share(report_.rails_size(), fabric_.rail_count(), "rail")));
    if (!report_.earlier_runs().empty())
      absl::StrAppend(&headline, ", after ", Count(report_.earlier_runs_size(), "retest"));
    const v1::RunSummary summary = SummaryOf(report_);
    const int waived = std::ranges::count_if(
        report_.findings(), [](const v1::ReportFinding& finding) { return finding.has_waiver(); });
    int accepted = 0;
    int unchecked = 0;
    for (const v1::EarlierRun& run : report_.earlier_runs()) {
      accepted += run.accepted_size();
      unchecked += run.no_longer_checked_size();
    }
    const auto add = [&](int64_t count, const char* one, const char* several) {
      if (count > 0) absl::StrAppend(&headline, "; ", Count(count, one, several));
    };
    add(summary.failures(), "fault", "faults");
    add(waived, "waived", "waived");
    add(accepted, "accepted under a changed limit", "accepted under a changed limit");
    add(unchecked, "no longer checked", "no longer checked");
    add(summary.warnings() - waived, "warning", "warnings");
    add(summary.skipped_hosts(), "skipped", "skipped");
    add(report_.coverage().uplinks().group_only(), "uplink tested only as a group",
        "uplinks tested only as a group");
    add(report_.coverage().uplinks().left_out(), "uplink was not tested",
        "uplinks were not tested");
    return headline;
  }

  const Fabric& fabric_;
  const Scope& scope_;
  const v1::Profile& profile_;
  Results results_;
  v1::Report& report_;
  std::map<Part, Mark> marks_;  // The gravest that a finding puts on each cable.
};

}  // namespace

std::string UnjudgedPairsNote(int64_t pairs) {
  return absl::StrCat(
      "The rate of ", Count(pairs, "pair"),
      " was not judged: they are reachable, and were slow only in rounds that shared links.");
}

v1::Report Conclude(const Fabric& fabric, const Scope& scope, const v1::Profile& profile,
                    Results results) {
  return Conclusion(fabric, scope, profile, std::move(results)).Draw();
}

v1::Report LostReport(const v1::RunSummary& run, const std::string& cause) {
  v1::Report report;
  report.set_run(run.run());
  report.set_profile(run.profile());
  report.set_started(run.started());
  report.set_state(kInterrupted);
  *report.mutable_coverage() = run.coverage();
  report.add_gaps(cause);
  SetVerdict(report);
  report.set_headline(absl::StrCat("INCOMPLETE: ", run.profile(), ", whose controller was lost"));
  return report;
}

}  // namespace railcheck
