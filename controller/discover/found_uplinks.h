#ifndef RAILCHECK_CONTROLLER_DISCOVER_FOUND_UPLINKS_H_
#define RAILCHECK_CONTROLLER_DISCOVER_FOUND_UPLINKS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/discover/layout.h"
#include "controller/paths/switch_graph.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

struct FoundUplinks {
  std::vector<v1::CableSpec> cables;  // Empty if they are not known, or there are none.
  std::vector<v1::SwitchAddress> loopbacks;
  int switches = 0;  // Above the leaves.
  bool adaptive = false;
  bool by_lldp = false;  // Otherwise they were traced.
  double gbps = 0;       // That of most, if the switches told it.
};

// Links between switches, the lower first. The leaves are numbered as in the layout.
using SwitchLinks = std::vector<std::pair<int, int>>;

// Whether they join the leaves of each plane.
absl::Status CheckJoined(size_t switches, const SwitchLinks& links, const Layout& layout);

// A dead uplink shows only as one fewer than the other leaves have.
void NoteUnevenLeaves(const SwitchLinks& links, Layout& layout);

// Whether some ports reach each other from different leaves.
bool NeedsUplinks(const Layout& layout);

struct Tracing {
  absl::StatusOr<SwitchGraph> graph;
  bool adaptive = false;
  bool cut_short = false;
};

// Names the traced switches and links, and notes in the layout what they leave unknown. Gives none
// unless they join all the leaves that should be joined: a part would pass for the whole.
FoundUplinks NameUplinks(const Tracing& tracing, Layout& layout);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DISCOVER_FOUND_UPLINKS_H_
