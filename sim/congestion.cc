#include "sim/congestion.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "sim/fair_share.h"

namespace railcheck::sim {

namespace {

using Capacity = std::function<double(WireId)>;
using Kind = Fault::Kind;

constexpr double kOverload = 1.1;  // Times its capacity, that an incast's senders offer a wire.
constexpr double kFull = 0.99;
constexpr double kCnpsPerMark = 0.25;

// Several ports that together overload the wire to one port.
struct Incast {
  PortId target = kNone;
  std::vector<int> subflows;
  std::set<PortId> senders;
  double bps = 0;
};

// How a fabric copes with an incast.
struct Regime {
  double queue_seconds = 0;
  double marked = 0;  // Shares of the packets.
  double lost = 0;
  double goodput = 1;
  double pauses_per_second = 0;  // To each port that is held up.
};

Regime RegimeOf(const Network& network, const Incast& incast) {
  const SwitchId leaf = network.fabric().port(incast.target).leaf;
  const auto has = [&](Kind kind) {
    return network.SwitchHas(leaf, kind) || network.Has(incast.target, kind) ||
           std::any_of(incast.senders.begin(), incast.senders.end(),
                       [&](PortId sender) { return network.Has(sender, kind); });
  };
  const bool no_ecn = has(Kind::kNoEcn);
  const bool late_ecn = has(Kind::kLateEcn);
  const bool overflows = no_ecn || late_ecn;
  // The switch marks whatever the NICs make of it.
  const double marked = network.SwitchHas(leaf, Kind::kNoEcn) ? 0 : late_ecn ? 0.005 : 0.02;
  const bool lossless = network.fabric().spec().qos().lossless();
  // Nothing pauses a port that is on another priority.
  if (lossless ? has(Kind::kNoPfc) || has(Kind::kWrongDscp) : overflows)
    return {.queue_seconds = 40e-6, .marked = marked, .lost = 1e-3, .goodput = 0.6};
  if (no_ecn) return {.queue_seconds = 400e-6, .marked = marked, .pauses_per_second = 20'000};
  if (overflows) return {.queue_seconds = 100e-6, .marked = marked, .pauses_per_second = 5'000};
  return {.queue_seconds = 8e-6, .marked = marked, .lost = lossless ? 0 : 1e-5};
}

void ShareFairly(const Capacity& capacity, std::vector<Subflow>& subflows) {
  std::vector<Demand> demands;
  demands.reserve(subflows.size());
  std::deque<Course> longer;
  for (const Subflow& subflow : subflows) {
    demands.push_back({&subflow.course, subflow.most_bps});
    if (subflow.pcie.empty()) continue;
    Course& course = longer.emplace_back(subflow.course);
    course.insert(course.end(), subflow.pcie.begin(), subflow.pcie.end());
    demands.back().course = &course;
  }
  const std::vector<double> rates = FairRates(demands, capacity);
  for (size_t i = 0; i < subflows.size(); ++i) subflows[i].bps = rates[i];
}

// The PCIe links that subflows cross: in each one's `pcie`, by turns its sender's and its target's.
class PcieLoads {
 public:
  PcieLoads(const Capacity& capacity, const std::vector<Subflow>& subflows) : capacity_(capacity) {
    for (const Subflow& subflow : subflows) {
      if (subflow.bps == 0) continue;
      for (const Crossing& crossing : subflow.pcie) {
        links_[crossing.wire].queue_pairs +=
            crossing.share * static_cast<double>(subflow.queue_pairs);
        links_[crossing.wire].bps += crossing.share * subflow.bps;
      }
    }
  }

  // The most that its sender can fetch for it.
  double FetchedBps(const Subflow& subflow) const {
    if (subflow.pcie.empty()) return kNever;
    const WireId link = subflow.pcie.front().wire;
    return capacity_(link) * subflow.queue_pairs / links_.at(link).queue_pairs;
  }

  // Such a target pauses its switch port, whose queue then fills as that of a slower wire would.
  bool HoldsUpTarget(const Subflow& subflow) const {
    if (subflow.pcie.empty()) return false;
    const WireId link = subflow.pcie.back().wire;
    return links_.at(link).bps >= kFull * capacity_(link);
  }

 private:
  struct Link {
    double queue_pairs = 0;
    double bps = 0;
  };

  const Capacity& capacity_;
  absl::flat_hash_map<WireId, Link> links_;
};

bool AnyWireHasSeveralSenders(const Network& network, const std::vector<Subflow>& subflows) {
  std::vector<PortId> senders(network.wires().size(), kNone);  // By the wire to a target.
  return std::ranges::any_of(subflows, [&](const Subflow& subflow) {
    if (subflow.bps == 0) return false;
    const PortId other = std::exchange(senders[subflow.course.back().wire], subflow.src);
    return other != kNone && other != subflow.src;
  });
}

// A sender divides its wire among its queue pairs, so an all-to-all overloads nobody.
std::map<WireId, Incast> FindIncasts(const Capacity& capacity,
                                     const std::vector<Subflow>& subflows) {
  struct Load {
    double queue_pairs = 0;  // Of a sender's wire. The rest is of a target's.
    PortId sender = kNone;
    bool several = false;
    double offered_bps = 0;
    double bps = 0;
  };
  absl::flat_hash_map<WireId, Load> loads;
  for (const Subflow& subflow : subflows) {
    if (subflow.bps == 0) continue;
    loads[subflow.course.front().wire].queue_pairs += subflow.queue_pairs;
    Load& load = loads[subflow.course.back().wire];
    load.several |= load.sender != kNone && load.sender != subflow.src;
    load.sender = subflow.src;
    load.bps += subflow.bps;
  }
  std::map<WireId, Incast> incasts;
  const PcieLoads pcie(capacity, subflows);
  for (const Subflow& subflow : subflows) {
    if (subflow.bps == 0) continue;
    const WireId first = subflow.course.front().wire;
    const double share = subflow.queue_pairs / loads.at(first).queue_pairs;
    loads.at(subflow.course.back().wire).offered_bps +=
        std::min({subflow.most_bps, share * capacity(first), pcie.FetchedBps(subflow)});
  }
  for (int i = 0; i < std::ssize(subflows); ++i) {
    if (subflows[i].bps == 0) continue;
    const WireId last = subflows[i].course.back().wire;
    const Load& load = loads.at(last);
    const double room = pcie.HoldsUpTarget(subflows[i]) ? load.bps : capacity(last);
    if (!load.several || load.offered_bps < kOverload * room || load.bps < kFull * room) continue;
    Incast& incast = incasts[last];
    incast.target = subflows[i].dst;
    incast.subflows.push_back(i);
    incast.senders.insert(subflows[i].src);
    incast.bps = load.bps;
  }
  return incasts;
}

// A pause stops a whole uplink, so all that leaves the senders' leaves goes at the senders' pace.
// Returns whether any other subflow is held up.
bool SpreadPauses(Turn& turn, const Phase& phase, const std::map<WireId, Incast>& incasts,
                  std::vector<Subflow>& subflows) {
  struct Hold {
    double bps = kNever;
    double pauses_per_second = 0;
  };
  const Fabric& fabric = turn.network.fabric();
  absl::flat_hash_map<SwitchId, Hold> holds;
  absl::flat_hash_map<PortId, double> paused;
  absl::flat_hash_set<int> causes;
  for (const auto& [wire, incast] : incasts) {
    const double pauses = RegimeOf(turn.network, incast).pauses_per_second;
    if (pauses == 0) continue;
    for (const int index : incast.subflows) {
      const Subflow& subflow = subflows[index];
      causes.insert(index);
      paused[subflow.src] = std::max(paused[subflow.src], pauses);
      if (subflow.course.size() <= 2) continue;
      Hold& hold = holds[fabric.port(subflow.src).leaf];
      hold.bps = std::min(hold.bps, incast.bps / static_cast<double>(incast.senders.size()));
      hold.pauses_per_second = std::max(hold.pauses_per_second, pauses);
    }
  }
  bool spread = false;
  for (int i = 0; !holds.empty() && i < std::ssize(subflows); ++i) {
    Subflow& subflow = subflows[i];
    const auto hold = holds.find(fabric.port(subflow.src).leaf);
    if (hold == holds.end() || subflow.bps == 0 || subflow.course.size() <= 2 || causes.contains(i))
      continue;
    const double share = 1.0 * subflow.queue_pairs / turn.attempts[subflow.attempt].queue_pairs;
    subflow.most_bps = std::min(subflow.most_bps, share * hold->second.bps);
    paused[subflow.src] = std::max(paused[subflow.src], hold->second.pauses_per_second);
    spread = true;
  }
  for (const auto& [port, pauses] : paused)
    turn.result.counters[port].pause_received += pauses * phase.seconds();
  return spread;
}

// The share of its rate that a congested flow has over the middle half of the turn, where agents
// measure it.
double ShareWhileSettling(const TurnSettings& settings) {
  const double settle = settings.nics.settle_seconds;
  const auto lost_by = [&](double time) {
    const double rising = std::min(time, settle);
    return rising / 2 - rising * rising / (4 * settle);
  };
  return 1 - (lost_by(0.75 * settings.seconds) - lost_by(0.25 * settings.seconds)) /
                 (settings.seconds / 2);
}

// Flows on fixed paths queue only where a wire is overfilled. Spread ones collide before that.
void SlowUnsettledFlows(const Turn& turn, const Capacity& capacity,
                        std::vector<Subflow>& subflows) {
  constexpr double kOverfilled = 0.9999;
  constexpr double kColliding = 0.9;
  struct Load {
    PortId sender = kNone;
    bool several = false;
    double bps = 0;
  };
  std::vector<Load> loads(turn.network.wires().size());
  for (const Subflow& subflow : subflows) {
    if (subflow.bps == 0) continue;
    for (const Crossing& crossing : subflow.course) {
      Load& load = loads[crossing.wire];
      load.several |= load.sender != kNone && load.sender != subflow.src;
      load.sender = subflow.src;
      load.bps += crossing.share * subflow.bps;
    }
  }
  const double share = ShareWhileSettling(turn.settings);
  for (Subflow& subflow : subflows) {
    const double full = turn.attempts[subflow.attempt].spread ? kColliding : kOverfilled;
    const auto is_congested = [&](const Crossing& crossing) {
      const Load& load = loads[crossing.wire];
      return load.several && load.bps >= full * capacity(crossing.wire);
    };
    if (std::ranges::any_of(subflow.course, is_congested)) subflow.bps *= share;
  }
}

}  // namespace

void ShareWires(Turn& turn, Phase& phase, const Capacity& capacity,
                std::vector<Subflow>& subflows) {
  ShareFairly(capacity, subflows);
  const std::map<WireId, Incast> incasts = AnyWireHasSeveralSenders(turn.network, subflows)
                                               ? FindIncasts(capacity, subflows)
                                               : std::map<WireId, Incast>();
  if (SpreadPauses(turn, phase, incasts, subflows)) ShareFairly(capacity, subflows);
  if (turn.settings.nics.settle_seconds > 0) SlowUnsettledFlows(turn, capacity, subflows);
  for (const auto& [wire, incast] : incasts) {
    const Regime regime = RegimeOf(turn.network, incast);
    phase.queue_seconds[wire] = regime.queue_seconds;
    phase.overflows[wire] = regime.lost;
    for (const int index : incast.subflows) {
      Subflow& subflow = subflows[index];
      subflow.bps *= regime.goodput;
      subflow.overflow = regime.lost;
      const double packets = subflow.PacketsIn(phase.seconds());
      const double cnps =
          turn.network.Has(subflow.dst, Kind::kNoEcn) ? 0 : packets * regime.marked * kCnpsPerMark;
      if (!turn.network.Has(subflow.src, Kind::kNoEcn))
        turn.result.counters[subflow.src].cnp_handled += cnps;
      PortCounters& target = turn.result.counters[subflow.dst];
      target.ecn_marked += packets * regime.marked;
      target.cnp_sent += cnps;
      target.discards += packets * regime.lost;
      WireCounts& queue = turn.result.wires[wire];
      queue.marked += packets * regime.marked;
      queue.dropped += packets * regime.lost;
      turn.result.wires[subflow.course.front().wire].pauses +=
          regime.pauses_per_second * phase.seconds();
    }
  }
}

}  // namespace railcheck::sim
