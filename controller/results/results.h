#ifndef RAILCHECK_CONTROLLER_RESULTS_RESULTS_H_
#define RAILCHECK_CONTROLLER_RESULTS_RESULTS_H_

#include <map>
#include <vector>

#include "controller/results/coverage.h"

namespace railcheck {

// The version of the rules by which this program plans and judges. Raise it when the same journal
// could give other steps or conclusions.
inline constexpr uint32_t kJudgeVersion = 8;

// What a run has shown, before any verdict is given.
struct Results {
  v1::Report report;  // Without findings, ports and uplinks, and all that follows from them.
  Coverage coverage;
  std::vector<Finding> findings;            // Before any waiver.
  std::map<PortId, v1::PortSummary> ports;  // These two hold only figures.
  std::map<UplinkId, v1::UplinkSummary> uplinks;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_RESULTS_H_
