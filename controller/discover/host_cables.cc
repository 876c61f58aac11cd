#include "controller/discover/host_cables.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "controller/discover/found_names.h"
#include "controller/model/votes.h"

namespace railcheck {
namespace {

std::string ShortName(absl::string_view name) {
  return absl::AsciiStrToLower(name.substr(0, name.find('.')));
}

// One for each cable, or null for silence. A bond that uses one member at a time has one cable.
std::vector<const v1::Neighbour*> NeighboursOf(const FoundPort& port) {
  if (port.surveyed == nullptr) return {nullptr};
  const v1::PortFacts& facts = port.surveyed->facts();
  std::vector<const v1::Neighbour*> heard;
  for (const v1::WireFacts& wire : facts.wires()) {
    if (wire.has_neighbour() || facts.members_size() > 1)
      heard.push_back(wire.has_neighbour() ? &wire.neighbour() : nullptr);
  }
  heard.resize(std::max(1, facts.members_size()));
  return heard;
}

class CablePlacer {
 public:
  explicit CablePlacer(Layout& layout) : layout_(layout), names_(layout) {
    for (const FoundHost& host : layout.hosts) hosts_.insert(ShortName(host.name));
  }

  void Place() {
    for (FoundPort& port : layout_.ports) {
      for (const v1::Neighbour* neighbour : NeighboursOf(port))
        port.cables.push_back(neighbour == nullptr ? FoundCable() : Hear(*neighbour));
    }
    layout_.direct = layout_.leaves.empty() && heard_a_host_ && layout_.hosts.size() == 2;
    if (layout_.direct) return;
    Guess();
    SettleUnplacedHosts();
    if (!layout_.cabled) return;
    NoteNames(
        layout_,
        "These switches announce a name that is not unique, or that a cabling file cannot hold, "
        "and have another here: ",
        renamed_);
    std::vector<std::string> guessed;
    for (const FoundPort& port : layout_.ports) {
      if (std::ranges::any_of(port.cables, [](auto& c) { return c.guessed; }))
        guessed.push_back(absl::StrCat(layout_.hosts[port.host].name, "/", port.rail));
    }
    NoteNames(
        layout_, "No LLDP was heard on ", guessed,
        ". The leaf is a guess from the hosts that share its other leaves, and the leaf's port is "
        "unknown: discover again when it is heard.");
  }

 private:
  FoundCable Hear(const v1::Neighbour& neighbour) {
    if (hosts_.contains(ShortName(neighbour.system_name()))) {
      heard_a_host_ = true;
      return {};
    }
    const auto [leaf, is_new] = leaves_.try_emplace(
        std::pair(neighbour.system_name(), neighbour.chassis_id()), layout_.leaves.size());
    if (is_new) {
      const std::string& said =
          neighbour.system_name().empty() ? neighbour.chassis_id() : neighbour.system_name();
      const std::string plain = PlainText(said);
      layout_.leaves.push_back(names_.NewSwitch(plain.empty() ? "unnamed-leaf" : plain));
      if (layout_.leaves.back() != said) renamed_.push_back(layout_.leaves.back());
    }
    // Descriptions read better than MAC addresses, but need not be unique.
    const std::string description = PlainText(neighbour.port_description());
    const bool by_description = !neighbour.port_id_is_name() && !description.empty() &&
                                described_.emplace(leaf->second, description).second;
    const std::string port = by_description ? description : PlainText(neighbour.port_id());
    return {leaf->second,
            names_.NewPort(layout_.leaves[leaf->second], port.empty() ? "unnamed" : port)};
  }

  void Guess() {
    std::vector<std::set<int>> leaves_of_host(layout_.hosts.size());
    for (const FoundPort& port : layout_.ports) {
      for (const FoundCable& cable : port.cables) {
        if (cable.leaf != kNone) leaves_of_host[port.host].insert(cable.leaf);
      }
    }
    // By leaf, rail and member: where the hosts on that leaf have that cable.
    std::map<std::tuple<int, int, size_t>, Votes<int>> habits;
    for (const FoundPort& port : layout_.ports) {
      for (size_t i = 0; i < port.cables.size(); ++i) {
        if (port.cables[i].leaf == kNone) continue;
        for (const int leaf : leaves_of_host[port.host])
          habits[{leaf, port.rail, i}].Add(port.cables[i].leaf);
      }
    }
    for (FoundPort& port : layout_.ports) {
      for (size_t i = 0; i < port.cables.size(); ++i) {
        if (port.cables[i].leaf != kNone) continue;
        Votes<int> likely;
        for (const int leaf : leaves_of_host[port.host]) likely.Add(habits[{leaf, port.rail, i}]);
        if (!likely.has_majority()) continue;
        port.cables[i] = {likely.winner(),
                          names_.NewPort(layout_.leaves[likely.winner()], "unknown"), true};
      }
    }
  }

  // A cabling file must have a cable for every port that is not excluded.
  void SettleUnplacedHosts() {
    std::set<int> hosts;
    std::set<int> unplaced;
    for (const FoundPort& port : layout_.ports) {
      hosts.insert(port.host);
      for (const FoundCable& cable : port.cables) {
        if (cable.leaf == kNone) unplaced.insert(port.host);
      }
    }
    const std::vector<std::string> names = layout_.NamesOf({unplaced.begin(), unplaced.end()});
    layout_.cabled = 4 * unplaced.size() <= hosts.size();
    if (!layout_.cabled) {
      return NoteNames(
          layout_, "No switch was heard on some ports of ", names,
          ", so the fabric file names no cabling, and runs cover neither cabling nor "
          "uplinks. Turn LLDP on at the leaves, keep the NICs' firmware from taking its "
          "frames, give the agents CAP_NET_RAW, and discover again.");
    }
    if (unplaced.empty()) return;
    layout_.excluded["discover heard no switch on some of its ports"] = names;
    std::erase_if(layout_.ports,
                  [&](const FoundPort& port) { return unplaced.contains(port.host); });
  }

  Layout& layout_;
  SwitchNames names_;
  std::set<std::string> hosts_;
  std::map<std::pair<std::string, std::string>, int> leaves_;  // By name and chassis.
  std::set<std::pair<int, std::string>> described_;
  std::vector<std::string> renamed_;
  bool heard_a_host_ = false;
};

}  // namespace

void PlaceHostCables(Layout& layout) { CablePlacer(layout).Place(); }

}  // namespace railcheck
