#ifndef RAILCHECK_AGENT_HOST_COUNTER_NAMES_H_
#define RAILCHECK_AGENT_HOST_COUNTER_NAMES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

namespace railcheck::agent {

struct CounterSource {
  std::string name;    // The common one.
  std::string source;  // The driver's.
  uint32_t bits = 64;
  uint32_t unit = 1;  // What one step of the source is worth.
};

using CounterExists = absl::FunctionRef<bool(const std::string& source)>;

// Each picks, from the sources that exist, a set in which no event counts twice under one name.
//
// Files under a port's sysfs folder, as "hw_counters/packet_seq_err". The widths are mlx5's.
std::vector<CounterSource> FindPortCounters(CounterExists exists);
// A netdev's driver statistics.
std::vector<CounterSource> FindDriverCounters(CounterExists exists);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_COUNTER_NAMES_H_
