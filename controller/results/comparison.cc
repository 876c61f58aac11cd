#include "controller/results/comparison.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/model/skipped_checks.h"
#include "controller/results/changed_limits.h"
#include "controller/results/coverage.h"
#include "controller/results/hardware.h"
#include "controller/stages/figures.h"
#include "controller/stages/profiles.h"

namespace railcheck {

namespace {

struct Figure {
  const char* name;
  double (v1::PortSummary::*of)() const;
  bool is_rate;
};

constexpr Figure kFigures[] = {{"write_send_gbps", &v1::PortSummary::write_send_gbps, true},
                               {"write_receive_gbps", &v1::PortSummary::write_receive_gbps, true},
                               {"read_send_gbps", &v1::PortSummary::read_send_gbps, true},
                               {"read_receive_gbps", &v1::PortSummary::read_receive_gbps, true},
                               {"write_latency_us", &v1::PortSummary::write_latency_us, false},
                               {"read_latency_us", &v1::PortSummary::read_latency_us, false}};

constexpr double kLeastRateLoss = 0.02;
constexpr double kLeastLatencyGain = 0.2;
constexpr size_t kFewestChanges = 8;
constexpr double kDeviations = 6;  // Among 25,000 figures, chance reaches four.

// How far apart two runs put a port that has not changed. A shift of all ports is not noise.
double Deviation(std::vector<double> changes) {
  constexpr double kNormalPerMedian = 1.4826;
  const double middle = Median(changes);
  for (double& change : changes) change = std::abs(change - middle);
  return kNormalPerMedian * Median(changes);
}

// For where too few ports were measured twice: how far apart one run puts its ports.
double DeviationAmongPorts(const v1::Report& report, const Figure& figure) {
  std::vector<double> values;
  for (const v1::PortSummary& port : report.ports()) {
    if ((port.*figure.of)() > 0) values.push_back((port.*figure.of)());
  }
  return values.empty() ? 0 : std::numbers::sqrt2 * Deviation(values) / Median(values);
}

double Worsening(const v1::RunDiff::Drift& drift) {
  return std::abs(std::log(drift.after() / drift.before()));
}

}  // namespace

std::vector<v1::RunDiff::Drift> DriftsBetween(const v1::Report& before, const v1::Report& after) {
  std::vector<v1::RunDiff::Drift> worse;
  std::map<std::string, const v1::PortSummary*> old;
  for (const v1::PortSummary& port : before.ports()) old[PartOf(port)] = &port;
  for (const Figure& figure : kFigures) {
    std::vector<v1::RunDiff::Drift> drifts;
    std::vector<double> changes;
    for (const v1::PortSummary& port : after.ports()) {
      const auto then = old.find(PartOf(port));
      if (then == old.end() || port.verdict() == "fail" || port.verdict() == "untested") continue;
      // A result that a retest carried over would make the noise look like none.
      if (port.has_run() &&
          port.run() == (then->second->has_run() ? then->second->run() : before.run()))
        continue;
      v1::RunDiff::Drift drift;
      drift.set_part(then->first);
      drift.set_figure(figure.name);
      if (port.has_run()) drift.set_run(port.run());
      drift.set_before((then->second->*figure.of)());
      drift.set_after((port.*figure.of)());
      if (drift.before() <= 0 || drift.after() <= 0) continue;
      changes.push_back((drift.after() / drift.before() - 1) * (figure.is_rate ? -1 : 1));
      drifts.push_back(std::move(drift));
    }
    const double noise =
        changes.size() < kFewestChanges ? DeviationAmongPorts(before, figure) : Deviation(changes);
    const double least =
        std::max(figure.is_rate ? kLeastRateLoss : kLeastLatencyGain, kDeviations * noise);
    for (size_t i = 0; i < drifts.size(); ++i) {
      if (changes[i] > least) worse.push_back(std::move(drifts[i]));
    }
  }
  std::ranges::stable_sort(
      worse, [](const auto& a, const auto& b) { return Worsening(a) > Worsening(b); });
  return worse;
}

namespace {

// Every large run has a few odd results that do not repeat.
bool IsMereTransient(const v1::ReportFinding& finding) {
  return finding.kind() == "transient" && !IsFault(finding);
}

// A retest has judged that under both fabric files.
bool WasFixedInRetest(const v1::Report& after, const v1::ReportFinding& finding) {
  return std::ranges::any_of(after.earlier_runs(), [&](const v1::EarlierRun& run) {
    return std::ranges::any_of(run.fixed(), [&](const v1::ReportFinding& fixed) {
      return fixed.summary() == finding.summary();
    });
  });
}

void CompareFindings(const Fabric& fabric, const StoredRun& earlier, const v1::Report& after,
                     const std::set<std::string>& stale_runs, v1::RunDiff& diff) {
  const v1::Report& before = earlier.report;
  const auto cables_of = [&](const v1::ReportFinding& finding) {
    return CablesOf(fabric, FindingFrom(fabric, finding, "").suspects);
  };
  std::map<std::string, Cables> was;  // By kind.
  std::map<std::string, Cables> is;
  for (const auto& [report, by_kind] : {std::pair(&before, &was), std::pair(&after, &is)}) {
    for (const v1::ReportFinding& finding : report->findings()) {
      for (const std::string& suspect : finding.suspects())
        (*by_kind)[finding.kind()].Add(fabric, suspect);
    }
  }
  Cables unusable;  // A port that is down now has not been shown to be fast.
  for (const v1::ReportFinding& finding : after.findings()) {
    if (IsMereTransient(finding)) continue;
    const bool lasts = cables_of(finding).Overlaps(was[finding.kind()]);
    *(lasts ? diff.add_lasting_findings() : diff.add_new_findings()) = finding;
    for (int i = 0; i < finding.suspects_size() && !lasts && IsFault(finding); ++i)
      unusable.Add(fabric, finding.suspects(i));
  }
  const Coverage coverage = Coverage::Of(fabric, after, stale_runs);
  Cables wanted = Coverage::Of(fabric, before).Decided();
  std::erase_if(wanted.ports, [&](PortId id) { return fabric.IsExcluded(fabric.port(id).host); });
  for (const v1::ReportFinding& written : before.findings()) {
    const Finding finding = FindingFrom(fabric, written, before);
    const Cables cables = CablesOf(fabric, finding.suspects);
    if (IsMereTransient(written) || cables.Overlaps(is[finding.kind])) continue;
    if (cables.Overlaps(unusable) || !coverage.Ends(finding) ||
        !coverage.Includes(finding, wanted) || coverage.Skips(finding)) {
      *diff.add_untested_findings() = written;
    } else if (!WasFixedInRetest(after, written) &&
               IsAcceptedByChange(fabric, earlier.record.fabric(), finding, [] { return true; })) {
      *diff.add_accepted_findings() = written;
    } else {
      *diff.add_fixed_findings() = written;
    }
  }
}

// Open findings are kept for each part. This joins the parts of one finding again.
void AddOpenFinding(const v1::OpenFinding& open,
                    google::protobuf::RepeatedPtrField<v1::ReportFinding>& findings) {
  for (v1::ReportFinding& listed : findings) {
    if (listed.summary() != open.finding().summary() || listed.kind() != open.finding().kind() ||
        listed.severity() != open.finding().severity())
      continue;
    if (std::ranges::count(listed.suspects(), open.part()) == 0) listed.add_suspects(open.part());
    return;
  }
  v1::ReportFinding& added = *findings.Add() = open.finding();
  if (!open.run().empty()) added.set_run(open.run());
}

// For a finding that is not open. Those of lost agents, and those without a part, never are.
bool WasTestedAgain(const Fabric& fabric, const Finding& finding, const LaterResults& later) {
  const auto is_skipped = [&](const std::string& check) { return IsSkipped(fabric.spec(), check); };
  if (later.runs.empty() || finding.suspects.empty() ||
      (!finding.checks.empty() && std::ranges::all_of(finding.checks, is_skipped)))
    return false;
  if (!absl::StartsWith(finding.kind, "agent_")) return true;
  const Cables cables = CablesOf(fabric, finding.suspects);
  return std::ranges::all_of(cables.ports, [&](PortId port) {
    return later.tested.contains(PartName(fabric, Part::Port(port)));
  });
}

void CompareWithOpenFindings(const Fabric& fabric, const StoredRun& earlier,
                             const LaterResults& later, v1::RunDiff& diff) {
  std::map<std::string, Cables> was;        // By kind.
  std::map<std::string, Cables> was_fault;  // A warning that has become a fault is new.
  std::map<std::string, Cables> is;
  for (const v1::ReportFinding& written : earlier.report.findings()) {
    for (const Part& part : FindingFrom(fabric, written, "").suspects) {
      was[written.kind()].Add(fabric, part);
      if (IsFault(written)) was_fault[written.kind()].Add(fabric, part);
    }
  }
  std::map<std::pair<std::string, std::string>, std::string> sources;  // By part and kind.
  for (const v1::OpenFinding& open : later.open.findings()) {
    const std::string& kind = open.finding().kind();
    const Cables cables = CablesOf(fabric, FindingFrom(fabric, open.finding(), "").suspects);
    for (const Part& part : cables.Parts()) is[kind].Add(fabric, part);
    // A run and the watch may both have found it.
    const std::string& first_source =
        sources.try_emplace(std::pair(open.part(), kind), open.source()).first->second;
    if (first_source != open.source() || IsMereTransient(open.finding())) continue;
    if (!open.run().empty() && !later.runs.contains(open.run())) {
      AddOpenFinding(open, *diff.mutable_untested_findings());
    } else if (cables.Overlaps(IsFault(open.finding()) ? was_fault[kind] : was[kind])) {
      AddOpenFinding(open, *diff.mutable_lasting_findings());
    } else {
      AddOpenFinding(open, *diff.mutable_new_findings());
    }
  }
  for (const v1::ReportFinding& written : earlier.report.findings()) {
    const Finding finding = FindingFrom(fabric, written, earlier.report);
    const bool is_open = std::ranges::any_of(written.suspects(), [&](const std::string& part) {
      return sources.contains(std::pair(part, written.kind()));
    });
    if (is_open || IsMereTransient(written) ||
        CablesOf(fabric, finding.suspects).Overlaps(is[finding.kind]))
      continue;
    if (!WasTestedAgain(fabric, finding, later)) {
      *diff.add_untested_findings() = written;
    } else if (!WasFixedInRetest(later.newest.report, written) &&
               IsAcceptedByChange(fabric, earlier.record.fabric(), finding, [] { return true; })) {
      *diff.add_accepted_findings() = written;
    } else {
      *diff.add_fixed_findings() = written;
    }
  }
}

}  // namespace

void LaterResults::Add(const StoredRun& run, bool alike) {
  if (!newest.record.has_fabric()) newest = run;
  for (auto& [part, older] : HardwareOf(run.record)) {
    older.MergeFrom(hardware[part]);
    hardware[part] = std::move(older);
  }
  if (run.report.state() != kFinished) return;
  for (const v1::PortSummary& port : run.report.ports()) {
    if (port.verdict() == "untested" || (port.has_run() && port.run() != run.report.run()))
      continue;
    tested.insert(PartOf(port));
    if (!alike) continue;
    const auto [entry, is_new] = ports.try_emplace(PartOf(port), port);
    if (is_new) entry->second.set_run(run.report.run());
  }
}

v1::RunDiff DiffSince(const std::vector<StoredRun>& chain, const LaterResults& later) {
  const StoredRun& earlier = chain.back();
  v1::RunDiff diff;
  *diff.mutable_before() = SummaryOf(earlier.report);
  diff.mutable_after()->set_run("now");
  diff.mutable_after()->set_headline(
      absl::StrCat("The open findings, and each part's latest result in ",
                   Count(later.runs.size(), "later run")));
  CompareWithOpenFindings(
      FabricOf(later.newest.record.has_fabric() ? later.newest.record : earlier.record), earlier,
      later, diff);
  v1::Report latest;
  for (const auto& [part, port] : later.ports) *latest.add_ports() = port;
  for (v1::RunDiff::Drift& drift : DriftsBetween(earlier.report, latest))
    *diff.add_drifts() = std::move(drift);
  for (v1::HardwareChange& change : ChangesBetween(HardwareOf(chain), later.hardware))
    *diff.add_changes() = std::move(change);
  const int64_t missed = std::ranges::count_if(
      earlier.report.ports(),
      [&](const v1::PortSummary& port) { return !later.ports.contains(PartOf(port)); });
  if (missed > 0)
    diff.add_notes(absl::StrCat("Rates and latencies were not compared for ", Count(missed, "port"),
                                ", which no later run has measured in the same way."));
  return diff;
}

bool ProbedAlike(const v1::Profile& a, const v1::Profile& b) {
  return a.stages(0).pattern() == b.stages(0).pattern() &&
         MeanTheSame(a.stages(0).probe(), b.stages(0).probe());
}

v1::RunDiff DiffOf(const std::vector<StoredRun>& a, const std::vector<StoredRun>& b) {
  v1::RunDiff diff;
  *diff.mutable_before() = SummaryOf(a.back().report);
  *diff.mutable_after() = SummaryOf(b.back().report);
  std::set<std::string> stale_runs;
  for (size_t i = 0; i + 1 < b.size(); ++i) {
    if (b[i].number <= a.back().number) stale_runs.insert(b[i].report.run());
  }
  CompareFindings(FabricOf(b.back().record), a.back(), b.back().report, stale_runs, diff);
  if (ProbedAlike(a.front().record.profile(), b.front().record.profile())) {
    for (v1::RunDiff::Drift& drift : DriftsBetween(a.back().report, b.back().report))
      *diff.add_drifts() = std::move(drift);
  } else {
    diff.add_notes(
        "Rates and latencies were not compared: the runs' first stages differ in pattern or probe "
        "settings.");
  }
  for (v1::HardwareChange& change : ChangesBetween(HardwareOf(a), HardwareOf(b)))
    *diff.add_changes() = std::move(change);
  return diff;
}

TableRow DriftRow(const v1::RunDiff::Drift& drift) {
  const auto text = [&](double value) {
    return absl::EndsWith(drift.figure(), "_gbps") ? FormatRate(value * 1e9)
                                                   : FormatDuration(absl::Microseconds(value));
  };
  return {drift.part(),
          absl::StrReplaceAll(drift.figure(), {{"_gbps", ""}, {"_us", ""}, {"_", " "}}),
          absl::StrCat(text(drift.before()), " -> ", text(drift.after())),
          absl::StrFormat("%+.1f%%", 100 * (drift.after() / drift.before() - 1))};
}

}  // namespace railcheck
