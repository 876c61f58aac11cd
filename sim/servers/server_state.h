#ifndef RAILCHECK_SIM_SERVERS_SERVER_STATE_H_
#define RAILCHECK_SIM_SERVERS_SERVER_STATE_H_

#include <compare>
#include <cstdint>
#include <vector>

#include "sim/fault.h"
#include "sim/servers/server_kind.h"

namespace railcheck::sim {

struct CableState {
  bool up = true;
  int temperature_c = 0;  // Of its module.

  auto operator<=>(const CableState&) const = default;
};

struct NicState {
  int rail = 0;
  int numa_node = 0;
  double link_bps = 0;
  std::vector<CableState> cables;  // Several make a bond.
  bool has_gpu = true;
  uint64_t faults = 0;  // A bit for each kind. A host's are on each of its NICs.

  bool Has(Fault::Kind kind) const { return (faults >> static_cast<int>(kind) & 1) != 0; }
  void Add(Fault::Kind kind) { faults |= uint64_t{1} << static_cast<int>(kind); }
  auto operator<=>(const NicState&) const = default;
};

// All that decides what a host's files hold, but for names, addresses and the values of counters.
struct ServerState {
  ServerKind kind;
  uint32_t dscp = 0;
  uint32_t priority = 0;
  bool lossless = true;
  std::vector<NicState> nics;  // At least one.

  bool Has(Fault::Kind fault) const { return nics.front().Has(fault); }
  auto operator<=>(const ServerState&) const = default;
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SERVERS_SERVER_STATE_H_
