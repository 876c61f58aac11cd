#ifndef RAILCHECK_CLI_LAUNCH_FAILURE_TEXT_H_
#define RAILCHECK_CLI_LAUNCH_FAILURE_TEXT_H_

#include <map>
#include <string>
#include <vector>

namespace railcheck {

// One line for each reason, with its hosts and, where it is known, the fix.
std::vector<std::string> DescribeFailures(const std::map<std::string, std::string>& reasons);

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_FAILURE_TEXT_H_
