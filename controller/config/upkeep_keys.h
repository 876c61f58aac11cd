#ifndef RAILCHECK_CONTROLLER_CONFIG_UPKEEP_KEYS_H_
#define RAILCHECK_CONTROLLER_CONFIG_UPKEEP_KEYS_H_

#include "controller/config/yaml_reader.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Reads what the controller does by itself: sweeps, the watch, draining and retention. `spec` has
// its profiles and limits already.
void ReadUpkeep(const YamlMap& file, v1::FabricSpec& spec);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_UPKEEP_KEYS_H_
