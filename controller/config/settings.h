#ifndef RAILCHECK_CONTROLLER_CONFIG_SETTINGS_H_
#define RAILCHECK_CONTROLLER_CONFIG_SETTINGS_H_

#include "controller/config/yaml_reader.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Reads how a fabric is tested: the keys probe, limits, qos, skip_checks and profiles of `file`.
// What they leave out gets its default.
void ReadSettings(const YamlMap& file, v1::FabricSpec& spec);

// Up to 64 letters, digits, '-' and '_', as a profile's name is.
bool IsPlainName(absl::string_view name);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_SETTINGS_H_
