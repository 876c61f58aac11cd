#include "controller/stages/reload_test.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "controller/paths/round_builder.h"
#include "controller/stages/workload.h"

namespace railcheck {
namespace {

constexpr double kShortestReload = 5;  // Seconds.
constexpr double kLongestReload = 30;
constexpr int kMostReloadRounds = 3;

PortId NearestFreeSender(const Fabric& fabric, PortId port, const std::vector<PortId>& free) {
  PortId best = kNone;
  for (const PortId other : free) {
    if (other == port || !fabric.CanReach(other, port)) continue;
    if (best == kNone || fabric.UplinkHops(other, port) < fabric.UplinkHops(best, port))
      best = other;
  }
  return best;
}

}  // namespace

ReloadTest::ReloadTest(const Fabric& fabric, const std::set<PortId>& ports,
                       const std::vector<PortId>& partners, double run_seconds, uint64_t seed)
    : seconds_(std::clamp(std::ceil(run_seconds), kShortestReload, kLongestReload)) {
  std::vector<PortId> waiting(ports.begin(), ports.end());
  for (int i = 0; i < kMostReloadRounds; ++i) {
    Round round{.workload = v1::WorkloadRound()};
    round.workload->set_duration_us(static_cast<uint64_t>(seconds_ * 1e6));
    round.workload->set_host_memory(true);
    std::vector<PortId> free = partners;
    for (const PortId port : std::exchange(waiting, {})) {
      const PortId sender = NearestFreeSender(fabric, port, free);
      if (sender == kNone) {
        waiting.push_back(port);
        continue;
      }
      std::erase(free, sender);
      const int index = static_cast<int>(round.connections.size());
      round.connections.push_back(Connect(fabric, sender, port, seed));
      round.flows.push_back({.connection = index,
                             .probe = v1::PROBE_WRITE_BW,
                             .offered_bps = RouteRate(fabric, round.connections.back()),
                             .shared = true,
                             .test = index});
    }
    if (!round.flows.empty()) rounds_.push_back(std::move(round));
  }
}

Step ReloadTest::Next() {
  if (readings_ > 0 && !rounds_.empty()) return TakeRound(rounds_);
  return {.reads_hosts = readings_ < 2};
}

void ReloadTest::Fold(const RoundResult& result) {
  for (size_t i = 0; i < result.round.flows.size(); ++i) {
    if (result.measurements[i].outcome == v1::OUTCOME_OK)
      loaded_.insert(result.round.ConnectionOf(result.round.flows[i]).dst);
  }
}

void ReloadTest::NoteReadings(const v1::Readings& readings) {
  ++readings_;
  for (const v1::Readings::Port& reading : readings.ports()) {
    const auto port = static_cast<PortId>(reading.port());
    if (!loaded_.contains(port)) continue;
    for (const std::string name : {"uncorrected_blocks", "symbol_errors", "crc_errors"}) {
      if (!reading.rises().contains(name)) continue;
      LinkReload& reload = reloads_[port];
      reload = {seconds_, std::max(reload.errors, reading.rises().at(name))};
    }
  }
}

}  // namespace railcheck
