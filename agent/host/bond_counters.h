#ifndef RAILCHECK_AGENT_HOST_BOND_COUNTERS_H_
#define RAILCHECK_AGENT_HOST_BOND_COUNTERS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// The bytes that each member of a bond has carried. RDMA passes the kernel by, so on real NICs only
// the driver's physical counters see it.
class BondCounters {
 public:
  struct Bytes {
    uint64_t sent = 0;
    uint64_t received = 0;
  };
  using Reading = std::vector<Bytes>;  // Empty unless every member could be read.

  // A port that is no bond has no members, and costs nothing to read.
  BondCounters(const Sysfs& sysfs, const v1::PortFacts& port);

  Reading Read() const;
  static void AddRise(const Reading& before, const Reading& after, v1::CounterDeltas& deltas);

 private:
  std::optional<Bytes> ReadMember(const std::string& netdev) const;

  const Sysfs& sysfs_;
  std::vector<std::string> members_;
  bool in_software_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_BOND_COUNTERS_H_
