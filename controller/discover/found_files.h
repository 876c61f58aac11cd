#ifndef RAILCHECK_CONTROLLER_DISCOVER_FOUND_FILES_H_
#define RAILCHECK_CONTROLLER_DISCOVER_FOUND_FILES_H_

#include "controller/discover/found_uplinks.h"
#include "controller/discover/layout.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

inline constexpr char kFoundFabricFile[] = "fabric.yaml";
inline constexpr char kFoundCablingFile[] = "cabling.csv";

// The text of both files, and the account of them for the operator. Leaves `excluded_hosts` unset.
v1::Discovered WriteFoundFiles(const Layout& layout, const FoundUplinks& uplinks);

// The controller's own `switch_access`, for the end of the fabric file.
std::string SwitchAccessKey(const v1::FabricSpec& spec);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DISCOVER_FOUND_FILES_H_
