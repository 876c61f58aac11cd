#include "controller/config/planes.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/disjoint_sets.h"
#include "controller/config/rail_name.h"

namespace railcheck {
namespace {

int RailCount(const v1::FabricSpec& spec) {
  uint32_t count = 0;
  for (const v1::HostSpec& host : spec.hosts()) {
    for (const v1::PortSpec& port : host.ports()) count = std::max(count, port.rail() + 1);
  }
  return count;
}

// A network is switches that uplinks join, and has the number of one of them.
struct HostNetworks {
  std::vector<std::set<int>> of_rail;  // As far as the cables' ends name their rails.
  std::set<int> all;
  bool host_has_one_twice = false;
};

HostNetworks NetworksOf(const v1::FabricSpec& spec) {
  absl::flat_hash_map<std::string, const v1::HostSpec*> hosts;
  for (const v1::HostSpec& host : spec.hosts()) hosts[host.name()] = &host;
  absl::flat_hash_map<std::string, int> switches;
  const auto number = [&](const v1::CableSpec::End& end) {
    return switches.try_emplace(end.node(), switches.size()).first->second;
  };
  DisjointSets joined(2 * static_cast<size_t>(spec.cables_size()));
  for (const v1::CableSpec& cable : spec.cables()) {
    if (!hosts.contains(cable.a().node())) joined.Join(number(cable.a()), number(cable.z()));
  }
  std::map<std::pair<std::string, uint32_t>, std::set<int>> of_legs;  // By sheet and line.
  for (const v1::CableSpec& cable : spec.cables()) {
    if (cable.leg_guessed())
      of_legs[{cable.sheet(), cable.line()}].insert(joined.Find(number(cable.z())));
  }
  HostNetworks networks{.of_rail = std::vector<std::set<int>>(spec.plane_of_rail_size())};
  std::set<std::pair<const v1::HostSpec*, int>> seen;
  for (const v1::CableSpec& cable : spec.cables()) {
    const auto host = hosts.find(cable.a().node());
    if (host == hosts.end() || host->second->excluded()) continue;
    const int network = joined.Find(number(cable.z()));
    networks.all.insert(network);
    networks.host_has_one_twice |= !seen.emplace(host->second, network).second;
    if (cable.leg_guessed() && of_legs[{cable.sheet(), cable.line()}].size() > 1) continue;
    const std::optional<RailName> name = RailNamed(*host->second, cable.a().port());
    if (name && name->rail < networks.of_rail.size()) networks.of_rail[name->rail].insert(network);
  }
  return networks;
}

std::string PlanesText(const std::vector<std::vector<int>>& planes) {
  const auto item = [](std::string* text, const std::vector<int>& rails) {
    absl::StrAppend(text, "[", absl::StrJoin(rails, ", "), "]");
  };
  return absl::StrCat("`planes: [", absl::StrJoin(planes, ", ", item), "]`");
}

}  // namespace

void ReadPlanes(const YamlValue& value, v1::FabricSpec& spec) {
  const int rail_count = RailCount(spec);
  spec.mutable_plane_of_rail()->Resize(rail_count, 0);
  if (!value.present() || value.is_null()) return;
  const int problems_before = value.problems().count();
  std::vector<bool> listed(rail_count);
  int plane = 0;
  for (const YamlValue& rails : value.List()) {
    // Read loosely, [0, 1] could be one plane or two.
    if (!rails.is_list() || rails.List().empty()) {
      return rails.Complain("a plane is a list of rails; write them as [[0, 1], [2, 3]]");
    }
    for (const YamlValue& item : rails.List()) {
      const std::optional<uint64_t> rail = item.Integer(0, rail_count - 1);
      if (!rail) continue;
      if (listed[*rail]) item.Complain(absl::StrCat("rail ", *rail, " is listed twice; keep one"));
      listed[*rail] = true;
      spec.set_plane_of_rail(*rail, plane);
    }
    ++plane;
  }
  if (value.problems().count() > problems_before) return;
  for (int rail = 0; rail < rail_count; ++rail) {
    if (!listed[rail])
      value.Complain(absl::StrCat("rail ", rail, " is in no plane; add it to one"));
  }
}

void InferPlanes(bool cabling_is_whole, v1::FabricSpec& spec) {
  const HostNetworks networks = NetworksOf(spec);
  const size_t rails = networks.of_rail.size();
  // A rail in several networks shows that the cabling leaves out what joins them.
  if (networks.all.size() < 2 || rails < 2 ||
      std::ranges::any_of(networks.of_rail, [](const auto& own) { return own.size() > 1; }))
    return;
  const bool names_rails = std::ranges::none_of(networks.of_rail, &std::set<int>::empty);
  if (!cabling_is_whole ||
      (!names_rails && (networks.all.size() != rails || networks.host_has_one_twice))) {
    if (networks.all.size() > rails) return;
    return spec.add_cabling_notes(absl::StrCat(
        "the cabling file has ", networks.all.size(), " networks that no cable joins, but ",
        cabling_is_whole ? "does not say which rails are in each" : "may not give every cable",
        "; if rails cannot reach each other, list them under `planes`"));
  }
  std::map<int, size_t> plane_of_network;
  std::vector<std::vector<int>> planes;
  std::vector<int> every_rail;
  for (int rail = 0; rail < spec.plane_of_rail_size(); ++rail) {
    const int network = names_rails ? *networks.of_rail[rail].begin() : rail;
    const auto [entry, is_new] = plane_of_network.try_emplace(network, planes.size());
    (is_new ? planes.emplace_back() : planes[entry->second]).push_back(rail);
    spec.set_plane_of_rail(rail, entry->second);
    every_rail.push_back(rail);
  }
  if (planes.size() < 2) return;
  spec.add_cabling_notes(absl::StrCat(
      "no cable of the cabling file joins all rails, so they are taken as ", PlanesText(planes),
      ", and nothing is sent from one plane to another; if they do reach each other, add the "
      "uplinks, or write ",
      PlanesText({every_rail})));
}

}  // namespace railcheck
