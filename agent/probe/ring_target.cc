// The incoming half of a rank: it counts the steps that have arrived whole.
#include <algorithm>
#include <vector>

#include "agent/probe/probes.h"
#include "agent/probe/ring.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

class RingTarget final : public Flow {
 public:
  RingTarget(Connection& connection, const FlowOrder& order)
      : Flow(connection, order),
        joint_(*order.ring),
        steps_(connection.ring().size()),
        used_(connection.settings().queue_pairs()) {}

  State Step() override {
    const absl::Span<const ibv_wc> completions = Poll();
    for (const ibv_wc& completion : completions) Receive(completion);
    // Steps on different queue pairs can overtake each other.
    while (Awaited().marks != 0 && Awaited().marks == Awaited().wanted) {
      Awaited() = {};
      ++joint_.arrived;
    }
    if (failed() || PastEnd(Now())) return State::kDone;
    return completions.empty() ? Idle() : State::kBusy;
  }

 private:
  struct Arrivals {
    uint16_t marks = 0;
    uint16_t wanted = 0;
  };

  Arrivals& Awaited() { return steps_[joint_.arrived % steps_.size()]; }

  void Receive(const ibv_wc& completion) {
    const size_t queue_pair = completion.wr_id;
    const StepMark mark = StepMark::FromWire(completion.imm_data);
    Arrivals& step = steps_[mark.slot % steps_.size()];
    ++step.marks;
    step.wanted = mark.queue_pairs;
    used_[queue_pair] = true;
    if (const int error = connection().PostRingReceive(queue_pair)) {
      FailCall("post a receive", error);
    }
  }

  // The receives that are posted take all that the last rank can still send.
  bool drained() const override { return true; }

  absl::Status AddFigures(v1::FlowResult& /*result*/) override {
    const Connection& link = connection();
    if (link.ring().reduce()) return absl::OkStatus();  // The initiator checks the sums.
    const uint32_t message_size = link.settings().message_size();
    const uint32_t shortest = (link.ring().chunk_bytes() - 1) % message_size + 1;
    for (size_t i = 0; i < used_.size(); ++i) {
      if (!used_[i]) continue;
      ASSIGN_OR_RETURN(const PayloadCheck check,
                       link.CheckLanded(link.layout().landing(i), message_size));
      if (check.first_wrong) return CorruptPayload(i, *check.first_wrong);
      if (check.first_missing && *check.first_missing < shortest) {
        return CorruptPayload(i, *check.first_missing);
      }
    }
    return absl::OkStatus();
  }

  RingJoint& joint_;
  std::vector<Arrivals> steps_;
  std::vector<bool> used_;  // For each queue pair.
};

}  // namespace

std::unique_ptr<Flow> MakeRingTarget(Connection& connection, const FlowOrder& order) {
  return std::make_unique<RingTarget>(connection, order);
}

}  // namespace railcheck::agent
