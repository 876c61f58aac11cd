#ifndef RAILCHECK_AGENT_PROBE_PLACEMENT_H_
#define RAILCHECK_AGENT_PROBE_PLACEMENT_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct hwloc_topology;

namespace railcheck::agent {

// Keeps a port's threads and memory on its NIC's NUMA node, within the CPUs that the agent may use.
class Placement {
 public:
  // A CPU on `node` for the worker of `port`, the same one each time. Ports get different cores
  // while there are enough. Nothing if the agent may use none there. Not thread-safe.
  std::optional<int> CpuFor(const std::string& port, int node);

  // These act on the calling thread, after CpuFor has given a CPU. A refusal is only logged.
  void PinThread(int cpu) const;
  void KeepThreadAndMemoryOn(int node) const;

 private:
  struct TopologyDeleter {
    void operator()(hwloc_topology* topology) const noexcept;
  };

  bool LoadTopology();

  std::unique_ptr<hwloc_topology, TopologyDeleter> topology_;
  std::map<int, std::vector<std::string>> ports_by_node_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_PLACEMENT_H_
