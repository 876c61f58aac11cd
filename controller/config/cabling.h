#ifndef RAILCHECK_CONTROLLER_CONFIG_CABLING_H_
#define RAILCHECK_CONTROLLER_CONFIG_CABLING_H_

#include <optional>
#include <string>

#include "common/problems.h"
#include "controller/config/cabling_rows.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Adds the rows of the cabling file `path` to `spec`, whose hosts must be whole, and checks them
// against the hosts and each other. Each node gets one spelling, and a host's end comes first.
// A cable that is listed from both of its ends is added once.
// Returns the topology that they show, or nothing where a problem leaves that open.
std::optional<v1::Topology> AddCables(const std::string& path, CablingRows rows,
                                      v1::FabricSpec& spec, Problems& problems);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CABLING_H_
