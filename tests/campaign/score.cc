#include "tests/campaign/score.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "controller/model/skipped_checks.h"
#include "controller/topology/part_names.h"
#include "sim/simulation.h"
#include "tests/campaign/audit_faults.h"
#include "tests/campaign/host_faults.h"
#include "tests/campaign/oracle.h"
#include "tests/campaign/server_faults.h"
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
  std::erase_if(faults, [](const Fault& fault) {
    return fault.shows_in_facts() || fault.is_of_host_tests();
  });
  return faults;
}

// To the oracle, a port that took no part is like one that is down.
void AddAbsentPorts(const Fabric& fabric, const v1::Report& report, std::vector<Fault>& faults) {
  std::set<std::pair<std::string, int>> present;
  for (const v1::PortSummary& port : report.ports()) present.emplace(port.host(), port.rail());
  for (PortId id = 0; id < std::ssize(fabric.ports()) && !present.empty(); ++id) {
    if (!present.contains({fabric.host(fabric.port(id).host).name, fabric.port(id).rail}))
      faults.push_back({.part = Part::Port(id), .kind = Fault::Kind::kDown});
  }
}

// Where no flow keeps to one uplink, the most that can be named is a switch whose links are bad.
bool NamesGroup(const Fabric& fabric, const v1::ReportFinding& finding, const Fault& fault) {
  Cables named;
  for (const std::string& suspect : finding.suspects()) named.Add(fabric, suspect);
  named.ports.clear();
  return named.Overlaps(CablesOf(fabric, {fault.part}));
}

bool IsSpine(const Fabric& fabric, const Part& part) {
  return part.kind == Part::Kind::kSwitch && fabric.node(part.index).tier > 0;
}

bool NamesSpines(const Fabric& fabric, const v1::ReportFinding& finding) {
  return std::ranges::any_of(finding.suspects(), [&](const std::string& name) {
    const std::optional<Part> suspect = FindPart(fabric, name);
    return suspect && IsSpine(fabric, *suspect);
  });
}

void ScoreVerdicts(const Fabric& fabric, const std::vector<Fault>& faults, const v1::Report& report,
                   Score& score) {
  const auto count = [&](bool is_wrong, int& wrong, const std::string& what) {
    if (!is_wrong) return;
    ++wrong;
    score.mistakes.push_back(absl::StrCat("verdict: ", what));
  };
  const bool is_pinned = fabric.uplinks().empty() || CanPinUplinks(fabric.spec());
  const bool accepts_groups = IsSkipped(fabric.spec(), kEachUplink);
  ++(faults.empty() ? score.healthy_runs : score.faulty_runs);
  if (faults.empty()) {
    const int gaps = is_pinned || accepts_groups ? 0 : 1;
    count(report.verdict() == "fail", score.healthy_runs_failed, report.headline());
    count(report.gaps_size() > gaps, score.healthy_runs_incomplete,
          absl::StrJoin(report.gaps(), " | "));
    count(report.gaps_size() < gaps, score.faulty_runs_passed, report.headline());
    return;
  }
  Cables faulty;
  for (const Fault& fault : faults) {
    // A switch's or a host's fault is its own, and not that of the cables on it.
    if (!fault.part.IsWhole() && !fault.is_of_host_tests()) faulty.Add(fabric, fault.part);
  }
  // `uplinks.each` accepts what only single uplinks would have shown.
  const bool may_pass = !is_pinned && accepts_groups &&
                        std::all_of(faults.begin(), faults.end(), [&](const Fault& fault) {
                          return CablesOf(fabric, {fault.part}).ports.empty();
                        });
  count(report.verdict() == "pass" && !may_pass, score.faulty_runs_passed, report.headline());
  const auto check = [&](const std::string& part, const std::string& verdict) {
    Cables cable;
    cable.Add(fabric, part);
    count(verdict == "pass" && cable.Overlaps(faulty), score.faulty_parts_passed, part + " passed");
  };
  for (const v1::PortSummary& port : report.ports())
    check(absl::StrCat("port:", port.host(), "/", port.rail()), port.verdict());
  for (const v1::UplinkSummary& uplink : report.uplinks()) check(uplink.part(), uplink.verdict());
}

Score RunDraw(const Draw& draw) {
  sim::Scenario scenario = ScenarioOf(draw);
  const v1::Report report = sim::Simulate(scenario).value().report;
  const Fabric built(sim::Miswired(scenario.built, scenario.faults));
  return ScoreReport(built, scenario.faults, report, SightOf(draw.server));
}

}  // namespace

sim::Scenario ScenarioOf(const Draw& draw) {
  sim::Scenario scenario{.built = MadeFabric(draw.shape),
                         .seed = draw.seed,
                         .server = sim::kServerModels[draw.server].kind};
  const Fabric fabric(scenario.built);
  if (!draw.healthy)
    scenario.faults = DrawFaults(fabric, Scope::Select(fabric, draw.hosts, "").value(), draw.seed);
  LeaveOutUnseen(SightOf(draw.server), scenario.faults);
  if (draw.has_host_faults) DrawHostFaults(fabric, draw.seed, scenario.faults);
  scenario.request.set_profile(draw.profile);
  scenario.request.set_hosts(draw.hosts);
  if (!draw.shape.addresses) scenario.switches.replies = sim::SwitchKind::Replies::kNone;
  return scenario;
}

void Counts::Add(const Counts& other) {
  found += other.found;
  missed += other.missed;
  hidden += other.hidden;
  false_findings += other.false_findings;
}

Counts Score::Total() const {
  Counts total;
  for (const Counts& counts : by_kind) total.Add(counts);
  return total;
}

Counts Score::AuditTotal() const {
  Counts total;
  for (const auto& [check, counts] : by_check) total.Add(counts);
  return total;
}

void Score::Add(const Score& other) {
  for (const auto& [check, counts] : other.by_check) by_check[check].Add(counts);
  for (size_t i = 0; i < by_kind.size(); ++i) by_kind[i].Add(other.by_kind[i]);
  faulty_runs += other.faulty_runs;
  healthy_runs += other.healthy_runs;
  healthy_runs_failed += other.healthy_runs_failed;
  healthy_runs_incomplete += other.healthy_runs_incomplete;
  faulty_parts_passed += other.faulty_parts_passed;
  faulty_runs_passed += other.faulty_runs_passed;
  misdiagnosed += other.misdiagnosed;
  mistakes.insert(mistakes.end(), other.mistakes.begin(), other.mistakes.end());
}

Score ScoreReport(const Fabric& fabric, const std::vector<Fault>& faults, const v1::Report& report,
                  const ServerSight& sight) {
  std::vector<Fault> on_links = AsSeenByProbes(faults);
  AddAbsentPorts(fabric, report, on_links);
  const Oracle oracle(fabric, on_links);
  Score score;
  ScoreVerdicts(fabric, faults, report, score);
  std::vector<const v1::ReportFinding*> unmatched;
  for (const v1::ReportFinding& finding : report.findings()) unmatched.push_back(&finding);
  ScoreHostTests(fabric, faults, unmatched, score);
  ScoreAudit(fabric, faults, sight.indirect, unmatched, score);
  std::erase_if(unmatched,
                [](const v1::ReportFinding* finding) { return finding->severity() != "fail"; });
  const auto is_late_in_group = [&](const Fault& fault) {
    return !sight.pins_paths && fault.kind == Fault::Kind::kDelay &&
           CablesOf(fabric, {fault.part}).ports.empty();
  };
  // Hidden faults go last, so that they take no finding that a visible one could have.
  for (const bool hidden : {false, true}) {
    for (size_t i = 0; i < faults.size(); ++i) {
      if (faults[i].shows_in_facts() || faults[i].is_of_host_tests() || is_late_in_group(faults[i]))
        continue;
      const Fault& fault = on_links[i];
      const bool is_in_group =
          !CanPinUplinks(fabric.spec()) && !CablesOf(fabric, {fault.part}).uplinks.empty();
      if ((is_in_group || oracle.IsHidden(fault)) != hidden) continue;
      Counts& counts = score.by_kind[static_cast<int>(fault.kind)];
      if (is_in_group)
        std::erase_if(unmatched, [&](const v1::ReportFinding* finding) {
          return NamesGroup(fabric, *finding, fault);
        });
      const auto match = std::find_if(
          unmatched.begin(), unmatched.end(),
          [&](const v1::ReportFinding* finding) { return Names(fabric, oracle, *finding, fault); });
      if (match != unmatched.end() && (hidden || IsRightKind(**match, fault))) {
        ++(hidden ? counts.hidden : counts.found);
        unmatched.erase(match);
        continue;
      }
      ++(hidden ? counts.hidden : counts.missed);
      if (match != unmatched.end()) ++score.misdiagnosed;
      if (!hidden) score.mistakes.push_back("missed: " + FaultText(fabric, fault));
    }
  }
  // Late links share their group's finding, and late spines one of their own.
  for (size_t i = 0; i < faults.size(); ++i) {
    if (!is_late_in_group(faults[i])) continue;
    const Fault& fault = on_links[i];
    const auto names_it = [&](const v1::ReportFinding& finding) {
      return finding.severity() == "fail" && IsRightKind(finding, fault) &&
             NamesGroup(fabric, finding, fault) &&
             NamesSpines(fabric, finding) == IsSpine(fabric, fault.part);
    };
    std::erase_if(unmatched, [&](const v1::ReportFinding* finding) { return names_it(*finding); });
    Counts& counts = score.by_kind[static_cast<int>(fault.kind)];
    if (std::any_of(report.findings().begin(), report.findings().end(), names_it)) {
      ++counts.found;
    } else if (oracle.IsHidden(fault)) {
      ++counts.hidden;
    } else {
      ++counts.missed;
      score.mistakes.push_back("missed: " + FaultText(fabric, fault));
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
