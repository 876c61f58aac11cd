#ifndef RAILCHECK_TESTS_CAMPAIGN_SCORE_H_
#define RAILCHECK_TESTS_CAMPAIGN_SCORE_H_

#include <array>
#include <map>
#include <string>
#include <vector>

#include "controller/topology/fabric.h"
#include "railcheck/v1/report.pb.h"
#include "sim/fault.h"
#include "tests/campaign/scenarios.h"

namespace railcheck {

struct Tally {
  int found = 0;
  int missed = 0;
  int hidden = 0;
  int false_findings = 0;  // Counted under the fault that the finding claims.

  double precision() const {
    return found / static_cast<double>(std::max(1, found + false_findings));
  }
  double recall() const { return found / static_cast<double>(std::max(1, found + missed)); }
  void Add(const Tally& other);
};

struct Score {
  std::array<Tally, std::size(kFaultNames)> by_kind;
  std::map<std::string, Tally> by_check;
  int faulty_runs = 0;
  int healthy_runs = 0;
  int healthy_runs_not_passed = 0;
  int faulty_runs_passed = 0;
  int misdiagnosed = 0;  // The right part, under another kind of fault.
  std::vector<std::string> mistakes;

  Tally Total() const;  // Of `by_kind`.
  Tally AuditTotal() const;
  void Add(const Score& other);
};

// Matches failing findings to faults, one to one. A finding's suspects must hold the fault's part,
// and beside it only parts that no probe could clear.
Score ScoreReport(const Fabric& fabric, const std::vector<sim::Fault>& faults,
                  const v1::Report& report);

// Simulates and scores each draw, on every core.
std::vector<Score> RunDraws(const std::vector<Draw>& draws);

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CAMPAIGN_SCORE_H_
