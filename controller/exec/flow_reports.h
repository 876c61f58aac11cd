#ifndef RAILCHECK_CONTROLLER_EXEC_FLOW_REPORTS_H_
#define RAILCHECK_CONTROLLER_EXEC_FLOW_REPORTS_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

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

// What one end said of a flow. It is copied out as a report arrives, while that is in the cache.
struct EndReport {
  bool has_result = false;
  bool payload_missing = false;
  bool has_idle_queue_pair = false;
  bool has_samples = false;
  float payload_bps = 0;
  LatencyFigures latency;
  std::optional<uint32_t> sequence_errors;  // These four are of its port.
  std::optional<uint32_t> timeouts;
  std::optional<uint32_t> out_of_sequence;
  std::vector<v1::CounterDeltas::Member> members;
  std::unique_ptr<v1::Problem> problem;

  // Each replaces what the last one of its kind said.
  void Take(const v1::FlowResult& result);
  void Take(const v1::CounterDeltas& counters);
};

// Every queue pair completed a write, and yet the target found part of its buffer unwritten.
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
