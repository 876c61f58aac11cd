#ifndef RAILCHECK_CONTROLLER_PATHS_TRACE_PLAN_H_
#define RAILCHECK_CONTROLLER_PATHS_TRACE_PLAN_H_

#include <vector>

#include "absl/time/time.h"
#include "controller/model/trace.h"
#include "controller/topology/fabric.h"

// How much is traced, and how fast.
namespace railcheck {

// Labels for each link or pair of two leaves (whichever are more): at first, then each time, and at
// most.
inline constexpr int kFirstLabels = 4;
inline constexpr int kMoreLabels = 2;
inline constexpr int kMostLabels = 14;

inline constexpr double kTraceHeadroom = 1.1;  // Hashing is not quite even.

absl::Duration AnswerTimeout(const v1::Stage& stage);

// How many of the traces end at the busiest switch, if they all end at `hop` and hashing is even.
double BusiestAnswers(const Fabric& fabric, const std::vector<FlowKey>& keys, int hop);

// What tracing takes before `rounds` that load these uplinks, on average.
double TracingSeconds(const Fabric& fabric, const v1::Stage& stage,
                      const std::vector<UplinkId>& uplinks, int rounds);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_PATHS_TRACE_PLAN_H_
