#include "controller/topology/as_built.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace railcheck {
namespace {

using Heard = std::vector<std::pair<LldpNeighbor, const v1::Neighbour*>>;

std::string NameOf(const v1::Neighbour& neighbour) {
  return Printable(neighbour.system_name().empty() ? neighbour.chassis_id()
                                                   : neighbour.system_name());
}

// New switches may all have one name.
std::string IdentityOf(const v1::Neighbour& neighbour) {
  return absl::StrCat(NameOf(neighbour), "/", neighbour.chassis_id());
}

bool HasPortName(const v1::Neighbour& neighbour, const std::string& name) {
  return IsSamePortName(neighbour.port_id(), name) ||
         IsSamePortName(neighbour.port_description(), name);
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
        (ShortSwitchName(NameOf(wire.neighbour())) == ShortSwitchName(cable.z().node()) ? 2 : 0) +
        (HasPortName(wire.neighbour(), cable.z().port()) ? 1 : 0);
    if (!taken.contains(i)) ranked.emplace_back(-likeness, i);
  }
  return ranked.empty() ? kNone : std::ranges::min_element(ranked)->second;
}

Heard PairCablesWithWires(const Fabric& plan, const Surveys& surveys) {
  Heard heard;
  std::set<PortId> seen;
  for (const auto& [name, survey] : surveys) {
    const HostId host = plan.FindHost(name);
    for (const v1::Surveyed::Rail& rail : survey.rails()) {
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
    planned[absl::AsciiStrToLower(plan.node(id).name)] = id;
  for (SwitchId id = 0; id < std::ssize(plan.switches()); ++id)
    planned.emplace(ShortSwitchName(plan.node(id).name), id);

  std::map<std::string, SwitchId> known;
  std::set<SwitchId> taken;
  std::map<std::string, std::vector<SwitchId>> strangers;
  for (const auto& [seen, neighbour] : heard) {
    if (neighbour == nullptr) continue;
    const std::string name = NameOf(*neighbour);
    auto found = planned.find(absl::AsciiStrToLower(name));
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

// Fills in the port and what else the plan knows of it. `cables` are those that end at the switch.
void Place(const Fabric& plan, const v1::Neighbour& neighbour, const std::vector<int>& cables,
           LldpNeighbor& seen) {
  for (const int cable : cables) {
    const v1::CableSpec& spec = plan.spec().cables(cable);
    const v1::CableSpec::End& end = spec.z().node() == seen.found.node() ? spec.z() : spec.a();
    if (!HasPortName(neighbour, end.port())) continue;
    seen.found = end;
    seen.belongs_to = cable;
    if (cable == seen.cable) return;
  }
}

}  // namespace

std::string ShortSwitchName(absl::string_view name) {
  return absl::AsciiStrToLower(name.substr(0, name.find('.')));
}

bool IsSamePortName(absl::string_view a, absl::string_view b) {
  const auto split = [](absl::string_view name) {
    const size_t digit = std::min(name.size(), name.find_first_of("0123456789"));
    return std::pair(absl::StripAsciiWhitespace(name.substr(0, digit)), name.substr(digit));
  };
  const auto [a_word, a_number] = split(a);
  const auto [b_word, b_number] = split(b);
  if (a_number.empty() || b_number.empty()) return !a.empty() && absl::EqualsIgnoreCase(a, b);
  return absl::EqualsIgnoreCase(a_number, b_number) &&
         (absl::StartsWithIgnoreCase(a_word, b_word) || absl::StartsWithIgnoreCase(b_word, a_word));
}

std::vector<LldpNeighbor> MatchLldpNeighbors(const Fabric& plan, const Surveys& surveys) {
  Heard heard = PairCablesWithWires(plan, surveys);
  const std::map<std::string, SwitchId> switches = IdentifySwitches(plan, heard);
  std::map<std::string, std::vector<int>> cables_at;
  for (int i = 0; i < plan.spec().cables_size(); ++i) {
    cables_at[plan.spec().cables(i).a().node()].push_back(i);
    cables_at[plan.spec().cables(i).z().node()].push_back(i);
  }

  std::set<std::string> named_as_planned;  // Switches with a port whose name is in the plan.
  for (auto& [seen, neighbour] : heard) {
    if (neighbour == nullptr) continue;
    const std::string name = NameOf(*neighbour);
    const bool by_description =
        !neighbour->port_id_is_name() && !neighbour->port_description().empty();
    seen.found.set_node(name);
    seen.found.set_port(
        Printable(by_description ? neighbour->port_description() : neighbour->port_id()));
    const auto known = switches.find(IdentityOf(*neighbour));
    if (known == switches.end()) continue;
    const Switch& node = plan.node(known->second);
    seen.known_switch = true;
    seen.found.set_node(node.name);
    seen.found.set_rack(node.rack);
    if (ShortSwitchName(name) != ShortSwitchName(node.name)) seen.calls_itself = name;
    Place(plan, *neighbour, cables_at[node.name], seen);
    if (seen.belongs_to != kNone) named_as_planned.insert(node.name);
  }

  std::vector<LldpNeighbor> neighbors;
  neighbors.reserve(heard.size());
  for (auto& [seen, neighbour] : heard) {
    if (neighbour == nullptr) {
      seen.match = LldpNeighbor::Match::kUnheard;
    } else if (seen.found.node() != seen.planned.node()) {
      seen.match = LldpNeighbor::Match::kWrongSwitch;
    } else if (seen.belongs_to == seen.cable) {
      seen.match = LldpNeighbor::Match::kAsPlanned;
    } else {
      seen.match = named_as_planned.contains(seen.found.node()) &&
                           !absl::StartsWith(seen.planned.port(), "unknown")
                       ? LldpNeighbor::Match::kWrongPort
                       : LldpNeighbor::Match::kSwitchOnly;
    }
    neighbors.push_back(std::move(seen));
  }
  return neighbors;
}

v1::FabricSpec AsBuilt(v1::FabricSpec plan, const std::vector<LldpNeighbor>& neighbors) {
  for (const LldpNeighbor& seen : neighbors) {
    if (seen.known_switch && seen.match >= LldpNeighbor::Match::kWrongPort)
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
