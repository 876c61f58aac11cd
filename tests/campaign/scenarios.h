#ifndef RAILCHECK_TESTS_CAMPAIGN_SCENARIOS_H_
#define RAILCHECK_TESTS_CAMPAIGN_SCENARIOS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "controller/topology/fabric.h"
#include "controller/topology/scope.h"
#include "sim/fabric_maker.h"
#include "sim/fault.h"

namespace railcheck {

// One simulated run of a campaign, before its faults are drawn.
struct Draw {
  int number = 0;
  std::string family;
  sim::Shape shape;
  std::string profile;
  std::string hosts;  // A selection, or empty.
  bool healthy = false;
  uint64_t seed = 0;
  int server = 0;                // Among sim::kServerModels.
  bool has_host_faults = false;  // Of GPUs, NCCL or storage, whether or not it is `healthy`.
};

// The whole campaign: 500 or more healthy runs, and as many faulty ones. Every choice follows from
// `seed`.
std::vector<Draw> CampaignDraws(uint64_t seed);

// The same faults on small fabrics whose switches are read, for each model of server in turn.
std::vector<Draw> ServerDraws(uint64_t seed);

// From 1 to 40 faults on distinct parts of the scope; on a small fabric, at most one for every six
// cables. Then, on a whole fabric without bonds, some for the host audit.
std::vector<sim::Fault> DrawFaults(const Fabric& fabric, const Scope& scope, uint64_t seed);

// Whether the fabric lets a probe be sent over one chosen uplink.
bool CanPinUplinks(const v1::FabricSpec& spec);

// As an entry of a faults file.
std::string FaultText(const Fabric& fabric, const sim::Fault& fault);

inline constexpr const char* kFaultNames[] = {"slow", "loss", "blackhole", "mtu", "down", "delay"};

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CAMPAIGN_SCENARIOS_H_
