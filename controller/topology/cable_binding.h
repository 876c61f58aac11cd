#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_CABLE_BINDING_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_CABLE_BINDING_H_

#include <string>
#include <utility>
#include <vector>

#include "controller/topology/fabric.h"

namespace railcheck {

struct CableBinding {
  // For each cable, the rail at its a and z ends; kNone at a switch, or if no rail matches.
  std::vector<std::pair<int, int>> rails;
  std::vector<std::string> notes;
};

// Finds the rail that each host end of a cable names: as railN, or by any name that the fabric file
// or the host's survey gives the port. Without a survey a netdev's name cannot be looked up, so
// such cables take the host's remaining rails by likeness of name, or else in the file's order.
CableBinding BindCables(const v1::FabricSpec& spec, const Surveys& surveys);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_CABLE_BINDING_H_
