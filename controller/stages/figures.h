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

// Lowers or raises a figure, or sets it if it is absent.
void KeepLeast(Figures& figures, const std::string& name, double value);
void KeepMost(Figures& figures, const std::string& name, double value);

std::string Percent(double share);                                      // "93%"
std::string ExactPercent(double share);                                 // Of a limit: "92.5%"
std::string Arrow(const Fabric& fabric, const Connection& connection);  // "gpu1/0 -> gpu2/0"
std::string TimeOfDay(int64_t unix_ms);                                 // RFC 3339, in UTC.
}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_FIGURES_H_
