#ifndef RAILCHECK_CONTROLLER_MODEL_STEP_H_
#define RAILCHECK_CONTROLLER_MODEL_STEP_H_

#include <optional>
#include <vector>

#include "controller/model/round.h"
#include "controller/model/switch_access.h"
#include "controller/model/trace.h"
#include "railcheck/v1/host_test.pb.h"

namespace railcheck {

struct HostTestOrder {
  HostId host = kNone;
  v1::HostTest test;
};

// Hosts that run one test together, as the ranks of a collective do.
using TestGroup = std::vector<HostTestOrder>;

// What a planner wants done next: paths traced, a round run, the hosts or switches read, host tests
// run, or a pause. None of them means that it is finished.
struct Step {
  std::vector<FlowKey> traces;
  std::optional<Round> round;
  bool reads_hosts = false;
  std::optional<SwitchOrder> reads_switches;
  bool pauses = false;  // For long enough that agents which lost their streams are back.
  std::vector<TestGroup> host_tests;

  bool finished() const {
    return traces.empty() && !round.has_value() && !reads_hosts && !reads_switches && !pauses &&
           host_tests.empty();
  }
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_STEP_H_
