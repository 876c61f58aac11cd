#include "controller/discover/rail_choice.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "controller/config/host_specs.h"
#include "controller/discover/found_names.h"
#include "controller/discover/nic_choice.h"
#include "controller/model/votes.h"

namespace railcheck {
namespace {

using Selectors = std::set<std::string, NaturalOrder>;
using Names = std::vector<std::string>;

struct Family {
  std::string server;
  Selectors selectors;
  std::vector<int> hosts;
};

std::vector<Family> GroupIdenticalHosts(const Layout& layout, const std::vector<Nics>& nics) {
  std::map<std::pair<std::string, Selectors>, std::vector<int>> groups;
  for (int host = 0; host < std::ssize(nics); ++host) {
    Selectors selectors;
    for (const auto& [selector, nic] : nics[host]) {
      if (nic.objection.empty()) selectors.insert(selector);
    }
    groups[{PlainText(layout.hosts[host].survey.host().model()), selectors}].push_back(host);
  }
  std::vector<Family> families;
  families.reserve(groups.size());
  for (auto& [key, hosts] : groups) families.push_back({key.first, key.second, std::move(hosts)});
  const auto weight = [](const Family& family) {
    return std::tuple(!family.selectors.empty(), family.hosts.size(), family.selectors.size());
  };
  std::ranges::stable_sort(families,
                           [&](const Family& a, const Family& b) { return weight(a) > weight(b); });
  return families;
}

// Hosts that only lack ports are faulty, and so is a lone host that mostly agrees.
bool BelongsTo(const Family& few, const Family& many) {
  const size_t shared = std::ranges::count_if(few.selectors, [&](const std::string& selector) {
    return many.selectors.contains(selector);
  });
  return (few.server == many.server || few.server.empty()) &&
         (shared == few.selectors.size() ||
          (few.hosts.size() == 1 && many.hosts.size() > 1 && 2 * shared > many.selectors.size()));
}

std::vector<Family> FindFamilies(Layout& layout, const std::vector<Nics>& nics) {
  std::vector<Family> families;
  for (Family& few : GroupIdenticalHosts(layout, nics)) {
    const auto many = std::ranges::find_if(
        families, [&](const Family& family) { return BelongsTo(few, family); });
    if (many != families.end()) {
      many->hosts.insert(many->hosts.end(), few.hosts.begin(), few.hosts.end());
    } else if (!few.selectors.empty()) {
      families.push_back(std::move(few));
    } else {
      for (const int host : few.hosts)
        layout.excluded["discover found no RoCE port in use"].push_back(layout.hosts[host].name);
    }
  }
  return families;
}

// Gives rail numbers to one family after another.
class RailNumbers {
 public:
  explicit RailNumbers(const std::vector<Nics>& nics) : nics_(nics) {}

  // A port takes the rail of the others on its leaves, or else of its name, or the first free one.
  Names Assign(const Family& family) {
    std::multimap<int, std::pair<std::string, int>, std::greater<>> claims;
    for (const std::string& selector : family.selectors) {
      Votes<int> rails;
      for (const std::string& leaf : LeavesOf(family, selector)) {
        if (rails_on_leaf_[leaf].has_majority()) rails.Add(rails_on_leaf_[leaf].winner());
      }
      if (!rails.empty()) claims.emplace(rails.winner_votes(), std::pair(selector, rails.winner()));
      if (rail_of_name_.contains(selector))
        claims.emplace(0, std::pair(selector, rail_of_name_[selector]));
    }
    Names by_rail(rail_count_);
    Selectors open = family.selectors;
    for (const auto& [votes, claim] : claims) {
      if (by_rail[claim.second].empty() && open.erase(claim.first) > 0)
        by_rail[claim.second] = claim.first;
    }
    for (const std::string& selector : open) {
      const auto vacant = std::ranges::find(by_rail, "");
      (vacant == by_rail.end() ? by_rail.emplace_back() : *vacant) = selector;
    }
    Remember(family, by_rail);
    while (by_rail.back().empty()) by_rail.pop_back();
    return by_rail;
  }

  int rail_count() const { return rail_count_; }

 private:
  Names LeavesOf(const Family& family, const std::string& selector) const {
    Names leaves;
    for (const int host : family.hosts) {
      const auto nic = nics_[host].find(selector);
      if (nic == nics_[host].end()) continue;
      for (const v1::WireFacts& wire : nic->second.surveyed->facts().wires()) {
        if (wire.has_neighbour())
          leaves.push_back(wire.neighbour().system_name() + "\n" + wire.neighbour().chassis_id());
      }
    }
    return leaves;
  }

  void Remember(const Family& family, const Names& by_rail) {
    rail_count_ = by_rail.size();
    for (int rail = 0; rail < rail_count_; ++rail) {
      if (by_rail[rail].empty()) continue;
      rail_of_name_.emplace(by_rail[rail], rail);
      for (const std::string& leaf : LeavesOf(family, by_rail[rail]))
        rails_on_leaf_[leaf].Add(rail);
    }
  }

  const std::vector<Nics>& nics_;
  std::map<std::string, Votes<int>> rails_on_leaf_;
  std::map<std::string, int> rail_of_name_;
  int rail_count_ = 0;
};

// Hosts with the same boards should have the same speed, whatever a few of them report.
std::map<double, std::vector<int>> SplitBySpeed(const Family& family,
                                                const std::vector<Nics>& nics) {
  Votes<double> overall;
  std::map<std::string, Votes<double>> by_board;
  for (const int host : family.hosts) {
    const auto [board, gbps] = MainKind(nics[host]);
    if (!std::isfinite(gbps) || gbps < 0.001) continue;
    overall.Add(gbps);
    if (!board.empty()) by_board[board].Add(gbps);
  }
  std::map<double, std::vector<int>> hosts;
  for (const int host : family.hosts) {
    const Votes<double>& like = by_board[MainKind(nics[host]).first];
    hosts[(like.empty() ? overall : like).winner()].push_back(host);
  }
  return hosts;
}

// Gathers what is odd about ports into one sentence for each set of hosts.
class Oddities {
 public:
  void Add(const std::string& heading, const std::string& cause, const std::string& selector,
           const std::string& host) {
    hosts_[{heading, cause}][selector].push_back(host);
  }

  void WriteTo(Names& notes) const {
    for (const auto& [kind, by_selector] : hosts_) {
      std::map<std::string, Names> by_hosts;
      for (const auto& [selector, hosts] : by_selector)
        by_hosts[ShortList(hosts)].push_back(selector);
      Names places;
      for (const auto& [hosts, selectors] : by_hosts)
        places.push_back(absl::StrCat(absl::StrJoin(selectors, ", "), " on ", hosts));
      notes.push_back(absl::StrCat(kind.first, ", since ", kind.second, ": ",
                                   absl::StrJoin(places, "; "), "."));
    }
  }

 private:
  std::map<std::pair<std::string, std::string>, std::map<std::string, Names, NaturalOrder>> hosts_;
};

std::string FaultOf(const v1::Surveyed::Rail* surveyed, double gbps) {
  if (surveyed == nullptr) return "it is missing";
  const v1::PortFacts& facts = surveyed->facts();
  if (facts.state() != "active") return "it is down";
  if (surveyed->has_problem()) return "the agent cannot use it";
  if (facts.default_route()) return "it carries the default route";
  return facts.has_speed_gbps() && facts.speed_gbps() != gbps ? "its speed differs" : "";
}

void AddPorts(const std::vector<Nics>& nics, Layout& layout) {
  Oddities oddities;
  for (const FoundModel& model : layout.models) {
    for (const int host : model.hosts) {
      const std::string& name = layout.hosts[host].name;
      Nics unused = nics[host];
      for (int rail = 0; rail < std::ssize(model.selectors); ++rail) {
        const std::string& selector = model.selectors[rail];
        if (selector.empty()) continue;
        layout.ports.push_back({host, rail, absl::StrReplaceAll(selector, {{"{host}", name}}),
                                unused[selector].surveyed});
        unused.erase(selector);
        const std::string fault = FaultOf(layout.ports.back().surveyed, model.gbps);
        if (!fault.empty()) oddities.Add("A rail that will not pass", fault, selector, name);
      }
      for (const auto& [selector, nic] : unused) {
        oddities.Add("Not a rail",
                     nic.objection.empty() ? "the host's like do not use it" : nic.objection,
                     selector, name);
      }
    }
  }
  std::ranges::sort(layout.ports, [](const FoundPort& a, const FoundPort& b) {
    return std::pair(a.host, a.rail) < std::pair(b.host, b.rail);
  });
  oddities.WriteTo(layout.notes);
}

// These are the groups that could be faults in disguise.
void NoteDoubtfulModels(Layout& layout) {
  for (const FoundModel& model : layout.models) {
    const bool lesser = std::ranges::any_of(layout.models, [&](auto& other) {
      return (other.server == model.server || model.hosts.size() == 1) &&
             (other.RailCount() > model.RailCount() || other.gbps > model.gbps);
    });
    if (!lesser) continue;
    layout.notes.push_back(
        absl::StrCat("Taken as a model with fewer or slower rails than another: ",
                     ShortList(layout.NamesOf(model.hosts)),
                     ". If it should have more, correct the fabric file: as it is, it can pass."));
  }
}

}  // namespace

absl::Status ChooseRails(Layout& layout) {
  const std::vector<Nics> nics = ChooseNics(layout);
  RailNumbers numbers(nics);
  for (const Family& family : FindFamilies(layout, nics)) {
    std::map<double, std::vector<int>> by_speed = SplitBySpeed(family, nics);
    if (by_speed.contains(0)) {
      for (const std::string& name : layout.NamesOf(family.hosts))
        layout.excluded["discover found no RoCE port that is up"].push_back(name);
      continue;
    }
    const Names selectors = numbers.Assign(family);
    for (auto& [gbps, hosts] : by_speed)
      layout.models.push_back({family.server, selectors, gbps, std::move(hosts)});
  }
  if (layout.models.empty()) {
    return absl::AbortedError(
        "no agent has a RoCE port that is up; look at `railcheck-agent inspect` on a host, and at "
        "the agents' --devices");
  }
  if (numbers.rail_count() > kMaxRails) {
    return absl::AbortedError(absl::StrCat("the hosts have ", numbers.rail_count(),
                                           " RoCE ports in use, and a fabric has at most ",
                                           kMaxRails, " rails; narrow the agents' --devices"));
  }
  std::ranges::stable_sort(layout.models, [](const FoundModel& a, const FoundModel& b) {
    return a.hosts.size() > b.hosts.size();
  });
  layout.plane_of_rail.assign(numbers.rail_count(), 0);
  AddPorts(nics, layout);
  NoteDoubtfulModels(layout);
  return absl::OkStatus();
}

}  // namespace railcheck
