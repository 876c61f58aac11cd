#ifndef RAILCHECK_TESTS_CAMPAIGN_SCORE_H_
#define RAILCHECK_TESTS_CAMPAIGN_SCORE_H_

#include <array>
#include <map>
#include <string>
#include <vector>

#include "controller/topology/fabric.h"
#include "railcheck/v1/report.pb.h"
#include "sim/fault.h"
#include "sim/simulation.h"
#include "tests/campaign/scenarios.h"
#include "tests/campaign/server_faults.h"

namespace railcheck {

struct Counts {
  int found = 0;
  int missed = 0;
  int hidden = 0;          // No probe could have named them.
  int false_findings = 0;  // Counted under the fault that the finding claims.

  double precision() const {
    return found / static_cast<double>(std::max(1, found + false_findings));
  }
  double recall() const { return found / static_cast<double>(std::max(1, found + missed)); }
  void Add(const Counts& other);
};

struct Score {
  std::array<Counts, std::size(kFaultNames)> by_kind;
  std::map<std::string, Counts> by_check;
  int faulty_runs = 0;
  int healthy_runs = 0;
  int healthy_runs_failed = 0;
  int healthy_runs_incomplete = 0;  // Other than for uplinks that can be tested only as a group.
  int faulty_runs_passed = 0;
  int faulty_parts_passed = 0;
  int misdiagnosed = 0;  // The right part under another kind: both missed and false.
  std::vector<std::string> mistakes;

  Counts Total() const;  // Of `by_kind`.
  Counts AuditTotal() const;
  int WrongVerdicts() const {
    return healthy_runs_failed + healthy_runs_incomplete + faulty_runs_passed + faulty_parts_passed;
  }
  void Add(const Score& other);
};

// Matches failing findings to faults, one to one. A finding's suspects must hold the fault's part,
// and beside it only parts that no probe could clear; and its kind must be the fault's. `sight`
// says where less will do.
Score ScoreReport(const Fabric& fabric, const std::vector<sim::Fault>& faults,
                  const v1::Report& report, const ServerSight& sight = {});

sim::Scenario ScenarioOf(const Draw& draw);

// Simulates and scores each draw, on every core.
std::vector<Score> RunDraws(const std::vector<Draw>& draws);

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CAMPAIGN_SCORE_H_
