#ifndef RAILCHECK_COMMON_SURVEY_TIME_H_
#define RAILCHECK_COMMON_SURVEY_TIME_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "absl/time/time.h"

namespace railcheck {

// How far into a survey an agent may begin to read from a module. The kernel reads modules under
// one lock, so their times add up.
inline std::chrono::milliseconds ModuleTime(int64_t ports) {
  return std::chrono::milliseconds(2500 * std::max<int64_t>(ports, 4));
}

// How long a controller waits for the survey of a host with that many ports.
inline absl::Duration SurveyPatience(int64_t ports) {
  return absl::FromChrono(ModuleTime(ports)) + absl::Seconds(5);
}

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_SURVEY_TIME_H_
