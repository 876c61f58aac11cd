#ifndef RAILCHECK_CONTROLLER_CONFIG_PLANES_H_
#define RAILCHECK_CONTROLLER_CONFIG_PLANES_H_

#include "controller/config/yaml_reader.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Reads the key `planes` into `spec`, whose hosts must be whole. Without it, all rails are in one.
void ReadPlanes(const YamlValue& value, v1::FabricSpec& spec);

// Puts rails that no switch of the cabling joins in planes of their own, and notes that it did.
// Cables that were left out may be the ones that join them, so then it only makes a note.
void InferPlanes(bool cabling_is_whole, v1::FabricSpec& spec);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_PLANES_H_
