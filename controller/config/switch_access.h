#ifndef RAILCHECK_CONTROLLER_CONFIG_SWITCH_ACCESS_H_
#define RAILCHECK_CONTROLLER_CONFIG_SWITCH_ACCESS_H_

#include "controller/config/yaml_reader.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Reads `switch_access`, after the cabling. It opens none of the files that the entries name.
void ReadSwitchAccess(const YamlValue& list, v1::FabricSpec& spec);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_SWITCH_ACCESS_H_
