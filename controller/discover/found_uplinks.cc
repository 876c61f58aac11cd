#include "controller/discover/found_uplinks.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/disjoint_sets.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/discover/found_names.h"
#include "controller/model/votes.h"

namespace railcheck {
namespace {

// The leaves of each plane, or of each rail.
std::map<int, std::set<int>> LeavesBy(const Layout& layout, bool by_plane) {
  std::map<int, std::set<int>> leaves;
  for (const FoundPort& port : layout.ports) {
    for (const FoundCable& cable : port.cables)
      leaves[by_plane ? layout.plane_of_rail[port.rail] : port.rail].insert(cable.leaf);
  }
  return leaves;
}

bool AnySpansLeaves(const std::map<int, std::set<int>>& groups) {
  return std::ranges::any_of(groups, [](const auto& group) { return group.second.size() > 1; });
}

SwitchLinks LinksOf(const SwitchGraph& graph) {
  SwitchLinks links;
  links.reserve(graph.links.size());
  for (const SwitchGraph::Link& link : graph.links) links.emplace_back(link.lower, link.upper);
  return links;
}

absl::Status CheckWhole(const Tracing& tracing, const Layout& layout) {
  RETURN_IF_ERROR(tracing.graph.status());
  const SwitchGraph& graph = *tracing.graph;
  if (!graph.IsWhole())
    return absl::NotFoundError("the switches' answers do not show both ends of enough links");
  return CheckJoined(graph.nodes.size(), LinksOf(graph), layout);
}

void NoteDoubts(const Tracing& tracing, Layout& layout) {
  const SwitchGraph& graph = *tracing.graph;
  const auto note_if = [&](bool applies, const std::string& note) {
    if (applies) layout.notes.push_back(note);
  };
  layout.notes.emplace_back(
      "Uplinks are inferred from traced paths. The names of their ports, and of the switches above "
      "the leaves, are made up; the addresses are real. A link that is down or carries no route is "
      "invisible, so compare their number with the design.");
  layout.notes.emplace_back(
      "The speed of uplinks cannot be seen, and is taken to be `link_speed`. Set `uplink_speed` if "
      "it is not.");
  NoteUnevenLeaves(LinksOf(graph), layout);
  note_if(std::ranges::any_of(graph.nodes,
                              [](const SwitchGraph::Node& node) { return !node.loopback.empty(); }),
          "Switches answer from one address each, so parallel links between two of them may appear "
          "as one.");
  note_if(
      tracing.adaptive,
      "Packets of one flow took different paths, so `load_balancing` is adaptive. Spines cannot "
      "then be told apart, and several may appear as one.");
  note_if(graph.one_way_links + graph.loose_ends > 0,
          absl::StrCat(Count(graph.one_way_links + graph.loose_ends, "uplink"),
                       " answered in one direction only, or led nowhere, and may be faulty; ",
                       graph.loose_ends, " could not be placed."));
  note_if(graph.arbitrary_pairs > 0,
          "The two addresses of parallel links share no subnet, so a row may pair the ends of two "
          "different cables.");
  note_if(tracing.cut_short,
          "Tracing reached its limit while it still found rare links, so some may be missing.");
}

FoundUplinks Name(const SwitchGraph& graph, const Layout& layout) {
  FoundUplinks found;
  SwitchNames unique(layout);
  std::vector<std::string> names = layout.leaves;
  std::map<int, int> in_tier;
  for (size_t node = names.size(); node < graph.nodes.size(); ++node) {
    constexpr const char* kKinds[] = {"leaf", "spine", "core", "top"};
    const int tier = graph.nodes[node].tier;
    names.push_back(unique.NewSwitch(absl::StrCat("traced-", kKinds[tier], ++in_tier[tier])));
    ++found.switches;
  }
  std::set<int> linked;
  const auto set_end = [&](v1::CableSpec::End& end, int node, const std::string& address, int far) {
    end.set_node(names[node]);
    end.set_port(
        unique.NewPort(names[node], address.empty() ? "to-" + names[far] : "at-" + address));
    end.set_ip(address);
    if (!linked.insert(node).second || graph.nodes[node].loopback.empty()) return;
    found.loopbacks.emplace_back().set_name(names[node]);
    found.loopbacks.back().set_ip(graph.nodes[node].loopback);
  };
  for (const SwitchGraph::Link& link : graph.links) {
    v1::CableSpec& cable = found.cables.emplace_back();
    set_end(*cable.mutable_a(), link.lower, link.lower_address, link.upper);
    set_end(*cable.mutable_z(), link.upper, link.upper_address, link.lower);
    cable.set_type("traced");
  }
  return found;
}

}  // namespace

absl::Status CheckJoined(size_t switches, const SwitchLinks& links, const Layout& layout) {
  DisjointSets joined(switches);
  std::set<int> linked;
  for (const auto& [lower, upper] : links) {
    joined.Join(lower, upper);
    linked.insert(lower);
  }
  std::vector<std::string> apart;
  for (const auto& [plane, leaves] : LeavesBy(layout, /*by_plane=*/true)) {
    Votes<int> parts;
    for (const int leaf : leaves) parts.Add(joined.Find(leaf));
    for (const int leaf : leaves) {
      if (!linked.contains(leaf) || joined.Find(leaf) != parts.winner())
        apart.push_back(layout.leaves[leaf]);
    }
  }
  if (apart.empty()) return absl::OkStatus();
  return absl::NotFoundError(
      absl::StrCat("no known path joins ", ShortList(apart), " to the rest"));
}

void NoteUnevenLeaves(const SwitchLinks& links, Layout& layout) {
  std::map<int, int> uplinks;
  for (const auto& [lower, upper] : links) ++uplinks[lower];
  for (const auto& [plane, leaves] : LeavesBy(layout, /*by_plane=*/true)) {
    int most = 0;
    for (const int leaf : leaves) most = std::max(most, uplinks[leaf]);
    std::vector<std::string> fewer;
    for (const int leaf : leaves) {
      if (uplinks[leaf] < most) fewer.push_back(layout.leaves[leaf]);
    }
    NoteNames(
        layout, "Fewer uplinks answered on ", fewer,
        absl::StrCat(" than the ", most, " of other leaves. Look for dead ones: no run will."));
  }
}

bool NeedsUplinks(const Layout& layout) {
  return layout.cabled && AnySpansLeaves(LeavesBy(layout, /*by_plane=*/true));
}

FoundUplinks NameUplinks(const Tracing& tracing, Layout& layout) {
  if (const absl::Status whole = CheckWhole(tracing, layout); !whole.ok()) {
    // Leaves without uplinks, each with a rail to itself, would be read as a complete fabric.
    layout.cabled = AnySpansLeaves(LeavesBy(layout, /*by_plane=*/false));
    layout.notes.push_back(
        absl::StrCat("The uplinks could not be discovered: ", whole.message(),
                     ". Runs report them as not covered until the cabling file lists them",
                     layout.cabled ? "." : ", and `cabling` in the fabric file names it."));
    return {};
  }
  NoteDoubts(tracing, layout);
  FoundUplinks found = Name(*tracing.graph, layout);
  found.adaptive = tracing.adaptive;
  return found;
}

}  // namespace railcheck
