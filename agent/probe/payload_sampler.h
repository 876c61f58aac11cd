#ifndef RAILCHECK_AGENT_PROBE_PAYLOAD_SAMPLER_H_
#define RAILCHECK_AGENT_PROBE_PAYLOAD_SAMPLER_H_

#include <cstddef>
#include <optional>

#include "absl/status/status.h"
#include "agent/probe/flow.h"

namespace railcheck::agent {

// Checks a bandwidth probe's messages while they land, each before the next overwrites it.
//
// All messages are alike and land on zeros, so a byte is either zero or right at every moment,
// however the NIC orders its writes. So the sender need not take part, and nothing is ever
// reported for being late.
//
// It works in the last part of the duration, when the rate has been measured. Where the whole
// duration is measured, it reads a small share throughout.
class PayloadSampler {
 public:
  // `lands_here`: the payload of the probe arrives at this end. `connection` outlives this.
  PayloadSampler(const Connection& connection, const FlowOrder& order, bool lands_here);

  void Begin(Ticks now);
  void End() { due_ = kNever; }
  // Checks one piece of a message if that is due, and returns whether it did.
  bool Step(Ticks now);
  Ticks wake_time() const { return due_ == kNever ? kNever : due_ + slack_; }

  // The first wrong byte that it saw.
  absl::Status status() const;

 private:
  const Connection& connection_;
  const size_t piece_bytes_;
  const Ticks slack_;           // So that a worker does not wake for every piece.
  std::optional<Ticks> delay_;  // From the beginning. Unset: it checks nothing.
  double ticks_per_byte_ = 0;
  Ticks due_ = kNever;
  size_t queue_pair_ = 0;  // With `offset_`, the next piece, or the wrong byte.
  size_t offset_ = 0;
  bool found_wrong_ = false;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_PAYLOAD_SAMPLER_H_
