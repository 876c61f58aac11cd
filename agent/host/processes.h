#ifndef RAILCHECK_AGENT_HOST_PROCESSES_H_
#define RAILCHECK_AGENT_HOST_PROCESSES_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace railcheck::agent {

inline constexpr char kAgentProcessName[] = "railcheck-agent";

struct Process {
  uint32_t pid = 0;
  std::string name;       // Empty if /proc hides it.
  bool is_agent = false;  // Or its child.
};

// The process that a thread belongs to. It is an error if the thread has ended.
absl::StatusOr<Process> ReadProcessOf(uint32_t thread);

bool HasChildProcess();

// Whether the agent is known to be in a PID namespace below the host's.
bool InPidNamespace();

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_PROCESSES_H_
