#ifndef RAILCHECK_CONTROLLER_CONFIG_CABLING_LINKS_H_
#define RAILCHECK_CONTROLLER_CONFIG_CABLING_LINKS_H_

#include "controller/config/cabling_rows.h"
#include "controller/config/yaml_tree.h"

namespace railcheck {

// Reads the links of a containerlab topology, or of NVIDIA Air's in JSON. A link with one end, or
// one to the outside, is no cable.
CablingRows ParseCablingLinks(const YamlNode& root, CableCollector cables);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CABLING_LINKS_H_
