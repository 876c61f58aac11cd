#ifndef RAILCHECK_COMMON_NAMES_H_
#define RAILCHECK_COMMON_NAMES_H_

#include <string>

#include "railcheck/v1/fabric.pb.h"
#include "railcheck/v1/probe.pb.h"

namespace railcheck {

// The names that files and reports use. A number that this build does not know gives "unknown".
std::string ProbeName(v1::Probe probe);        // "write_bw"
std::string PatternName(v1::Pattern pattern);  // "per_rail"
std::string OutcomeName(v1::Outcome outcome);  // "retry_exceeded"

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_NAMES_H_
