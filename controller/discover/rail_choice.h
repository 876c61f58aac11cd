#ifndef RAILCHECK_CONTROLLER_DISCOVER_RAIL_CHOICE_H_
#define RAILCHECK_CONTROLLER_DISCOVER_RAIL_CHOICE_H_

#include "absl/status/status.h"
#include "controller/discover/layout.h"

namespace railcheck {

// Sorts the layout's hosts into models, and fills in their rails, speeds and ports. A host that
// lacks a port of its like is given that port all the same, so that a run fails it.
absl::Status ChooseRails(Layout& layout);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DISCOVER_RAIL_CHOICE_H_
