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
constexpr size_t kLeafPairs = 3;  // In that attempt, since a partner may have a bad link too.
constexpr int kMostLabels = 8192;
// Missing a link that should have been crossed 20 times happens twice in a billion.
constexpr double kCrossingsToConvict = 20;

// How many of a port's traces by unknown links may have crossed one that `share` of them should. A
// port that is in the wrong place has only such traces, whichever links they cross.
int HiddenCrossings(int anonymous, int pinned, double share) {
  return pinned == 0 ? 0 : std::min<int>(anonymous, std::ceil(2 * share * (anonymous + pinned)));
}

// Whether so many traces got through by unknown links that those may have been its crossings.
bool MayHideCrossings(int anonymous, double expected) { return 3 * anonymous >= expected; }

}  // namespace

void RouteFinder::Begin(PortRank rank) {
  rank_ = std::move(rank);
  usable_.clear();
  requested_.clear();
  asked_.clear();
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

// A leaf answers few traces a second. So each leaf below the link's lower end sends its part, and
// to a leaf that is not asked much yet.
std::vector<RouteFinder::LeafPair> RouteFinder::LeafPairsAcross(LinkId link, const Search& search) {
  std::vector<SwitchId> leaves;
  for (SwitchId id = 0; id < std::ssize(fabric_.switches()); ++id) {
    if (!UsablePorts(id).empty()) leaves.push_back(id);
  }
  std::map<SwitchId, std::vector<LeafPair>> by_leaf_below;
  fabric_.ForEachLeafPairAcross(link, leaves, [&](SwitchId from, SwitchId to) {
    by_leaf_below[Fabric::LeadsUp(link) ? from : to].emplace_back(from, to);
    return true;
  });
  std::vector<LeafPair> chosen;
  std::set<SwitchId> taken;
  for (const auto& [below, pairs] : by_leaf_below) {
    using Rank = std::tuple<int, bool, int, bool, int, bool, uint64_t, LeafPair>;
    std::vector<Rank> ranked;
    for (const auto& [from, to] : pairs) {
      const PortId src = UsablePorts(from).front();
      const PortId dst = UsablePorts(to).front();
      // Two leaves that share their only host have no pair between them.
      if (!fabric_.CanReach(src, dst) && !fabric_.CanReach(src, UsablePorts(to).back()) &&
          !fabric_.CanReach(UsablePorts(from).back(), dst))
        continue;
      const auto tried = search.tried.find({from, to});
      const auto asked = asked_.find(to);
      // Links share the traces that another has asked for.
      ranked.emplace_back(
          tried == search.tried.end() ? 0 : tried->second, std::max(rank_(src), rank_(dst)) > 1,
          fabric_.Distance(from, to), !requested_.contains({from, to}),
          (asked == asked_.end() ? 0 : asked->second) + taken.contains(to),
          fabric_.port(src).rail != fabric_.port(dst).rail, Mix(from, to), LeafPair{from, to});
    }
    const size_t kept =
        std::min(ranked.size(), (kLeafPairs + by_leaf_below.size() - 1) / by_leaf_below.size());
    std::partial_sort(ranked.begin(), ranked.begin() + kept, ranked.end());
    for (size_t i = 0; i < kept; ++i)
      taken.insert(chosen.emplace_back(std::get<LeafPair>(ranked[i])).second);
  }
  return chosen;
}

// Null if no flow between the leaves can be pinned.
std::shared_ptr<const std::vector<FlowKey>> RouteFinder::Request(LeafPair leaves, double labels,
                                                                 Search& search,
                                                                 std::vector<FlowKey>& keys) {
  constexpr size_t kPortsPerLeaf = 4;
  if (const auto known = requested_.find(leaves); known != requested_.end()) {
    search.has_ends = true;
    return known->second;
  }
  Pairs pairs;
  const std::vector<PortId>& sources = UsablePorts(leaves.first);
  const std::vector<PortId>& targets = UsablePorts(leaves.second);
  const size_t senders = std::min(kPortsPerLeaf, sources.size());
  const size_t receivers = std::min(kPortsPerLeaf, targets.size());
  // Each port is in about one pair, as every pair needs traces of its own for the way back.
  for (size_t shift = 0; shift < receivers && pairs.size() < std::max(senders, receivers);
       ++shift) {
    for (size_t i = 0; i < senders; ++i) {
      const PortId dst = targets[(i + shift) % receivers];
      if (!fabric_.CanReach(sources[i], dst)) continue;
      search.has_ends = true;
      if (paths_.CanPin(sources[i], dst)) pairs.emplace_back(sources[i], dst);
    }
  }
  if (pairs.empty()) return nullptr;
  std::vector<FlowKey> out;
  for (int i = 0; i < std::clamp<int>(std::ceil(labels), pairs.size(), kMostLabels); ++i) {
    const auto [src, dst] = pairs[i % pairs.size()];
    out.push_back(paths_.FreshKey(src, dst));
  }
  keys.insert(keys.end(), out.begin(), out.end());
  for (const auto& [src, dst] : pairs) {
    for (int i = 0; i < kReturnLabels; ++i) keys.push_back(paths_.FreshKey(dst, src));
  }
  ++asked_[leaves.second];
  return requested_[leaves] = std::make_shared<const std::vector<FlowKey>>(std::move(out));
}

bool RouteFinder::ExploreUplink(LinkId link, Search& search, std::vector<FlowKey>& keys) {
  const std::vector<LeafPair> chosen = LeafPairsAcross(link, search);
  bool any = false;
  for (const LeafPair& leaves : chosen) {
    ++search.tried[leaves];
    const double share = paths_.ShareCrossing(leaves.first, leaves.second, link);
    auto batch = Request(leaves, kExpectedCrossings / share / chosen.size(), search, keys);
    if (batch == nullptr) continue;
    search.batches.push_back({share, std::move(batch)});
    any = true;
  }
  return any;
}

// Where the rest of a path is known to work, any trace of the run could have shown the link. If it
// has been crossed neither way, those of both directions count.
RouteFinder::Absence RouteFinder::AbsenceAmongAllTraces(LinkId link) const {
  if (fabric_.KindOf(link) != LinkKind::kUplink) return {};
  Absence absence{.kind = Absence::Kind::kUnpinnable};
  double expected = 0;
  int pinned = 0;
  int anonymous = 0;
  for (const LinkId way : {link, Fabric::Opposite(link)}) {
    if (!paths_.Crossing(way).empty()) continue;
    for (const auto& [leaves, ports] : paths_.endings()) {
      if (!fabric_.LiesBetween(way, leaves.first, leaves.second)) continue;
      const double share =
          paths_.ShareCrossing(leaves.first, leaves.second, way, /*known_ways=*/true);
      for (const auto& [port, counts] : ports) {
        const auto count = [&own = counts](TraceEnd end) { return own[static_cast<int>(end)]; };
        anonymous += HiddenCrossings(count(TraceEnd::kAnonymous), count(TraceEnd::kPinned), share);
        // A port that loses many may be deaf to some switches, and so cross the link unseen.
        const int lost = count(TraceEnd::kDied);
        if (share == 0 || count(TraceEnd::kAnonymous) > 0 || 4 * lost > count(TraceEnd::kPinned))
          continue;
        pinned += count(TraceEnd::kPinned);
        absence.died += lost;
        absence.traces += count(TraceEnd::kPinned) + lost;
        expected += share * (count(TraceEnd::kPinned) + lost);
      }
    }
  }
  absence.expected = std::lround(expected);
  if (expected >= kCrossingsToConvict && pinned > 0 && !MayHideCrossings(anonymous, expected))
    absence.kind = Absence::Kind::kAvoided;
  return absence;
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
  if (const Absence among_all = AbsenceAmongAllTraces(link);
      among_all.kind == Absence::Kind::kAvoided)
    return among_all;
  const auto found = searches_.find(link);
  if (found == searches_.end() || !found->second.has_ends) return {};
  Absence absence{.kind = Absence::Kind::kUnpinnable};
  double expected = 0;
  const bool spine_is_dark = IsDark(fabric_.uplinks()[fabric_.PartOf(link).index].upper);
  int pinned = 0;
  int anonymous = 0;
  for (const Batch& batch : found->second.batches) {
    // Silence means that the packet was lost only if the far leaf is one that answers.
    const auto died = [&](const FlowKey& key) {
      return paths_.EndOf(key) == TraceEnd::kDied &&
             (spine_is_dark || paths_.HasAnswered(fabric_.port(key.dst).leaf));
    };
    // A switch's answers to one port all take one path, which may be a bad one. That port's
    // traces may then cross the link without showing it, so none of them counts.
    std::set<PortId> half_deaf;
    std::map<PortId, std::pair<int, int>> ends;  // Anonymous, and pinned.
    for (const FlowKey& key : *batch.keys) {
      if (paths_.EndOf(key) != TraceEnd::kPinned && !died(key)) half_deaf.insert(key.src);
      ends[key.src].first += paths_.EndOf(key) == TraceEnd::kAnonymous;
      ends[key.src].second += paths_.EndOf(key) == TraceEnd::kPinned;
    }
    for (const auto& [port, own] : ends)
      anonymous += HiddenCrossings(own.first, own.second, batch.share);
    for (const FlowKey& key : *batch.keys) {
      if (half_deaf.contains(key.src)) continue;
      expected += batch.share;
      ++absence.traces;
      ++(died(key) ? absence.died : pinned);
    }
  }
  absence.expected = std::lround(expected);
  if (expected >= kCrossingsToConvict && pinned > 0 && !MayHideCrossings(anonymous, expected))
    absence.kind = Absence::Kind::kAvoided;
  return absence;
}

Fault AvoidedLink(const Fabric& fabric, LinkId link, const RouteFinder::Absence& absence) {
  std::string fact =
      absl::StrCat("none of ", Count(absence.traces, "traced path"), " crossed it between ",
                   fabric.node(fabric.From(link)).name, " and ", fabric.node(fabric.To(link)).name,
                   ", where about ", absence.expected, " should have; ",
                   absence.died > 0 ? absl::StrCat(absence.died, " were lost on the way")
                                    : "the switches route around it");
  return CableFault(fabric.PartOf(link), Symptom::kUnreachable, {std::move(fact)});
}

}  // namespace railcheck
