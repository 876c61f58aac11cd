#include "controller/stages/full_load.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "controller/paths/pcie_load.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/shapes.h"

namespace railcheck {
namespace {

std::set<LinkId> LinksOf(const PathCache& paths, const FullLoad::Shift& shift) {
  std::set<LinkId> links;
  for (const FullLoad::Load& load : shift) {
    for (const LinkId link : paths.RouteOf(load.connection).out) links.insert(link);
  }
  return links;
}

// A soak keeps its labels and retests nothing, so a bond's uneven hash would last as a dip.
Connection SteadyConnection(const Fabric& fabric, PortId src, PortId dst, uint64_t seed) {
  Connection connection = Connect(fabric, src, dst, seed);
  if (connection.spread) connection.queue_pairs = std::min(4 * connection.queue_pairs, 256);
  return connection;
}

}  // namespace

FullLoad::FullLoad(const WorkloadContext& context, int arrangement)
    : fabric_(context.fabric),
      scope_(context.scope),
      paths_(context.paths),
      sound_(context.sound),
      gpu_memory_(context.stage.probe().gpu_memory()),
      seed_(context.seed + arrangement),
      uplinks_(fabric_, scope_, context.paths, context.stage, sound_, seed_,
               UplinkPlanner::Partner::kOther, arrangement),
      finder_(fabric_, context.paths, seed_) {}

// The planner pairs whole leaves, and gives up on a link that its labels happen to miss.
std::vector<FlowKey> FullLoad::CoverMissedLinks() {
  finder_.Begin([this](PortId port) {
    return scope_.Includes(port) && sound_(Fabric::Sending(port)) ? 0 : -1;
  });
  std::vector<FlowKey> keys;
  std::set<LinkId> covered;
  for (const LinkId link : MissedLinks()) {
    if (covered.contains(link)) continue;
    const std::vector<Route> routes = finder_.RemoteRoutes(link, /*untraced=*/false);
    const auto route = std::ranges::find_if(routes, [&](const Route& one) {
      return std::ranges::all_of(one.out, sound_) && std::ranges::all_of(one.back, sound_);
    });
    if (route == routes.end()) {
      finder_.Explore(link, keys);
      continue;
    }
    covered.insert(route->out.begin(), route->out.end());
    const double rate = RouteRate(fabric_, route->connection);
    Merge({{route->connection,
            {.probe = v1::PROBE_WRITE_BW,
             .offered_bps = rate,
             .paced = NeedsPacing(fabric_, route->connection, rate)}}});
  }
  return keys;
}

std::vector<FlowKey> FullLoad::Plan() {
  if (ready_) return {};
  while (!ready_) {
    Step step = uplinks_.Next();
    if (!step.traces.empty()) return std::move(step.traces);
    if (step.round) {
      Shift shift;
      for (const Flow& flow : step.round->flows)
        shift.push_back({step.round->ConnectionOf(flow), flow});
      Merge(std::move(shift));
      continue;
    }
    if (std::vector<FlowKey> keys = CoverMissedLinks(); !keys.empty()) return keys;
    ready_ = true;
    if (HasDuePortBelow(kFullLoad)) AddHops(LeafMateHops(fabric_, PortsBelow(HUGE_VAL)));
    // What is left is alone on its leaf, with no uplink that could be planned for.
    if (!HasDuePortBelow(1e-9)) break;
    AddHops(RingHops(fabric_, PortsBelow(HUGE_VAL)));
  }
  for (Shift& shift : shifts_) {
    PcieLoad pcie(fabric_, gpu_memory_);
    for (const auto& [ends, flow] : shift) pcie.Add(ends.src, ends.dst, flow.offered_bps);
    for (auto& [ends, flow] : shift) flow.offered_bps *= pcie.ShareOf(ends.src, ends.dst);
  }
  return {};
}

// The planner loads each link one way at a time; the two ways fit together.
void FullLoad::Merge(Shift more) {
  if (more.empty()) return;
  const std::set<LinkId> wanted = LinksOf(paths_, more);
  for (Shift& shift : shifts_) {
    const std::set<LinkId> taken = LinksOf(paths_, shift);
    if (std::ranges::any_of(wanted, [&](LinkId link) { return taken.contains(link); })) continue;
    shift.insert(shift.end(), more.begin(), more.end());
    return;
  }
  shifts_.push_back(std::move(more));
}

void FullLoad::AddHops(const Pairs& hops) {
  Shift shift;
  for (const auto& [src, dst] : hops) {
    if (!scope_.IsDue(src) && !scope_.IsDue(dst)) continue;
    shift.push_back({SteadyConnection(fabric_, src, dst, seed_),
                     {.probe = v1::PROBE_WRITE_BW,
                      .offered_bps = fabric_.FlowRate(src, dst),
                      .shared = fabric_.UplinkHops(src, dst) != 0}});
  }
  Merge(std::move(shift));
}

// The sound ports that no flow loads to this share of their rate, in one direction or both.
std::vector<PortId> FullLoad::PortsBelow(double share) const {
  std::vector<double> most(fabric_.link_count());
  for (const Shift& shift : shifts_) {
    for (const auto& [connection, flow] : shift) {
      for (const LinkId link : {Fabric::Sending(connection.src), Fabric::Receiving(connection.dst)})
        most[link] = std::max(most[link], flow.offered_bps);
    }
  }
  std::vector<PortId> ports = scope_.AllPorts();
  std::erase_if(ports, [&](PortId port) {
    return !sound_(Fabric::Sending(port)) ||
           std::min(most[Fabric::Sending(port)], most[Fabric::Receiving(port)]) >=
               share * fabric_.port(port).rate_bps;
  });
  return ports;
}

bool FullLoad::HasDuePortBelow(double share) const {
  return std::ranges::any_of(PortsBelow(share), [&](PortId port) { return scope_.IsDue(port); });
}

std::vector<LinkId> FullLoad::MissedLinks() const {
  std::set<LinkId> crossed;
  for (const Shift& shift : shifts_) crossed.merge(LinksOf(paths_, shift));
  std::vector<LinkId> missed;
  for (const UplinkId uplink : UplinksInScope(fabric_, scope_)) {
    for (const LinkId link : {fabric_.Upward(uplink), Fabric::Opposite(fabric_.Upward(uplink))}) {
      if (sound_(link) && !crossed.contains(link) && !crossed.contains(fabric_.Enclosing(link)))
        missed.push_back(link);
    }
  }
  return missed;
}

int FullLoad::MissedUplinks() const {
  std::set<Part> uplinks;
  for (const LinkId link : MissedLinks()) uplinks.insert(fabric_.PartOf(link));
  return uplinks.size();
}

}  // namespace railcheck
