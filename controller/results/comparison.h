#ifndef RAILCHECK_CONTROLLER_RESULTS_COMPARISON_H_
#define RAILCHECK_CONTROLLER_RESULTS_COMPARISON_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/table.h"
#include "controller/results/hardware.h"
#include "controller/results/stored_run.h"
#include "railcheck/v1/details.pb.h"
#include "railcheck/v1/upkeep.pb.h"

namespace railcheck {

// What changed from one run to another (docs/on-call.md). Each comes last, after the runs that
// it combines.
v1::RunDiff DiffOf(const std::vector<StoredRun>& a, const std::vector<StoredRun>& b);

// What has become known since some run.
struct LaterResults {
  // Runs are added the newest first. `alike` is whether its figures can be compared with that
  // run's.
  void Add(const StoredRun& run, bool alike);

  std::set<std::string> runs;  // All since, whether or not they were added.
  v1::OpenFindings open;
  StoredRun newest;                              // Without a fabric if none was added.
  std::set<std::string> tested;                  // Ports, by their names as parts.
  std::map<std::string, v1::PortSummary> ports;  // The latest that can be compared, with its run.
  HardwareList hardware;
};

// What changed from a run to each part's latest result, and to the findings that are open now.
v1::RunDiff DiffSince(const std::vector<StoredRun>& chain, const LaterResults& later);

// Whether the two profiles' figures for a port can be compared.
bool ProbedAlike(const v1::Profile& a, const v1::Profile& b);

// The figures that got worse by more than the noise, the worst first.
std::vector<v1::RunDiff::Drift> DriftsBetween(const v1::Report& before, const v1::Report& after);

// The part, the figure, both values and the change.
TableRow DriftRow(const v1::RunDiff::Drift& drift);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_COMPARISON_H_
