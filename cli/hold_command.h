#ifndef RAILCHECK_CLI_HOLD_COMMAND_H_
#define RAILCHECK_CLI_HOLD_COMMAND_H_

#include <string>
#include <vector>

#include "railcheck/v1/upkeep.pb.h"

namespace railcheck {

// As "gpu[017-020],switch:leaf003 until TIME: REASON", one for each end and reason.
std::vector<std::string> HoldLines(const v1::HostMarks& held);

}  // namespace railcheck

#endif  // RAILCHECK_CLI_HOLD_COMMAND_H_
