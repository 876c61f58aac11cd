#ifndef RAILCHECK_TESTS_CAMPAIGN_ROUTING_SCENARIOS_H_
#define RAILCHECK_TESTS_CAMPAIGN_ROUTING_SCENARIOS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "sim/simulation.h"

namespace railcheck {

// One run on a cabling sheet without addresses, whose fabric file says nothing of the switches.
struct RoutingOutcome {
  std::string description;  // Its switches, its shape and its fault.
  bool faulty = false;
  bool provable = false;  // Its switches are read, or a flow can be pinned to each of its links.
  std::string verdict;
  bool named = false;                 // The fault's link alone, with its kind.
  std::vector<std::string> findings;  // The failing ones.
  std::vector<std::string> blamed;    // Failing findings that do not include the fault's part.

  // What is wrong whatever the share of faults that may go unnamed, or "".
  std::string Error() const;
};

// Scenario `number` takes the 12 kinds of switch in turn. Every sixth of each kind is healthy, and
// the others have one faulty uplink.
RoutingOutcome RunRoutingScenario(uint64_t seed, int number, bool with_access);

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CAMPAIGN_ROUTING_SCENARIOS_H_
