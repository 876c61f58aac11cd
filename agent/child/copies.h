#ifndef RAILCHECK_AGENT_CHILD_COPIES_H_
#define RAILCHECK_AGENT_CHILD_COPIES_H_

#include "absl/status/status.h"
#include "agent/child/gpu_set.h"
#include "agent/child/progress.h"

namespace railcheck::agent {

// One GPU at a time, each way, with memory on the GPU's NUMA node.
absl::Status RunHostCopies(const v1::HostTest& test, GpuSet& gpus, Progress& progress);

// One pair at a time, between all GPUs that NVLink or xGMI joins.
absl::Status RunPeerCopies(const v1::HostTest& test, GpuSet& gpus, Progress& progress);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_COPIES_H_
