#ifndef RAILCHECK_AGENT_CHILD_COLLECTIVES_H_
#define RAILCHECK_AGENT_CHILD_COLLECTIVES_H_

#include "absl/status/status.h"
#include "agent/child/gpu_set.h"
#include "agent/child/progress.h"

namespace railcheck::agent {

// Opens the GPUs, and runs a rank on each. A rank that fails ends the process, since the others
// would wait for it.
absl::Status RunCollectives(const v1::HostTest& test, GpuSet& gpus, Progress& progress);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_COLLECTIVES_H_
