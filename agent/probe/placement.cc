#include "agent/probe/placement.h"

#include <hwloc.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/log.h"

namespace railcheck::agent {

void Placement::TopologyDeleter::operator()(hwloc_topology* topology) const noexcept {
  hwloc_topology_destroy(topology);
}

// The topology holds only what the agent's cgroup and its affinity mask allow.
bool Placement::LoadTopology() {
  if (topology_ != nullptr) return true;
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return false;
  std::unique_ptr<hwloc_topology, TopologyDeleter> owned(topology);
  // The x86 back end visits every CPU, and sysfs knows all that is needed.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if (hwloc_topology_load(topology) != 0) return false;
  const std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> allowed(hwloc_bitmap_alloc(),
                                                                              hwloc_bitmap_free);
  if (hwloc_get_cpubind(topology, allowed.get(), HWLOC_CPUBIND_THREAD) != 0 ||
      hwloc_topology_restrict(topology, allowed.get(), /*flags=*/0) != 0) {
    return false;
  }
  topology_ = std::move(owned);
  return true;
}

std::optional<int> Placement::CpuFor(const std::string& port, int node) {
  if (node < 0 || !LoadTopology()) return std::nullopt;
  hwloc_topology_t topology = topology_.get();
  const hwloc_obj* numa = hwloc_get_numanode_obj_by_os_index(topology, node);
  if (numa == nullptr) return std::nullopt;
  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
  const size_t cores = hwloc_get_nbobjs_inside_cpuset_by_depth(topology, numa->cpuset, depth);
  if (cores == 0) return std::nullopt;

  std::vector<std::string>& ports = ports_by_node_[node];
  const size_t seat = std::find(ports.begin(), ports.end(), port) - ports.begin();
  if (seat == ports.size()) ports.push_back(port);
  // From the last core down: the first ones take most of the system's own work.
  const hwloc_obj* core =
      hwloc_get_obj_inside_cpuset_by_depth(topology, numa->cpuset, depth, cores - 1 - seat % cores);
  return hwloc_bitmap_first(core->cpuset);
}

void Placement::PinThread(int cpu) const {
  const hwloc_obj* unit = hwloc_get_pu_obj_by_os_index(topology_.get(), cpu);
  if (hwloc_set_cpubind(topology_.get(), unit->cpuset, HWLOC_CPUBIND_THREAD) != 0) {
    LogWarning(absl::StrCat("cannot pin a worker to CPU ", cpu, "; its figures may vary"));
  }
}

void Placement::KeepThreadAndMemoryOn(int node) const {
  const hwloc_obj* numa = hwloc_get_numanode_obj_by_os_index(topology_.get(), node);
  // Containers often forbid memory policies; the first touch from a local CPU then does the job.
  const int cpu_error = hwloc_set_cpubind(topology_.get(), numa->cpuset, HWLOC_CPUBIND_THREAD);
  const int memory_error = hwloc_set_membind(topology_.get(), numa->nodeset, HWLOC_MEMBIND_BIND,
                                             HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET);
  if (cpu_error != 0 && memory_error != 0) {
    LogWarning(absl::StrCat("cannot keep buffers on NUMA node ", node, "; bandwidth may be low"));
  }
}

}  // namespace railcheck::agent
