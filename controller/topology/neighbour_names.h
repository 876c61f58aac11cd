#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_NEIGHBOUR_NAMES_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_NEIGHBOUR_NAMES_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "railcheck/v1/host.pb.h"

namespace railcheck {

inline std::string SwitchNameOf(const v1::Neighbour& neighbour) {
  return Printable(neighbour.system_name().empty() ? neighbour.chassis_id()
                                                   : neighbour.system_name());
}

// A port's id may be only its MAC address.
inline std::string PortNameOf(const v1::Neighbour& neighbour) {
  const bool by_description = !neighbour.port_id_is_name() && !neighbour.port_description().empty();
  return Printable(by_description ? neighbour.port_description() : neighbour.port_id());
}

// "leaf003 swp7".
inline std::string FarEndOf(const v1::Neighbour& neighbour) {
  return absl::StrCat(SwitchNameOf(neighbour), " ", PortNameOf(neighbour));
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_NEIGHBOUR_NAMES_H_
