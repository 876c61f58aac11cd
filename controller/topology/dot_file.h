#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_DOT_FILE_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_DOT_FILE_H_

#include <string>

#include "controller/topology/checked_cabling.h"

namespace railcheck {

// A Graphviz graph in the form of Cumulus PTM's topology.dot, which is also a cabling file.
std::string DotFile(const CheckedCabling& cabling);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_DOT_FILE_H_
