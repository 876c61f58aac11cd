#include "controller/stages/timing.h"

#include <set>

#include "controller/stages/shapes.h"
#include "controller/stages/uplink_planner.h"

namespace railcheck {
namespace {

// A workload's round is set up when the last is over.
constexpr double kRoundOverheadSeconds = 0.05;
constexpr double kReadingSeconds = 0.1;

// First fit, as the workloads pack them.
int RoundsOfIncasts(const std::vector<Incast>& incasts) {
  std::vector<std::set<PortId>> rounds;
  for (const Incast& incast : incasts) {
    const std::vector<PortId> ports = incast.Ports();
    auto round = std::find_if(rounds.begin(), rounds.end(), [&](const std::set<PortId>& busy) {
      return std::none_of(ports.begin(), ports.end(),
                          [&](PortId port) { return busy.contains(port); });
    });
    if (round == rounds.end()) round = rounds.emplace(rounds.end());
    round->insert(ports.begin(), ports.end());
  }
  return rounds.size();
}

StageEstimate Rounds(int rounds, double seconds_each) {
  return {.rounds = rounds, .seconds = rounds * (seconds_each + kRoundOverheadSeconds)};
}

}  // namespace

const char* WhyNotApplicable(const Fabric& fabric, const Scope& scope, const v1::Stage& stage) {
  const std::vector<PortId> ports = scope.AllPorts();
  switch (stage.pattern()) {
    case v1::PATTERN_BISECTION:
      if (scope.subject_hosts().size() == 1) return "a run on one host leaves the uplinks alone";
      if (!Halves(fabric, ports).empty()) return nullptr;
      return HasUnknownUplinks(fabric, scope) ? "no cabling file names the leaves and their uplinks"
                                              : "no uplink lies between the ports";
    case v1::PATTERN_INCAST:
      return Incasts(fabric, ports, Senders(stage)).empty() ? "no port can be reached by two others"
                                                            : nullptr;
    case v1::PATTERN_ISOLATION:
      if (fabric.spec().tenants().empty()) return "the fabric file has no `tenants`";
      return ForbiddenPairs(fabric, ports).empty() ? "the hosts are all of one tenant" : nullptr;
    case v1::PATTERN_FRONTEND:
      return fabric.spec().has_frontend() ? nullptr : "the fabric file has no `frontend`";
    default:
      return nullptr;
  }
}

StageEstimate EstimateWorkload(const Fabric& fabric, const Scope& scope, const v1::Stage& stage) {
  if (WhyNotApplicable(fabric, scope, stage) != nullptr) return {};
  const double probe = stage.probe().duration_us() / 1e6;
  const double load = LoadMicros(stage) / 1e6;
  switch (stage.pattern()) {
    case v1::PATTERN_ALLREDUCE:
      return Rounds(4, (RingMicros(stage) / 1e6 + load + 2 * probe) / 4);
    case v1::PATTERN_BISECTION:
      return Rounds(4, probe);
    case v1::PATTERN_INCAST:
      return Rounds(RoundsOfIncasts(Incasts(fabric, scope.AllPorts(), Senders(stage))),
                    2 * load + kReadingSeconds);
    case v1::PATTERN_SOAK: {
      const int rounds =
          (LengthMicros(stage) + SoakRoundMicros(stage) - 1) / SoakRoundMicros(stage);
      return Rounds(rounds, LengthMicros(stage) / 1e6 / rounds);
    }
    case v1::PATTERN_FAILOVER:
      return Rounds(1, LengthMicros(stage) / 1e6);
    case v1::PATTERN_ISOLATION:
      return Rounds(2, (probe + load) / 2);
    case v1::PATTERN_FRONTEND:
      return Rounds(scope.AllHosts().size() > 2 ? 4 : 2, FrontendMicros(stage) / 1e6);
    case v1::PATTERN_PROBE:
      return Rounds(8, 2 * probe);
    default:
      return Rounds(1, load);
  }
}

}  // namespace railcheck
