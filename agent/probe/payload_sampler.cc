#include "agent/probe/payload_sampler.h"

#include <algorithm>

namespace railcheck::agent {
namespace {

// A few microseconds of work, for which the worker's other flows wait.
constexpr size_t kHostPieceBytes = 8 << 10;
constexpr size_t kGpuPieceBytes = 64 << 10;  // A smaller copy takes as long.
constexpr uint64_t kSamplerSlackMicros = 1000;
// The rate is measured until 3/4. The rest of the wait is for a partner that began later.
constexpr double kShareBeforeChecks = 13.0 / 16;
constexpr double kShareCheckedWhileMeasuring = 1.0 / 256;

}  // namespace

PayloadSampler::PayloadSampler(const Connection& connection, const FlowOrder& order,
                               bool lands_here)
    : connection_(connection),
      piece_bytes_(connection.settings().gpu_memory() ? kGpuPieceBytes : kHostPieceBytes),
      slack_(TicksFromMicros(kSamplerSlackMicros)) {
  const bool measured_throughout = order.has_interims || order.duration == 0;
  if (!lands_here || !(order.expected_bps >= 1)) return;
  // A copy from a GPU could hold the worker up.
  if (measured_throughout && connection.settings().gpu_memory()) return;
  const double share = measured_throughout ? kShareCheckedWhileMeasuring : 1;
  ticks_per_byte_ = 8.0 * TicksPerSecond() / (share * order.expected_bps);
  delay_ = measured_throughout ? 0 : static_cast<Ticks>(kShareBeforeChecks * order.duration);
}

void PayloadSampler::Begin(Ticks now) {
  if (delay_) due_ = now + *delay_;
}

bool PayloadSampler::Step(Ticks now) {
  if (now < due_) return false;
  const size_t message_bytes = connection_.settings().message_size();
  const size_t bytes = std::min(piece_bytes_, message_bytes - offset_);
  const absl::StatusOr<PayloadCheck> check =
      connection_.CheckLanded(connection_.layout().landing(queue_pair_), bytes, offset_);
  // Memory that cannot be read is reported by the check after the turn.
  if (!check.ok() || check->first_wrong) {
    found_wrong_ = check.ok();
    if (found_wrong_) offset_ += check->first_wrong.value_or(0);
    End();
    return false;
  }
  offset_ += bytes;
  if (offset_ == message_bytes) {
    offset_ = 0;
    queue_pair_ = (queue_pair_ + 1) % connection_.settings().queue_pairs();
  }
  due_ = std::max(due_, now - 2 * slack_) +
         static_cast<Ticks>(std::min(ticks_per_byte_ * bytes, 0x1p60));
  return true;
}

absl::Status PayloadSampler::status() const {
  return found_wrong_ ? CorruptPayload(queue_pair_, offset_) : absl::OkStatus();
}

}  // namespace railcheck::agent
