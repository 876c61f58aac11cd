#include "controller/diagnosis/routing_experiments.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "controller/model/wire.h"
#include "controller/paths/pcie_load.h"
#include "controller/paths/round_builder.h"
#include "controller/paths/trace_plan.h"

namespace railcheck {

namespace {

constexpr size_t kFewestKeys = 24;
constexpr size_t kKeysOfALeaf = 8;
constexpr double kCommonLinks = 8;   // That a sample's labels should have.
constexpr double kFewestLabels = 8;  // Of a pair. With fewer, chance may put them all on one link.
// In rates of the link: what a sample's flows offer, and what they carry if they are not on it.
constexpr double kOffered = 1.5;
constexpr double kOverfilled = 1.25;
constexpr double kFilled = 0.8;
constexpr double kUnsettled = 0.4;  // Of a full link, while congestion control still holds back.

using Crossings = std::map<LinkId, std::map<size_t, FlowKey>>;  // A key of each pair that has one.

// By leaf. Without cabling, each half of a rail stands for one.
std::vector<std::vector<PortId>> PortsByLeaf(const Fabric& fabric,
                                             const std::vector<PortId>& ports) {
  std::map<std::tuple<int, SwitchId, int, bool>, std::vector<PortId>> groups;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = fabric.port(ports[i]);
    const bool is_known = port.leaf != kNone;
    groups[{port.plane, port.leaf, is_known ? 0 : port.rail, !is_known && 2 * i >= ports.size()}]
        .push_back(ports[i]);
  }
  std::vector<std::vector<PortId>> leaves;
  leaves.reserve(groups.size());
  for (auto& [key, group] : groups) leaves.push_back(std::move(group));
  std::ranges::stable_sort(leaves,
                           [](const auto& a, const auto& b) { return a.size() > b.size(); });
  return leaves;
}

bool CanCross(const Fabric& fabric, const std::vector<PortId>& from,
              const std::vector<PortId>& to) {
  return fabric.UplinkHops(from.front(), to.front()) != 0 &&
         (fabric.CanReach(from.front(), to.back()) || fabric.CanReach(from.back(), to.front()));
}

// One flow keeps to one member of a bond.
double PinnedRate(const Fabric& fabric, const PortPair& pair) {
  const Port& src = fabric.port(pair.first);
  const Port& dst = fabric.port(pair.second);
  return std::min(src.rate_bps / src.members, dst.rate_bps / dst.members);
}

// Loss would also hit the packets that are sent again, and each of those takes a timeout.
bool ShowsReordering(const Measurement& measurement, double packets) {
  constexpr double kFarFewer = 10;
  const double gaps = measurement.sequence_errors;
  return measurement.outcome == v1::OUTCOME_OK && packets > gaps &&
         gaps * gaps / packets > kFarFewer * (measurement.timeouts + 1);
}

Crossings CrossingsOf(const Fabric& fabric, const PathCache& paths,
                      std::map<PortPair, std::vector<const Trace*>>& traces, const Pairs& sample) {
  Crossings crossings;
  for (size_t pair = 0; pair < sample.size(); ++pair) {
    for (const Trace* trace : traces[sample[pair]]) {
      const Path* path = paths.Find(trace->key);
      if (path == nullptr || paths.WaysAlong(*path) == 1) continue;
      // A miswired link can pass for the planned one beside it.
      const LinkId first = fabric.FindResponder(trace->hops.front()).inbound;
      if (first != kNone && first != (*path)[1]) continue;
      for (size_t hop = 1; hop + 1 < path->size(); ++hop)
        crossings[(*path)[hop]].emplace(pair, trace->key);
    }
  }
  std::erase_if(crossings, [&](const auto& crossing) {
    double offered = 0;
    for (const auto& [pair, key] : crossing.second) offered += PinnedRate(fabric, sample[pair]);
    return offered < kOffered * fabric.RateOf(crossing.first);
  });
  return crossings;
}

// For each of those pairs, the key whose links the others use least.
std::map<size_t, FlowKey> Apart(const PathCache& paths, std::map<size_t, FlowKey> keys) {
  std::map<LinkId, int> uses;
  const auto crowding = [&](const FlowKey& key) {
    int sum = 0;
    for (const LinkId link : *paths.Find(key)) sum += uses[link];
    return sum;
  };
  const auto count = [&](const FlowKey& key, int change) {
    for (const LinkId link : *paths.Find(key)) uses[link] += change;
  };
  // Any pair may be the only one that has another path.
  for (const auto& [pair, key] : keys) count(key, 1);
  for (auto& [pair, key] : keys) {
    count(key, -1);
    for (const FlowKey& other : paths.Between(key.src, key.dst)) {
      if (crowding(other) < crowding(key)) key = other;
    }
    count(key, 1);
  }
  return keys;
}

// Returns false if one is taken: two flows into one port would slow each other on any path.
bool TakeReceivers(const Pairs& sample, std::set<PortId>& taken) {
  if (std::ranges::any_of(sample,
                          [&](const PortPair& pair) { return taken.contains(pair.second); }))
    return false;
  for (const auto& [src, dst] : sample) taken.insert(dst);
  return true;
}

// By sample, in rates of the link.
std::map<int, double> LoadsOf(const Fabric& fabric, const v1::ProbeSettings& settings,
                              const RoundResult& result) {
  const double payload_bps =
      PayloadShare({settings.mtu(), settings.message_size()}) * fabric.spec().uplink_bps();
  std::map<int, double> loads;
  for (size_t i = 0; i < result.round.flows.size(); ++i) {
    if (const int sample = result.round.flows[i].test; sample != kNone)
      loads[sample] += result.measurements[i].payload_bps / payload_bps;
  }
  return loads;
}

// The experiments only have to tell one link's rate from more, so a long `duration` is cut short.
uint64_t ExperimentMicros(const Fabric& fabric) {
  constexpr double kAmpleMicros = 500'000;
  constexpr double kAmpleMessages = 96;
  const v1::ProbeSettings& settings = fabric.spec().probe();
  const double message_micros = 8e6 * settings.message_size() / fabric.spec().uplink_bps();
  return std::min<double>(settings.duration_us(),
                          std::max(kAmpleMicros, kAmpleMessages * message_micros));
}

bool IsReordered(const v1::ProbeSettings& settings, const Round& round, const Measurement& one) {
  const double packet_bits = 8.0 * std::min(settings.mtu(), settings.message_size());
  return ShowsReordering(one,
                         one.payload_bps * (round.DurationMicros(settings) / 1e6) / packet_bits);
}

SwitchId SourceLeaf(const Fabric& fabric, const Round& round, const Flow& flow) {
  return fabric.port(round.ConnectionOf(flow).src).leaf;
}

// What was seen of a leaf's flows is its own doing only if no switch above it has a choice of
// links. Otherwise it holds for every leaf that they serve.
void AddChoosers(const Fabric& fabric, SwitchId leaf, RoutingExperiments::Leaves& leaves) {
  if (leaf == kNone) return;
  std::vector<SwitchId> others;
  bool chooses_alone = true;
  for (SwitchId other = 0; other < std::ssize(fabric.switches()); ++other) {
    if (fabric.node(other).ports.empty() || fabric.Distance(leaf, other) <= 0) continue;
    others.push_back(other);
    for (const LinkId link : fabric.NextLinks(leaf, other)) {
      chooses_alone = chooses_alone && fabric.Distance(leaf, other) <= 2 &&
                      fabric.NextLinks(fabric.To(link), other).size() <= 1;
    }
  }
  leaves.insert(fabric.node(leaf).name);
  if (chooses_alone) return;
  for (const SwitchId other : others) leaves.insert(fabric.node(other).name);
}

}  // namespace

RoutingExperiments::RoutingExperiments(const Fabric& fabric, const std::vector<PortId>& ports,
                                       uint64_t seed)
    : seed_(seed) {
  std::vector<std::vector<PortId>> leaves = PortsByLeaf(fabric, ports);
  std::vector<bool> paired(leaves.size());
  for (size_t i = 0; i < leaves.size(); ++i) {
    // The odd leaf out only sends, to ports that are likely to be spare.
    for (size_t step = 1; step < 2 * leaves.size() && !paired[i]; ++step) {
      const size_t other = (i + step) % leaves.size();
      const bool is_odd = step > leaves.size();
      if (other == i || paired[other] != is_odd || !CanCross(fabric, leaves[i], leaves[other]))
        continue;
      paired[i] = paired[other] = true;
      if (is_odd) {
        AddSample(fabric, leaves[i], {leaves[other].rbegin(), leaves[other].rend()});
      } else {
        AddSample(fabric, leaves[i], leaves[other]);
        AddSample(fabric, leaves[other], leaves[i]);
      }
    }
  }
}

// One pair more than it takes, in case a port is slow.
void RoutingExperiments::AddSample(const Fabric& fabric, const std::vector<PortId>& senders,
                                   std::vector<PortId> receivers) {
  Pairs pairs;
  double offered = 0;
  PcieLoad pcie(fabric);
  for (const PortId src : senders) {
    const auto dst = std::ranges::find_if(receivers, [&](PortId port) {
      return fabric.CanReach(src, port) && pcie.Fits(src, port, PinnedRate(fabric, {src, port}));
    });
    if (dst == receivers.end()) continue;
    pcie.Add(src, *dst, PinnedRate(fabric, {src, *dst}));
    pairs.emplace_back(src, *dst);
    receivers.erase(dst);
    if (offered >= kOffered * fabric.spec().uplink_bps()) break;
    offered += PinnedRate(fabric, pairs.back());
  }
  if (!pairs.empty()) samples_.push_back(std::move(pairs));
}

int RoutingExperiments::turns() const {
  std::set<PortId> receivers;
  return std::ranges::all_of(samples_,
                             [&](const Pairs& sample) { return TakeReceivers(sample, receivers); })
             ? 1
             : 2;
}

Pairs RoutingExperiments::pairs() const {
  Pairs all;
  for (const Pairs& sample : samples_) all.insert(all.end(), sample.begin(), sample.end());
  return all;
}

std::vector<FlowKey> RoutingExperiments::KeysToRepeat(const Fabric& fabric, int variant) const {
  Pairs all = pairs();
  std::erase_if(all, [&](const PortPair& pair) {
    return fabric.UplinkHops(pair.first, pair.second) == kNone;
  });
  std::vector<FlowKey> keys;
  const size_t count = all.empty() ? 0 : std::max(kFewestKeys, kKeysOfALeaf * samples_.size());
  for (size_t i = 0; i < count; ++i) {
    const auto [src, dst] = all[i % all.size()];
    // Above the numbers that NICs hand out.
    const uint32_t queue_pair = variant == 0 ? 0 : 0xf00000 + Mix(seed_, i) % 0xf0000;
    keys.push_back({src, dst, FlowLabel(seed_ % kFlowLabels + i), queue_pair});
  }
  return keys;
}

std::vector<FlowKey> RoutingExperiments::KeysToScout(const Fabric& fabric) const {
  return Scouts(fabric, KeysToRepeat(fabric, 0), kFewestKeys);
}

std::vector<FlowKey> RoutingExperiments::Scouts(const Fabric& fabric,
                                                const std::vector<FlowKey>& keys, size_t count) {
  std::map<int, std::vector<FlowKey>> by_plane;
  for (const FlowKey& key : keys) by_plane[fabric.port(key.src).plane].push_back(key);
  std::vector<FlowKey> scouts;
  for (const auto& [plane, own] : by_plane) {
    const size_t taken = std::min(count, own.size());
    for (size_t i = 0; i < taken; ++i) scouts.push_back(own[i * own.size() / taken]);
  }
  return scouts;
}

// The far leaf is left out, since the address of its answer may depend on the way back.
RoutingExperiments::Leaves RoutingExperiments::Differing(const Fabric& fabric,
                                                         const std::vector<Trace>& first,
                                                         const std::vector<Trace>& second) {
  int compared = 0;
  int differed = 0;
  std::map<SwitchId, size_t> differed_from;
  bool one_leaf_differs = false;
  for (size_t i = 0; i < first.size(); ++i) {
    const size_t hops = std::min(first[i].hops.size(), second[i].hops.size());
    bool compares = false;
    bool differs = false;
    for (size_t hop = 0; hop + 1 < hops; ++hop) {
      if (first[i].hops[hop].empty() || second[i].hops[hop].empty()) continue;
      compares = true;
      differs |= first[i].hops[hop] != second[i].hops[hop];
    }
    compared += compares ? 1 : 0;
    differed += differs ? 1 : 0;
    if (differs)
      one_leaf_differs |= 2 * ++differed_from[fabric.port(first[i].key.src).leaf] >= kKeysOfALeaf;
  }
  Leaves leaves;
  if (!one_leaf_differs && (differed <= 1 || 8 * differed <= compared)) return leaves;
  for (const auto& [leaf, count] : differed_from) AddChoosers(fabric, leaf, leaves);
  return leaves;
}

HopsByPlane RoutingExperiments::AnsweringHops(const Fabric& fabric,
                                              const std::vector<Trace>& traces) {
  HopsByPlane most;
  std::set<int> whole;
  for (const Trace& trace : traces) {
    const int plane = fabric.port(trace.key.src).plane;
    int hops = trace.hops.size();
    while (hops > 0 && trace.hops[hops - 1].empty()) --hops;
    most[plane] = std::max(most[plane], hops);
    if (hops > 0 && hops == std::ssize(trace.hops)) whole.insert(plane);
  }
  for (const int plane : whole) most.erase(plane);
  return most;
}

bool RoutingExperiments::AnswerFromExit(const Fabric& fabric, const std::vector<Trace>& traces) {
  int compared = 0;
  int contradicted = 0;
  for (const Trace& trace : traces) {
    for (size_t hop = 1; hop < trace.hops.size(); ++hop) {
      if (trace.hops[hop - 1].empty() || trace.hops[hop].empty()) continue;
      const SwitchId from = fabric.FindResponder(trace.hops[hop - 1]).node;
      const LinkId inbound = fabric.FindResponder(trace.hops[hop]).inbound;
      if (from == kNone || inbound == kNone) continue;
      ++compared;
      contradicted += fabric.From(inbound) != from ? 1 : 0;
    }
  }
  return contradicted > 2 && 8 * contradicted > compared;  // A few cables may be crossed.
}

std::vector<FlowKey> RoutingExperiments::KeysToPin(const Fabric& fabric, PathCache& paths) const {
  std::vector<FlowKey> keys;
  for (const Pairs& sample : samples_) {
    if (fabric.UplinkHops(sample[0].first, sample[0].second) == kNone) continue;
    const double links = fabric.node(fabric.port(sample[0].first).leaf).links_out.size();
    const double flows =
        std::ceil(kOffered * fabric.spec().uplink_bps() / PinnedRate(fabric, sample[0]));
    const int labels =
        std::max(kFewestLabels, std::ceil(links * std::pow(kCommonLinks / links, 1 / flows)));
    for (const auto& [src, dst] : sample) {
      if (!fabric.port(src).keeps_label || fabric.port(dst).halves) continue;
      for (int i = 0; i < labels; ++i) keys.push_back(paths.FreshKey(src, dst));
    }
  }
  return keys;
}

Round RoutingExperiments::Load(const Fabric& fabric, const PathCache& paths,
                               const std::vector<Trace>& traces, int attempt, bool apart) const {
  std::map<PortPair, std::vector<const Trace*>> by_pair;
  for (const Trace& trace : traces) by_pair[{trace.key.src, trace.key.dst}].push_back(&trace);
  Round round{.retest = true, .screen_us = ExperimentMicros(fabric)};
  PcieTurns pcie(fabric, /*gpu_memory=*/false);
  int turn = 0;
  const auto add = [&](const PortPair& pair, uint32_t label, int test) {
    round.flows.push_back({.connection = static_cast<int>(round.connections.size()),
                           .probe = v1::PROBE_WRITE_BW,
                           .turn = turn,
                           .offered_bps = PinnedRate(fabric, pair),
                           .shared = true,
                           .test = test});
    round.connections.push_back({pair.first, pair.second, label, FlowLabel(Mix(label, attempt))});
  };
  std::set<PortId> receivers;
  for (int place = 0; place < std::ssize(samples_); ++place) {
    const int i = attempt % 2 == 0 ? place : static_cast<int>(samples_.size()) - 1 - place;
    if (!TakeReceivers(samples_[i], receivers)) continue;
    const Crossings crossings = CrossingsOf(fabric, paths, by_pair, samples_[i]);
    if (crossings.empty() && (attempt > 0 || apart)) continue;
    std::vector<PortId> ports;
    for (const auto& [src, dst] : samples_[i]) ports.insert(ports.end(), {src, dst});
    turn = pcie.Place(ports);
    if (crossings.empty()) {
      add(samples_[i].front(), FlowLabel(Mix(seed_, i)), kNone);
      continue;
    }
    const auto chosen = std::next(crossings.begin(), (Mix(seed_, i) + attempt) % crossings.size());
    for (const auto& [pair, key] : apart ? Apart(paths, chosen->second) : chosen->second)
      add(samples_[i][pair], key.label, i);
  }
  std::ranges::stable_sort(round.flows, {}, &Flow::turn);
  return round;
}

v1::Routing::Balancing RoutingExperiments::BalancingOf(const Fabric& fabric,
                                                       const v1::ProbeSettings& settings,
                                                       const RoundResult& together,
                                                       const RoundResult& apart) {
  const bool reorders = std::ranges::any_of(together.measurements, [&](const Measurement& one) {
    return IsReordered(settings, together.round, one);
  });
  std::map<int, double> loads = LoadsOf(fabric, settings, together);
  double most = 0;
  for (const auto& [sample, load] : loads) most = std::max(most, load);
  if (reorders && (most < kFilled || most > kOverfilled)) return v1::Routing::BALANCING_SPRAYED;
  if (most > kOverfilled) return v1::Routing::BALANCING_UNPINNED;
  for (const auto& [sample, load] : LoadsOf(fabric, settings, apart)) {
    if (load > kOverfilled * std::max(1.0, loads[sample])) return v1::Routing::BALANCING_HASHED;
  }
  return v1::Routing::BALANCING_UNTESTED;
}

RoutingExperiments::Leaves RoutingExperiments::Adaptive(const Fabric& fabric,
                                                        const v1::ProbeSettings& settings,
                                                        const RoundResult& together) {
  std::map<int, double> loads = LoadsOf(fabric, settings, together);
  std::set<SwitchId> overfilling;
  std::set<SwitchId> reordered;
  for (size_t i = 0; i < together.round.flows.size(); ++i) {
    const Flow& flow = together.round.flows[i];
    const SwitchId leaf = SourceLeaf(fabric, together.round, flow);
    if (loads[flow.test] > kOverfilled) overfilling.insert(leaf);
    if (IsReordered(settings, together.round, together.measurements[i])) reordered.insert(leaf);
  }
  Leaves leaves;
  for (const SwitchId leaf : overfilling.empty() ? reordered : overfilling)
    AddChoosers(fabric, leaf, leaves);
  return leaves;
}

RoutingExperiments::Leaves RoutingExperiments::Hashing(const Fabric& fabric,
                                                       const v1::ProbeSettings& settings,
                                                       const RoundResult& together,
                                                       const RoundResult& apart) {
  std::map<int, double> on_one = LoadsOf(fabric, settings, together);
  std::map<int, double> on_several = LoadsOf(fabric, settings, apart);
  Leaves leaves;
  for (const Flow& flow : apart.round.flows) {
    if (on_one[flow.test] >= kUnsettled &&
        on_several[flow.test] > kOverfilled * std::max(1.0, on_one[flow.test]))
      leaves.insert(fabric.node(SourceLeaf(fabric, apart.round, flow)).name);
  }
  return leaves;
}

double RoutingExperiments::Seconds(const Fabric& fabric, const v1::Stage& stage,
                                   const std::vector<UplinkId>& uplinks) {
  constexpr double kPairsOfASample = 3;
  constexpr double kRepeats = 3;
  constexpr double kPasses = kRepeats + 3;
  std::set<SwitchId> leaves;
  std::set<SwitchId> spines;
  double links = 0;
  for (const UplinkId id : uplinks) {
    const Uplink& uplink = fabric.uplinks()[id];
    if (fabric.node(uplink.lower).tier > 0) continue;
    leaves.insert(uplink.lower);
    spines.insert(uplink.upper);
    ++links;
  }
  if (leaves.empty()) return 0;
  const double to_pin = KnowsSwitchAddresses(fabric)
                            ? kPairsOfASample * std::sqrt(kCommonLinks * links / leaves.size())
                            : 0;
  const double answers = leaves.size() * (kRepeats * kKeysOfALeaf + to_pin) / spines.size();
  return kTraceHeadroom * answers / fabric.spec().icmp_replies_per_second() +
         kPasses * absl::ToDoubleSeconds(AnswerTimeout(stage)) +
         2 * (ExperimentMicros(fabric) / 1e6);
}

}  // namespace railcheck
