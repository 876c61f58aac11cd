#include "controller/stages/uplink_planner.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "controller/paths/pcie_load.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/patterns.h"

namespace railcheck {

UplinkPlanner::UplinkPlanner(const Fabric& fabric, const Scope& scope, PathCache& paths,
                             const v1::Stage& stage, std::function<bool(LinkId)> sound,
                             uint64_t seed, Partner partner, int arrangement)
    : fabric_(fabric),
      scope_(scope),
      paths_(paths),
      stage_(stage),
      sound_(std::move(sound)),
      seed_(seed),
      partner_(partner),
      arrangement_(arrangement),
      owed_(fabric.link_count()) {
  for (const UplinkId uplink : UplinksInScope(fabric, scope)) {
    const LinkId upward = fabric.Upward(uplink);
    owed_[upward] = owed_[Fabric::Opposite(upward)] = sound_(upward);
  }
}

std::vector<PortId> UplinkPlanner::SoundPorts(SwitchId leaf) const {
  std::vector<PortId> ports = fabric_.node(leaf).ports;
  std::erase_if(
      ports, [&](PortId port) { return !scope_.Includes(port) || !sound_(Fabric::Sending(port)); });
  return ports;
}

int UplinkPlanner::Owed(SwitchId leaf, bool sending) const {
  const std::vector<LinkId>& links = fabric_.node(leaf).links_out;
  return std::ranges::count_if(
      links, [&](LinkId link) { return owed_[sending ? link : Fabric::Opposite(link)]; });
}

void UplinkPlanner::GiveUp(const Match& match, const std::function<bool(LinkId)>& which) {
  for (const LinkId link : fabric_.node(match.from).links_out) {
    if (which(link)) owed_[link] = false;
  }
  for (const LinkId link : fabric_.node(match.to).links_out) {
    if (which(Fabric::Opposite(link))) owed_[Fabric::Opposite(link)] = false;
  }
}

void UplinkPlanner::MatchLeaves() {
  struct Leaf {
    SwitchId id = kNone;
    std::vector<PortId> ports;
    std::array<int, 2> owed{};  // Receiving, and sending.
    bool taken = false;
  };
  std::vector<Leaf> leaves;
  for (SwitchId id = 0; id < std::ssize(fabric_.switches()); ++id) {
    Leaf leaf{id, SoundPorts(id), {Owed(id, false), Owed(id, true)}};
    if (!leaf.ports.empty()) leaves.push_back(std::move(leaf));
  }
  // Leaves that owe in both directions choose first, or an odd one out would be left with two
  // rounds.
  std::ranges::stable_sort(leaves, [](const Leaf& a, const Leaf& b) {
    return (a.owed[0] + a.owed[1]) * b.ports.size() > (b.owed[0] + b.owed[1]) * a.ports.size();
  });
  // A leaf whose hosts' PCIe links are full waits for a later round.
  PcieReservations pcie(fabric_, stage_.probe().gpu_memory());
  for (Leaf& leaf : leaves) {
    if (leaf.taken || leaf.owed[0] + leaf.owed[1] == 0 || !pcie.IsFree(leaf.ports)) continue;
    const Port& port = fabric_.port(leaf.ports.front());
    const auto sends_to = [&](const Leaf& other) {
      return std::min(leaf.owed[1], 1) * (1 + std::min(other.owed[0], 1)) >=
             std::min(leaf.owed[0], 1) * (1 + std::min(other.owed[1], 1));
    };
    const auto merit = [&](const Leaf& other) {
      const auto last = last_partner_.find(leaf.id);
      const auto met = meetings_.find(std::minmax(leaf.id, other.id));
      return std::make_tuple(
          met == meetings_.end() ? 0 : -met->second,
          fabric_.RoutesAdaptively(leaf.id) == fabric_.RoutesAdaptively(other.id),
          other.owed[sends_to(other) ? 0 : 1] > 0,
          -std::abs(std::ssize(other.ports) - std::ssize(leaf.ports)) / 4,
          fabric_.Distance(leaf.id, other.id),  // Far ones load the upper tiers too.
          (last != last_partner_.end() && last->second == other.id) == (partner_ == Partner::kSame),
          arrangement_ == 0 ? 0 : Mix(seed_, other.id),
          fabric_.port(other.ports.front()).rail == port.rail);
    };
    Leaf* best = nullptr;
    for (Leaf& other : leaves) {
      if (other.taken || fabric_.Distance(leaf.id, other.id) <= 0 ||
          fabric_.port(other.ports.front()).plane != port.plane || !pcie.IsFree(other.ports)) {
        continue;
      }
      if (best == nullptr || merit(other) > merit(*best)) best = &other;
    }
    if (best == nullptr) continue;
    leaf.taken = best->taken = true;
    pcie.Claim(leaf.ports);
    pcie.Claim(best->ports);
    last_partner_[leaf.id] = best->id;
    last_partner_[best->id] = leaf.id;
    const Leaf& from = sends_to(*best) ? leaf : *best;
    const Leaf& to = sends_to(*best) ? *best : leaf;
    matches_.push_back(
        {from.id, to.id,
         LeafPairLoader(fabric_, paths_, from.ports, to.ports, sound_, arrangement_)});
  }
}

// Chance hides far more links in one direction than in both. Where it is the other way round, those
// are dead or face a dead one, and only the localiser's other partners can tell which.
void UplinkPlanner::GiveUpOnDeadLinks() {
  int owed = 0;
  size_t one_way = 0;
  std::vector<LinkId> both_ways;
  for (UplinkId uplink = 0; uplink < std::ssize(fabric_.uplinks()); ++uplink) {
    const LinkId up = fabric_.Upward(uplink);
    if (!owed_[up] || !owed_[Fabric::Opposite(up)]) continue;
    ++owed;
    const int hidden = paths_.Crossing(up).empty() + paths_.Crossing(Fabric::Opposite(up)).empty();
    one_way += hidden == 1;
    if (hidden == 2) both_ways.push_back(up);
  }
  if (both_ways.size() <= one_way || 3 * std::ssize(both_ways) > owed) return;
  for (const LinkId up : both_ways) {
    // Those of a leaf that waits for a later round have not been traced yet.
    if (std::ranges::any_of(matches_, [&](const Match& match) {
          return fabric_.LiesBetween(up, match.from, match.to) ||
                 fabric_.LiesBetween(up, match.to, match.from);
        }))
      owed_[up] = owed_[Fabric::Opposite(up)] = false;
  }
}

// Each batch of traces takes a second or so, so the way back is explored in the same ones.
std::vector<FlowKey> UplinkPlanner::KeysForUntracedLinks() {
  if (batches_++ > 0) GiveUpOnDeadLinks();
  size_t wanted = 1;
  for (const Match& match : matches_)
    wanted = std::max<size_t>(wanted, match.loader.flows_per_link());
  // By the switch that sends.
  std::vector<std::vector<LinkId>> untraced(fabric_.switches().size());
  for (LinkId link = 0; link < fabric_.link_count(); ++link) {
    if (owed_[link] && paths_.Crossing(link).size() < wanted)
      untraced[fabric_.From(link)].push_back(link);
  }
  const auto lacks = [&](SwitchId from, SwitchId to) {
    for (SwitchId at = 0; at < std::ssize(untraced); ++at) {
      if (fabric_.Distance(at, from) + fabric_.Distance(at, to) != fabric_.Distance(from, to))
        continue;
      for (const LinkId link : untraced[at]) {
        if (fabric_.LiesBetween(link, from, to)) return true;
      }
    }
    return false;
  };
  std::vector<FlowKey> keys;
  for (Match& match : matches_) {
    const bool forth = lacks(match.from, match.to);
    const bool back = lacks(match.to, match.from);
    if (forth || back) match.loader.Explore(forth, back, keys);
  }
  return keys;
}

Step UplinkPlanner::Next() {
  while (true) {
    if (matches_.empty()) {
      MatchLeaves();
      is_traced_ = false;
      batches_ = 0;
    }
    if (matches_.empty()) return {};
    Step step;
    if (partner_ == Partner::kSame && !is_traced_) step.traces = KeysForUntracedLinks();
    if (!step.traces.empty()) return step;
    is_traced_ = true;
    LinkLoads loads(fabric_.link_count());
    for (Match& match : matches_) {
      // Where pods compete for the links above them, another round is cheaper than more traces.
      if (!match.loader.Place(owed_, loads) && !(Lasts(match) && match.loader.CanLoadAny(owed_)))
        match.loader.Explore(/*forth=*/true, /*back=*/false, step.traces);
    }
    if (!step.traces.empty()) return step;
    Round round = RoundOfMatches();
    Settle(loads);
    if (!round.flows.empty()) return {.round = std::move(round)};
  }
}

// Strikes off the links that were filled, and those that cannot be, and ends the matches that have
// no more to do.
void UplinkPlanner::Settle(const LinkLoads& loads) {
  const auto owed_by = [&](const Match& match) {
    return Owed(match.from, true) + Owed(match.to, false);
  };
  std::vector<int> owed_before;
  owed_before.reserve(matches_.size());
  for (const Match& match : matches_) owed_before.push_back(owed_by(match));
  bool filled_any = false;
  for (LinkId link = 0; link < fabric_.link_count(); ++link) {
    if (!owed_[link] || loads[link] < fabric_.RateOf(link) * kFullLoad) continue;
    owed_[link] = false;
    filled_any = true;
  }
  std::vector<Match> lasting;
  for (size_t i = 0; i < matches_.size(); ++i) {
    Match& match = matches_[i];
    GiveUp(match, [&](LinkId link) { return !match.loader.CanLoad(link); });
    if (Lasts(match) && filled_any && match.loader.CanLoadAny(owed_)) {
      lasting.push_back(std::move(match));
    } else if (owed_by(match) == owed_before[i]) {
      GiveUp(match, [](LinkId) { return true; });
    }
  }
  matches_ = std::move(lasting);
}

Round UplinkPlanner::RoundOfMatches() const {
  Round round;
  const ProbeSet probes = ProbesOf(stage_);
  for (const Match& match : matches_) {
    for (const LeafPairLoader::Load& load : match.loader.Flows(seed_)) {
      for (const v1::Probe probe : kProbes) {
        if (!probes.Has(probe)) continue;
        Flow flow{.connection = static_cast<int>(round.connections.size()), .probe = probe};
        if (IsBandwidth(probe)) {
          flow.offered_bps = load.offered_bps;
          flow.paced = NeedsPacing(fabric_, load.connection, load.offered_bps);
          flow.shared = load.connection.spread;
        }
        // The read's payload must take the planned direction, so the receiver initiates it.
        if (PayloadReturns(probe)) ++flow.connection;
        round.flows.push_back(flow);
      }
      if (load.connection.spread) round.least_duration_us = kSettledLoadMicros;
      round.connections.push_back(load.connection);
      if (probes.Has(v1::PROBE_READ_BW)) round.connections.push_back(load.connection.Reversed());
    }
  }
  AssignTurns(stage_.probe().max_parallel_latency(), round);
  MarkPcieDuplex(fabric_, round);
  return round;
}

const Pattern kUplinksPattern = {.title = "the links between switches",
                                 .subject = Subject::kUplinks,
                                 .default_probes = kWriteProbes,
                                 .estimate = EstimateUplinks};

}  // namespace railcheck
