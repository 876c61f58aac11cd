#include "sim/heartbeat_log.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "controller/model/ids.h"

namespace railcheck::sim {

namespace {

constexpr size_t kMostSilences = 16;
constexpr uint64_t kOpenAfterUs = 250'000;
constexpr uint64_t kNoNumber = std::numeric_limits<uint64_t>::max();

}  // namespace

HeartbeatLog::HeartbeatLog(uint32_t interval_us, Stretches stretches, uint64_t seed)
    : interval_us_(std::max(interval_us, 1U)),
      stretches_(std::move(stretches)),
      seed_(seed),
      next_(NextGap(0)) {}

uint64_t HeartbeatLog::SentBy(double seconds) const {
  return (std::llround(seconds * 1e6) + interval_us_ - 1) / interval_us_;
}

// The wait for a random loss is drawn whole, so a flow costs only as much as it loses.
HeartbeatLog::Gap HeartbeatLog::FirstLoss(uint64_t from) const {
  for (const Stretch& stretch : stretches_) {
    const uint64_t end = SentBy(stretch.end);
    if (end <= from) continue;
    if (stretch.loss >= 1) return {from, end};
    if (stretch.loss > 0) {
      const double uniform = std::ldexp((Mix(seed_, from) >> 11) + 1, -53);
      const double arrivals = std::log(uniform) / std::log1p(-stretch.loss);
      if (arrivals < static_cast<double>(end - from)) {
        const uint64_t lost = from + static_cast<uint64_t>(arrivals);
        return {lost, lost + 1};
      }
    }
    from = end;
  }
  return {kNoNumber, kNoNumber};
}

HeartbeatLog::Gap HeartbeatLog::NextGap(uint64_t from) const {
  Gap gap = FirstLoss(from);
  while (gap.end != kNoNumber) {
    const Gap more = FirstLoss(gap.end);
    if (more.first != gap.end) break;
    gap.end = more.end;
  }
  return gap;
}

void HeartbeatLog::KeepIfLong(const Gap& gap, std::vector<Gap>& longest) {
  longest.push_back(gap);
  if (longest.size() <= kMostSilences) return;
  const auto shortest = std::min_element(
      longest.rbegin(), longest.rend(),
      [](const Gap& a, const Gap& b) { return a.end - a.first < b.end - b.first; });
  longest.erase(std::next(shortest).base());
}

v1::Heartbeats HeartbeatLog::HeardBy(double seconds) {
  const uint64_t sent = SentBy(seconds);
  for (; next_.end < sent; next_ = NextGap(next_.end)) {
    lost_ += next_.end - next_.first;
    KeepIfLong(next_, longest_);
  }
  const uint64_t awaited = sent - std::min(sent, next_.first);
  std::vector<Gap> gaps = longest_;
  if (awaited * interval_us_ >= kOpenAfterUs) KeepIfLong({next_.first, sent}, gaps);
  v1::Heartbeats heard;
  heard.set_count(sent - lost_ - awaited);
  heard.set_lost(lost_);
  for (const Gap& gap : gaps) {
    v1::Heartbeats::Silence& silence = *heard.add_silences();
    silence.set_start_us(gap.first * interval_us_);
    silence.set_length_us((gap.end - gap.first) * interval_us_);
    silence.set_open(gap.end == sent);
  }
  return heard;
}

}  // namespace railcheck::sim
