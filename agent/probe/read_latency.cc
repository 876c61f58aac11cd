// One read at a time, timed from post to post: a full round trip.
#include <algorithm>

#include "agent/probe/latency_samples.h"
#include "agent/probe/probes.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr size_t kBytes = BufferLayout::kLatencyBytes;
// Reads land side by side, so that the last of them can all be checked once the timing is over.
constexpr size_t kCells = BufferLayout::kLine / kBytes;

class ReadLatencyInitiator final : public Flow {
 public:
  ReadLatencyInitiator(Connection& connection, const FlowOrder& order)
      : Flow(connection, order),
        samples_(connection.settings().latency_samples()),
        memory_{.length = kBytes, .lkey = connection.buffer().lkey()},
        request_{.sg_list = &memory_,
                 .num_sge = 1,
                 .opcode = IBV_WR_RDMA_READ,
                 .send_flags = IBV_SEND_SIGNALED} {
    request_.wr.rdma = {connection.peer().address() + BufferLayout::kSource,
                        connection.peer().rkey()};
  }

  State Step() override {
    if (BeforeStart()) return State::kWaiting;
    for (const ibv_wc& completion : Poll())
      completed_ += completion.wr_id != Connection::kReceiveId;
    const Ticks now = Now();
    if (failed()) return State::kDone;
    if (!drained()) return PastEnd(now) ? Drain(now) : Idle();
    samples_.Mark(now);
    if (samples_.full() || PastEnd(now)) return State::kDone;
    memory_.addr = connection().endpoint().address() + Cell(posted_++);
    return Post(connection().qp(0), &request_) ? State::kBusy : State::kDone;
  }

 private:
  static size_t Cell(size_t read) { return BufferLayout::kLatencyReads + read % kCells * kBytes; }

  bool drained() const override { return posted_ == completed_; }

  absl::Status AddFigures(v1::FlowResult& result) override {
    const auto latency = samples_.Summarise(1e9 / TicksPerSecond());
    if (latency) *result.mutable_latency() = *latency;
    for (size_t i = 0; i < std::min(completed_, kCells); ++i) {
      ASSIGN_OR_RETURN(const PayloadCheck check, connection().CheckLanded(Cell(i), kBytes));
      if (check.first_missing) return CorruptPayload(0, *check.first_missing);
      if (check.first_wrong) return CorruptPayload(0, *check.first_wrong);
    }
    if (latency) return absl::OkStatus();
    if (order().is_timed && drained()) return NoTimeToSample();
    return Failure(v1::OUTCOME_STALLED, "no 2-byte read came back while it was measured");
  }

  LatencySamples samples_;
  ibv_sge memory_;
  ibv_send_wr request_;
  size_t posted_ = 0;
  size_t completed_ = 0;
};

}  // namespace

std::unique_ptr<Flow> MakeReadLatencyInitiator(Connection& connection, const FlowOrder& order) {
  return std::make_unique<ReadLatencyInitiator>(connection, order);
}

}  // namespace railcheck::agent
