#include "controller/paths/learned_links.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

class LinkLearner {
 public:
  LinkLearner(const Fabric& plan, const SwitchGraph& graph)
      : plan_(plan),
        graph_(graph),
        neighbours_(graph.nodes.size()),
        placed_(graph.nodes.size(), kNone),
        nodes_(plan.switches().size(), kNone),
        found_(plan.uplinks().size()) {
    for (const SwitchGraph::Link& link : graph.links) {
      ++neighbours_[link.lower][link.upper];
      ++neighbours_[link.upper][link.lower];
    }
    for (SwitchId id = 0; id < std::ssize(plan.switches()); ++id) {
      if (plan.node(id).tier == 0) placed_[id] = nodes_[id] = id;
    }
  }

  // Like switches can change places, so the first that fits best will do. Those beside upper
  // switches that have a place go first, which keeps each core's spines together.
  bool PlaceSwitches() {
    std::vector<int> left;
    for (int node = plan_.switches().size(); node < std::ssize(placed_); ++node)
      left.push_back(node);
    std::vector<int> ties(placed_.size());
    while (!left.empty()) {
      const auto next =
          std::ranges::max_element(left, [&](int a, int b) { return ties[a] < ties[b]; });
      const int node = *next;
      left.erase(next);
      placed_[node] = BestPlace(node);
      if (placed_[node] == kNone) return false;
      nodes_[placed_[node]] = node;
      for (const auto& [neighbour, links] : neighbours_[node]) ++ties[neighbour];
    }
    return true;
  }

  // A link that the plan lacks takes the place of one from the same switch that was not found.
  void PlaceLinks(v1::Routing& routing) {
    std::vector<const SwitchGraph::Link*> unplanned;
    for (const SwitchGraph::Link& link : graph_.links) {
      if (!TakeUplink(link, placed_[link.upper])) unplanned.push_back(&link);
    }
    std::set<std::pair<int, int>> crowded;
    for (const SwitchGraph::Link* link : unplanned) {
      if (TakeUplink(*link, kNone)) crowded.emplace(link->lower, link->upper);
    }
    for (UplinkId id = 0; id < std::ssize(found_); ++id) {
      if (found_[id] != nullptr && crowded.contains({found_[id]->lower, found_[id]->upper}))
        routing.add_misplaced_cables(plan_.uplinks()[id].cable);
    }
  }

  void Write(v1::Routing& routing) {
    NameSwitches();
    std::map<std::pair<SwitchId, std::string>, int> uses;
    for (UplinkId id = 0; id < std::ssize(found_); ++id) {
      const Uplink& uplink = plan_.uplinks()[id];
      const SwitchGraph::Link link = found_[id] != nullptr ? *found_[id] : SwitchGraph::Link();
      const SwitchId upper = found_[id] != nullptr ? placed_[link.upper] : uplink.upper;
      const std::string address = !link.upper_address.empty()  ? link.upper_address
                                  : !LoopbackOf(upper).empty() ? LoopbackOf(upper)
                                                               : link.lower_address;
      const int use = ++uses[{uplink.lower, address}];
      v1::CableSpec& cable = (*routing.mutable_cables())[uplink.cable];
      cable.mutable_a()->set_node(names_[uplink.lower]);
      cable.mutable_a()->set_port(address.empty() ? absl::StrCat(kUnanswered, use)
                                  : use == 1      ? absl::StrCat(kAnswersAt, address)
                                                  : absl::StrCat(kAnswersAt, address, "-", use));
      cable.mutable_a()->set_ip(link.lower_address);
      if (plan_.node(uplink.lower).tier == 0)
        cable.mutable_a()->set_rack(plan_.node(uplink.lower).rack);
      cable.mutable_z()->set_node(names_[upper]);
      cable.mutable_z()->set_port(absl::StrCat("to-", names_[uplink.lower]));
      cable.mutable_z()->set_ip(link.upper_address);
    }
    for (SwitchId id = 0; id < std::ssize(names_); ++id) {
      if (LoopbackOf(id).empty()) continue;
      v1::SwitchAddress& loopback = *routing.add_switch_addresses();
      loopback.set_name(names_[id]);
      loopback.set_ip(LoopbackOf(id));
    }
  }

 private:
  SwitchId BestPlace(int node) const {
    std::map<SwitchId, int> fits;
    for (const auto& [neighbour, links] : neighbours_[node]) {
      if (placed_[neighbour] == kNone) continue;
      std::map<SwitchId, int> planned;
      for (const LinkId link : plan_.node(placed_[neighbour]).links_out) ++planned[plan_.To(link)];
      for (const auto& [id, count] : planned) {
        if (nodes_[id] == kNone && plan_.node(id).tier == graph_.nodes[node].tier)
          fits[id] += std::min(count, links);
      }
    }
    const auto best = std::ranges::max_element(
        fits, [](const auto& a, const auto& b) { return a.second < b.second; });
    return best == fits.end() ? kNone : best->first;
  }

  // Gives `traced` a free uplink to `upper`, if there is one. With `upper` kNone, to any switch.
  bool TakeUplink(const SwitchGraph::Link& traced, SwitchId upper) {
    for (const LinkId link : plan_.node(placed_[traced.lower]).links_out) {
      const UplinkId id = plan_.PartOf(link).index;
      if (Fabric::LeadsUp(link) && found_[id] == nullptr &&
          (upper == kNone || plan_.To(link) == upper)) {
        found_[id] = &traced;
        return true;
      }
    }
    return false;
  }

  std::string LoopbackOf(SwitchId id) const {
    return nodes_[id] == kNone ? "" : graph_.nodes[nodes_[id]].loopback;
  }

  void NameSwitches() {
    std::vector<std::string> addresses(plan_.switches().size());  // The first that each has.
    std::map<int, int> in_tier;
    for (const SwitchGraph::Link& link : graph_.links) {
      for (const auto& [node, address] :
           {std::tie(link.lower, link.lower_address), std::tie(link.upper, link.upper_address)}) {
        if (addresses[placed_[node]].empty()) addresses[placed_[node]] = address;
      }
    }
    for (const Switch& node : plan_.switches()) ++in_tier[node.tier];
    int unanswered = 0;
    for (SwitchId id = 0; id < std::ssize(addresses); ++id) {
      const Switch& node = plan_.node(id);
      const std::string address = LoopbackOf(id).empty() ? addresses[id] : LoopbackOf(id);
      names_.push_back(node.tier == 0 || in_tier[node.tier] == 1 ? node.name
                       : address.empty() ? absl::StrCat(kUnanswered, ++unanswered)
                                         : absl::StrCat(kAnswersAt, address));
    }
  }

  const Fabric& plan_;
  const SwitchGraph& graph_;
  std::vector<std::map<int, int>> neighbours_;  // By node, with the number of links.
  std::vector<SwitchId> placed_;                // By node.
  std::vector<int> nodes_;                      // By switch of the plan, as the next is.
  std::vector<std::string> names_;
  std::vector<const SwitchGraph::Link*> found_;  // By uplink of the plan.
};

}  // namespace

absl::Status LearnLinks(const Fabric& plan, const SwitchGraph& graph, v1::Routing& routing) {
  if (!graph.IsWhole()) return absl::NotFoundError("too many traces were lost");
  LinkLearner learner(plan, graph);
  if (!learner.PlaceSwitches())
    return absl::FailedPreconditionError("more switches answered than the cabling file has");
  learner.PlaceLinks(routing);
  learner.Write(routing);
  return absl::OkStatus();
}

}  // namespace railcheck
