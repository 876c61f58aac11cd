#include "tests/campaign/score.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "controller/topology/part_names.h"
#include "sim/simulation.h"
#include "tests/campaign/audit_faults.h"
#include "tests/campaign/oracle.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

namespace {

using sim::Fault;

Fault::Kind ClaimOf(const v1::ReportFinding& finding) {
  const std::map<std::string, Fault::Kind> claims = {{"low_bandwidth", Fault::Kind::kSlow},
                                                     {"packet_loss", Fault::Kind::kLoss},
                                                     {"path_mtu", Fault::Kind::kMtu},
                                                     {"link_down", Fault::Kind::kDown},
                                                     {"high_latency", Fault::Kind::kDelay}};
  return claims.contains(finding.kind()) ? claims.at(finding.kind()) : Fault::Kind::kBlackHole;
}

// From the hosts, an uplink that is down is simply one that nothing crosses.
bool IsRightKind(const v1::ReportFinding& finding, const Fault& fault) {
  return ClaimOf(finding) == fault.kind ||
         (fault.kind == Fault::Kind::kDown && ClaimOf(finding) == Fault::Kind::kBlackHole);
}

bool Names(const Fabric& fabric, const Oracle& oracle, const v1::ReportFinding& finding,
           const Fault& fault) {
  bool holds_part = false;
  for (const std::string& name : finding.suspects()) {
    const std::optional<Part> suspect = FindPart(fabric, name);
    holds_part |= suspect == fault.part;
    if (suspect != fault.part && (!suspect.has_value() || oracle.CanBeCleared(*suspect)))
      return false;
  }
  return holds_part;
}

// The faults that touch traffic. Those of the network come first in a draw, and keep their places.
std::vector<Fault> AsSeenByProbes(std::vector<Fault> faults) {
  for (Fault& fault : faults) {
    if (fault.kind == Fault::Kind::kNarrowPcie)
      fault = {.part = fault.part, .kind = Fault::Kind::kSlow, .factor = 0.51};
    if (fault.kind == Fault::Kind::kCrcErrors)
      fault = {.part = fault.part, .kind = Fault::Kind::kLoss, .rate = sim::kDamagedShare};
  }
  std::erase_if(faults, [](const Fault& fault) { return fault.shows_in_facts(); });
  return faults;
}

Score RunDraw(const Draw& draw) {
  sim::Scenario scenario{.built = MadeFabric(draw.shape), .seed = draw.seed};
  const Fabric fabric(scenario.built);
  if (!draw.healthy) scenario.faults = DrawFaults(fabric, draw.seed);
  scenario.request.set_profile(draw.profile);
  const v1::Report report = sim::Simulate(scenario).value().report;
  const Fabric built(sim::Miswired(scenario.built, scenario.faults));
  return ScoreReport(built, scenario.faults, report);
}

}  // namespace

void Tally::Add(const Tally& other) {
  found += other.found;
  missed += other.missed;
  hidden += other.hidden;
  false_findings += other.false_findings;
}

Tally Score::Total() const {
  Tally total;
  for (const Tally& tally : by_kind) total.Add(tally);
  return total;
}

Tally Score::AuditTotal() const {
  Tally total;
  for (const auto& [check, tally] : by_check) total.Add(tally);
  return total;
}

void Score::Add(const Score& other) {
  for (const auto& [check, tally] : other.by_check) by_check[check].Add(tally);
  for (size_t i = 0; i < by_kind.size(); ++i) by_kind[i].Add(other.by_kind[i]);
  faulty_runs += other.faulty_runs;
  healthy_runs += other.healthy_runs;
  healthy_runs_not_passed += other.healthy_runs_not_passed;
  faulty_runs_passed += other.faulty_runs_passed;
  misdiagnosed += other.misdiagnosed;
  mistakes.insert(mistakes.end(), other.mistakes.begin(), other.mistakes.end());
}

Score ScoreReport(const Fabric& fabric, const std::vector<Fault>& faults,
                  const v1::Report& report) {
  const std::vector<Fault> on_links = AsSeenByProbes(faults);
  const Oracle oracle(fabric, on_links);
  Score score;
  ++(faults.empty() ? score.healthy_runs : score.faulty_runs);
  if (faults.empty() != (report.verdict() == "pass")) {
    ++(faults.empty() ? score.healthy_runs_not_passed : score.faulty_runs_passed);
    score.mistakes.push_back(absl::StrCat("verdict: ", report.headline()));
  }
  std::vector<const v1::ReportFinding*> unmatched;
  for (const v1::ReportFinding& finding : report.findings()) unmatched.push_back(&finding);
  ScoreAudit(fabric, faults, unmatched, score);
  std::erase_if(unmatched,
                [](const v1::ReportFinding* finding) { return finding->severity() != "fail"; });
  // Hidden faults go last, so that they take no finding that a visible one could have.
  for (const bool hidden : {false, true}) {
    for (size_t i = 0; i < faults.size(); ++i) {
      if (faults[i].shows_in_facts()) continue;
      const Fault& fault = on_links[i];
      if (oracle.IsHidden(fault) != hidden) continue;
      const auto match = std::find_if(
          unmatched.begin(), unmatched.end(),
          [&](const v1::ReportFinding* finding) { return Names(fabric, oracle, *finding, fault); });
      Tally& tally = score.by_kind[static_cast<int>(fault.kind)];
      ++(hidden ? tally.hidden : match == unmatched.end() ? tally.missed : tally.found);
      if (match == unmatched.end()) {
        if (!hidden) score.mistakes.push_back("missed: " + FaultText(fabric, fault));
        continue;
      }
      if (!hidden && !IsRightKind(**match, fault)) ++score.misdiagnosed;
      unmatched.erase(match);
    }
  }
  for (const v1::ReportFinding* finding : unmatched) {
    ++score.by_kind[static_cast<int>(ClaimOf(*finding))].false_findings;
    score.mistakes.push_back(
        absl::StrCat("false: ", finding->kind(), " ", absl::StrJoin(finding->suspects(), ",")));
  }
  return score;
}

std::vector<Score> RunDraws(const std::vector<Draw>& draws) {
  std::vector<Score> scores(draws.size());
  std::atomic<size_t> next = 0;
  std::vector<std::thread> workers(std::clamp(std::thread::hardware_concurrency(), 1U, 4U));
  for (std::thread& worker : workers) {
    worker = std::thread([&] {
      for (size_t i = next++; i < draws.size(); i = next++) scores[i] = RunDraw(draws[i]);
    });
  }
  for (std::thread& worker : workers) worker.join();
  return scores;
}

}  // namespace railcheck
