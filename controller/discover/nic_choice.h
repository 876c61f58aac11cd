#ifndef RAILCHECK_CONTROLLER_DISCOVER_NIC_CHOICE_H_
#define RAILCHECK_CONTROLLER_DISCOVER_NIC_CHOICE_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "controller/discover/found_names.h"
#include "controller/discover/layout.h"

namespace railcheck {

struct Nic {
  const v1::Surveyed::Rail* surveyed = nullptr;
  std::string objection;  // Why it is no rail, going by its own host alone. Empty if it may be one.
};

// By selector, with {host} where a name holds the host's.
using Nics = std::map<std::string, Nic, NaturalOrder>;

// Each host's RDMA ports. Where that would leave no rail at all, management ports are admitted.
std::vector<Nics> ChooseNics(Layout& layout);

// How a survey or a fabric file names the port.
std::string SelectorOf(const v1::PortFacts& facts);

// The board and speed of most of the NICs that are up and may be rails.
std::pair<std::string, double> MainKind(const Nics& nics);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DISCOVER_NIC_CHOICE_H_
