#ifndef RAILCHECK_CONTROLLER_STAGES_FIGURES_H_
#define RAILCHECK_CONTROLLER_STAGES_FIGURES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "controller/model/finding.h"
#include "controller/model/round.h"
#include "controller/topology/fabric.h"
#include "controller/topology/part_names.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// The arithmetic and the phrases that workloads share.

using Figures = google::protobuf::Map<std::string, double>;

// 1 if all are equal, and 1/n if one has everything.
double JainIndex(const std::vector<double>& values);
double Median(std::vector<double> values);

// The highest mean at which `seen` events or fewer still come one time in twenty.
double UpperBound95(double seen);

// The time of one step of a ring is `alpha_seconds` + bytes / `beta_bytes_per_second`.
struct StepModel {
  double alpha_seconds = 0;
  double beta_bytes_per_second = 0;  // 0 if the sizes do not show it.
};
struct StepTime {
  double bytes = 0;
  double seconds = 0;
};
// Least squares of the relative errors, so that the small sizes count as much as the large.
StepModel FitSteps(const std::vector<StepTime>& steps);

// Lowers or raises a figure, or sets it if it is absent.
void KeepLeast(Figures& figures, const std::string& name, double value);
void KeepMost(Figures& figures, const std::string& name, double value);

std::string Percent(double share);                                      // "93%"
std::string ExactPercent(double share);                                 // Of a limit: "92.5%"
std::string Arrow(const Fabric& fabric, const Connection& connection);  // "gpu1/0 -> gpu2/0"
std::string TimeOfDay(int64_t unix_ms);                                 // RFC 3339, in UTC.
}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_FIGURES_H_
