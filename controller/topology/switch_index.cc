#include "controller/topology/switch_index.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/host_finder.h"
#include "controller/model/switch_access.h"
#include "controller/topology/as_built.h"

namespace railcheck {

namespace {

using Lldp = UplinkEnds::Lldp;

// Whether one of a SONiC port's two names is the alias with that number, as "etp8" or "Eth8".
bool IsPanelName(const std::string& name, const std::string& number) {
  const bool counts_lanes = PortWord(name) == "Ethernet" && name.find('/') == std::string::npos;
  return !counts_lanes && IsSamePortName(name, number);
}

// Holds what LLDP hears at the switches against the plan.
class NeighbourMatcher {
 public:
  NeighbourMatcher(const Fabric& fabric, const SwitchIndex& index)
      : fabric_(fabric), index_(index) {
    for (SwitchId id = 0; id < std::ssize(fabric.switches()); ++id) {
      planned_.Add(fabric.node(id).name, id);
      const v1::SwitchFacts* facts = index.FactsOf(id);
      if (facts == nullptr || facts->system_name().empty()) continue;
      by_own_name_[ShortSwitchName(facts->system_name())].push_back(id);
      by_whole_name_[absl::AsciiStrToLower(facts->system_name())].push_back(id);
    }
  }

  // Moves `far` to where the near end's cable leads, if that is known.
  Lldp Match(const SwitchEnd& near, SwitchEnd& far, std::string& heard) const {
    const v1::SwitchPort* port = index_.Find(near);
    if (port == nullptr || !port->has_neighbour()) return Lldp::kUnheard;
    const v1::Neighbour& neighbour = port->neighbour();
    const v1::SwitchFacts* planned = index_.FactsOf(far.node);
    const SwitchEnd found = Resolve(neighbour);
    // A strange name may be the planned switch's own, and new switches may all have one.
    if (found.node == kNone &&
        (planned == nullptr || planned->system_name().empty() || neighbour.system_name().empty() ||
         by_own_name_.contains(ShortSwitchName(neighbour.system_name()))))
      return Lldp::kUnheard;
    // A switch that was not read may call itself as another does.
    if (planned == nullptr && planned_.Find(neighbour.system_name()) != found.node)
      return Lldp::kUnheard;
    if (found.node == far.node) {
      const v1::SwitchPort* actual = index_.Find(found);
      const v1::SwitchPort* wanted = index_.Find(far);
      if (actual != nullptr ? actual == wanted : IsSamePortName(found.port, far.port))
        return Lldp::kAsPlanned;
      if (actual != nullptr && wanted == nullptr) far = found;
      if (actual == nullptr || wanted == nullptr) return Lldp::kUnheard;
    }
    heard =
        absl::StrCat(EndName(fabric_, near), " is plugged into ",
                     found.node == kNone ? absl::StrCat(neighbour.system_name(), " ", found.port)
                                         : EndName(fabric_, found));
    far = found;
    return Lldp::kElsewhere;
  }

 private:
  using Names = std::map<std::string, std::vector<SwitchId>>;

  static SwitchId OnlyOne(const Names& names, const std::string& name) {
    const auto found = names.find(name);
    return found != names.end() && found->second.size() == 1 ? found->second[0] : kNone;
  }

  SwitchEnd Resolve(const v1::Neighbour& neighbour) const {
    const std::string& name = neighbour.system_name();
    SwitchId node = OnlyOne(by_whole_name_, absl::AsciiStrToLower(name));
    if (node == kNone)
      node = planned_.Find(name).value_or(OnlyOne(by_own_name_, ShortSwitchName(name)));
    const v1::SwitchFacts* facts = index_.FactsOf(node);
    if (const v1::SwitchPort* port = facts == nullptr ? nullptr : AnnouncedPort(*facts, neighbour))
      return {node, port->name()};
    if (!neighbour.port_id_is_name()) return {node, neighbour.port_description()};
    // A bare number that the switch does not list is an index, and no abbreviation of a name.
    const std::string& id = neighbour.port_id();
    const bool is_bare = !id.empty() && std::ranges::all_of(id, absl::ascii_isdigit);
    return {node, is_bare ? "index " + id : id};
  }

  const Fabric& fabric_;
  const SwitchIndex& index_;
  HostFinder planned_;
  Names by_own_name_;  // Without the domain.
  Names by_whole_name_;
};

}  // namespace

std::string EndName(const Fabric& fabric, const SwitchEnd& end) {
  return absl::StrCat(fabric.node(end.node).name, " ", end.port);
}

SwitchEnd LeafEndOf(const Fabric& fabric, int cable) {
  const v1::CableSpec::End& end = fabric.spec().cables(cable).z();
  return {fabric.FindSwitch(end.node()), end.port()};
}

std::vector<std::string> SwitchesToRead(const Fabric& fabric, const Scope& scope) {
  // A run on one host has a time to keep, and leaves the switches alone.
  if (fabric.spec().switch_access().empty() || (scope.IsOfOneHost() && !scope.has_parts()))
    return {};
  std::set<SwitchId> nodes;
  for (const PortId port : scope.AllPorts()) {
    for (const int cable : fabric.port(port).cables) nodes.insert(LeafEndOf(fabric, cable).node);
  }
  for (const UplinkId uplink : UplinksInScope(fabric, scope))
    nodes.insert({fabric.uplinks()[uplink].lower, fabric.uplinks()[uplink].upper});
  std::vector<std::string> names;
  for (const SwitchId node : nodes) {
    if (node != kNone && AccessOf(fabric.spec(), fabric.node(node).name) != nullptr)
      names.push_back(fabric.node(node).name);
  }
  return names;
}

SwitchIndex::SwitchIndex(const Fabric& fabric, v1::SwitchReading reading)
    : reading_(std::move(reading)), entries_(fabric.switches().size()) {
  for (int i = 0; i < reading_.switches_size(); ++i) {
    const v1::SwitchFacts& facts = reading_.switches(i);
    const SwitchId node = fabric.FindSwitch(facts.name());
    if (node == kNone || !facts.problem().empty()) continue;
    Entry& entry = entries_[node] = {.index = i};
    for (int port = 0; port < facts.ports_size(); ++port) {
      entry.ports[absl::AsciiStrToLower(facts.ports(port).name())] = port;
      if (!facts.ports(port).alias().empty())
        entry.ports.try_emplace(absl::AsciiStrToLower(facts.ports(port).alias()), port);
    }
  }
}

const v1::SwitchFacts* SwitchIndex::FactsOf(SwitchId node) const {
  return node == kNone || entries_[node].index == kNone ? nullptr
                                                        : &reading_.switches(entries_[node].index);
}

const v1::SwitchPort* SwitchIndex::Find(const SwitchEnd& end) const {
  const v1::SwitchFacts* facts = FactsOf(end.node);
  if (facts == nullptr) return nullptr;
  const auto& ports = entries_[end.node].ports;
  if (const auto exact = ports.find(absl::AsciiStrToLower(end.port)); exact != ports.end())
    return &facts->ports(exact->second);
  // SONiC's names count lanes from Ethernet0. The number on its front panel is that of the alias.
  const bool by_panel = ports.contains("ethernet0") && PortWord(end.port).empty();
  std::vector<const v1::SwitchPort*> fitting;
  for (const v1::SwitchPort& port : facts->ports()) {
    if (by_panel ? IsPanelName(port.name(), end.port) || IsPanelName(port.alias(), end.port)
                 : IsSamePortName(port.name(), end.port))
      fitting.push_back(&port);
  }
  // A bare number also fits Loopback1 and Management1.
  if (fitting.size() > 1)
    std::erase_if(fitting, [&](const v1::SwitchPort* port) {
      return !IsSamePortName(port->name(), "swp" + end.port) &&
             !IsSamePortName(port->name(), "Ethernet" + end.port);
    });
  if (fitting.size() > 1)  // Cumulus Linux's eth0 is its management port.
    std::erase_if(fitting,
                  [&](const v1::SwitchPort* port) { return port->name() == "eth" + end.port; });
  return fitting.size() == 1 ? fitting[0] : nullptr;
}

std::vector<UplinkEnds> UplinksAsCabled(const Fabric& fabric, const SwitchIndex& index) {
  const NeighbourMatcher matcher(fabric, index);
  std::vector<UplinkEnds> all;
  all.reserve(fabric.uplinks().size());
  for (const Uplink& uplink : fabric.uplinks()) {
    UplinkEnds& ends = all.emplace_back(
        UplinkEnds{{uplink.lower, uplink.lower_port}, {uplink.upper, uplink.upper_port}});
    ends.lldp = matcher.Match(ends.lower, ends.upper, ends.heard);
    if (ends.lldp != Lldp::kUnheard) continue;
    SwitchEnd lower = ends.lower;
    ends.lldp = matcher.Match(ends.upper, lower, ends.heard);
    if (ends.lldp == Lldp::kElsewhere) ends.upper.node = kNone;
  }
  return all;
}

}  // namespace railcheck
