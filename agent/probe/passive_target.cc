#include <algorithm>

#include "agent/probe/payload_sampler.h"
#include "agent/probe/probes.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

// Waits out a bandwidth probe, so that the port's counters cover it and the writes have landed.
class PassiveTarget final : public Flow {
 public:
  PassiveTarget(Connection& connection, const FlowOrder& order)
      : Flow(connection, order), sampler_(connection, order, order.probe == v1::PROBE_WRITE_BW) {}

  State Step() override {
    const Ticks now = Now();
    if (order().probe == v1::PROBE_READ_LAT || failed() || PastEnd(now)) return State::kDone;
    return sampler_.Step(now) ? State::kBusy : State::kWaiting;
  }

  Ticks wake_time() const override { return std::min(Flow::wake_time(), sampler_.wake_time()); }
  bool MayHaveTimedOut() const override { return false; }

 private:
  void OnBegin(Ticks now) override { sampler_.Begin(now); }
  bool drained() const override { return true; }

  absl::Status AddFigures(v1::FlowResult& result) override {
    if (order().probe != v1::PROBE_WRITE_BW) return absl::OkStatus();
    RETURN_IF_ERROR(sampler_.status());
    const Connection& link = connection();
    for (size_t i = 0; i < link.settings().queue_pairs(); ++i) {
      ASSIGN_OR_RETURN(const PayloadCheck check,
                       link.CheckLanded(link.layout().landing(i), link.settings().message_size()));
      if (check.first_wrong) return CorruptPayload(i, *check.first_wrong);
      if (check.first_missing) result.set_payload_missing(true);
    }
    return absl::OkStatus();
  }

  PayloadSampler sampler_;
};

}  // namespace

std::unique_ptr<Flow> MakePassiveTarget(Connection& connection, const FlowOrder& order) {
  return std::make_unique<PassiveTarget>(connection, order);
}

}  // namespace railcheck::agent
