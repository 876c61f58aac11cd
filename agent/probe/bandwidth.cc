// The initiator of write and read bandwidth.
#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "agent/probe/pacer.h"
#include "agent/probe/payload_sampler.h"
#include "agent/probe/probes.h"
#include "agent/probe/rate_window.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr uint32_t kWriteChainBytes = 256 << 10;
// Longer bursts of read responses save a NIC nothing, and cost Soft-RoCE a third of its rate.
constexpr uint32_t kReadChainBytes = 64 << 10;
constexpr uint32_t kMaxChain = 32;
constexpr double kPacedChainSeconds = 50e-6;
constexpr uint64_t kMaxPacingDebtMicros = 100'000;

// Messages for each doorbell and each completion. A queue holds at least four chains, so that it
// never runs dry, and a paced flow sends short ones, so that it is smooth.
uint32_t ChainLength(const v1::ProbeSettings& settings, const FlowOrder& order) {
  const uint32_t bytes = order.probe == v1::PROBE_READ_BW ? kReadChainBytes : kWriteChainBytes;
  double chain = std::min({bytes / settings.message_size(), kMaxChain, settings.queue_depth() / 4});
  if (order.pace_bps > 0) {
    chain = std::min(chain, order.pace_bps / 8 * kPacedChainSeconds / settings.message_size());
  }
  return std::max(1U, static_cast<uint32_t>(chain));
}

Ticks AckTimeout(uint32_t exponent) { return TicksFromMicros(uint64_t{4} << exponent); }

// After this long without a completion, a queue pair that ends undrained has stalled. Its NIC will
// not say so in time: ConnectX doubles the timeout, takes none below 16, and so gives up only after
// more than 3 s. One lost packet can cost a whole doubled timeout, so this is somewhat longer,
// unless the probe is too short for any retry.
Ticks LongestSilence(const v1::ProbeSettings& settings, const FlowOrder& order) {
  const Ticks timeout = AckTimeout(std::max(settings.ack_timeout(), 16U));
  return order.duration != 0 && order.duration < timeout ? order.duration / 2 : timeout / 2 * 5;
}

class BandwidthInitiator final : public Flow {
 public:
  BandwidthInitiator(Connection& connection, const FlowOrder& order)
      : Flow(connection, order),
        message_size_(connection.settings().message_size()),
        chain_(ChainLength(connection.settings(), order)),
        max_in_flight_(connection.settings().queue_depth() / chain_ * chain_),
        paced_(order.pace_bps > 0),
        ack_timeout_(connection.settings().ack_timeout()),
        longest_silence_(LongestSilence(connection.settings(), order)),
        lanes_(connection.settings().queue_pairs()),
        sampler_(connection, order, order.probe == v1::PROBE_READ_BW) {
    for (size_t i = 0; i < lanes_.size(); ++i) BuildChain(i);
  }

  State Step() override {
    for (const ibv_wc& completion : Poll()) {
      if (completion.wr_id < lanes_.size()) lanes_[completion.wr_id].completed += chain_;
    }
    const Ticks now = Now();
    Observe(now);
    if (failed()) return State::kDone;
    if (PastEnd(now)) {
      // A stopped flow's window closes at the stop, so it needs the completions that follow.
      if (!stopped_) EndMeasurement();
      next_post_ = kNever;
      sampler_.End();
      const State state = IsStuck() ? State::kDone : Drain(now);
      if (state == State::kDone) NoteSilentLanes(now);
      return state;
    }
    const bool posted = PostSome(now);
    return sampler_.Step(now) || posted || failed() ? State::kBusy : Idle();
  }

  Ticks wake_time() const override {
    return std::min({Flow::wake_time(), next_post_, sampler_.wake_time()});
  }

  // A gap in read data is asked for again with no NAK and no wait.
  bool MayHaveTimedOut() const override {
    return reading() || failed() || !drained() || longest_wait_ >= AckTimeout(ack_timeout_) / 2;
  }

 private:
  // One queue pair. Its chain is built once, and posted again and again.
  struct Lane {
    ibv_qp* qp = nullptr;
    uint64_t posted = 0;
    uint64_t completed = 0;
    uint64_t observed = 0;
    uint64_t reported = 0;  // `completed` at the last interim report.
    Ticks waits_since = 0;  // Its last completion, or the post that ended its idling.
    bool stalled = false;
    bool fell_silent = false;
    RateWindow window;
    ibv_sge memory{};
    std::vector<ibv_send_wr> chain;
  };

  bool reading() const { return order().probe == v1::PROBE_READ_BW; }

  void BuildChain(size_t index) {
    const Connection& link = connection();
    const size_t landing = link.layout().landing(index);
    Lane& lane = lanes_[index];
    lane.qp = link.qp(index);
    lane.memory = {link.endpoint().address() + (reading() ? landing : BufferLayout::kSource),
                   message_size_, link.buffer().lkey()};
    ibv_send_wr request{.wr_id = index, .sg_list = &lane.memory, .num_sge = 1};
    request.opcode = reading() ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
    if (!reading() && message_size_ <= link.inline_bytes(index)) {
      request.send_flags = IBV_SEND_INLINE;
    }
    request.wr.rdma = {link.peer().address() + (reading() ? BufferLayout::kSource : landing),
                       link.peer().rkey()};
    lane.chain.assign(chain_, request);
    for (uint32_t i = 1; i < chain_; ++i) lane.chain[i - 1].next = &lane.chain[i];
    lane.chain.back().send_flags |= IBV_SEND_SIGNALED;
  }

  void OnBegin(Ticks now) override {
    const Ticks quarter = order().duration / 4;
    const Ticks close = order().duration == 0 ? kNever : now + 3 * quarter;
    for (Lane& lane : lanes_) lane.window = RateWindow(now, now + quarter, close);
    last_interim_ = now;
    sampler_.Begin(now);
    if (paced_) {
      const double interval = 8.0 * message_size_ * chain_ / order().pace_bps * TicksPerSecond();
      pacer_ = Pacer(now, std::min(interval, 0x1p60), TicksFromMicros(kMaxPacingDebtMicros));
    }
    PostSome(now);
  }

  void OnStop(Ticks now) override {
    if (!measuring_ || stopped_) return;
    stopped_ = true;
    for (Lane& lane : lanes_) lane.window.CloseEarly(now);
  }

  void Observe(Ticks now) {
    for (Lane& lane : lanes_) {
      if (lane.completed == lane.observed) continue;
      lane.observed = lane.completed;
      longest_wait_ = std::max(longest_wait_, now - std::exchange(lane.waits_since, now));
      if (measuring_) lane.window.Observe(lane.completed, now);
    }
  }

  void EndMeasurement() {
    if (!measuring_) return;
    measuring_ = false;
    // A slowly paced queue pair may have had nothing to send.
    for (Lane& lane : lanes_) {
      lane.stalled = lane.window.messages() == 0 && lane.posted > lane.completed;
    }
  }

  // A queue pair that completed nothing in all of the duration will not drain in the grace.
  bool IsStuck() const {
    return std::any_of(lanes_.begin(), lanes_.end(),
                       [](const Lane& lane) { return lane.stalled && lane.completed == 0; });
  }

  void NoteSilentLanes(Ticks now) {
    for (Lane& lane : lanes_) {
      lane.fell_silent = lane.posted > lane.completed && now - lane.waits_since >= longest_silence_;
    }
  }

  bool PostChain(Lane& lane, Ticks now) {
    if (lane.posted - lane.completed == max_in_flight_) return false;
    if (!Post(lane.qp, lane.chain.data())) return false;
    if (lane.posted == lane.completed) lane.waits_since = now;
    lane.posted += chain_;
    return true;
  }

  // At most one chain for each queue pair. Where posting is slow, filling whole queues would keep
  // completions unseen and the worker's other flows waiting. Returns whether it posted any.
  bool PostSome(Ticks now) {
    bool posted = false;
    if (!paced_) {
      for (Lane& lane : lanes_) posted |= PostChain(lane, now);
      return posted;
    }
    for (size_t i = 0; i < lanes_.size() && pacer_.due() <= now; ++i) {
      if (PostChain(lanes_[next_lane_], now)) {
        pacer_.Advance(now);
        posted = true;
      }
      if (++next_lane_ == lanes_.size()) next_lane_ = 0;
    }
    next_post_ = pacer_.due() > now ? pacer_.due() : kNever;  // Else a completion makes room.
    return posted;
  }

  bool drained() const override {
    return std::all_of(lanes_.begin(), lanes_.end(),
                       [](const Lane& lane) { return lane.posted == lane.completed; });
  }

  void AddInterimFigures(Ticks now, v1::FlowResult& result) override {
    uint64_t messages = 0;
    for (Lane& lane : lanes_) {
      result.add_queue_pair_messages(lane.completed - lane.reported);
      messages += lane.completed - std::exchange(lane.reported, lane.completed);
    }
    const Ticks elapsed = now - std::exchange(last_interim_, now);
    if (elapsed > 0) result.set_payload_bps(8.0 * message_size_ * messages / ToSeconds(elapsed));
  }

  absl::Status AddFigures(v1::FlowResult& result) override {
    EndMeasurement();
    double messages_per_tick = 0;
    int stalled = 0;
    int silent = 0;
    for (const Lane& lane : lanes_) {
      messages_per_tick += lane.window.MessagesPerTick();
      result.add_queue_pair_messages(lane.window.messages());
      stalled += lane.stalled;
      silent += lane.fell_silent;
    }
    result.set_payload_bps(8.0 * message_size_ * messages_per_tick * TicksPerSecond());
    if (absl::Status payload = CheckReads(); !payload.ok()) return payload;
    if (stalled == 0 && silent == 0) return absl::OkStatus();
    if (stalled == 0) {
      return Failure(v1::OUTCOME_STALLED,
                     absl::StrFormat("%d of %d queue pairs stopped completing messages during the "
                                     "probe, and did not recover",
                                     silent, lanes_.size()));
    }
    return Failure(v1::OUTCOME_STALLED,
                   absl::StrFormat("%d of %d queue pairs completed no %d-byte message while they "
                                   "were measured",
                                   stalled, lanes_.size(), message_size_));
  }

  absl::Status CheckReads() const {
    RETURN_IF_ERROR(sampler_.status());
    const Connection& link = connection();
    for (size_t i = 0; reading() && i < lanes_.size(); ++i) {
      if (lanes_[i].completed == 0) continue;
      ASSIGN_OR_RETURN(const PayloadCheck check,
                       link.CheckLanded(link.layout().landing(i), message_size_));
      if (check.first_missing) return CorruptPayload(i, *check.first_missing);
      if (check.first_wrong) return CorruptPayload(i, *check.first_wrong);
    }
    return absl::OkStatus();
  }

  const uint32_t message_size_;
  const uint32_t chain_;
  const uint32_t max_in_flight_;  // Whole chains.
  const bool paced_;
  const uint32_t ack_timeout_;
  const Ticks longest_silence_;
  std::vector<Lane> lanes_;
  PayloadSampler sampler_;
  Pacer pacer_;
  size_t next_lane_ = 0;
  Ticks next_post_ = kNever;
  Ticks last_interim_ = 0;
  Ticks longest_wait_ = 0;  // Of any queue pair, for a completion.
  bool measuring_ = true;
  bool stopped_ = false;
};

}  // namespace

std::unique_ptr<Flow> MakeBandwidthInitiator(Connection& connection, const FlowOrder& order) {
  return std::make_unique<BandwidthInitiator>(connection, order);
}

}  // namespace railcheck::agent
