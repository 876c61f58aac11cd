#include "controller/discover/nic_choice.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "controller/model/votes.h"

namespace railcheck {
namespace {

constexpr size_t kLongestSelector = 64;
constexpr char kDefaultRoute[] = "it carries the default route";

bool FitsFabricFile(const std::string& selector) {
  const auto fits = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.' || c == ':';
  };
  return !selector.empty() && selector.size() <= kLongestSelector &&
         absl::ascii_isalnum(selector.front()) &&
         !std::ranges::all_of(selector, absl::ascii_isdigit) && std::ranges::all_of(selector, fits);
}

bool IsUp(const v1::PortFacts& facts) { return facts.state() == "active"; }

std::string Objection(const v1::PortFacts& facts, const v1::Surveyed& host) {
  if (facts.link_layer() == "InfiniBand") return "it is an InfiniBand port";
  if (facts.default_route()) return kDefaultRoute;
  // An address shows that a port is meant to be up.
  if (!IsUp(facts) && facts.gids().empty() && facts.ip().addresses().empty())
    return "it is down, and has no address";
  for (const v1::Surveyed::Rail& other : host.rails()) {
    if (facts.has_physical_function() && other.facts().pci_address() == facts.physical_function() &&
        !other.facts().gids().empty())
      return "it is a virtual function of another port";
  }
  return "";
}

// A slower port of the same board as the rest is a faulty rail, and stays one.
void ObjectToOtherNetworks(Nics& nics) {
  const auto [board, gbps] = MainKind(nics);
  for (auto& [selector, nic] : nics) {
    const v1::PortFacts& facts = nic.surveyed->facts();
    if (!nic.objection.empty() || !facts.has_speed_gbps() || facts.speed_gbps() == gbps) continue;
    if (facts.ip().reaches_controller()) {
      nic.objection = "it leads to the controller, at another speed than the rails";
    } else if (facts.has_board_id() && facts.board_id() != board) {
      nic.objection = "it is another kind of NIC, at another speed than the rails";
    }
  }
}

}  // namespace

std::string SelectorOf(const v1::PortFacts& facts) {
  const std::string device =
      facts.port() > 1 ? absl::StrCat(facts.device(), ":", facts.port()) : facts.device();
  for (const std::string& name : {device, facts.netdev(), facts.pci_address()}) {
    if (FitsFabricFile(name)) return name;
  }
  return "";
}

std::pair<std::string, double> MainKind(const Nics& nics) {
  Votes<std::pair<double, std::string>> kinds;
  for (const auto& [selector, nic] : nics) {
    const v1::PortFacts& facts = nic.surveyed->facts();
    if (nic.objection.empty() && IsUp(facts)) kinds.Add({facts.speed_gbps(), facts.board_id()});
  }
  return {kinds.winner().second, kinds.winner().first};
}

std::vector<Nics> ChooseNics(Layout& layout) {
  std::map<std::string, int> hosts_with;
  for (const FoundHost& host : layout.hosts) {
    for (const v1::Surveyed::Rail& rail : host.survey.rails())
      ++hosts_with[SelectorOf(rail.facts())];
  }
  std::vector<Nics> all;
  bool any_rail = false;
  for (const FoundHost& host : layout.hosts) {
    Nics& nics = all.emplace_back();
    std::set<std::string> seen;
    for (const v1::Surveyed::Rail& rail : host.survey.rails()) {
      std::string selector = SelectorOf(rail.facts());
      if (selector.empty() || !seen.insert(absl::AsciiStrToLower(selector)).second) continue;
      if (hosts_with[selector] == 1)
        selector = absl::StrReplaceAll(selector, {{host.name, "{host}"}});
      nics[selector] = {&rail, Objection(rail.facts(), host.survey)};
      any_rail = any_rail || nics[selector].objection.empty();
    }
    ObjectToOtherNetworks(nics);
  }
  if (any_rail) return all;
  for (Nics& nics : all) {
    for (auto& [selector, nic] : nics) {
      if (nic.objection == kDefaultRoute) nic.objection.clear();
    }
  }
  layout.notes.emplace_back(
      "Every RoCE port that is in use carries its host's default route. A run loads such a port "
      "only with `allow_default_route: true`.");
  return all;
}

}  // namespace railcheck
