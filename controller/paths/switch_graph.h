#ifndef RAILCHECK_CONTROLLER_PATHS_SWITCH_GRAPH_H_
#define RAILCHECK_CONTROLLER_PATHS_SWITCH_GRAPH_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

namespace railcheck {

// The switches that answered one flow's packets, on its way between two leaves.
struct TracedPath {
  int from = 0;
  int to = 0;
  uint64_t ports = 0;  // The same for all flows between two ports.
  // Canonical addresses, or "" for silence: up from the leaf `from`, and down to the leaf `to`,
  // which answers last. There is an even number of them.
  std::vector<std::string> hops;
};

struct SwitchGraph {
  struct Node {
    int tier = 0;
    std::string loopback;  // Set if it answers from one address on every link.
  };
  struct Link {
    int lower = 0;
    int upper = 0;
    std::string lower_address;  // Empty for a loopback, and if it was never seen.
    std::string upper_address;
  };

  std::vector<Node> nodes;  // The leaves, and then the others by tier and address.
  std::vector<Link> links;
  absl::flat_hash_map<std::string, int> owners;  // Equal for the addresses of one switch.
  int one_way_links = 0;                         // Seen in one direction only.
  int loose_ends = 0;                            // Links to a switch that leads nowhere: left out.
  int arbitrary_pairs = 0;  // Parallel links whose two addresses may belong to different cables.

  // Whether the answers amount to cables, and not to fragments.
  bool IsWhole() const {
    return !links.empty() && 4 * (one_way_links + loose_ends) <= std::ssize(links);
  }
};

// Works out which addresses belong to one switch, and so which switches are linked. Fails if no
// Clos fabric gives these answers.
absl::StatusOr<SwitchGraph> InferSwitches(int leaves, const std::vector<TracedPath>& paths);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_PATHS_SWITCH_GRAPH_H_
