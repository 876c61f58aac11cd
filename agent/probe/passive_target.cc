#include "agent/probe/probes.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

// Waits out a bandwidth probe, so that the port's counters cover it and the writes have landed.
class PassiveTarget final : public Flow {
 public:
  using Flow::Flow;

  State Step() override {
    const bool done = order().probe == v1::PROBE_READ_LAT || failed() || PastEnd(Now());
    return done ? State::kDone : State::kWaiting;
  }

 private:
  bool drained() const override { return true; }

  absl::Status AddFigures(v1::FlowResult& result) override {
    if (order().probe != v1::PROBE_WRITE_BW) return absl::OkStatus();
    const Connection& link = connection();
    for (size_t i = 0; i < link.settings().queue_pairs(); ++i) {
      ASSIGN_OR_RETURN(const PayloadCheck check,
                       link.CheckLanded(link.layout().landing(i), link.settings().message_size()));
      if (check.first_wrong) return CorruptPayload(i, *check.first_wrong);
      if (check.first_missing) result.set_payload_missing(true);
    }
    return absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<Flow> MakePassiveTarget(Connection& connection, const FlowOrder& order) {
  return std::make_unique<PassiveTarget>(connection, order);
}

}  // namespace railcheck::agent
