#ifndef RAILCHECK_TESTS_CAMPAIGN_SCENARIOS_H_
#define RAILCHECK_TESTS_CAMPAIGN_SCENARIOS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "controller/topology/fabric.h"
#include "sim/fabric_maker.h"
#include "sim/fault.h"

namespace railcheck {

// One simulated run of a campaign, before its faults are drawn.
struct Draw {
  std::string family;
  sim::Shape shape;
  std::string profile;
  bool healthy = false;
  uint64_t seed = 0;
};

// The whole campaign. Every choice follows from `seed`.
std::vector<Draw> CampaignDraws(uint64_t seed);

// From 1 to 40 faults on distinct parts; on a small fabric, at most one for every six cables.
// Then some for the host audit.
std::vector<sim::Fault> DrawFaults(const Fabric& fabric, uint64_t seed);

// As an entry of a faults file.
std::string FaultText(const Fabric& fabric, const sim::Fault& fault);

inline constexpr const char* kFaultNames[] = {"slow", "loss", "blackhole", "mtu", "down", "delay"};

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CAMPAIGN_SCENARIOS_H_
