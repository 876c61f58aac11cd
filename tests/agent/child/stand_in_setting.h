#ifndef RAILCHECK_TESTS_AGENT_CHILD_STAND_IN_SETTING_H_
#define RAILCHECK_TESTS_AGENT_CHILD_STAND_IN_SETTING_H_

#include <cstdlib>
#include <string>

inline std::string StandInSetting(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread sets any.
  return value == nullptr ? "" : value;
}

#endif  // RAILCHECK_TESTS_AGENT_CHILD_STAND_IN_SETTING_H_
