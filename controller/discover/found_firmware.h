#ifndef RAILCHECK_CONTROLLER_DISCOVER_FOUND_FIRMWARE_H_
#define RAILCHECK_CONTROLLER_DISCOVER_FOUND_FIRMWARE_H_

#include <string>
#include <vector>

#include "controller/discover/layout.h"

namespace railcheck {

// For `expect.firmware`: the commonest version on each kind of NIC, as shell patterns. It notes the
// hosts that have another.
std::vector<std::string> ChooseFirmware(Layout& layout);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DISCOVER_FOUND_FIRMWARE_H_
