#include "controller/topology/fabric.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "controller/model/nic_traits.h"
#include "controller/topology/cable_binding.h"
#include "controller/topology/neighbour_names.h"

namespace railcheck {

namespace {

template <typename Node>
void NoteRack(const v1::CableSpec::End& end, Node& node) {
  if (!end.rack().empty()) node.rack = end.rack();
  if (!end.rack_unit().empty()) node.rack_unit = end.rack_unit();
}

}  // namespace

Fabric::Fabric(v1::FabricSpec spec, const Surveys& surveys) : spec_(std::move(spec)) {
  AddHosts(surveys);
  AddSharedPcie(surveys);
  AddCables(surveys);
  AddNeighbours(surveys);
  AssignTiers();
  IndexLinks();
  for (const std::string& name : spec_.routing().adaptive_leaves()) {
    if (switch_ids_.contains(name)) adaptive_leaves_.insert(switch_ids_.at(name));
  }
}

void Fabric::AddHosts(const Surveys& surveys) {
  for (const v1::HostSpec& spec : spec_.hosts()) {
    const HostId id = hosts_.size();
    host_ids_[spec.name()] = id;
    host_finder_.Add(spec.name(), id);
    Host& host = hosts_.emplace_back(Host{.name = spec.name()});
    for (const v1::PortSpec& port : spec.ports()) {
      host.ports.push_back(ports_.size());
      ports_.push_back({.host = id,
                        .rail = static_cast<int>(port.rail()),
                        .plane = port.island() > 0 ? -static_cast<int>(port.island())
                                                   : CabledPlane(port.rail(), port.tenant()),
                        .tenant = static_cast<int>(port.tenant()),
                        .selector = port.selector(),
                        .link_bps = port.link_bps(),
                        .rate_bps = port.rate_bps()});
    }
    const auto survey = surveys.find(spec.name());
    if (survey == surveys.end()) continue;
    for (const v1::Surveyed::Rail& rail : survey->second.rails()) {
      const PortId port = FindPort(id, rail.rail());
      if (port == kNone) continue;
      ports_[port].halves = IsLoadedInHalves(rail.facts(), ports_[port].rate_bps);
      // Some firmware picks the source port itself, and InfiniBand does not route by it. Halves
      // have different addresses, so one label takes them different ways.
      ports_[port].keeps_label = !ports_[port].halves &&
                                 !TraitsOf(rail.facts()).ignores_flow_label() &&
                                 rail.facts().link_layer() != "InfiniBand";
      ports_[port].members = std::max(1, rail.facts().members_size());
    }
  }
}

void Fabric::AddSharedPcie(const Surveys& surveys) {
  for (HostId id = 0; id < std::ssize(hosts_); ++id) {
    if (hosts_[id].ports.size() < 2) continue;
    const auto found = surveys.find(hosts_[id].name);
    const v1::Surveyed& survey =
        found == surveys.end() ? v1::Surveyed::default_instance() : found->second;
    for (SharedPcie& shared :
         FindSharedPcie(spec_.hosts(id), hosts_[id].ports.front(), survey, spec_.expect())) {
      for (const PortId port : shared.ports)
        ports_[port].shared_pcie.push_back(shared_pcie_.size());
      shared_pcie_.push_back(std::move(shared));
    }
  }
}

std::set<PortId> Fabric::PcieSiblings(PortId port) const {
  std::set<PortId> siblings;
  for (const int index : ports_[port].shared_pcie)
    siblings.insert(shared_pcie_[index].ports.begin(), shared_pcie_[index].ports.end());
  siblings.erase(port);
  return siblings;
}

void Fabric::AddCables(const Surveys& surveys) {
  const CableBinding binding = BindCables(spec_, surveys);
  cabling_notes_.assign(spec_.cabling_notes().begin(), spec_.cabling_notes().end());
  cabling_notes_.insert(cabling_notes_.end(), binding.notes.begin(), binding.notes.end());
  for (int i = 0; i < spec_.cables_size(); ++i) {
    const v1::CableSpec& cable = spec_.cables(i);
    const HostId a = FindHost(cable.a().node());
    const HostId z = FindHost(cable.z().node());
    if (a == kNone) {
      const SwitchId lower = AddSwitch(cable.a());
      uplinks_.push_back({lower, AddSwitch(cable.z()), cable.a().port(), cable.z().port(), i});
      continue;
    }
    NoteRack(cable.a(), hosts_[a]);
    const PortId a_port = FindPort(a, binding.rails[i].first);
    if (z == kNone) {
      AddHostCable(i, a_port, kNone);
      hosts_[a].leaves.push_back(FindSwitch(cable.z().node()));
      continue;
    }
    NoteRack(cable.z(), hosts_[z]);
    const PortId z_port = FindPort(z, binding.rails[i].second);
    if (a_port == kNone || z_port == kNone) continue;
    AddHostCable(i, a_port, z_port);
    AddHostCable(i, z_port, a_port);
  }
  for (PortId id = 0; id < std::ssize(ports_); ++id) {
    if (ports_[id].leaf != kNone) switches_[ports_[id].leaf].ports.push_back(id);
  }
}

void Fabric::AddNeighbours(const Surveys& surveys) {
  for (const auto& [name, survey] : surveys) {
    const HostId host = FindHost(name);
    for (const v1::Surveyed::Rail& rail : survey.rails()) {
      const PortId port = host == kNone ? kNone : FindPort(host, rail.rail());
      if (port == kNone || !ports_[port].cables.empty()) continue;
      for (const v1::WireFacts& wire : rail.facts().wires())
        ports_[port].neighbours.push_back(wire.has_neighbour() ? FarEndOf(wire.neighbour()) : "");
    }
  }
}

void Fabric::AddHostCable(int cable, PortId id, PortId far_port) {
  const SwitchId leaf = far_port == kNone ? AddSwitch(spec_.cables(cable).z()) : kNone;
  if (id == kNone) return;
  Port& port = ports_[id];
  port.peer = far_port;
  // A bond with members on two leaves has no one place in the fabric.
  port.leaf = port.cables.empty() || port.leaf == leaf ? leaf : kNone;
  port.cables.push_back(cable);
  port.members = std::max<int>(port.members, port.cables.size());
}

SwitchId Fabric::AddSwitch(const v1::CableSpec::End& end) {
  const auto [entry, added] = switch_ids_.emplace(end.node(), switches_.size());
  if (added) switches_.push_back({.name = end.node()});
  NoteRack(end, switches_[entry->second]);
  return entry->second;
}

void Fabric::AssignTiers() {
  neighbours_.resize(switches_.size());
  for (const Uplink& uplink : uplinks_) {
    neighbours_[uplink.lower].push_back(uplink.upper);
    neighbours_[uplink.upper].push_back(uplink.lower);
  }
  std::vector<SwitchId> leaves;
  for (const v1::CableSpec& cable : spec_.cables()) {
    const SwitchId leaf = FindSwitch(cable.z().node());
    if (leaf != kNone && FindHost(cable.a().node()) != kNone) leaves.push_back(leaf);
  }
  const std::vector<int8_t> tiers = DistancesFrom(leaves);
  distances_.resize(switches_.size());
  twins_.resize(switches_.size());
  std::map<std::vector<SwitchId>, SwitchId> first_with;
  for (SwitchId id = 0; id < std::ssize(switches_); ++id) {
    switches_[id].tier =
        tiers[id] == kNone ? std::numeric_limits<int8_t>::max() : static_cast<uint8_t>(tiers[id]);
    if (tiers[id] != 0) continue;
    // Leaves with the same neighbours differ only in their distances from each other.
    const SwitchId twin = first_with.try_emplace(neighbours_[id], id).first->second;
    twins_[id] = twin;
    if (twin == id) distances_[id] = DistancesFrom({id});
  }
  for (Uplink& uplink : uplinks_) {
    if (switches_[uplink.lower].tier <= switches_[uplink.upper].tier) continue;
    std::swap(uplink.lower, uplink.upper);
    std::swap(uplink.lower_port, uplink.upper_port);
  }
}

std::vector<int8_t> Fabric::DistancesFrom(const std::vector<SwitchId>& starts) const {
  constexpr int kFarthest = 100;
  std::vector<int8_t> distances(switches_.size(), kNone);
  std::vector<SwitchId> queue;
  for (const SwitchId start : starts) {
    if (std::exchange(distances[start], 0) == kNone) queue.push_back(start);
  }
  for (size_t i = 0; i < queue.size() && distances[queue[i]] < kFarthest; ++i) {
    for (const SwitchId next : neighbours_[queue[i]]) {
      if (distances[next] != kNone) continue;
      distances[next] = distances[queue[i]] + 1;
      queue.push_back(next);
    }
  }
  return distances;
}

void Fabric::IndexLinks() {
  first_uplink_ = 2 * ports_.size();
  first_group_ = first_uplink_ + 2 * uplinks_.size();
  first_opaque_ = first_group_ + 2 * switches_.size();
  responders_.reserve(2 * uplinks_.size());
  for (UplinkId id = 0; id < std::ssize(uplinks_); ++id) {
    const v1::CableSpec& cable = spec_.cables(uplinks_[id].cable);
    uplink_ends_.insert(uplink_ends_.end(), {uplinks_[id].lower, uplinks_[id].upper});
    for (const LinkId link : {Upward(id), Opposite(Upward(id))}) {
      switches_[From(link)].links_out.push_back(link);
      switches_[From(link)].uplink_capacity_bps += spec_.uplink_bps();
      const v1::CableSpec::End& end =
          cable.a().node() == node(To(link)).name ? cable.a() : cable.z();
      if (!end.ip().empty()) responders_[end.ip()] = {To(link), link};
    }
  }
  for (const v1::SwitchAddress& loopback : spec_.switch_addresses()) {
    const SwitchId id = FindSwitch(loopback.name());
    if (id != kNone) responders_[loopback.ip()] = {id, kNone};
  }
}

HostId Fabric::FindHost(absl::string_view name) const {
  const auto found = host_ids_.find(name);
  return found == host_ids_.end() ? kNone : found->second;
}

HostId Fabric::MatchHost(absl::string_view written) const {
  return host_finder_.Find(written).value_or(kNone);
}

PortId Fabric::FindPort(HostId host, int rail) const {
  for (const PortId id : hosts_[host].ports) {
    if (ports_[id].rail == rail) return id;
  }
  return kNone;
}

SwitchId Fabric::FindSwitch(absl::string_view name) const {
  const auto found = switch_ids_.find(name);
  return found == switch_ids_.end() ? kNone : found->second;
}

Responder Fabric::FindResponder(absl::string_view address) const {
  const auto found = responders_.find(address);
  return found == responders_.end() ? Responder{} : found->second;
}

bool Fabric::CanReach(PortId a, PortId b) const {
  const Port& first = ports_[a];
  const Port& second = ports_[b];
  if (first.host == second.host) return false;
  if (spec_.topology() != v1::TOPOLOGY_DIRECT) return first.plane == second.plane;
  return spec_.cables().empty() ? first.rail == second.rail : first.peer == b;
}

int Fabric::UplinkHops(PortId a, PortId b) const {
  const SwitchId from = ports_[a].leaf;
  const SwitchId to = ports_[b].leaf;
  if (from != kNone && to != kNone) return Distance(from, to);
  const bool no_uplinks = spec_.topology() == v1::TOPOLOGY_DIRECT ||
                          (spec_.topology() == v1::TOPOLOGY_SINGLE_SWITCH && switches_.size() <= 1);
  return no_uplinks ? 0 : kNone;
}

int Fabric::Distance(SwitchId from, SwitchId leaf) const {
  const SwitchId twin = twins_[leaf];
  return from == leaf ? 0 : distances_[twin][from == twin ? leaf : from];
}

std::vector<LinkId> Fabric::NextLinks(SwitchId from, SwitchId leaf) const {
  std::vector<LinkId> links;
  const int distance = Distance(from, leaf);
  if (distance <= 0) return links;
  // The two lists are in one order.
  for (size_t i = 0; i < neighbours_[from].size(); ++i) {
    if (Distance(neighbours_[from][i], leaf) == distance - 1)
      links.push_back(switches_[from].links_out[i]);
  }
  return links;
}

bool Fabric::LiesBetween(LinkId link, SwitchId from, SwitchId to) const {
  const int before = Distance(From(link), from);
  const int after = Distance(To(link), to);
  return before != kNone && after != kNone && Distance(from, to) == before + 1 + after;
}

void Fabric::ForEachLeafPairAcross(LinkId link, const std::vector<SwitchId>& leaves,
                                   absl::FunctionRef<bool(SwitchId, SwitchId)> visit) const {
  const SwitchId tail = From(link);
  const SwitchId head = To(link);
  std::vector<SwitchId> beyond;
  std::ranges::copy_if(leaves, std::back_inserter(beyond), [&](SwitchId to) {
    return Distance(head, to) != kNone && Distance(tail, to) == Distance(head, to) + 1;
  });
  for (const SwitchId from : leaves) {
    if (Distance(tail, from) == kNone || Distance(head, from) != Distance(tail, from) + 1) continue;
    for (const SwitchId to : beyond) {
      if (Distance(from, to) == Distance(head, from) + Distance(head, to) && !visit(from, to))
        return;
    }
  }
}

double Fabric::FlowRate(PortId src, PortId dst) const {
  const double ports = std::min(ports_[src].rate_bps, ports_[dst].rate_bps);
  if (UplinkHops(src, dst) == 0) return ports;
  // A bond's queue pairs are spread, and so are not held to one uplink.
  return std::min(ports, spec_.uplink_bps() * std::max(ports_[src].members, ports_[dst].members));
}

Path Fabric::UntracedPath(PortId src, PortId dst) const {
  const int hops = UplinkHops(src, dst);
  Path path = {Sending(src)};
  if (hops == kNone) {
    path.push_back(first_opaque_ + 2 * (1 + CabledPlane(ports_[src].rail, ports_[src].tenant)));
  } else if (hops > 0) {
    path.push_back(GroupUpward(ports_[src].leaf));
    if (hops > 2) path.push_back(first_opaque_);
    path.push_back(Opposite(GroupUpward(ports_[dst].leaf)));
  }
  path.push_back(Receiving(dst));
  return path;
}

LinkKind Fabric::KindOf(LinkId link) const {
  if (link < first_uplink_) return LinkKind::kPort;
  if (link < first_group_) return LinkKind::kUplink;
  return link < first_opaque_ ? LinkKind::kGroup : LinkKind::kOpaque;
}

double Fabric::RateOf(LinkId link) const {
  switch (KindOf(link)) {
    case LinkKind::kPort:
      return ports_[link / 2].rate_bps;
    case LinkKind::kUplink:
      return spec_.uplink_bps();
    case LinkKind::kGroup:
      return switches_[PartOf(link).index].uplink_capacity_bps;
    case LinkKind::kOpaque:
      break;
  }
  return std::numeric_limits<double>::infinity();
}

Part Fabric::PartOf(LinkId link) const {
  if (link < first_uplink_) return Part::Port(link / 2);
  if (link < first_group_) return Part::Uplink((link - first_uplink_) / 2);
  return Part::UplinkGroup((link - first_group_) / 2);
}

LinkId Fabric::LinkOf(const Part& part) const {
  if (part.kind == Part::Kind::kPort) return Sending(part.index);
  return part.kind == Part::Kind::kUplink ? Upward(part.index) : GroupUpward(part.index);
}

SwitchId Fabric::From(LinkId link) const { return uplink_ends_[link - first_uplink_]; }

SwitchId Fabric::To(LinkId link) const { return From(Opposite(link)); }

LinkId Fabric::Enclosing(LinkId link) const {
  if (switches_[From(link)].tier == 0) return GroupUpward(From(link));
  return switches_[To(link)].tier == 0 ? Opposite(GroupUpward(To(link))) : first_opaque_;
}

}  // namespace railcheck
