#include "controller/topology/as_built.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/topology/neighbour_names.h"
#include "controller/topology/switch_index.h"

namespace railcheck {
namespace {

using Heard = std::vector<std::pair<LldpNeighbor, const v1::Neighbour*>>;

// New switches may all have one name.
std::string IdentityOf(const v1::Neighbour& neighbour) {
  return absl::StrCat(SwitchNameOf(neighbour), "/", neighbour.chassis_id());
}

bool HasPortName(const v1::Neighbour& neighbour, const std::string& name) {
  return IsIdOfPort(neighbour.port_id(), name) ||
         IsDescriptionOfPort(neighbour.port_description(), name);
}

// A bond's cable is tied to its member by name. Where the plan does not say, any member will do,
// and first the one that leads to the planned place.
int WireOf(const v1::PortFacts& facts, const v1::CableSpec& cable, int rail,
           const std::set<int>& taken) {
  std::vector<std::pair<int, int>> ranked;
  for (int i = 0; i < facts.wires_size(); ++i) {
    const v1::WireFacts& wire = facts.wires(i);
    if (absl::EqualsIgnoreCase(cable.a().port(), wire.netdev()) ||
        absl::EqualsIgnoreCase(cable.a().port(), absl::StrCat("rail", rail, ".", i)))
      return i;
    const int likeness =
        (ShortSwitchName(SwitchNameOf(wire.neighbour())) == ShortSwitchName(cable.z().node()) ? 2
                                                                                              : 0) +
        (HasPortName(wire.neighbour(), cable.z().port()) ? 1 : 0);
    if (!taken.contains(i)) ranked.emplace_back(-likeness, i);
  }
  return ranked.empty() ? kNone : std::ranges::min_element(ranked)->second;
}

Heard PairCablesWithWires(const Fabric& plan, const Surveys& surveys) {
  Heard heard;
  std::set<PortId> seen;
  std::set<std::string> names;
  for (const auto& [name, survey] : surveys) names.insert(name);
  for (const std::string& name : names) {
    const HostId host = plan.FindHost(name);
    for (const v1::Surveyed::Rail& rail : surveys.at(name).rails()) {
      const PortId port = host == kNone ? kNone : plan.FindPort(host, rail.rail());
      if (port == kNone || plan.port(port).peer != kNone || !rail.has_facts() ||
          !seen.insert(port).second)
        continue;
      std::set<int> taken;
      for (const int index : plan.port(port).cables) {
        const v1::CableSpec& cable = plan.spec().cables(index);
        const int wire = WireOf(rail.facts(), cable, rail.rail(), taken);
        taken.insert(wire);
        const bool has_neighbour = wire != kNone && rail.facts().wires(wire).has_neighbour();
        heard.emplace_back(
            LldpNeighbor{.port = port, .wire = wire, .cable = index, .planned = cable.z()},
            has_neighbour ? &rail.facts().wires(wire).neighbour() : nullptr);
      }
    }
  }
  return heard;
}

// Switches by the names that they announce. Plans often hold labels in place of host names, so a
// strange name stands for a switch that is not heard under its own, if most of its cables say so.
std::map<std::string, SwitchId> IdentifySwitches(const Fabric& plan, const Heard& heard) {
  std::map<std::string, SwitchId> planned;
  for (SwitchId id = 0; id < std::ssize(plan.switches()); ++id)
    planned[FoldCase(plan.node(id).name)] = id;
  for (SwitchId id = 0; id < std::ssize(plan.switches()); ++id)
    planned.emplace(ShortSwitchName(plan.node(id).name), id);

  std::map<std::string, SwitchId> known;
  std::set<SwitchId> taken;
  std::map<std::string, std::vector<SwitchId>> strangers;
  for (const auto& [seen, neighbour] : heard) {
    if (neighbour == nullptr) continue;
    const std::string name = SwitchNameOf(*neighbour);
    auto found = planned.find(FoldCase(name));
    if (found == planned.end()) found = planned.find(ShortSwitchName(name));
    if (found == planned.end()) {
      strangers[IdentityOf(*neighbour)].push_back(plan.FindSwitch(seen.planned.node()));
    } else {
      taken.insert(known[IdentityOf(*neighbour)] = found->second);
    }
  }
  std::multimap<int64_t, std::pair<std::string, SwitchId>, std::greater<>> claims;
  for (auto& [name, votes] : strangers) {
    std::ranges::sort(votes);
    const SwitchId middle = votes[votes.size() / 2];
    const int64_t count = std::ranges::count(votes, middle);
    if (2 * count > std::ssize(votes)) claims.emplace(count, std::pair(name, middle));
  }
  for (const auto& [count, claim] : claims) {
    if (taken.insert(claim.second).second) known.insert(claim);
  }
  return known;
}

// The ports of one switch that the plan knows.
struct PlannedPort {
  int cable = kNone;
  const v1::CableSpec::End* end = nullptr;
};
using PlannedPorts = std::vector<PlannedPort>;
using HeardAtSwitch = std::vector<Heard::value_type*>;

// The first that fits, or better the cable's own.
const PlannedPort* PlannedPortOf(const PlannedPorts& ports, const LldpNeighbor& seen,
                                 absl::FunctionRef<bool(const std::string&)> fits) {
  const PlannedPort* found = nullptr;
  for (const PlannedPort& port : ports) {
    if ((found == nullptr || port.cable == seen.cable) && fits(port.end->port())) found = &port;
  }
  return found;
}

// Settles the match of a cable that is known to end at `port`, or, if null, at none of the plan's.
void SettleAt(const PlannedPort* port, LldpNeighbor& seen) {
  if (port != nullptr) {
    seen.found = *port->end;
    seen.belongs_to = port->cable;
  }
  if (seen.match != LldpNeighbor::Match::kSwitchOnly) return;
  if (seen.belongs_to == seen.cable) {
    seen.match = LldpNeighbor::Match::kAsPlanned;
  } else if (!absl::StartsWith(seen.planned.port(), "unknown")) {
    seen.match = LldpNeighbor::Match::kWrongPort;
  }
}

// By the switch's own list of its ports. Returns those that it leaves open.
HeardAtSwitch PlaceByInventory(const SwitchIndex& index, SwitchId node, const PlannedPorts& ports,
                               const HeardAtSwitch& heard) {
  const v1::SwitchFacts* facts = index.FactsOf(node);
  if (facts == nullptr) return heard;
  std::map<const v1::SwitchPort*, const PlannedPort*> planned;
  for (const PlannedPort& port : ports) planned[index.Find({node, port.end->port()})] = &port;
  HeardAtSwitch open;
  for (Heard::value_type* one : heard) {
    LldpNeighbor& seen = one->first;
    const v1::SwitchPort* actual = AnnouncedPort(*facts, *one->second);
    const bool knows_planned_port = index.Find({node, seen.planned.port()}) != nullptr;
    if (actual == nullptr || (!knows_planned_port && !planned.contains(actual))) {
      open.push_back(one);
      continue;
    }
    seen.found.set_port(actual->name());
    SettleAt(planned.contains(actual) ? planned[actual] : nullptr, seen);
  }
  return open;
}

// A field of LLDP that may hold a port's name.
struct NameField {
  const std::string& (v1::Neighbour::*text)() const;
  bool (*fits)(absl::string_view text, absl::string_view name);
};

// By one such field. Returns those that it leaves open.
HeardAtSwitch PlaceByName(const NameField& field, const PlannedPorts& ports,
                          const HeardAtSwitch& heard) {
  std::vector<const PlannedPort*> places;
  std::set<const PlannedPort*> distinct;
  std::set<std::string> words;  // Of the names that the plan has too.
  bool any_exact = false;
  for (const Heard::value_type* one : heard) {
    const std::string& text = (one->second->*field.text)();
    const PlannedPort* place = places.emplace_back(PlannedPortOf(
        ports, one->first, [&](const std::string& name) { return field.fits(text, name); }));
    if (place == nullptr) continue;
    distinct.insert(place);
    words.insert(absl::AsciiStrToLower(PortWord(text)));
    any_exact |= absl::EqualsIgnoreCase(text, place->end->port());
  }
  // Of the aliases Eth1 to Eth32, a few look like the names Ethernet0 to Ethernet124 by chance.
  if (!any_exact && 2 * distinct.size() <= heard.size()) return heard;
  HeardAtSwitch open;
  for (size_t i = 0; i < heard.size(); ++i) {
    const std::string& text = (heard[i]->second->*field.text)();
    if (places[i] == nullptr &&
        (text.empty() || !words.contains(absl::AsciiStrToLower(PortWord(text))))) {
      open.push_back(heard[i]);
      continue;
    }
    heard[i]->first.found.set_port(Printable(text));
    SettleAt(places[i], heard[i]->first);
  }
  return open;
}

// Two cables that each lead to the other's switch are swapped, whatever the ports are called.
void PairUnplaced(const HeardAtSwitch& unplaced) {
  std::map<std::pair<std::string, std::string>, std::vector<LldpNeighbor*>> moves;
  for (Heard::value_type* one : unplaced) {
    LldpNeighbor& seen = one->first;
    if (seen.match == LldpNeighbor::Match::kWrongSwitch)
      moves[{seen.planned.node(), seen.found.node()}].push_back(&seen);
  }
  for (const auto& [move, cables] : moves) {
    const auto back = moves.find({move.second, move.first});
    if (back != moves.end() && cables.size() == 1 && back->second.size() == 1)
      cables[0]->belongs_to = back->second[0]->cable;
  }
}

void PlaceAtPorts(const Fabric& plan, const v1::SwitchReading& reading,
                  const std::map<SwitchId, HeardAtSwitch>& heard) {
  std::map<std::string, PlannedPorts> planned;
  for (int i = 0; i < plan.spec().cables_size(); ++i) {
    const v1::CableSpec& cable = plan.spec().cables(i);
    for (const v1::CableSpec::End* end : {&cable.a(), &cable.z()})
      planned[end->node()].push_back({i, end});
  }
  const SwitchIndex index(plan, reading);
  HeardAtSwitch unplaced;
  for (const auto& [node, all] : heard) {
    const PlannedPorts& ports = planned[plan.node(node).name];
    HeardAtSwitch open = PlaceByInventory(index, node, ports, all);
    open = PlaceByName({&v1::Neighbour::port_id, IsIdOfPort}, ports, open);
    open = PlaceByName({&v1::Neighbour::port_description, IsDescriptionOfPort}, ports, open);
    unplaced.insert(unplaced.end(), open.begin(), open.end());
  }
  PairUnplaced(unplaced);
}

// The plan only guessed which leg of the breakout cable is whose, so any of them is right.
bool IsOnAnotherLeg(const v1::FabricSpec& plan, const LldpNeighbor& seen) {
  if (seen.belongs_to == kNone || seen.belongs_to == seen.cable) return false;
  const v1::CableSpec& own = plan.cables(seen.cable);
  const v1::CableSpec& other = plan.cables(seen.belongs_to);
  return own.leg_guessed() && own.line() == other.line() && own.sheet() == other.sheet();
}

}  // namespace

std::string ShortSwitchName(absl::string_view name) {
  return FoldCase(name.substr(0, name.find('.')));
}

std::vector<LldpNeighbor> MatchLldpNeighbors(const Fabric& plan, const Surveys& surveys,
                                             const v1::SwitchReading& switches) {
  Heard heard = PairCablesWithWires(plan, surveys);
  const std::map<std::string, SwitchId> identified = IdentifySwitches(plan, heard);
  std::map<SwitchId, HeardAtSwitch> heard_at;
  for (Heard::value_type& one : heard) {
    auto& [seen, neighbour] = one;
    if (neighbour == nullptr) continue;
    const std::string name = SwitchNameOf(*neighbour);
    seen.found.set_node(name);
    seen.found.set_port(PortNameOf(*neighbour));
    if (const auto known = identified.find(IdentityOf(*neighbour)); known != identified.end()) {
      const Switch& node = plan.node(known->second);
      seen.known_switch = true;
      seen.found.set_node(node.name);
      seen.found.set_rack(node.rack);
      if (ShortSwitchName(name) != ShortSwitchName(node.name)) seen.calls_itself = name;
      heard_at[known->second].push_back(&one);
    }
    seen.match = seen.found.node() == seen.planned.node() ? LldpNeighbor::Match::kSwitchOnly
                                                          : LldpNeighbor::Match::kWrongSwitch;
  }
  PlaceAtPorts(plan, switches, heard_at);
  for (auto& [seen, neighbour] : heard) {
    if (IsOnAnotherLeg(plan.spec(), seen)) seen.match = LldpNeighbor::Match::kAsPlanned;
  }

  std::vector<LldpNeighbor> neighbors;
  neighbors.reserve(heard.size());
  for (auto& [seen, neighbour] : heard) neighbors.push_back(std::move(seen));
  return neighbors;
}

v1::FabricSpec AsBuilt(v1::FabricSpec plan, const std::vector<LldpNeighbor>& neighbors) {
  for (const LldpNeighbor& seen : neighbors) {
    if (seen.known_switch &&
        (seen.match >= LldpNeighbor::Match::kWrongPort || IsOnAnotherLeg(plan, seen)))
      *plan.mutable_cables(seen.cable)->mutable_z() = seen.found;
  }
  return plan;
}

v1::FabricSpec AsRouted(v1::FabricSpec plan, v1::Routing routing) {
  for (const auto& [index, cable] : routing.cables()) {
    if (std::cmp_less(index, plan.cables_size()))
      *plan.mutable_cables(static_cast<int>(index)) = cable;
  }
  if (!routing.cables().empty()) *plan.mutable_switch_addresses() = routing.switch_addresses();
  if (routing.balancing() != v1::Routing::BALANCING_UNTESTED)
    plan.set_adaptive_routing(routing.balancing() != v1::Routing::BALANCING_HASHED);
  *plan.mutable_routing() = std::move(routing);
  return plan;
}

}  // namespace railcheck
