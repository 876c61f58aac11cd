#include "agent/probe/heartbeat_log.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace railcheck::agent {

void HeartbeatLog::Found(uint64_t number, int64_t sent, int64_t now) {
  ++count_;
  if (number < next_number_) {  // It was overtaken, and counted as lost.
    lost_ -= lost_ > 0;
    return;
  }
  const int64_t sender_gap = sent - last_sent_;
  const int64_t arrival =
      next_number_ == 0 ? now : std::clamp(last_arrival_ + sender_gap, last_empty_look_, now);
  const uint64_t missing = std::exchange(overflowed_, false) ? 0 : number - next_number_;
  lost_ += missing;
  NoteGap(missing, sender_gap, arrival);
  next_number_ = number + 1;
  last_sent_ = sent;
  last_arrival_ = arrival;
  if (++backlog_ < capacity_) return;
  // That is harmless if the sender merely started first.
  was_deaf_ = was_deaf_ || now - last_empty_look_ >= capacity_ * interval_;
  overflowed_ = true;
  last_sent_ += now - arrival;
  last_arrival_ = now;
}

void HeartbeatLog::FoundNothing(int64_t now) {
  last_empty_look_ = now;
  backlog_ = 0;
}

void HeartbeatLog::NoteGap(uint64_t missing, int64_t sender_gap, int64_t arrival) {
  const bool first = next_number_ == 0;
  const int64_t due = first ? arrival : last_arrival_ + interval_;
  if (missing > 0) {
    // Heartbeats that were held up on the way arrive together, and hide how long the gap was.
    const int64_t first_missed = arrival - static_cast<int64_t>(missing) * interval_;
    AddSilence({std::max<int64_t>(std::min(due, first_missed), 0), arrival});
  } else if (!first && arrival - last_arrival_ - sender_gap >= kLeastUnprovenUs) {
    // A paused network loses nothing, and serves nobody.
    AddSilence({last_arrival_ + sender_gap, arrival});
  }
}

void HeartbeatLog::AddSilence(Span silence) {
  if (silence.start < latest_.end) {
    latest_ = {std::min(latest_.start, silence.start), silence.end};
    return;
  }
  Span& shortest = *std::ranges::min_element(longest_, {}, &Span::length);
  if (latest_.length() > shortest.length()) shortest = latest_;
  latest_ = silence;
}

v1::Heartbeats HeartbeatLog::Report() const {
  const Span trailing{count_ == 0 ? 0 : last_arrival_ + interval_, last_empty_look_};
  const bool open =
      last_empty_look_ - last_arrival_ >= kLeastUnprovenUs && trailing.length() >= interval_;

  std::vector<Span> spans(longest_.begin(), longest_.end());
  spans.push_back(latest_);
  std::ranges::stable_sort(spans, std::greater(), &Span::length);
  spans.resize(kSilences - open);  // An open one is kept however short: it may never end.
  std::erase_if(spans, [](const Span& span) { return span.length() <= 0; });
  std::ranges::sort(spans, {}, &Span::start);
  if (open) spans.push_back(trailing);

  v1::Heartbeats report;
  report.set_count(count_);
  report.set_lost(lost_);
  for (const Span& span : spans) {
    v1::Heartbeats::Silence& silence = *report.add_silences();
    silence.set_start_us(span.start);
    silence.set_length_us(span.length());
    silence.set_open(open && &span == &spans.back());
  }
  return report;
}

}  // namespace railcheck::agent
