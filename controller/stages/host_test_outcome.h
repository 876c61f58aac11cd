#ifndef RAILCHECK_CONTROLLER_STAGES_HOST_TEST_OUTCOME_H_
#define RAILCHECK_CONTROLLER_STAGES_HOST_TEST_OUTCOME_H_

#include <set>
#include <string>
#include <vector>

#include "controller/model/observation.h"
#include "controller/stages/figures.h"
#include "controller/stages/host_roster.h"
#include "controller/stages/workload.h"

namespace railcheck {

// Something wrong that a host test saw, with the kind of its finding.
struct HostDefect {
  std::string kind;
  Observation seen;
};

// What a host test has come to.
struct HostTestOutcome {
  std::vector<HostDefect> defects;
  HostGaps gaps;
  std::set<HostId> tested;  // Less any that has a gap.
  bool spoiled = false;     // A fault that has a finding of its own kept it from passing.

  void AddGaps(const HostGaps& more, const std::string& prefix = "");
  // Of the hosts that have a result. Without the rest of the fabric, such a one could pass with a
  // fault that its likes would show.
  void AddHostsWithoutLikes(const WorkloadContext& context, const HostRoster& roster,
                            const std::set<HostId>& measured, const std::string& prefix = "");

  // Many hosts with one defect have a common cause, and share a finding. Borrowed hosts take
  // part as likes, but are neither tested nor gaps.
  WorkloadOutcome Conclude(const WorkloadContext& context, v1::WorkloadResult result) const;
};

// The least that a rate may be, and what says so.
struct RateFloor {
  double bps = 0;
  std::string source;

  void Raise(double share, double of_bps, const char* of_what);
  void RaiseToContract(double contract_bps, const char* key);
  // "31.2 GB/s (limit 44 GB/s: 85% of like hosts')".
  std::string Against(double measured_bps) const;
};

// "while copying to the host: DETAIL".
std::string TroubleText(const v1::HostTestResult& result);

// A test that went wrong, and then did not.
HostDefect TransientDefect(const WorkloadContext& context, std::vector<Part> parts,
                           const std::string& trouble);

// Sets NAME_gbps and NAME_gbyte_per_s.
void SetBothRates(Figures& figures, const std::string& name, double bps);

// For Pattern::why_not.
const char* WhySkipped(const Fabric& fabric, const Scope& scope, const v1::Stage& stage);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_HOST_TEST_OUTCOME_H_
