#ifndef RAILCHECK_CONTROLLER_CONFIG_EXPECTATIONS_H_
#define RAILCHECK_CONTROLLER_CONFIG_EXPECTATIONS_H_

#include "controller/config/yaml_reader.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Reads the fabric file's `expect` section. What it leaves out stays unset.
void ReadExpectations(const YamlValue& section, v1::FabricSpec& spec);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_EXPECTATIONS_H_
