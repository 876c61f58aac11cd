#ifndef RAILCHECK_CONTROLLER_PATHS_LEARNED_LINKS_H_
#define RAILCHECK_CONTROLLER_PATHS_LEARNED_LINKS_H_

#include "controller/paths/switch_graph.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Lays the links that traces showed over the planned ones, and fills in `routing`'s cables. The
// graph's first nodes are the plan's switches.
//
// Nothing says which of the plan's like switches and ports is which, so they are named by the
// addresses that answer from them. Planned links that no trace crossed stay in the fabric, without
// addresses, and are tested as any other.
absl::Status LearnLinks(const Fabric& plan, const SwitchGraph& graph, v1::Routing& routing);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_PATHS_LEARNED_LINKS_H_
