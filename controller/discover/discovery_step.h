#ifndef RAILCHECK_CONTROLLER_DISCOVER_DISCOVERY_STEP_H_
#define RAILCHECK_CONTROLLER_DISCOVER_DISCOVERY_STEP_H_

#include <optional>

#include "absl/time/time.h"
#include "controller/exec/outbox.h"

namespace railcheck {

// DSCP 26, as a fabric file's default is, and capable of ECN.
inline constexpr uint32_t kDiscoveryTrafficClass = 26 * 4 + 2;

// A part of a discovery that sends orders in steps, and waits for each step's answers.
class DiscoveryStep {
 public:
  virtual ~DiscoveryStep() = default;

  // Sends the next step's orders, and returns how long they may take; or nothing, at the end.
  virtual std::optional<absl::Duration> Proceed(Outbox& outbox, Awaited& awaited) = 0;
  // Returns whether this is the answer that the host owed.
  virtual bool Take(HostId host, const v1::AgentMessage& message) = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DISCOVER_DISCOVERY_STEP_H_
