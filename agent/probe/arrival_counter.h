#ifndef RAILCHECK_AGENT_PROBE_ARRIVAL_COUNTER_H_
#define RAILCHECK_AGENT_PROBE_ARRIVAL_COUNTER_H_

#include <cstdint>

#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// Counts the numbers that have arrived, and those that were skipped. No reported count ever falls:
// a late packet makes its loss good only if that has not been reported yet.
class ArrivalCounter {
 public:
  void Heard(uint64_t number);
  void Report(v1::WatchReport::Beat& report);

 private:
  uint64_t heard_up_to_ = 0;
  uint64_t lost_ = 0;
  uint64_t lost_full_ = 0;
  uint64_t unreported_ = 0;  // Bit n: the number n below the highest was skipped since the report.
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_ARRIVAL_COUNTER_H_
