#ifndef RAILCHECK_CONTROLLER_DISCOVER_PLANE_FINDER_H_
#define RAILCHECK_CONTROLLER_DISCOVER_PLANE_FINDER_H_

#include <array>
#include <string>
#include <vector>

#include "controller/discover/layout.h"
#include "controller/exec/agent_step.h"

namespace railcheck {

// Finds the planes, with a few 2-byte RDMA reads between each two rails. Traces could not: silence
// may mean that a packet arrived, or that it was dropped.
class PlaneFinder : public AgentStep {
 public:
  // Sets the layout's planes when it ends.
  explicit PlaneFinder(Layout& layout);

  std::optional<absl::Duration> Proceed(Outbox& outbox, Awaited& awaited) override;
  bool Take(HostId host, const v1::AgentMessage& message) override;

 private:
  enum class Step : uint8_t { kNotBegun, kPrepare, kConnect, kRead };

  struct Attempt {
    std::array<int, 2> ports;  // The first one reads.
    std::array<std::string, 2> endpoints;
    std::array<bool, 2> connected{};
    bool reached = false;
  };

  // The side of the attempt that the host holds, or kNone.
  int SideOf(uint32_t attempt, HostId host) const;
  void Order(uint32_t id, int side, Outbox& outbox, Awaited& awaited) const;
  void SetPlanes();

  Layout& layout_;
  std::vector<Attempt> attempts_;
  Step step_ = Step::kNotBegun;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DISCOVER_PLANE_FINDER_H_
