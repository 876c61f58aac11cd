#ifndef RAILCHECK_CONTROLLER_SERVER_METRICS_RUN_METRICS_H_
#define RAILCHECK_CONTROLLER_SERVER_METRICS_RUN_METRICS_H_

#include <map>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "controller/server/metrics/sheet.h"
#include "controller/store/store.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// What the runs that have ended add up to. It reads each stored run once.
class RunMetrics {
 public:
  absl::Status Update(Store& store);

  void AddRuns(MetricSheet& sheet) const;
  void AddSweeps(const v1::ControllerStatus& status, MetricSheet& sheet) const;

 private:
  struct OfProfile {
    std::map<std::string, int> verdicts;
    v1::RunSummary last;
    double passed = 0;
  };
  struct OfSweep {
    v1::RunSummary last;
    double succeeded = 0;
  };

  void Count(const v1::RunSummary& run);

  RunNumber read_up_to_ = 0;
  std::set<RunNumber> counted_;  // Beyond that: a queued run can be cancelled before its turn.
  std::map<std::string, OfProfile> profiles_;
  std::map<std::string, OfSweep> sweeps_;
  std::map<std::string, std::pair<v1::WorkloadResult, double>> workloads_;  // With when it ended.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_METRICS_RUN_METRICS_H_
