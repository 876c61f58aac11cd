#include "controller/results/comparison.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/status_macros.h"
#include "common/units.h"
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
    if (cables.Overlaps(is[finding.kind])) continue;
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

}  // namespace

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
