#ifndef RAILCHECK_CONTROLLER_EXEC_AGENT_STEP_H_
#define RAILCHECK_CONTROLLER_EXEC_AGENT_STEP_H_

#include <optional>

#include "absl/time/time.h"
#include "controller/exec/outbox.h"

namespace railcheck {

// Work that sends orders in steps, and waits for each step's answers.
class AgentStep {
 public:
  virtual ~AgentStep() = default;

  // Sends the next step's orders, and returns how long they may take; or nothing, at the end.
  virtual std::optional<absl::Duration> Proceed(Outbox& outbox, Awaited& awaited) = 0;
  // Returns whether this is the answer that the host owed.
  virtual bool Take(HostId host, const v1::AgentMessage& message) = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_AGENT_STEP_H_
