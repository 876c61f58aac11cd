#ifndef RAILCHECK_CONTROLLER_DISCOVER_HOST_CABLES_H_
#define RAILCHECK_CONTROLLER_DISCOVER_HOST_CABLES_H_

#include "controller/discover/layout.h"

namespace railcheck {

// Names the leaves, and gives each port its cables from LLDP. A silent port is put on the leaf that
// its host's leaf-mates use for that rail. If a few hosts remain that cannot be placed, they are
// excluded; if many do, the layout is not `cabled`.
void PlaceHostCables(Layout& layout);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DISCOVER_HOST_CABLES_H_
