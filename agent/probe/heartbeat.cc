// Numbered packets, one way, that nothing acknowledges. Both ends sleep by the clock.
#include <algorithm>
#include <cstring>

#include "agent/probe/heartbeat_log.h"
#include "agent/probe/probes.h"

namespace railcheck::agent {
namespace {

constexpr uint64_t kLongestLookUs = 4'000;  // Between a target's looks at its queue.

// The start of each packet.
struct Beat {
  uint64_t seed = 0;
  uint64_t number = 0;
  int64_t sent_us = 0;  // From the start of the sender's turn.
};

int64_t ToMicros(Ticks ticks) { return static_cast<int64_t>(ToSeconds(ticks) * 1e6); }

class HeartbeatSender final : public Flow {
 public:
  HeartbeatSender(Connection& connection, const FlowOrder& order)
      : Flow(connection, order), interval_(TicksFromMicros(order.interval_us)) {}

  State Step() override {
    const Ticks now = Now();
    if (failed() || now >= cutoff()) return State::kDone;
    if (now < due_) return State::kWaiting;
    due_ += ((now - due_) / interval_ + 1) * interval_;  // Being late leaves no number out.
    // A session that cannot leave still takes its number, so that the target misses it.
    if (HasRoom()) Send(now);
    ++number_;
    return failed() ? State::kDone : State::kWaiting;
  }

  Ticks wake_time() const override { return std::min(due_, cutoff()); }

 private:
  void OnBegin(Ticks now) override { began_ = due_ = now; }
  bool drained() const override { return true; }

  bool HasRoom() {
    if (connection().reviving()) return false;
    if (!connection().dead()) {
      completed_ += Poll().size();
      // Soft-RoCE fails a queue pair whose link is down, where a NIC drops the packet.
      if (!Forgive(IBV_WC_LOC_QP_OP_ERR)) return !failed() && sent_ - completed_ < kHeartbeatSends;
    }
    completed_ = sent_;
    connection().Revive();
    return false;
  }

  void Send(Ticks now) {
    const Connection& link = connection();
    const size_t slot = link.layout().slot(sent_ % kHeartbeatSends);
    const Beat beat{link.endpoint().payload_seed(), number_, ToMicros(now - began_)};
    std::memcpy(link.buffer().data() + slot, &beat, sizeof(beat));
    const uint64_t base = link.endpoint().address();
    const uint32_t rest = link.mtu() - sizeof(beat);
    ibv_sge pieces[] = {{base + slot, sizeof(beat), link.buffer().lkey()},
                        {base + BufferLayout::kSource, rest, link.buffer().lkey()}};
    ibv_send_wr request{
        .sg_list = pieces, .num_sge = 2, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
    if (link.datagrams()) request.wr.ud = {link.address(), link.peer().queue_pairs(0), kQueueKey};
    sent_ += Post(link.qp(0), &request);
  }

  void AddInterimFigures(Ticks /*now*/, v1::FlowResult& result) override { Report(result); }
  absl::Status AddFigures(v1::FlowResult& result) override {
    Report(result);
    return absl::OkStatus();
  }
  void Report(v1::FlowResult& result) const {
    result.mutable_heartbeats()->set_count(number_);
    result.mutable_heartbeats()->set_unsent(number_ - sent_);
    result.mutable_heartbeats()->set_unpinned(connection().datagrams());
  }

  const Ticks interval_;
  Ticks began_ = 0;
  Ticks due_ = 0;
  uint64_t number_ = 0;
  uint64_t sent_ = 0;
  uint64_t completed_ = 0;
};

class HeartbeatListener final : public Flow {
 public:
  HeartbeatListener(Connection& connection, const FlowOrder& order)
      : Flow(connection, order),
        period_(TicksFromMicros(std::min<uint64_t>(order.interval_us, kLongestLookUs))),
        header_bytes_(connection.datagrams() ? sizeof(ibv_grh) : 0),
        log_(order.interval_us, kHeartbeatReceives) {}

  State Step() override {
    const Ticks now = Now();
    const absl::Span<const ibv_wc> completions = Poll();
    for (const ibv_wc& completion : completions) Receive(completion);
    if (failed()) return State::kDone;
    if (!completions.empty()) return State::kBusy;
    log_.FoundNothing(ToMicros(now - began_));
    // All the listeners of a port look at the same moments, so that one wake-up serves them.
    next_look_ = began_ + ((now - began_) / period_ + 1) * period_;
    return PastEnd(now) ? State::kDone : State::kWaiting;
  }

  Ticks wake_time() const override { return std::min(Flow::wake_time(), next_look_); }

 private:
  void OnBegin(Ticks now) override { began_ = now; }
  bool drained() const override { return true; }

  void Receive(const ibv_wc& completion) {
    Connection& link = connection();
    Beat beat;
    std::memcpy(&beat, link.buffer().data() + link.layout().slot(completion.wr_id) + header_bytes_,
                sizeof(beat));
    // A queue pair's number may once have been another connection's.
    if (completion.byte_len == header_bytes_ + link.mtu() &&
        beat.seed == link.peer().payload_seed()) {
      log_.Found(beat.number, beat.sent_us, ToMicros(Now() - began_));
    }
    if (const int error = link.PostHeartbeatReceive(completion.wr_id)) {
      FailCall("post a receive", error);
    }
  }

  void AddInterimFigures(Ticks /*now*/, v1::FlowResult& result) override { Report(result); }
  absl::Status AddFigures(v1::FlowResult& result) override {
    Report(result);
    if (!log_.was_deaf()) return absl::OkStatus();
    return absl::UnavailableError(
        "the agent did not run for so long that it missed heartbeats; look for a suspended or "
        "overloaded host");
  }
  void Report(v1::FlowResult& result) const {
    *result.mutable_heartbeats() = log_.Report();
    result.mutable_heartbeats()->set_unpinned(connection().datagrams());
  }

  const Ticks period_;
  const uint32_t header_bytes_;  // What the NIC puts before a datagram.
  HeartbeatLog log_;
  Ticks began_ = 0;
  Ticks next_look_ = 0;
};

}  // namespace

std::unique_ptr<Flow> MakeHeartbeatSender(Connection& connection, const FlowOrder& order) {
  return std::make_unique<HeartbeatSender>(connection, order);
}

std::unique_ptr<Flow> MakeHeartbeatListener(Connection& connection, const FlowOrder& order) {
  return std::make_unique<HeartbeatListener>(connection, order);
}

}  // namespace railcheck::agent
