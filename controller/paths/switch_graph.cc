// An interface's address names a link, and so two switches: the one that answered, and the one that
// the packet came from. Paths that share an address thus share both, which gathers addresses into
// switches. A loopback address names only its owner. Which kind each tier answers from is not
// known, so each possibility is tried, and those that contradict the answers are dropped.
#include "controller/paths/switch_graph.h"

#include <arpa/inet.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "common/disjoint_sets.h"
#include "controller/model/ids.h"

namespace railcheck {
namespace {

std::string BytesOf(const std::string& address) {
  std::string bytes(sizeof(in6_addr), '\0');
  if (inet_pton(AF_INET, address.c_str(), bytes.data()) == 1)
    return bytes.substr(0, sizeof(in_addr));
  inet_pton(AF_INET6, address.c_str(), bytes.data());
  return bytes;
}

std::string SubnetOf(std::string bytes, int host_bits) {
  if (host_bits < 8) {
    bytes.back() = static_cast<char>(static_cast<uint8_t>(bytes.back()) >> host_bits);
  } else if (bytes.size() == sizeof(in6_addr)) {
    bytes.resize(bytes.size() - host_bits / 8);
  }
  return bytes;
}

// The paths, with their addresses numbered in rising order.
struct Answers {
  Answers(int leaf_count, const std::vector<TracedPath>& traced)
      : leaves(leaf_count), paths(traced) {
    for (const TracedPath& path : paths) {
      tiers = std::max<int>(tiers, path.hops.size() / 2 + 1);
      for (const std::string& hop : path.hops) numbers.try_emplace(hop, kNone);
    }
    for (const auto& [address, unused] : numbers) {
      if (!address.empty()) addresses.emplace_back(BytesOf(address), address);
    }
    std::ranges::sort(addresses);
    for (int i = 0; i < std::ssize(addresses); ++i) numbers[addresses[i].second] = i;
  }

  int leaves;
  const std::vector<TracedPath>& paths;
  int tiers = 0;
  std::vector<std::pair<std::string, std::string>> addresses;  // Bytes, and text.
  absl::flat_hash_map<std::string, int> numbers;
};

// Some switches answer from the port by which the answer leaves. That port stays the same while
// flows between two hosts change their path, and says nothing of the way in.
bool LeavesAnswerFromTheWayOut(const std::vector<TracedPath>& paths) {
  std::map<int, std::set<std::string>> addresses_of_leaf;
  for (const TracedPath& path : paths) {
    if (!path.hops.back().empty()) addresses_of_leaf[path.to].insert(path.hops.back());
  }
  absl::flat_hash_map<uint64_t, const TracedPath*> first_between;
  int rerouted = 0;
  int followed = 0;
  for (const TracedPath& path : paths) {
    if (path.hops.front().empty() || path.hops.back().empty()) continue;
    const TracedPath& first = *first_between.try_emplace(path.ports, &path).first->second;
    if (first.hops.front() == path.hops.front() || addresses_of_leaf[path.to].size() < 2) continue;
    ++rerouted;
    followed += first.hops.back() != path.hops.back() ? 1 : 0;
  }
  return rerouted >= 16 && 8 * followed < rerouted;
}

// The answers under one assumption. Its sets are switches, and their members are the leaves and,
// for each address, its owner and the switch before it.
class Reading {
 public:
  Reading(const Answers& answers, uint32_t loopback_tiers, bool by_subnet)
      : answers_(answers),
        loopback_tiers_(loopback_tiers),
        tiers_(answers.leaves + 2 * answers.addresses.size(), kNone),
        switches_(tiers_.size()),
        mates_(answers.addresses.size(), kNone) {
    std::fill_n(tiers_.begin(), answers.leaves, 0);
    for (const TracedPath& path : answers.paths) Follow(path);
    for (const int host_bits : {1, 2, 64}) {
      if (!by_subnet || PairBySubnet(host_bits)) break;
    }
  }

  std::optional<SwitchGraph> Graph() {
    if (!IsConsistent()) return std::nullopt;
    SwitchGraph graph;
    std::map<std::pair<int, int>, Bundle> bundles = Bundles();
    DropLooseEnds(bundles, graph);
    std::map<std::pair<int, int>, int> numbers;  // By tier and set.
    for (int leaf = 0; leaf < answers_.leaves; ++leaf) numbers[{0, leaf}];
    for (const auto& [ends, bundle] : bundles) {
      for (const int set : {ends.first, ends.second}) numbers[{tiers_[set], set}];
    }
    for (auto& [key, number] : numbers) {
      number = graph.nodes.size();
      graph.nodes.push_back({key.first});
    }
    for (int address = 0; address < std::ssize(mates_); ++address) {
      const int set = graph.owners[Text(address)] = switches_.Find(Owner(address));
      const auto node = numbers.find({tiers_[set], set});
      if (node != numbers.end() && IsLoopback(address))
        graph.nodes[node->second].loopback = Text(address);
    }
    for (auto& [ends, bundle] : bundles) {
      AddLinks(numbers[{tiers_[ends.first], ends.first}],
               numbers[{tiers_[ends.second], ends.second}], bundle, graph);
    }
    return graph;
  }

 private:
  // The addresses that answer at each end of the links between two switches.
  struct Bundle {
    std::set<int> lower;
    std::set<int> upper;
  };

  int Owner(int address) const { return answers_.leaves + 2 * address; }
  int Before(int address) const { return Owner(address) + 1; }
  bool IsLoopback(int address) const {
    return (loopback_tiers_ >> tiers_[Owner(address)] & 1) != 0;
  }
  std::string Text(int address) const { return answers_.addresses[address].second; }

  void SetTier(int member, int tier) {
    contradicted_ = contradicted_ || (tiers_[member] != kNone && tiers_[member] != tier);
    tiers_[member] = tier;
  }

  void Follow(const TracedPath& path) {
    const int length = path.hops.size();
    int previous = path.from;
    for (int hop = 0; hop < length; ++hop) {
      const int address = answers_.numbers.at(path.hops[hop]);
      if (address == kNone) {
        previous = kNone;
        continue;
      }
      SetTier(Owner(address), std::min(hop + 1, length - hop - 1));
      if (!IsLoopback(address)) {
        SetTier(Before(address), std::min(hop, length - hop));
        if (previous != kNone) switches_.Join(Before(address), previous);
      } else if (previous != kNone) {
        arrivals_.emplace(previous, address);
      }
      previous = Owner(address);
    }
    if (previous != kNone) switches_.Join(previous, path.to);
  }

  // A link's two addresses are alone in a subnet. Returns whether any subnet of this size is so.
  bool PairBySubnet(int host_bits) {
    std::map<std::string, std::vector<int>> subnets;
    for (int address = 0; address < std::ssize(mates_); ++address) {
      if (!IsLoopback(address))
        subnets[SubnetOf(answers_.addresses[address].first, host_bits)].push_back(address);
    }
    bool paired = false;
    for (const auto& [subnet, ends] : subnets) {
      if (ends.size() != 2 || tiers_[Owner(ends[0])] != tiers_[Before(ends[1])] ||
          tiers_[Owner(ends[1])] != tiers_[Before(ends[0])])
        continue;
      for (const int i : {0, 1}) {
        switches_.Join(Owner(ends[i]), Before(ends[1 - i]));
        mates_[ends[i]] = ends[1 - i];
      }
      paired = true;
    }
    return paired;
  }

  bool IsConsistent() {
    for (int member = 0; member < std::ssize(tiers_); ++member) {
      const int set = switches_.Find(member);
      if (tiers_[member] != tiers_[set] || (member < answers_.leaves && set != member))
        return false;
    }
    std::set<int> with_loopback;
    for (int address = 0; address < std::ssize(mates_); ++address) {
      if (IsLoopback(address) && !with_loopback.insert(switches_.Find(Owner(address))).second)
        return false;
    }
    return !contradicted_;
  }

  // By lower and upper switch.
  std::map<std::pair<int, int>, Bundle> Bundles() {
    std::map<std::pair<int, int>, Bundle> bundles;
    const auto add = [&](int before, int address) {
      const int from = switches_.Find(before);
      const int to = switches_.Find(Owner(address));
      (tiers_[from] < tiers_[to] ? bundles[{from, to}].upper : bundles[{to, from}].lower)
          .insert(address);
    };
    for (const auto& [before, address] : arrivals_) add(before, address);
    for (int address = 0; address < std::ssize(mates_); ++address) {
      if (!IsLoopback(address)) add(Before(address), address);
    }
    return bundles;
  }

  void DropLooseEnds(std::map<std::pair<int, int>, Bundle>& bundles, SwitchGraph& graph) const {
    std::map<int, int> neighbours;
    for (const auto& [ends, bundle] : bundles) {
      ++neighbours[ends.first];
      ++neighbours[ends.second];
    }
    const auto is_loose = [&](int set) { return tiers_[set] > 0 && neighbours[set] < 2; };
    graph.loose_ends = std::erase_if(bundles, [&](const auto& entry) {
      return is_loose(entry.first.first) || is_loose(entry.first.second);
    });
  }

  void AddLinks(int lower, int upper, Bundle& bundle, SwitchGraph& graph) const {
    for (const int address : std::set<int>(bundle.lower)) {
      if (bundle.upper.erase(mates_[address]) == 0) continue;
      bundle.lower.erase(address);
      graph.links.push_back({lower, upper, Text(address), Text(mates_[address])});
    }
    const size_t count = std::max(bundle.lower.size(), bundle.upper.size());
    if (count > 1 && loopback_tiers_ == 0) graph.arbitrary_pairs += count;
    // A loopback address stands for its end of every link.
    const auto take = [&](std::set<int>& addresses) -> std::string {
      if (addresses.empty()) {
        ++graph.one_way_links;
        return "";
      }
      if (IsLoopback(*addresses.begin())) return "";
      return Text(addresses.extract(addresses.begin()).value());
    };
    for (size_t i = 0; i < count; ++i)
      graph.links.push_back({lower, upper, take(bundle.lower), take(bundle.upper)});
  }

  const Answers& answers_;
  const uint32_t loopback_tiers_;  // Bit n stands for tier n.
  std::vector<int> tiers_;         // By member.
  DisjointSets switches_;
  std::vector<int> mates_;                             // By address: the other end of its link.
  absl::flat_hash_set<std::pair<int, int>> arrivals_;  // A member, and the loopback that followed.
  bool contradicted_ = false;
};

}  // namespace

absl::StatusOr<SwitchGraph> InferSwitches(int leaves, const std::vector<TracedPath>& paths) {
  if (paths.empty()) return absl::NotFoundError("no traced path led from one leaf to another");
  if (LeavesAnswerFromTheWayOut(paths)) {
    return absl::FailedPreconditionError(
        "the leaves answer from the port that the answer leaves by, not the one that the packet "
        "came in by (on Linux, set net.ipv4.icmp_errors_use_inbound_ifaddr)");
  }
  const Answers answers(leaves, paths);
  std::optional<SwitchGraph> fragments;
  for (uint32_t loopback_tiers = 0; loopback_tiers < 1U << answers.tiers; ++loopback_tiers) {
    for (const bool by_subnet : {true, false}) {
      std::optional<SwitchGraph> graph = Reading(answers, loopback_tiers, by_subnet).Graph();
      if (graph && graph->IsWhole()) return *std::move(graph);
      if (!fragments) fragments = std::move(graph);
    }
  }
  if (fragments) return *std::move(fragments);
  return absl::FailedPreconditionError("the switches' answers fit no leaf-spine fabric");
}

}  // namespace railcheck
