#include "controller/exec/turn_timer.h"

#include <algorithm>
#include <vector>

namespace railcheck {
namespace {

constexpr size_t kTurnsRemembered = 9;
constexpr absl::Duration kShortestPause = absl::Milliseconds(3);

}  // namespace

void TurnTimer::Begin(v1::Probe probe, uint32_t samples, absl::Time now) {
  start_ = now;
  awaiting_first_ = &history_[{probe, samples}];
  // For a turn in which every host has a stalled flow, and so nobody reports.
  std::vector<absl::Duration> past(awaiting_first_->begin(), awaiting_first_->end());
  std::ranges::sort(past);
  due_ = past.empty() ? absl::InfiniteFuture() : now + 2 * past[past.size() / 2];
}

void TurnTimer::Note(const v1::TurnReport& report, absl::Time now) {
  // The target of a read answers at once, which says nothing of the others.
  if (std::ranges::none_of(report.flows(),
                           [](const v1::FlowResult& flow) { return flow.latency().samples() > 0; }))
    return;
  due_ = now + std::max(kShortestPause, (now - start_) / 8);
  if (auto* past = std::exchange(awaiting_first_, nullptr)) {
    past->push_back(now - start_);
    if (past->size() > kTurnsRemembered) past->pop_front();
  }
}

}  // namespace railcheck
