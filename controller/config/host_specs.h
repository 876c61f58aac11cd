#ifndef RAILCHECK_CONTROLLER_CONFIG_HOST_SPECS_H_
#define RAILCHECK_CONTROLLER_CONFIG_HOST_SPECS_H_

#include "controller/config/yaml_reader.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

inline constexpr int kMaxRails = 64;

// Reads what a fabric's hosts are: the keys hosts, hostfile, rails, link_speed, rate_limit,
// uplink_speed, groups, exclude and planes of `file`. Returns whether the hosts and their rails
// came out whole, so that other checks can build on them.
bool ReadHostSpecs(const YamlMap& file, v1::FabricSpec& spec);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_HOST_SPECS_H_
