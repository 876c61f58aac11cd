#ifndef RAILCHECK_SIM_TURN_REPORTS_H_
#define RAILCHECK_SIM_TURN_REPORTS_H_

#include <cstdint>
#include <vector>

#include "railcheck/v1/agent.pb.h"
#include "sim/chance.h"
#include "sim/turn.h"

namespace railcheck::sim {

// One host's part in a turn.
struct Cast {
  struct Role {
    uint32_t flow = 0;
    uint32_t connection = 0;
    int attempt = kNone;  // If its initiator has begun it.
    bool initiator = false;
  };
  uint32_t round = 0;
  uint32_t turn = 0;
  std::vector<Role> roles;
  std::vector<PortId> ports;  // Those that report counters, in order.
  double seconds = 0;         // The turn's duration, or less if it was stopped.
};

// `share` is how much of the turn the host has run.
v1::TurnReport FinalReport(const Network& network, const Cast& cast, const TurnResult& turn,
                           double share);

// For a timetable's turn whose order came too late.
v1::TurnReport MissedReport(const v1::Start& order);

// The time that an interim report covers. Call for them in order of time.
struct Interval {
  double from = 0;
  double to = 0;
  double turn_seconds = 0;
};
v1::TurnReport InterimReport(const Network& network, const Cast& cast, const Interval& interval,
                             TurnResult& turn, Chance& chance);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_TURN_REPORTS_H_
