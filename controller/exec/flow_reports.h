#ifndef RAILCHECK_CONTROLLER_EXEC_FLOW_REPORTS_H_
#define RAILCHECK_CONTROLLER_EXEC_FLOW_REPORTS_H_

#include <string>

#include "controller/model/measurement.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// Why a connection or a flow did not work, and at which end that arose.
struct Setback {
  v1::Outcome outcome = v1::OUTCOME_OK;
  End end = End::kSource;
  std::string detail;

  bool ok() const { return outcome == v1::OUTCOME_OK; }

  // Keeps whichever tells more: one end's own trouble explains the stall that the other end saw.
  void Add(v1::Outcome other, End at, const std::string& other_detail = "");
  void Add(const v1::Problem& problem, End at);
};

// What one end said of a flow. Null where it said nothing.
struct EndReport {
  const v1::FlowResult* result = nullptr;
  const v1::CounterDeltas* counters = nullptr;
};

// Every queue pair completed a write, and yet the target found part of its buffer unwritten.
// Requires both results.
bool LacksPayload(const EndReport& src, const EndReport& dst);

// Joins the two ends' accounts of a flow, and adds their problems to `setback`. Requires both
// results.
Measurement JoinReports(v1::Probe probe, const EndReport& src, const EndReport& dst,
                        Setback& setback);

// Adds what one end of a workload's flow said, in an interim report or its last.
void AddToStory(v1::Probe probe, const v1::FlowResult& said, End end, bool interim,
                v1::FlowStory& story);

// A rate that held steady needs no samples, which keeps a soak of days small.
bool TellsNothing(const v1::FlowStory& story);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_FLOW_REPORTS_H_
