// Ping-pong: each end writes two bytes when the other's arrive. Half of the initiator's time from
// post to post is the latency. In GPU memory, which the CPU cannot touch, every message is the
// start of the payload, and the last is checked afterwards.
#include <array>
#include <cstring>
#include <optional>

#include "agent/probe/latency_samples.h"
#include "agent/probe/probes.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

using Message = std::array<uint8_t, BufferLayout::kLatencyBytes>;

// Looks at the inbox this often between turns of the worker's loop.
constexpr int kSpins = 64;

// The last byte is never zero, and differs from that of the message before.
Message MessageAt(uint64_t seed, size_t sequence) {
  const auto last = static_cast<uint8_t>(sequence % 255 + 1);
  return {static_cast<uint8_t>(seed ^ last), last};
}

class WriteLatencyEnd final : public Flow {
 public:
  WriteLatencyEnd(Connection& connection, const FlowOrder& order)
      : Flow(connection, order),
        initiator_(connection.initiator()),
        exchanges_(LatencySamples::Exchanges(connection.settings().latency_samples())),
        by_immediate_(connection.pings_by_immediate()),
        host_(connection.buffer().data()),
        samples_(initiator_ ? connection.settings().latency_samples() : 0),
        memory_{connection.buffer().address() +
                    (host_ != nullptr ? BufferLayout::kOutbox : BufferLayout::kSource),
                sizeof(Message), connection.buffer().lkey()},
        request_{.sg_list = &memory_, .num_sge = 1, .send_flags = IBV_SEND_SIGNALED} {
    request_.opcode = by_immediate_ ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    if (connection.inline_bytes(0) >= sizeof(Message)) request_.send_flags |= IBV_SEND_INLINE;
    request_.wr.rdma = {connection.peer().address() + BufferLayout::kInbox,
                        connection.peer().rkey()};
  }

  State Step() override {
    if (BeforeStart()) return State::kWaiting;
    if (by_immediate_ || !drained()) Reap();
    if (!by_immediate_ && !my_turn()) WatchInbox();
    const Ticks now = Now();
    if (failed()) return State::kDone;
    // The target serves into its grace, since the initiator may have started later. Its last echo
    // needs the rest to be acknowledged.
    const bool past_end = PastEnd(now);
    const bool over = initiator_ || stopped_ ? past_end : now >= cutoff() - order().grace / 2;
    if (!finished_ && my_turn() && sent_ - completed_ < kLatencySends) {
      if (initiator_) samples_.Mark(now);
      finished_ = over || sent_ == exchanges_;
      if (!finished_) return Send();
    }
    finished_ = finished_ || over || (!initiator_ && sent_ == exchanges_);
    return finished_ ? Drain(now) : Idle();
  }

 private:
  bool my_turn() const { return initiator_ ? received_ == sent_ : received_ > sent_; }
  bool drained() const override { return sent_ == completed_; }
  void OnStop(Ticks /*now*/) override { stopped_ = true; }

  uint8_t Inbox(size_t offset) const {
    return __atomic_load_n(host_ + BufferLayout::kInbox + offset, __ATOMIC_ACQUIRE);
  }

  void Reap() {
    for (const ibv_wc& completion : Poll()) {
      if (completion.wr_id != Connection::kReceiveId) {
        ++completed_;
        continue;
      }
      if (host_ != nullptr) {
        Receive();
      } else {
        ++received_;
      }
      if (const int error = connection().PostReceive()) FailCall("post a receive", error);
    }
  }

  void WatchInbox() {
    for (int i = 0; i < kSpins; ++i) {
      if (Inbox(1) != previous_[1]) return Receive();
    }
  }

  // A corrupt message is noted and answered, so that the peer does not report a stall.
  void Receive() {
    const Message expected = MessageAt(connection().peer().payload_seed(), received_++);
    const Message found = {Inbox(0), Inbox(1)};
    // The last byte may land before the first.
    if (found[0] != expected[0] && found[0] != previous_[0]) corrupt_offset_ = 0;
    if (found[1] != expected[1]) corrupt_offset_ = 1;
    previous_ = {expected[0], found[1]};
  }

  State Send() {
    const Message message = MessageAt(connection().endpoint().payload_seed(), sent_++);
    if (host_ != nullptr)
      std::memcpy(host_ + BufferLayout::kOutbox, message.data(), message.size());
    return Post(connection().qp(0), &request_) ? State::kBusy : State::kDone;
  }

  absl::Status AddFigures(v1::FlowResult& result) override {
    const auto latency = samples_.Summarise(0.5e9 / TicksPerSecond());
    if (latency) *result.mutable_latency() = *latency;
    if (host_ == nullptr && received_ > 0) {
      ASSIGN_OR_RETURN(const PayloadCheck check,
                       connection().CheckLanded(BufferLayout::kInbox, sizeof(Message)));
      corrupt_offset_ = check.first_missing ? check.first_missing : check.first_wrong;
    }
    if (corrupt_offset_) return CorruptPayload(0, *corrupt_offset_);
    if (latency || !initiator_) return absl::OkStatus();
    if (order().is_timed && received_ == sent_) return NoTimeToSample();
    return Failure(v1::OUTCOME_STALLED,
                   completed_ == 0 ? "no 2-byte write was acknowledged while it was measured"
                                   : "a 2-byte write reached the peer, but no echo came back");
  }

  const bool initiator_;
  const size_t exchanges_;
  const bool by_immediate_;
  uint8_t* const host_;  // The buffer, unless it is on a GPU.
  LatencySamples samples_;
  ibv_sge memory_;
  ibv_send_wr request_;
  size_t sent_ = 0;
  size_t completed_ = 0;
  size_t received_ = 0;
  Message previous_ = {};
  std::optional<size_t> corrupt_offset_;
  bool stopped_ = false;
  bool finished_ = false;  // Nothing more will be sent.
};

}  // namespace

std::unique_ptr<Flow> MakeWriteLatencyEnd(Connection& connection, const FlowOrder& order) {
  return std::make_unique<WriteLatencyEnd>(connection, order);
}

}  // namespace railcheck::agent
