#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "controller/checks/check.h"
#include "controller/config/cable_line.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

using Match = LldpNeighbor::Match;

std::string Place(const v1::CableSpec::End& end) {
  return absl::StrCat(end.node(), " ", end.port(),
                      end.rack().empty() ? "" : absl::StrCat(" (rack ", end.rack(), ")"));
}

void Unheard(const PortView& port, int wire, Sheet& sheet) {
  if (wire == kNone) return sheet.Missing(port.part(), port.facts->unknowns(), {"wires"});
  const v1::WireFacts& facts = port.facts->wires(wire);
  if (!port.is_up() || port.is_infiniband() || (facts.has_up() && !facts.up()))
    return sheet.NotApplicable(port.PartOf(wire));
  if (sheet.NoteIfUnread(port.PartOf(wire), facts.unknowns(), {"neighbour"})) return;
  sheet.Unknown(
      port.PartOf(wire),
      "no LLDP frame came; the switch must send them, and the NIC's firmware must not keep them");
}

// Holds the LLDP neighbors against the plan.
class Miswirings {
 public:
  explicit Miswirings(const Inventory& inventory)
      : fabric_(inventory.fabric), views_(fabric_.ports().size()) {
    for (const PortView* port : inventory.ports) views_[port->id] = port;
    for (const LldpNeighbor& seen : inventory.neighbors) {
      rails_of_leaf_[seen.planned.node()].insert(fabric_.port(seen.port).rail);
      if (views_[seen.port] != nullptr) by_cable_[seen.cable] = &seen;
    }
  }

  void Judge(Sheet& sheet) const {
    std::set<int> told;
    std::set<int> in_no_ring;
    for (const auto& [cable, seen] : by_cable_) {
      if (seen->match == Match::kUnheard) {
        Unheard(*views_[seen->port], seen->wire, sheet);
      } else if (seen->match == Match::kSwitchOnly ||
                 (IsWithinBond(*seen) && Displaced(*seen)->planned.port() != seen->found.port())) {
        sheet.Unknown(
            PartOf(*seen),
            "the switch is right, but the port is unverified: LLDP names it otherwise than the "
            "cabling file does; write LLDP's names there, or add `switch_access`");
      } else if (seen->match == Match::kAsPlanned || IsWithinBond(*seen)) {
        sheet.Pass(PartOf(*seen));
      } else if (!told.contains(cable)) {
        const std::vector<const LldpNeighbor*> ring = RingOf(*seen, in_no_ring);
        for (const LldpNeighbor* member : ring) told.insert(member->cable);
        sheet.Fail(DefectOf(ring));
      }
    }
    JudgeNames(sheet);
  }

 private:
  // A strange name is a convention if most switches have one, and otherwise the wrong switch.
  void JudgeNames(Sheet& sheet) const {
    std::set<std::string> heard;
    std::map<std::string, std::string> aliases;
    for (const auto& [cable, seen] : by_cable_) {
      if (seen->known_switch) heard.insert(seen->found.node());
      if (!seen->calls_itself.empty()) aliases[seen->found.node()] = seen->calls_itself;
    }
    if (!aliases.empty() && 2 * aliases.size() > heard.size()) {
      return sheet.Note(absl::StrCat("The cabling file does not use the switches' own names, so ",
                                     aliases.size(),
                                     " were recognised by their cables: ", aliases.begin()->first,
                                     " calls itself ", aliases.begin()->second, "."));
    }
    for (const auto& [planned, name] : aliases) {
      sheet.Fail({{Part::Switch(fabric_.FindSwitch(planned))},
                  absl::StrCat("its cables lead to a switch that calls itself ", name),
                  "Check that it is the right switch, with the right configuration; or correct the "
                  "cabling file."});
    }
  }

  Part PartOf(const LldpNeighbor& seen) const { return views_[seen.port]->PartOf(seen.wire); }

  // The LLDP neighbor of the cable whose place this one has taken.
  const LldpNeighbor* Displaced(const LldpNeighbor& seen) const {
    const auto found = by_cable_.find(seen.belongs_to);
    return found == by_cable_.end() ? nullptr : found->second;
  }

  // A bond's members are alike.
  bool IsWithinBond(const LldpNeighbor& seen) const {
    return Displaced(seen) != nullptr && Displaced(seen)->port == seen.port;
  }

  // The cables that have taken each other's places, or else just this one.
  std::vector<const LldpNeighbor*> RingOf(const LldpNeighbor& first,
                                          std::set<int>& in_no_ring) const {
    std::vector<const LldpNeighbor*> ring;
    std::set<int> seen;
    const LldpNeighbor* next = &first;
    for (; next != nullptr && !in_no_ring.contains(next->cable) && seen.insert(next->cable).second;
         next = Displaced(*next))
      ring.push_back(next);
    if (next == &first && !ring.empty()) return ring;
    // The chain may run into a ring that it is not part of.
    for (auto link = ring.begin(); link != ring.end() && *link != next; ++link)
      in_no_ring.insert((*link)->cable);
    return {&first};
  }

  std::string Found(const LldpNeighbor& seen) const {
    const auto rails = rails_of_leaf_.find(seen.found.node());
    const bool other_rail = rails != rails_of_leaf_.end() && rails->second.size() == 1 &&
                            !rails->second.contains(fabric_.port(seen.port).rail);
    return absl::StrCat(
        Place(seen.found),
        other_rail ? absl::StrCat(", a leaf of rail ", *rails->second.begin()) : "");
  }

  Observation DefectOf(const std::vector<const LldpNeighbor*>& ring) const {
    constexpr size_t kMovesListed = 8;
    Observation defect;
    std::vector<std::string> moves;
    for (const LldpNeighbor* seen : ring) {
      defect.parts.push_back(PartOf(*seen));
      const v1::CableSpec& cable = fabric_.spec().cables(seen->cable);
      defect.evidence.push_back(absl::StrCat(Place(cable.a()), " is plugged into ", Found(*seen),
                                             "; ", LineOf(cable).Text(),
                                             " of the cabling file says ", Place(seen->planned)));
      if (moves.size() < kMovesListed)
        moves.push_back(absl::StrCat("from ", Place(seen->found), " to ", Place(seen->planned)));
    }
    if (ring.size() == 2) {
      defect.problem = "their cables are swapped";
      defect.action = absl::StrCat("Swap these two cables: the one in ", Place(ring[0]->found),
                                   " and the one in ", Place(ring[1]->found), ".");
    } else {
      defect.problem = ring.size() == 1 ? absl::StrCat("its cable leads to ", Found(*ring[0]),
                                                       ", not to ", Place(ring[0]->planned))
                                        : "their cables are in each other's places";
      defect.action = absl::StrCat("Move the cable ", absl::StrJoin(moves, "; the one "),
                                   ring.size() > kMovesListed ? "; and so on." : ".");
    }
    defect.action += " If the cabling file is what is wrong, correct that.";
    return defect;
  }

  const Fabric& fabric_;
  std::vector<const PortView*> views_;  // By port.
  std::map<int, const LldpNeighbor*> by_cable_;
  std::map<std::string, std::set<int>> rails_of_leaf_;  // As planned.
};

void Neighbours(const Inventory& inventory, Sheet& sheet) { Miswirings(inventory).Judge(sheet); }

// A port among another rail's.
struct Stray {
  Part part;
  const Port* port = nullptr;
  std::string leaf;
  std::string chassis;  // New switches may all have one name.
  int leaf_rail = 0;
  bool told = false;
};

void TellStrays(std::vector<Stray>& strays, Sheet& sheet) {
  for (Stray& stray : strays) {
    if (std::exchange(stray.told, true)) continue;
    const auto other = std::ranges::find_if(strays, [&](const Stray& candidate) {
      return !candidate.told && candidate.port->host == stray.port->host &&
             candidate.leaf_rail == stray.port->rail && stray.leaf_rail == candidate.port->rail;
    });
    if (other == strays.end()) {
      sheet.Fail(
          {{stray.part},
           absl::StrCat("its cable leads to ", stray.leaf, ", a leaf of rail ", stray.leaf_rail),
           absl::StrCat("Move the cable to a leaf of rail ", stray.port->rail, ".")});
      continue;
    }
    other->told = true;
    sheet.Fail({{stray.part, other->part},
                "each is on the other's rail",
                "Swap these two cables at the host.",
                {absl::StrCat("they lead to ", stray.leaf, " and ", other->leaf)}});
  }
}

// For ports without a plan. A leaf belongs to a rail that has four times the ports of any other
// there, so leaves that serve several rails belong to none.
void Rails(const Inventory& inventory, Sheet& sheet) {
  constexpr int kDominance = 4;
  std::map<std::string, std::map<int, int>> ports_by_rail;
  std::vector<Stray> heard;
  for (const PortView* port : inventory.ports) {
    if (port->plan->cables.empty() && !port->is_infiniband()) sheet.NoteIfNoWires(*port);
    for (int i = 0; i < port->facts->wires_size(); ++i) {
      const v1::Neighbour& neighbour = port->facts->wires(i).neighbour();
      if (!port->plan->cables.empty() ||
          inventory.fabric.spec().topology() == v1::TOPOLOGY_DIRECT ||
          inventory.fabric.spec().topology() == v1::TOPOLOGY_SINGLE_SWITCH) {
        sheet.NotApplicable(port->PartOf(i));
      } else if (!port->facts->wires(i).has_neighbour()) {
        Unheard(*port, i, sheet);
      } else {
        heard.push_back(
            {port->PartOf(i), port->plan,
             neighbour.system_name().empty() ? neighbour.chassis_id() : neighbour.system_name()});
        heard.back().chassis = heard.back().leaf + neighbour.chassis_id();
        ++ports_by_rail[heard.back().chassis][port->plan->rail];
      }
    }
  }
  std::map<std::string, int> owners;
  std::set<int> has_own_leaf;
  for (const auto& [leaf, counts] : ports_by_rail) {
    const auto most = std::ranges::max_element(
        counts, [](const auto& a, const auto& b) { return a.second < b.second; });
    if (std::ranges::all_of(counts, [&](const auto& entry) {
          return entry == *most || kDominance * entry.second <= most->second;
        }))
      has_own_leaf.insert(owners[leaf] = most->first);
  }
  std::vector<Stray> strays;
  for (Stray& port : heard) {
    port.leaf_rail = owners.contains(port.chassis) ? owners[port.chassis] : port.port->rail;
    if (port.leaf_rail != port.port->rail && has_own_leaf.contains(port.port->rail)) {
      strays.push_back(port);
    } else {
      sheet.Pass(port.part);
    }
  }
  TellStrays(strays, sheet);
}

// By leaf, as planned: a miswired cable has a finding of its own.
std::map<SwitchId, double> Oversubscriptions(const Inventory& inventory) {
  const Fabric& fabric = inventory.fabric;
  std::map<int, SwitchId> planned;
  for (const LldpNeighbor& seen : inventory.neighbors)
    planned[seen.cable] = fabric.FindSwitch(seen.planned.node());
  std::map<SwitchId, double> ratios;
  for (const Port& port : fabric.ports()) {
    for (const int cable : port.cables) {
      const SwitchId leaf = planned.contains(cable)
                                ? planned[cable]
                                : fabric.FindSwitch(fabric.spec().cables(cable).z().node());
      if (leaf != kNone && fabric.node(leaf).uplink_capacity_bps > 0)
        ratios[leaf] += port.rate_bps / port.cables.size() / fabric.node(leaf).uplink_capacity_bps;
    }
  }
  for (auto& [leaf, ratio] : ratios) ratio = std::round(100 * ratio) / 100;
  return ratios;
}

void Oversubscription(const Inventory& inventory, Sheet& sheet) {
  const std::map<SwitchId, double> ratios = Oversubscriptions(inventory);
  Census<double> census;
  double highest = 0;
  for (const auto& [leaf, ratio] : ratios) {
    census.Add("", ratio);
    highest = std::max(highest, ratio);
  }
  const auto most = census.Of("");
  const bool expected = inventory.expect().has_oversubscription();
  // A leaf that is not oversubscribed is none the worse for having fuller ports than others.
  const double limit = expected ? inventory.expect().oversubscription()
                                : std::max(1.0, most ? most->value : highest);
  for (const auto& [leaf, ratio] : ratios) {
    if (ratio <= limit + 0.005) {
      sheet.Pass(Part::Switch(leaf));
      continue;
    }
    sheet.Fail({.parts = {Part::Switch(leaf)},
                .problem = absl::StrCat(
                    "the planned oversubscription is ", ratio, ":1, and ",
                    expected ? "`expect.oversubscription` is " : "that of most leaves at most ",
                    limit, ":1"),
                .action = "Add the missing uplinks, or their rows in the cabling file.",
                .fails = expected});
  }
  if (highest > 1)
    sheet.Note(absl::StrCat("By design, leaves are oversubscribed by up to ", highest, ":1."));
}

}  // namespace

std::vector<Check> CablingChecks() {
  // On a routed fabric a cable in the wrong port also has the wrong gateway.
  const std::vector<std::string> cut_off = {"neighbour_unresolved", "unreachable"};
  return {{"cabling.neighbour", "whether each host's cable goes to its planned switch port",
           "miswired", Check::kHardware, Neighbours, cut_off},
          {"cabling.rail", "whether each port is on its rail's leaf", "wrong_rail",
           Check::kHardware, Rails, cut_off},
          {"cabling.oversubscription", "the leaves' oversubscription", "oversubscription",
           Check::kSetting, Oversubscription}};
}

}  // namespace railcheck
