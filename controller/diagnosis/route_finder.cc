#include "controller/diagnosis/route_finder.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/paths/round_builder.h"

namespace railcheck {
namespace {

constexpr int kAttempts = 4;
constexpr int kAttemptsToConvict = 8;  // At an uplink that tracing seems never to cross.
constexpr size_t kRemotePartners = 6;
constexpr int kLabelsPerPartner = 2;
constexpr int kReturnLabels = 4;
constexpr double kExpectedCrossings = 7;  // For each attempt at an uplink.
constexpr int kMostLabels = 8192;
// Missing a link that should have been crossed 20 times happens twice in a billion.
constexpr double kCrossingsToConvict = 20;

}  // namespace

void RouteFinder::Begin(PortRank rank) {
  rank_ = std::move(rank);
  usable_.clear();
  requested_.clear();
  seed_ = Mix(seed_, 0);  // New labels, so that an untraced retest takes another path each time.
}

const std::vector<PortId>& RouteFinder::UsablePorts(SwitchId leaf) {
  const auto [entry, added] = usable_.try_emplace(leaf);
  if (added) {
    std::vector<PortId>& ports = entry->second;
    for (const PortId port : fabric_.node(leaf).ports) {
      if (rank_(port) >= 0) ports.push_back(port);
    }
    std::ranges::stable_sort(ports, [&](PortId a, PortId b) { return rank_(a) < rank_(b); });
  }
  return entry->second;
}

Connection RouteFinder::NewConnection(LinkId link, PortId port, PortId partner) {
  Connection connection = Connect(fabric_, port, partner, seed_);
  return Fabric::LeadsUp(link) ? connection : connection.Reversed();
}

std::vector<Route> RouteFinder::LocalRoutes(LinkId link) {
  std::vector<Route> routes;
  if (fabric_.KindOf(link) != LinkKind::kPort) return routes;
  const PortId port = fabric_.PartOf(link).index;
  const SwitchId leaf = fabric_.port(port).leaf;
  const int count = leaf == kNone ? fabric_.ports().size() : UsablePorts(leaf).size();
  for (int i = 0; i < count; ++i) {
    // Starting at a place of its own keeps suspects from all wanting the same partner.
    const PortId partner =
        leaf == kNone ? (port + i) % count : UsablePorts(leaf)[(port + i) % count];
    if (fabric_.CanReach(port, partner) && fabric_.UplinkHops(port, partner) == 0 &&
        rank_(partner) >= 0) {
      routes.push_back(paths_.RouteOf(NewConnection(link, port, partner)));
    }
  }
  return routes;
}

std::vector<PortId> RouteFinder::RemotePartners(PortId port, size_t count) {
  const Port& own = fabric_.port(port);
  std::vector<std::tuple<int, bool, int, PortId>> ranked;
  size_t ideal = 0;
  // Outwards from the port's own host: without cabling, neighbours are the likeliest leaf-mates.
  const int hosts = fabric_.hosts().size();
  for (int step = 1; step < 2 * hosts && ideal < count; ++step) {
    const HostId host = own.host + (step % 2 == 1 ? (step + 1) / 2 : -step / 2);
    if (host < 0 || host >= hosts) continue;
    for (const PortId partner : fabric_.host(host).ports) {
      if (!fabric_.CanReach(port, partner) || fabric_.UplinkHops(port, partner) == 0) continue;
      const int rank = rank_(partner);
      const bool other_rail = fabric_.port(partner).rail != own.rail;
      if (rank >= 0) ranked.emplace_back(rank, other_rail, step, partner);
      if (rank == 0 && !other_rail) ++ideal;
    }
  }
  std::ranges::sort(ranked);
  std::vector<PortId> partners;
  for (size_t i = 0; i < std::min(count, ranked.size()); ++i)
    partners.push_back(std::get<3>(ranked[i]));
  return partners;
}

void RouteFinder::AddTracedRoutes(const FlowKey& out, std::vector<Route>& routes) const {
  constexpr size_t kMostReturns = 8;
  const absl::Span<const FlowKey> returns = paths_.Between(out.dst, out.src);
  for (const FlowKey& back : returns.last(std::min(kMostReturns, returns.size()))) {
    routes.push_back(paths_.RouteOf({out.src, out.dst, out.label, back.label}));
  }
}

std::vector<Route> RouteFinder::GroupRoutes(LinkId link) {
  std::vector<Route> routes;
  const std::vector<PortId> ports = UsablePorts(fabric_.PartOf(link).index);
  for (const PortId port : ports) {
    for (const PortId partner : RemotePartners(port, 2 * ports.size() + kRemotePartners)) {
      if (fabric_.UplinkHops(port, partner) == kNone) continue;
      Connection connection = NewConnection(link, port, partner);
      connection.spread = true;
      connection.queue_pairs = std::max(connection.queue_pairs, kSpreadQueuePairs);
      routes.push_back(paths_.RouteOf(connection));
    }
  }
  return routes;
}

std::vector<Route> RouteFinder::RemoteRoutes(LinkId link, bool untraced) {
  if (fabric_.KindOf(link) == LinkKind::kGroup) return GroupRoutes(link);
  std::vector<Route> routes;
  if (fabric_.KindOf(link) == LinkKind::kUplink) {
    for (const FlowKey& key : paths_.Crossing(link)) {
      if (rank_(key.src) >= 0 && rank_(key.dst) >= 0) AddTracedRoutes(key, routes);
    }
    return routes;
  }
  const PortId port = fabric_.PartOf(link).index;
  for (const PortId partner : RemotePartners(port, kRemotePartners)) {
    const Connection connection = NewConnection(link, port, partner);
    if (untraced || connection.spread || !paths_.CanPin(port, partner)) {
      routes.push_back(paths_.RouteOf(connection));
    }
    if (connection.spread) continue;
    for (const FlowKey& key : paths_.Between(connection.src, connection.dst)) {
      AddTracedRoutes(key, routes);
    }
  }
  return routes;
}

bool RouteFinder::IsWorthExploring(LinkId link, int attempts) const {
  if (fabric_.KindOf(link) != LinkKind::kUplink || !paths_.Crossing(link).empty())
    return attempts < kAttempts;
  const Absence absence = AbsenceOf(link);
  return absence.kind != Absence::Kind::kAvoided &&
         attempts < (absence.traces > 0 ? kAttemptsToConvict : kAttempts);
}

bool RouteFinder::Explore(LinkId link, std::vector<FlowKey>& keys) {
  Search& search = searches_[link];
  while (fabric_.KindOf(link) != LinkKind::kGroup && IsWorthExploring(link, search.attempts)) {
    const bool found = fabric_.KindOf(link) == LinkKind::kPort ? ExplorePort(link, keys)
                                                               : ExploreUplink(link, search, keys);
    ++search.attempts;
    if (found) return true;
  }
  return false;
}

bool RouteFinder::ExplorePort(LinkId link, std::vector<FlowKey>& keys) {
  const size_t before = keys.size();
  const PortId port = fabric_.PartOf(link).index;
  for (const PortId partner : RemotePartners(port, kRemotePartners)) {
    if (!paths_.CanPin(port, partner) || Connect(fabric_, port, partner, 0).spread) continue;
    for (int i = 0; i < kLabelsPerPartner; ++i) {
      keys.push_back(paths_.FreshKey(port, partner));
      keys.push_back(paths_.FreshKey(partner, port));
    }
  }
  return keys.size() > before;
}

// Attempts take the best few in turn.
std::optional<RouteFinder::LeafPair> RouteFinder::LeafPairAcross(LinkId link, int attempt) {
  std::vector<SwitchId> leaves;
  for (SwitchId id = 0; id < std::ssize(fabric_.switches()); ++id) {
    if (!UsablePorts(id).empty()) leaves.push_back(id);
  }
  // The order does not depend on the link, so that the links of one leaf share their traces.
  std::vector<std::tuple<int, int, bool, uint64_t, LeafPair>> ranked;
  fabric_.ForEachLeafPairAcross(link, leaves, [&](SwitchId from, SwitchId to) {
    const PortId src = UsablePorts(from).front();
    const PortId dst = UsablePorts(to).front();
    // Two leaves that share their only host have no pair between them.
    if (fabric_.CanReach(src, dst) || fabric_.CanReach(src, UsablePorts(to).back()) ||
        fabric_.CanReach(UsablePorts(from).back(), dst)) {
      ranked.emplace_back(std::max(rank_(src), rank_(dst)) > 1, fabric_.Distance(from, to),
                          fabric_.port(src).rail != fabric_.port(dst).rail, Mix(from, to),
                          LeafPair{from, to});
    }
    return true;
  });
  if (ranked.empty()) return std::nullopt;
  const size_t kept = std::min<size_t>(kAttempts, ranked.size());
  std::partial_sort(ranked.begin(), ranked.begin() + kept, ranked.end());
  return std::get<LeafPair>(ranked[attempt % kept]);
}

bool RouteFinder::ExploreUplink(LinkId link, Search& search, std::vector<FlowKey>& keys) {
  constexpr size_t kPortsPerLeaf = 4;
  const std::optional<LeafPair> leaves = LeafPairAcross(link, search.attempts);
  if (!leaves) return false;
  const double share = paths_.ShareCrossing(leaves->first, leaves->second, link);
  auto& batch = requested_[*leaves];
  if (batch == nullptr) {
    Pairs pairs;
    const std::vector<PortId>& sources = UsablePorts(leaves->first);
    const std::vector<PortId>& targets = UsablePorts(leaves->second);
    for (size_t i = 0; i < std::min(kPortsPerLeaf, sources.size()); ++i) {
      for (size_t j = 0; j < std::min(kPortsPerLeaf, targets.size()); ++j) {
        if (!fabric_.CanReach(sources[i], targets[j])) continue;
        search.has_ends = true;
        if (paths_.CanPin(sources[i], targets[j])) pairs.emplace_back(sources[i], targets[j]);
      }
    }
    if (pairs.empty()) return false;
    std::vector<FlowKey> out;
    const int labels =
        std::clamp<int>(std::ceil(kExpectedCrossings / share), pairs.size(), kMostLabels);
    for (int i = 0; i < labels; ++i) {
      const auto [src, dst] = pairs[i % pairs.size()];
      out.push_back(paths_.FreshKey(src, dst));
    }
    keys.insert(keys.end(), out.begin(), out.end());
    for (const auto& [src, dst] : pairs) {
      for (int i = 0; i < kReturnLabels; ++i) keys.push_back(paths_.FreshKey(dst, src));
    }
    batch = std::make_shared<const std::vector<FlowKey>>(std::move(out));
  }
  search.has_ends = true;
  search.batches.push_back({share, batch});
  return true;
}

// Leaves answer in this fabric, yet no trace has come through the switch. A far leaf's silence then
// does not excuse it, as the leaf's answers may be lost in that same switch.
bool RouteFinder::IsDark(SwitchId upper) const {
  const std::vector<LinkId>& links = fabric_.node(upper).links_out;
  if (std::ranges::any_of(links, [&](LinkId link) { return !paths_.Crossing(link).empty(); }))
    return false;
  for (SwitchId id = 0; id < std::ssize(fabric_.switches()); ++id) {
    if (fabric_.node(id).tier == 0 && paths_.HasAnswered(id)) return true;
  }
  return false;
}

RouteFinder::Absence RouteFinder::AbsenceOf(LinkId link) const {
  const auto found = searches_.find(link);
  if (found == searches_.end() || !found->second.has_ends) return {};
  Absence absence{.kind = Absence::Kind::kUnpinnable};
  double expected = 0;
  const bool spine_is_dark = IsDark(fabric_.uplinks()[fabric_.PartOf(link).index].upper);
  int pinned = 0;
  for (const Batch& batch : found->second.batches) {
    // Silence means that the packet was lost only if the far leaf is one that answers.
    const auto died = [&](const FlowKey& key) {
      return paths_.EndOf(key) == TraceEnd::kDied &&
             (spine_is_dark || paths_.HasAnswered(fabric_.port(key.dst).leaf));
    };
    // A switch's answers to one port all take one path, which may be a bad one. That port's
    // traces may then cross the link without showing it, so none of them counts.
    std::set<PortId> half_deaf;
    for (const FlowKey& key : *batch.keys) {
      if (paths_.EndOf(key) != TraceEnd::kPinned && !died(key)) half_deaf.insert(key.src);
    }
    for (const FlowKey& key : *batch.keys) {
      if (half_deaf.contains(key.src)) continue;
      expected += batch.share;
      ++absence.traces;
      ++(died(key) ? absence.died : pinned);
    }
  }
  absence.expected = std::lround(expected);
  if (expected >= kCrossingsToConvict && pinned > 0) absence.kind = Absence::Kind::kAvoided;
  return absence;
}

Fault AvoidedLink(const Fabric& fabric, LinkId link, const RouteFinder::Absence& absence) {
  std::string fact =
      absl::StrCat("none of ", Count(absence.traces, "traced path"), " crossed it from ",
                   fabric.node(fabric.From(link)).name, " to ", fabric.node(fabric.To(link)).name,
                   ", where about ", absence.expected, " should have; ",
                   absence.died > 0 ? absl::StrCat(absence.died, " were lost on the way")
                                    : "the switches route around it");
  return CableFault(fabric.PartOf(link), Symptom::kUnreachable, {std::move(fact)});
}

}  // namespace railcheck
