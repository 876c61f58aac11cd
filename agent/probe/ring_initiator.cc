// The outgoing half of a rank: it sends each step once the step before has arrived.
#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "agent/probe/probes.h"
#include "agent/probe/rate_window.h"
#include "agent/probe/ring.h"
#include "agent/probe/ring_sums.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr uint64_t kLeastBytesInFlight = 2 << 20;  // 20 us at 800G.

// Queues that swallowed a whole chunk would give a slow queue pair as much of it as a fast one.
uint32_t DepthOf(const v1::ProbeSettings& settings, const v1::Ring& ring) {
  if (settings.queue_pairs() == 1) return settings.queue_depth();
  const uint64_t bytes = std::max<uint64_t>(ring.chunk_bytes() / 4, kLeastBytesInFlight);
  return std::clamp<uint64_t>(bytes / settings.message_size() / settings.queue_pairs(), 1,
                              settings.queue_depth());
}

class RingInitiator final : public Flow {
 public:
  RingInitiator(Connection& connection, const FlowOrder& order)
      : Flow(connection, order),
        joint_(*order.ring),
        ring_(connection.ring()),
        message_size_(connection.settings().message_size()),
        depth_(DepthOf(connection.settings(), ring_)),
        lanes_(connection.settings().queue_pairs()),
        sums_(ring_) {
    open_lanes_.reserve(lanes_.size());
  }

  State Step() override {
    const absl::Span<const ibv_wc> completions = Poll();
    const Ticks now = Now();
    if (busy_) busy_ticks_ += now - last_step_;
    last_step_ = now;
    for (const ibv_wc& completion : completions) Acknowledge(completion.wr_id);
    if (failed()) return State::kDone;
    const bool over = PastEnd(now);
    const bool posted = !over && PostSome(now);
    busy_ = !drained();
    if (over) return Drain(now);
    return posted || failed() ? State::kBusy : Idle();
  }

 private:
  // One queue pair.
  struct Lane {
    uint32_t in_flight = 0;
    uint64_t messages = 0;
    bool open = false;  // It carries part of the current step.
  };

  void OnBegin(Ticks now) override {
    const Ticks quarter = order().duration / 4;
    window_ = RateWindow(now, now + quarter, order().duration == 0 ? kNever : now + 3 * quarter);
    last_interim_ = now;
  }

  void OnStop(Ticks now) override { window_.CloseEarly(now); }
  bool drained() const override { return in_flight_ == 0; }

  // A request's id is its length and its queue pair.
  void Acknowledge(uint64_t id) {
    const uint32_t bytes = id >> 32;
    Lane& lane = lanes_[static_cast<uint32_t>(id)];
    --lane.in_flight;
    --in_flight_;
    lane.messages += bytes != 0;
    acknowledged_bytes_ += bytes;
  }

  // At most one message for each queue pair, so that the worker's other flows do not wait.
  bool PostSome(Ticks now) {
    bool posted = false;
    for (size_t i = 0; i < lanes_.size() && step_ <= joint_.arrived && !failed(); ++i) {
      const size_t lane = std::exchange(next_lane_, (next_lane_ + 1) % lanes_.size());
      if (lanes_[lane].in_flight >= depth_) continue;
      if (sent_bytes_ == 0) BeginStep(now);
      PostMessage(lane);
      posted = true;
    }
    return posted;
  }

  void BeginStep(Ticks now) {
    if (step_ > 0) window_.Observe(step_, now);
    if (!ring_.reduce()) return;
    const auto slot = [this](const Connection& link, uint64_t step) {
      return reinterpret_cast<uint32_t*>(link.buffer().data() +
                                         link.layout().slot(step % ring_.size()));
    };
    sums_.Prepare(step_, slot(joint_.incoming, step_ - 1), slot(connection(), step_));
  }

  void PostMessage(size_t lane) {
    if (!std::exchange(lanes_[lane].open, true)) open_lanes_.push_back(lane);
    const uint32_t bytes = std::min(message_size_, ring_.chunk_bytes() - sent_bytes_);
    sent_bytes_ += bytes;
    const bool last = sent_bytes_ == ring_.chunk_bytes();
    Write(lane, bytes, last);
    if (!last) return;
    // Order holds only within a queue pair, so each of the others needs an empty write to end it.
    for (const size_t open : open_lanes_) {
      if (open != lane) Write(open, /*bytes=*/0, /*marked=*/true);
      lanes_[open].open = false;
    }
    open_lanes_.clear();
    sent_bytes_ = 0;
    ++step_;
  }

  void Write(size_t lane, uint32_t bytes, bool marked) {
    const Connection& link = connection();
    const auto slot = static_cast<uint16_t>(step_ % ring_.size());
    const size_t from = ring_.reduce() ? link.layout().slot(slot) : BufferLayout::kSource;
    const size_t to = ring_.reduce() ? from : link.layout().landing(lane);
    ibv_sge memory{link.endpoint().address() + from, bytes, link.buffer().lkey()};
    ibv_send_wr request{.wr_id = uint64_t{bytes} << 32 | lane,
                        .sg_list = &memory,
                        .num_sge = bytes == 0 ? 0 : 1,
                        .opcode = marked ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
                        .send_flags = IBV_SEND_SIGNALED};
    if (bytes != 0 && bytes <= link.inline_bytes(lane)) request.send_flags |= IBV_SEND_INLINE;
    request.imm_data = StepMark{slot, static_cast<uint16_t>(open_lanes_.size())}.ToWire();
    request.wr.rdma = {link.peer().address() + to, link.peer().rkey()};
    if (!Post(link.qp(lane), &request)) return;
    ++lanes_[lane].in_flight;
    ++in_flight_;
  }

  void AddInterimFigures(Ticks now, v1::FlowResult& result) override {
    const uint64_t bytes =
        acknowledged_bytes_ - std::exchange(reported_bytes_, acknowledged_bytes_);
    const Ticks elapsed = now - std::exchange(last_interim_, now);
    if (elapsed > 0) result.set_payload_bps(8.0 * bytes / ToSeconds(elapsed));
  }

  absl::Status AddFigures(v1::FlowResult& result) override {
    result.set_payload_bps(8.0 * ring_.chunk_bytes() * window_.MessagesPerTick() *
                           TicksPerSecond());
    for (const Lane& lane : lanes_) result.add_queue_pair_messages(lane.messages);
    v1::RingFigures& figures = *result.mutable_ring();
    if (busy_ticks_ > 0) figures.set_busy_bps(8.0 * acknowledged_bytes_ / ToSeconds(busy_ticks_));
    figures.set_checked(sums_.checked());
    RETURN_IF_ERROR(sums_.Verdict());
    if (window_.messages() != 0) return absl::OkStatus();
    return Failure(v1::OUTCOME_STALLED,
                   absl::StrFormat("rank %d took no step of %d bytes while it was measured: %s",
                                   ring_.rank(), ring_.chunk_bytes(),
                                   drained() ? "it was waiting for the rank before it"
                                             : "the next rank had not acknowledged its writes"));
  }

  const RingJoint& joint_;
  const v1::Ring& ring_;
  const uint32_t message_size_;
  const uint32_t depth_;
  std::vector<Lane> lanes_;
  std::vector<size_t> open_lanes_;
  RingSums sums_;
  RateWindow window_;
  size_t next_lane_ = 0;
  uint64_t step_ = 0;        // The one that is being sent, or is next.
  uint32_t sent_bytes_ = 0;  // Of that step.
  uint64_t in_flight_ = 0;
  uint64_t acknowledged_bytes_ = 0;
  uint64_t reported_bytes_ = 0;
  bool busy_ = false;  // Since `last_step_`.
  Ticks busy_ticks_ = 0;
  Ticks last_step_ = 0;
  Ticks last_interim_ = 0;
};

}  // namespace

std::unique_ptr<Flow> MakeRingInitiator(Connection& connection, const FlowOrder& order) {
  return std::make_unique<RingInitiator>(connection, order);
}

}  // namespace railcheck::agent
