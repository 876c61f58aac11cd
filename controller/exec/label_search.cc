#include "controller/exec/label_search.h"

#include <algorithm>

#include "controller/paths/trace_plan.h"

namespace railcheck {

namespace {

// For each way. So many all miss a working path twice in a billion.
constexpr int kTriesOfAWay = 20;

}  // namespace

LabelSearch::LabelSearch(const Fabric& fabric, const Surveys& surveys, const PathCache& paths,
                         const v1::Stage& stage, std::vector<Target> targets, uint64_t seed)
    : fabric_(fabric),
      surveys_(surveys),
      paths_(paths),
      stage_(stage),
      seed_(seed),
      targets_(std::move(targets)) {
  for (const Target& target : targets_) {
    ways_.push_back(paths.WaysAlong(target.path));
    tries_left_.push_back(kTriesOfAWay * ways_.back());
  }
}

// Small batches waste the fewest answers. A few targets take larger ones, which cost no more time
// than the wait at the end of a pass.
void LabelSearch::BeginBatch() {
  const int open = std::ranges::count_if(tries_left_, [](int tries) { return tries > 0; });
  if (open == 0) return;
  const double answers =
      absl::ToDoubleSeconds(AnswerTimeout(stage_)) * fabric_.spec().icmp_replies_per_second();
  const double per_way = std::clamp(2 * answers / open, 0.5, 3.0);
  std::vector<FlowKey> keys;
  std::vector<const Path*> sought;
  owners_.clear();
  for (int i = 0; i < std::ssize(targets_); ++i) {
    FlowKey key = targets_[i].key;
    const uint64_t pair = PairKey(key.src, key.dst);
    for (int label = 0; label < per_way * ways_[i] && tries_left_[i] > 0; ++label) {
      --tries_left_[i];
      // No two alike, since a host could not tell their answers apart.
      key.label = FlowLabel(Mix(seed_, pair) % kFlowLabels + handed_out_[pair]++);
      keys.push_back(key);
      sought.push_back(&targets_[i].path);
      owners_.push_back(i);
    }
  }
  tracer_.emplace(fabric_, surveys_, paths_, stage_, keys, TraceDriver::Hops::kNeeded);
  tracer_->Seek(std::move(sought));
}

void LabelSearch::EndBatch() {
  const std::vector<Trace> traces = tracer_->Finish();
  tracer_.reset();
  for (size_t i = 0; i < traces.size(); ++i) {
    Target& target = targets_[owners_[i]];
    if (target.key.label != 0) continue;
    const bool was_sent = !traces[i].hops.empty();
    if (was_sent &&
        (paths_.StraysFrom(traces[i], target.path) || paths_.PathShownBy(traces[i]) != target.path))
      continue;
    if (was_sent) target.key.label = traces[i].key.label;
    tries_left_[owners_[i]] = 0;
  }
}

bool LabelSearch::Proceed(uint32_t id, const std::function<bool(HostId)>& ready, Outbox& outbox) {
  while (!tracer_ || !tracer_->Proceed(id, ready, outbox)) {
    if (tracer_) EndBatch();
    BeginBatch();
    if (!tracer_) return false;
  }
  return true;
}

}  // namespace railcheck
