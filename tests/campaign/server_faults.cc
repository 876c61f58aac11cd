#include "tests/campaign/server_faults.h"

#include <map>
#include <string>

#include "sim/servers/server_kind.h"

namespace railcheck {

ServerSight SightOf(int server) {
  using Kind = sim::Fault::Kind;
  const std::map<std::string, ServerSight> sights = {
      {"bluefield3",
       {.unseen = {Kind::kHotOptic, Kind::kSwap},
        .indirect = {Kind::kDimOptic, Kind::kNoPfc, Kind::kWrongDscp}}},
      {"thor2", {.pins_paths = false}},
      {"pollara", {.unseen = {Kind::kHighBer}, .indirect = {Kind::kNoPfc, Kind::kWrongDscp}}},
      {"e810", {.unseen = {Kind::kHighBer}}},
      {"mlx5-vf",
       {.unseen = {Kind::kPcieErrors, Kind::kHighBer, Kind::kDimOptic, Kind::kHotOptic,
                   Kind::kSwap},
        .indirect = {Kind::kNarrowPcie, Kind::kAcs, Kind::kNoPfc, Kind::kWrongDscp,
                     Kind::kCrcErrors}}},
      {"socket-direct", {.pins_paths = false}}};
  const auto found = sights.find(sim::kServerModels[server].name);
  return found == sights.end() ? ServerSight() : found->second;
}

void LeaveOutUnseen(const ServerSight& sight, std::vector<sim::Fault>& faults) {
  std::erase_if(faults, [&](const sim::Fault& fault) { return sight.unseen.contains(fault.kind); });
}

}  // namespace railcheck
