#ifndef RAILCHECK_AGENT_PROBE_FLOW_H_
#define RAILCHECK_AGENT_PROBE_FLOW_H_

#include <algorithm>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "agent/probe/cycle_clock.h"
#include "agent/verbs/connection.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

struct RingJoint;

struct FlowOrder {
  uint32_t id = 0;
  v1::Probe probe = v1::PROBE_UNSPECIFIED;
  double pace_bps = 0;
  Ticks duration = 0;  // 0: until stopped.
  Ticks grace = 0;
  Ticks margin = 0;  // The flow leaves this much of the duration unused at each end.
  uint32_t interval_us = 0;
  std::shared_ptr<RingJoint> ring;
  double expected_bps = 0;  // 0: the payload is checked only afterwards.
  bool has_interims = false;
  bool is_timed = false;  // In a timetable.
};

// One end of one probe, as a state machine that never blocks, so that a worker can run many.
// While it measures, it takes no lock and allocates nothing; the constructor and Finish do the slow
// work, on another thread.
class Flow {
 public:
  enum class State {
    kBusy,     // Step again at once.
    kWaiting,  // Nothing to do before wake_time() or a completion event.
    kDone,
  };

  // `connection` has been claimed for this flow, and outlives it.
  Flow(Connection& connection, const FlowOrder& order);
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;
  virtual ~Flow() = default;

  void Begin(Ticks now);
  virtual State Step() = 0;
  // Ends the duration now. What is in flight still has its grace.
  void Stop(Ticks now);

  virtual Ticks wake_time() const { return draining_ ? cutoff_ : std::min(start_, end_); }
  void OnCompletionEvent(const ibv_cq* cq) { armed_ = armed_ && cq != connection_.cq(); }

  // The figures since the last call.
  v1::FlowResult Interim(Ticks now);
  // Checks the payload, works out the figures and releases the connection.
  v1::FlowResult Finish();
  // In its place, for a flow that never began.
  v1::FlowResult Miss();
  // False if it can have lost nothing but what a NAK told of.
  virtual bool MayHaveTimedOut() const { return true; }

 protected:
  virtual void OnBegin(Ticks /*now*/) {}
  virtual void OnStop(Ticks /*now*/) {}
  virtual void AddInterimFigures(Ticks /*now*/, v1::FlowResult& /*result*/) {}
  // Returns what the figures and the payload show to be wrong.
  virtual absl::Status AddFigures(v1::FlowResult& result) = 0;
  virtual bool drained() const = 0;

  // The successful completions. A failed one fails the flow, and hides those after it.
  absl::Span<const ibv_wc> Poll() {
    const int count = ibv_poll_cq(connection_.cq(), kPollBatch, completions_);
    for (int i = 0; i < count; ++i) {
      if (completions_[i].status != IBV_WC_SUCCESS) [[unlikely]] {
        FailCompletion(i, count);
        return {completions_, static_cast<size_t>(i)};
      }
    }
    if (count >= 0) return {completions_, static_cast<size_t>(count)};
    FailCall("poll the completion queue", EIO);
    return {};
  }

  bool Post(ibv_qp* qp, ibv_send_wr* requests) {
    ibv_send_wr* rejected = nullptr;
    const int error = ibv_post_send(qp, requests, &rejected);
    if (error != 0) FailCall("post a request", error);
    return error == 0;
  }

  void FailCall(const char* action, int error);
  bool failed() const {
    return failed_status_ != IBV_WC_SUCCESS || failed_action_ != nullptr ||
           connection_.fatal() != nullptr;
  }

  // Whether a completion has failed with `status`. If so, the flow goes on as if none had.
  bool Forgive(ibv_wc_status status) {
    if (failed_status_ != status) return false;
    failed_status_ = IBV_WC_SUCCESS;
    return true;
  }

  // Whether the first margin is still running. It reads the clock only until then.
  bool BeforeStart() {
    if (start_ != kNever && Now() >= std::min(start_, end_)) start_ = kNever;
    return start_ != kNever && !failed();
  }
  // Whether the duration is over, so that nothing more may be posted.
  bool PastEnd(Ticks now) { return draining_ = now >= end_; }
  // What Step returns once the duration is over.
  State Drain(Ticks now) { return drained() || now >= cutoff_ ? State::kDone : Idle(); }
  // What Step returns when it has nothing to do before the next completion.
  State Idle() { return event_completion_ ? Arm() : State::kBusy; }

  Connection& connection() const { return connection_; }
  const FlowOrder& order() const { return order_; }
  bool event_completion() const { return event_completion_; }
  Ticks cutoff() const { return cutoff_; }

 private:
  static constexpr int kPollBatch = 64;

  State Arm();
  void FailCompletion(int first, int count);
  absl::Status TransportFailure() const;

  Connection& connection_;
  const FlowOrder order_;
  const bool event_completion_;
  Ticks start_ = kNever;  // Only while it lies ahead.
  Ticks end_ = kNever;
  Ticks cutoff_ = kNever;
  bool draining_ = false;
  bool armed_ = false;

  ibv_wc_status failed_status_ = IBV_WC_SUCCESS;
  uint32_t vendor_error_ = 0;
  const char* failed_action_ = nullptr;
  int failed_errno_ = 0;
  ibv_wc completions_[kPollBatch] = {};
};

// For a timetable's latency probe whose time ran out with nothing unanswered: the worker was not
// running.
absl::Status NoTimeToSample();

// The error for a payload whose byte at `offset` is not what was sent.
absl::Status CorruptPayload(size_t queue_pair, size_t offset);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_FLOW_H_
