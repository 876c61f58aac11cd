#include "controller/ops/open_findings.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "absl/strings/match.h"
#include "common/timestamp.h"
#include "controller/model/skipped_checks.h"
#include "controller/results/coverage.h"
#include "controller/results/stored_run.h"
#include "controller/stages/patterns.h"
#include "controller/topology/scope.h"

namespace railcheck {

namespace {

using Identity = std::tuple<std::string, std::string, std::string, std::string>;

Identity IdentityOf(const v1::OpenFinding& open) {
  const auto& checks = open.finding().checks();
  return {open.source(), open.part(), open.finding().kind(), checks.empty() ? "" : checks[0]};
}

// A probe's suspects are alternatives. Every other finding holds for each of its parts.
bool ListsAlternatives(const v1::ReportFinding& finding) {
  return finding.checks().empty() && finding.kind() != "regression" &&
         !std::ranges::all_of(finding.suspects(), [](const std::string& part) {
           return absl::StartsWith(part, "host:") || absl::StartsWith(part, "gpu:");
         });
}

// One for each suspect, copied from `blank`.
void AddEntries(v1::ReportFinding finding, v1::OpenFinding blank,
                std::map<Identity, v1::OpenFinding>& entries) {
  const auto suspects = finding.suspects();
  const bool alternatives = ListsAlternatives(finding);
  for (const std::string& part : suspects) {
    if (!alternatives) {
      finding.clear_suspects();
      finding.add_suspects(part);
    }
    blank.set_part(part);
    *blank.mutable_finding() = finding;
    entries.emplace(IdentityOf(blank), blank);
  }
}

// A fault of this part for certain, then one that may be another part's, then a warning.
int GravityOf(const v1::OpenFinding& open) {
  if (!IsFault(open.finding())) return 0;
  return open.finding().suspects_size() == 1 ? 2 : 1;
}

// Keeps those that are not `over`, unless they are found again. These keep their age.
void Merge(std::map<Identity, v1::OpenFinding> found,
           const std::function<bool(const v1::OpenFinding&)>& over, v1::OpenFindings& open) {
  for (v1::OpenFinding& old : *open.mutable_findings()) {
    const auto again = found.find(IdentityOf(old));
    if (again == found.end()) {
      if (!over(old)) found.emplace(IdentityOf(old), std::move(old));
    } else if (GravityOf(old) > GravityOf(again->second) && !over(old)) {
      again->second = std::move(old);
    } else {
      again->second.set_since(old.since());
    }
  }
  open.clear_findings();
  for (const bool fails : {true, false}) {
    for (const auto& [identity, entry] : found) {
      if ((entry.finding().severity() == "fail") == fails) *open.add_findings() = entry;
    }
  }
}

// All that a run on the whole fabric would test.
Cables TestableCables(const Fabric& fabric) {
  const absl::StatusOr<Scope> scope = Scope::Select(fabric, "", "");
  if (!scope.ok()) return {};
  const std::vector<PortId> ports = scope->AllPorts();
  const std::vector<UplinkId> uplinks = UplinksInScope(fabric, *scope);
  return {{ports.begin(), ports.end()}, {uplinks.begin(), uplinks.end()}};
}

// The entry's finding for its own part alone, without the checks that the fabric file turns off.
v1::ReportFinding AsItApplies(const Fabric& fabric, const v1::OpenFinding& open) {
  v1::ReportFinding own = open.finding();
  own.clear_suspects();
  own.add_suspects(open.part());
  own.clear_checks();
  for (const std::string& check : open.finding().checks()) {
    if (!IsSkipped(fabric.spec(), check)) own.add_checks(check);
  }
  return own;
}

}  // namespace

void EnterRun(const Fabric& fabric, const v1::Report& report, absl::Time now,
              v1::OpenFindings& open) {
  std::map<Identity, v1::OpenFinding> found;
  for (const v1::ReportFinding& finding : report.findings()) {
    const bool is_own = !finding.has_run() || finding.run() == report.run();
    const bool is_settled = report.state() == kFinished || IsFault(finding);
    // Whether an agent is there is known at all times, and every large run has a few odd results.
    const bool is_passing = absl::StartsWith(finding.kind(), "agent_") ||
                            (finding.kind() == "transient" && !IsFault(finding));
    if (!is_own || !is_settled || is_passing) continue;
    v1::OpenFinding blank;
    blank.set_source(kFromRun);
    blank.set_run(report.run());
    blank.set_pattern(FindingFrom(fabric, finding, report).pattern);
    blank.set_since(Timestamp(now));
    AddEntries(finding, std::move(blank), found);
  }
  std::set<std::string> earlier;
  for (const v1::EarlierRun& run : report.earlier_runs()) earlier.insert(run.run());
  const Coverage coverage = Coverage::Of(fabric, report, earlier);
  std::optional<Cables> testable;
  Merge(
      std::move(found),
      [&](const v1::OpenFinding& old) {
        if (old.source() != kFromRun) return false;
        const Finding own = FindingFrom(fabric, AsItApplies(fabric, old), old.pattern());
        if (own.checks.empty() && !old.finding().checks().empty()) return true;
        if (IsHostTestName(own.pattern) && coverage.Skips(own)) return true;
        if (own.kind == "regression" && !report.has_baseline()) return false;
        if (coverage.Skips(own) || !coverage.Ends(own)) return false;
        // A retest takes all that the run before took of the part, or else keeps the finding.
        if (earlier.contains(old.run()) && own.fails)
          return std::ranges::none_of(report.findings(), [&](const v1::ReportFinding& kept) {
            return IsFault(kept) && kept.kind() == own.kind && old.part().starts_with("switch:") &&
                   std::ranges::count(kept.suspects(), old.part()) > 0;
          });
        if (!testable) testable = TestableCables(fabric);
        return coverage.Includes(own, *testable);
      },
      open);
}

void EnterWatch(const std::vector<v1::ReportFinding>& findings, absl::Time now,
                v1::OpenFindings& open) {
  v1::OpenFinding blank;
  blank.set_source(kFromWatch);
  blank.set_since(Timestamp(now));
  std::map<Identity, v1::OpenFinding> found;
  for (const v1::ReportFinding& finding : findings) AddEntries(finding, blank, found);
  Merge(
      std::move(found), [](const v1::OpenFinding& old) { return old.source() == kFromWatch; },
      open);
}

std::vector<v1::ReportFinding> OfTheWatch(const v1::OpenFindings& open) {
  std::vector<v1::ReportFinding> findings;
  for (const v1::OpenFinding& entry : open.findings()) {
    if (entry.source() == kFromWatch && entry.part() == entry.finding().suspects(0))
      findings.push_back(entry.finding());
  }
  return findings;
}

}  // namespace railcheck
