#ifndef RAILCHECK_AGENT_HOST_COUNTER_NAMES_H_
#define RAILCHECK_AGENT_HOST_COUNTER_NAMES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "agent/host/nic_drivers.h"

namespace railcheck::agent {

struct CounterSource {
  std::string name;    // The common one.
  std::string source;  // The driver's.
  uint32_t bits = 64;
  uint32_t unit = 1;  // What one step of the source is worth.
  bool counts_all_resends = false;
};

using CounterExists = absl::FunctionRef<bool(const std::string& source)>;

// Each picks, from the sources that exist, a set in which no event counts twice under one name. An
// unknown driver's are looked for under the names of each known one.
//
// Files under a port's sysfs folder, as "hw_counters/packet_seq_err".
std::vector<CounterSource> FindPortCounters(const NicDriver& driver, CounterExists exists);
// A netdev's driver statistics, with the kernel's of FEC.
std::vector<CounterSource> FindDriverCounters(const NicDriver& driver, CounterExists exists);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_COUNTER_NAMES_H_
