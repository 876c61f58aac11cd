#ifndef RAILCHECK_CONTROLLER_MODEL_MEASUREMENT_H_
#define RAILCHECK_CONTROLLER_MODEL_MEASUREMENT_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/names.h"
#include "controller/model/grade.h"
#include "controller/model/ids.h"
#include "controller/model/round.h"
#include "railcheck/v1/probe.pb.h"

namespace railcheck {

struct LatencyFigures {
  uint32_t min_ns = 0;
  uint32_t p50_ns = 0;
  uint32_t p99_ns = 0;
  uint32_t p999_ns = 0;
  uint32_t max_ns = 0;

  friend bool operator==(const LatencyFigures&, const LatencyFigures&) = default;
};

// The end of a connection that a problem arose at.
enum class End : uint8_t { kSource, kDestination, kBoth };

// What became of one flow. Nothing here is a judgement.
struct Measurement {
  v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;
  End end = End::kSource;
  bool ipv6 = false;
  bool vlan = false;
  bool loss_known = false;  // An end could read its loss counters. For bandwidth probes only.
  uint32_t sequence_errors = 0;
  uint32_t timeouts = 0;
  float payload_bps = 0;
  LatencyFigures latency;

  friend bool operator==(const Measurement&, const Measurement&) = default;
};

// Whether the probe ran, well or badly, and so says something about the fabric.
constexpr bool WasMeasured(v1::Outcome outcome) {
  return outcome >= v1::OUTCOME_OK && outcome <= v1::OUTCOME_NEIGHBOUR_UNRESOLVED;
}

constexpr bool IsSetUpProblem(v1::Outcome outcome) {
  return outcome >= v1::OUTCOME_NO_DEVICE && outcome <= v1::OUTCOME_NO_GPU_MEMORY;
}

// Whether a probe lacked only an agent that had been there, and may come back or catch up.
constexpr bool MayBeMadeUp(v1::Outcome outcome) {
  return outcome == v1::OUTCOME_AGENT_LOST || outcome == v1::OUTCOME_NO_REPORT ||
         outcome == v1::OUTCOME_MISSED_TURN;
}

// What one end of a connection settled on.
struct PortSetUp {
  PortId port = kNone;
  uint32_t mtu = 0;
  uint32_t read_depth = 0;
  uint32_t inline_bytes = 0;
  uint32_t gid_index = 0;

  friend bool operator==(const PortSetUp&, const PortSetUp&) = default;
};

// What each member of a bond carried in the direction of a flow's payload, during its turn.
struct MemberLoad {
  int flow = 0;
  PortId port = kNone;
  std::vector<uint64_t> bytes;

  friend bool operator==(const MemberLoad&, const MemberLoad&) = default;
};

// How many reliable connections were made, and on how many of them both NICs agreed on ECE.
struct EceUse {
  uint64_t connections = 0;
  uint64_t agreed = 0;

  friend bool operator==(const EceUse&, const EceUse&) = default;
};

struct RoundResult {
  Round round;
  std::vector<Measurement> measurements;  // One for each flow.
  std::vector<Grade> grades;              // The same, once the round has been graded.
  std::map<int, std::string> details;     // By flow: the cause of a problem, in plain words.
  std::vector<PortSetUp> set_ups;         // For the ports that connected for the first time.
  std::vector<MemberLoad> member_loads;   // In retests only.
  std::vector<uint32_t>
      contact_ms;  // Two for each connection: how long each end took to resolve. Or none.
  std::map<int, v1::FlowStory> stories;  // By flow; in workloads only, as the time is.
  int64_t began_unix_ms = 0;             // When its last turn began.
  EceUse ece;

  v1::FlowStory StoryOf(int flow) const {
    const auto found = stories.find(flow);
    return found == stories.end() ? v1::FlowStory() : found->second;
  }

  // What went wrong with the flow, or "".
  std::string TroubleOf(int flow) const {
    if (measurements[flow].outcome == v1::OUTCOME_OK) return "";
    return details.contains(flow) ? details.at(flow) : OutcomeName(measurements[flow].outcome);
  }

  std::string DetailOf(int flow) const {
    const auto found = details.find(flow);
    return found == details.end() ? "" : found->second;
  }

  friend bool operator==(const RoundResult&, const RoundResult&) = default;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_MEASUREMENT_H_
