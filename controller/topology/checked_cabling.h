#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_CHECKED_CABLING_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_CHECKED_CABLING_H_

#include <string>
#include <vector>

#include "controller/topology/fabric.h"

namespace railcheck {

struct CableCheck {
  bool verified = false;  // LLDP showed the cable's switch.
  std::string remark;     // Empty only if it showed the cable just as it was planned.
};

// A fabric with each cable where it was seen, or else where it was planned.
struct CheckedCabling {
  Fabric fabric;
  std::vector<CableCheck> checks;  // By cable.
  std::vector<std::string> heading;
};

// Printable ASCII without a backslash, which would join the next line to a comment.
inline std::string CommentText(std::string text) {
  for (char& c : text) c = c < ' ' || c > '~' || c == '\\' ? '?' : c;
  return text;
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_CHECKED_CABLING_H_
