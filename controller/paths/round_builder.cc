#include "controller/paths/round_builder.h"

#include <algorithm>
#include <utility>

#include "controller/paths/pcie_load.h"
#include "controller/paths/uplink_load.h"

namespace railcheck {
namespace {

PortId LastPort(const Round& round) {
  PortId last = 0;
  for (const Connection& connection : round.connections) {
    last = std::max({last, connection.src, connection.dst});
  }
  return last;
}

// Appends `flows`, in turns from `first_turn` on that share no port. Returns the next free turn.
int AppendLatencyTurns(const std::vector<Flow>& flows, int cap, int first_turn, Round& round) {
  const size_t ports = LastPort(round) + 1;
  std::vector<int> flow_from(ports, kNone);
  for (int i = 0; i < std::ssize(flows); ++i) flow_from[round.ConnectionOf(flows[i]).src] = i;

  // A matrix round is made of cycles. First fit along each cycle needs two turns, or three if its
  // length is odd.
  std::vector<std::vector<Flow>> turns;
  std::vector<std::vector<bool>> busy;
  std::vector<bool> placed(flows.size());
  for (int start = 0; start < std::ssize(flows); ++start) {
    for (int i = start; i != kNone && !placed[i];) {
      const Connection& connection = round.ConnectionOf(flows[i]);
      size_t turn = 0;
      while (turn < turns.size() && (busy[turn][connection.src] || busy[turn][connection.dst])) {
        ++turn;
      }
      if (turn == turns.size()) {
        turns.emplace_back();
        busy.emplace_back(ports);
      }
      busy[turn][connection.src] = busy[turn][connection.dst] = placed[i] = true;
      turns[turn].push_back(flows[i]);
      i = flow_from[connection.dst];
    }
  }

  int next_turn = first_turn;
  for (const std::vector<Flow>& turn : turns) {
    for (int i = 0; i < std::ssize(turn); ++i) {
      if (i == 0 || (cap > 0 && i % cap == 0)) ++next_turn;
      round.flows.emplace_back(turn[i]).turn = next_turn - 1;
    }
  }
  return next_turn;
}

// By pair. Those that shared PCIe links let run together are thinned among themselves.
std::vector<int> LoadTurns(const Fabric& fabric, const Pairs& pairs,
                           const v1::ProbeSettings& settings, double share) {
  PcieTurns pcie(fabric, settings.gpu_memory());
  std::vector<std::vector<int>> together;
  for (int i = 0; i < std::ssize(pairs); ++i) {
    const size_t set = pcie.Place({pairs[i].first, pairs[i].second});
    if (set == together.size()) together.emplace_back();
    together[set].push_back(i);
  }
  std::vector<int> turns(pairs.size());
  int first = 0;
  for (const std::vector<int>& members : together) {
    Pairs some;
    some.reserve(members.size());
    for (const int i : members) some.push_back(pairs[i]);
    const std::vector<int> own =
        share > 0 ? ThinnedTurns(fabric, some, share) : std::vector<int>(some.size());
    for (size_t i = 0; i < members.size(); ++i) turns[members[i]] = first + own[i];
    first += *std::ranges::max_element(own) + 1;
  }
  return turns;
}

}  // namespace

Connection Connect(const Fabric& fabric, PortId src, PortId dst, uint64_t seed) {
  const uint64_t hash = Mix(seed, PairKey(src, dst));
  const int members = std::max(fabric.port(src).members, fabric.port(dst).members);
  // Between two bonds, each member needs several queue pairs to each of the other's. With fewer,
  // uneven hashing leaves some members idle part of the time.
  const int queue_pairs = members > 1 ? std::min(8 * members * members, 256) : 0;
  return {src, dst, FlowLabel(hash), FlowLabel(hash >> 32), members > 1, queue_pairs};
}

double RouteRate(const Fabric& fabric, const Connection& connection) {
  const Port& src = fabric.port(connection.src);
  const Port& dst = fabric.port(connection.dst);
  const bool by_known_uplinks = fabric.UplinkHops(connection.src, connection.dst) > 0;
  if (connection.spread && by_known_uplinks) return std::min(src.rate_bps, dst.rate_bps);
  const double planned = fabric.FlowRate(connection.src, connection.dst);
  if (connection.spread) return planned;
  return std::min({planned, src.rate_bps / src.members, dst.rate_bps / dst.members,
                   by_known_uplinks ? fabric.spec().uplink_bps() : planned});
}

bool NeedsPacing(const Fabric& fabric, const Connection& connection, double offered_bps) {
  return offered_bps < kFullLoad * std::min(fabric.port(connection.src).rate_bps,
                                            fabric.port(connection.dst).rate_bps);
}

void AssignTurns(int max_parallel_latency, Round& round) {
  const std::vector<Flow> all = std::exchange(round.flows, {});
  round.flows.reserve(all.size());
  int turn = 0;
  for (const v1::Probe probe : kProbes) {
    std::vector<Flow> flows;
    std::ranges::copy_if(all, std::back_inserter(flows),
                         [&](const Flow& flow) { return flow.probe == probe; });
    if (flows.empty()) continue;
    if (IsBandwidth(probe)) {
      std::ranges::stable_sort(flows, {}, &Flow::turn);
      for (size_t i = 0; i < flows.size(); ++i) {
        if (i > 0 && flows[i].turn != flows[i - 1].turn) ++turn;
        round.flows.emplace_back(flows[i]).turn = turn;
      }
      ++turn;
    } else {
      turn = AppendLatencyTurns(flows, max_parallel_latency, turn, round);
    }
  }
}

Round ScreeningRound(const Fabric& fabric, const Pairs& pairs, ProbeSet probes,
                     const v1::ProbeSettings& settings, uint64_t seed, Thinning thinning) {
  Round round;
  const std::vector<int> turns = LoadTurns(fabric, pairs, settings, thinning.share);
  std::vector<Path> paths;
  paths.reserve(pairs.size());
  std::vector<std::vector<int>> flows_by_turn;
  for (size_t i = 0; i < pairs.size(); ++i) {
    while (turns[i] >= std::ssize(flows_by_turn)) flows_by_turn.emplace_back(fabric.link_count());
    for (const LinkId link :
         paths.emplace_back(fabric.UntracedPath(pairs[i].first, pairs[i].second)))
      ++flows_by_turn[turns[i]][link];
  }
  round.connections.reserve(pairs.size());
  round.flows.reserve(pairs.size() * kProbes.size());
  for (int i = 0; i < std::ssize(pairs); ++i) {
    const auto [src, dst] = pairs[i];
    Connection& connection = round.connections.emplace_back(Connect(fabric, src, dst, seed));
    const Path& path = paths[i];
    const std::vector<int>& flows_on = flows_by_turn[turns[i]];
    const bool shared = std::ranges::any_of(path, [&](LinkId link) { return flows_on[link] > 1; });
    if (shared && thinning.labels > 0 && probes.HasBandwidth() &&
        !fabric.RoutesAdaptively(src, dst)) {
      connection.spread = true;
      connection.queue_pairs = std::max<int>(
          {connection.queue_pairs, thinning.labels, static_cast<int>(settings.queue_pairs())});
    }
    for (const v1::Probe probe : kProbes) {
      if (!probes.Has(probe)) continue;
      Flow& flow = round.flows.emplace_back(Flow{.connection = i, .probe = probe});
      if (!IsBandwidth(probe)) continue;
      flow.turn = turns[i];
      flow.offered_bps = fabric.FlowRate(src, dst);
      flow.duplex =
          flows_on[Fabric::Opposite(path.front())] + flows_on[Fabric::Opposite(path.back())] > 0;
      flow.shared = shared;
    }
  }
  AssignTurns(settings.max_parallel_latency(), round);
  return round;
}

std::vector<int> FirstFreeRounds(const Fabric& fabric, const Pairs& pairs) {
  std::vector<std::vector<bool>> busy(2 * fabric.ports().size());  // By link and round.
  std::vector<size_t> first_free(busy.size());
  const auto is_busy = [&](LinkId link, size_t round) {
    return round < busy[link].size() && busy[link][round];
  };
  std::vector<int> rounds;
  rounds.reserve(pairs.size());
  for (const auto& [src, dst] : pairs) {
    const LinkId out = Fabric::Sending(src);
    const LinkId in = Fabric::Receiving(dst);
    size_t round = std::max(first_free[out], first_free[in]);
    while (is_busy(out, round) || is_busy(in, round)) ++round;
    rounds.push_back(static_cast<int>(round));
    for (const LinkId link : {out, in}) {
      busy[link].resize(std::max(busy[link].size(), round + 1));
      busy[link][round] = true;
      while (is_busy(link, first_free[link])) ++first_free[link];
    }
  }
  return rounds;
}

}  // namespace railcheck
