#include "controller/stages/rare_loss_load.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "controller/paths/round_builder.h"
#include "controller/paths/uplink_load.h"
#include "controller/stages/patterns.h"

namespace railcheck {
namespace {

// Of the wire rate: the payload of a port that sends and receives at once.
constexpr double kDuplexPayload = 0.9;
constexpr double kLoadSeconds = 2;  // Congestion control needs time to settle.
constexpr int kMostLastLoads = 4;
constexpr int kPinnedPasses = 16;  // A conviction takes four lossy probes.
constexpr int kLoadLabels = 24;
constexpr int kMostPinnedArrangements = 8;
constexpr size_t kMostLossyPairs = 4096;

Pairs PairsOf(const Round& round) {
  Pairs pairs;
  pairs.reserve(round.connections.size());
  for (const Connection& connection : round.connections)
    pairs.emplace_back(connection.src, connection.dst);
  return pairs;
}

// What a screening round would have carried, had it been neither short nor thinned.
double WholeProbeBits(const Fabric& fabric, const v1::Stage& stage, const Pairs& pairs) {
  const int probes =
      ProbesOf(stage).Has(v1::PROBE_WRITE_BW) + ProbesOf(stage).Has(v1::PROBE_READ_BW);
  return kDuplexPayload * CrowdedBps(fabric, pairs, Hashing::kOnePath) * probes *
         (stage.probe().duration_us() / 1e6);
}

double SpreadLoadBps(const Fabric& fabric, const Pairs& pairs) {
  return kDuplexPayload * CrowdedBps(fabric, pairs, Hashing::kEven);
}

}  // namespace

double LoadSecondsFor(const Fabric& fabric, const v1::Stage& stage, const Round& screen) {
  if (screen.screen_us == 0) return 0;
  const Pairs pairs = PairsOf(screen);
  double bits = WholeProbeBits(fabric, stage, pairs);
  for (const Flow& flow : screen.flows)
    bits -= kDuplexPayload * flow.offered_bps * (screen.screen_us / 1e6);
  return std::max(0.0, bits) / SpreadLoadBps(fabric, pairs);
}

RareLossLoad::RareLossLoad(WorkloadContext context, Schedule schedule)
    : context_(std::move(context)), schedule_(std::move(schedule)), writes_(context_.stage) {
  writes_.clear_probes();
  writes_.add_probes(v1::PROBE_WRITE_BW);
}

void RareLossLoad::Arrange() {
  pinned_.emplace(WorkloadContext{.fabric = context_.fabric,
                                  .scope = context_.scope,
                                  .stage = writes_,
                                  .paths = context_.paths,
                                  .faults = context_.faults,
                                  .sound = context_.sound,
                                  .seed = context_.seed},
                  arrangements_++);
}

void RareLossLoad::NoteScreen(const RoundResult& result) {
  const Round& round = result.round;
  std::vector<bool> ran(round.connections.size());
  for (size_t i = 0; i < round.flows.size(); ++i) {
    if (!IsBandwidth(round.flows[i].probe)) continue;
    const v1::Outcome outcome = result.measurements[i].outcome;
    if (outcome == v1::OUTCOME_OK || MayBeMadeUp(outcome)) ran[round.flows[i].connection] = true;
    owed_bits_ -= result.measurements[i].payload_bps * (round.screen_us / 1e6);
  }
  Pairs pairs;
  for (size_t i = 0; i < ran.size(); ++i) {
    if (ran[i]) pairs.emplace_back(round.connections[i].src, round.connections[i].dst);
  }
  owed_bits_ += WholeProbeBits(context_.fabric, context_.stage, pairs);
}

void RareLossLoad::Fold(const RoundResult& result, const std::vector<Observation>& observations) {
  const Round& round = result.round;
  if (round.screen_us > 0) NoteScreen(result);
  for (const Observation& observation : observations) {
    if (round.workload)
      owed_bits_ -= observation.grade.figure * (round.workload->duration_us() / 1e6);
    const Connection& ends = observation.route.connection;
    if (observation.grade.gaps == 0 || !context_.fabric.spec().qos().lossless() ||
        context_.Explains(ends))
      continue;
    has_lost_ = true;
    if (ends.spread && lossy_.size() < kMostLossyPairs && context_.paths.CanPin(ends.src, ends.dst))
      lossy_.emplace(ends.src, ends.dst);
  }
}

Step RareLossLoad::Next() {
  if (!pinned_) {
    if (Step step = NextSpread(); !step.finished()) return step;
    std::erase_if(lossy_, [&](const PortPair& pair) {
      return context_.Explains({.src = pair.first, .dst = pair.second, .spread = true});
    });
    if (lossy_.empty()) return {};
    Arrange();
    has_lost_ = false;
  }
  return NextPinned();
}

Round RareLossLoad::SpreadRound(Pairs pairs, double seconds) {
  const Fabric& fabric = context_.fabric;
  std::erase_if(pairs, [&](const PortPair& pair) {
    return !context_.sound(Fabric::Sending(pair.first)) ||
           !context_.sound(Fabric::Sending(pair.second));
  });
  const uint64_t seed = Mix(context_.seed, ++loads_);
  Round round = ScreeningRound(fabric, pairs, {v1::PROBE_WRITE_BW}, context_.stage.probe(), seed,
                               {.labels = kLoadLabels});
  for (Connection& connection : round.connections) {
    // One of so many paths would cross the known fault, and stop the whole flow.
    if (context_.Explains(connection))
      connection = Connect(fabric, connection.src, connection.dst, seed);
  }
  for (Flow& flow : round.flows) flow.test = 0;
  round.workload.emplace().set_duration_us(static_cast<uint64_t>(1e6 * seconds));
  planned_seconds_ += seconds;
  return round;
}

// With the screen's own pairs, so that the load has the matrix's mix of near and far ones.
std::optional<Round> RareLossLoad::After(const Round& screen) {
  due_seconds_ += LoadSecondsFor(context_.fabric, context_.stage, screen);
  if (due_seconds_ < kLoadSeconds) return std::nullopt;
  Round round = SpreadRound(PairsOf(screen), std::exchange(due_seconds_, 0));
  return round.flows.empty() ? std::nullopt : std::optional(std::move(round));
}

// Flows may have been slower than was planned, or late.
Step RareLossLoad::NextSpread() {
  if (owed_bits_ <= 0 || last_loads_ == kMostLastLoads) return {};
  Pairs pairs;
  const int middle = schedule_.rounds / 2 + last_loads_++;
  for (int i = 0; pairs.empty() && i < schedule_.rounds; ++i)
    pairs = schedule_.pairs((middle + i) % schedule_.rounds);
  if (pairs.empty()) return {};
  // Where flows are far slower than their ports, whole probes would have been too.
  const double seconds = std::min(owed_bits_ / SpreadLoadBps(context_.fabric, pairs),
                                  std::max(kLoadSeconds, planned_seconds_ / 8));
  Round round = SpreadRound(std::move(pairs), seconds + context_.stage.probe().duration_us() / 1e6);
  return round.flows.empty() ? Step() : Step{.round = std::move(round)};
}

bool RareLossLoad::TouchesALossyPath(const FullLoad::Shift& shift) const {
  const auto leaf = [&](PortId port) { return context_.fabric.port(port).leaf; };
  std::set<SwitchId> leaves;
  for (const auto& [src, dst] : lossy_) leaves.insert({leaf(src), leaf(dst)});
  return std::ranges::any_of(shift, [&](const FullLoad::Load& load) {
    return leaves.contains(leaf(load.connection.src)) || leaves.contains(leaf(load.connection.dst));
  });
}

Step RareLossLoad::NextPinned() {
  while (pinned_passes_ < kPinnedPasses) {
    if (std::vector<FlowKey> traces = pinned_->Plan(); !traces.empty())
      return {.traces = std::move(traces)};
    if (next_shift_ == pinned_->shifts().size()) {
      next_shift_ = 0;
      ++pinned_passes_;
      // Only other paths tell a lossy link from those beside it.
      if (std::exchange(has_lost_, false) && arrangements_ < kMostPinnedArrangements) Arrange();
      continue;
    }
    const FullLoad::Shift& shift = pinned_->shifts()[next_shift_++];
    if (!TouchesALossyPath(shift)) continue;
    Round round{.attempt = kCarefulAttempt};
    round.workload.emplace().set_duration_us(
        std::max<uint64_t>(context_.stage.probe().duration_us(),
                           static_cast<uint64_t>(1e6 * planned_seconds_ / kPinnedPasses)));
    for (const FullLoad::Load& load : shift) {
      Flow& flow = round.flows.emplace_back(load.flow);
      flow.connection = static_cast<int>(round.connections.size());
      flow.duplex = true;
      flow.test = 0;
      round.connections.push_back(load.connection);
    }
    return {.round = std::move(round)};
  }
  return {};
}

}  // namespace railcheck
