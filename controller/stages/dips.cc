#include "controller/stages/dips.h"

#include <algorithm>
#include <map>

#include "controller/diagnosis/localiser.h"
#include "controller/stages/figures.h"

namespace railcheck {
namespace {

constexpr double kDipShare = 0.7;

// The samples, from `first` up to `end`, in which one flow was low.
struct Low {
  int flow = 0;
  size_t first = 0;
  size_t end = 0;
  double share = 0;
};

double Expected(const WorkloadContext& context, const RoundResult& result, int flow) {
  return context.Payload(result.round.flows[flow].offered_bps, result.measurements[flow]);
}

bool Counts(const WorkloadContext& context, const RoundResult& result, int flow) {
  return WasMeasured(result.measurements[flow].outcome) &&
         !context.Explains(result.round.ConnectionOf(result.round.flows[flow]));
}

std::vector<Low> LowsOf(const WorkloadContext& context, const RoundResult& result, int flow) {
  const auto story = result.stories.find(flow);
  if (story == result.stories.end()) return {};
  const auto& samples = story->second.interim_bps();
  // A flow that shares its links has no planned rate, and is held against its own.
  const double usual = result.round.flows[flow].shared ? Median({samples.begin(), samples.end()})
                                                       : Expected(context, result, flow);
  std::vector<Low> lows;
  for (size_t i = 0; i < static_cast<size_t>(samples.size()); ++i) {
    if (samples[i] > 0 && samples[i] >= kDipShare * usual) continue;
    const double share = samples[i] > 0 ? samples[i] / usual : 0;
    if (lows.empty() || lows.back().end != i) lows.push_back({flow, i, i, share});
    lows.back().end = i + 1;
    lows.back().share = std::min(lows.back().share, share);
  }
  return lows;
}

// Tells who is behind some lows that overlap in time.
void AddDips(const WorkloadContext& context, const RoundResult& result,
             const std::vector<Low>& lows, double sample_seconds, std::vector<Dip>& dips) {
  if (lows.empty()) return;
  const Round& round = result.round;
  std::vector<Observation> flows;  // The low ones first.
  std::vector<bool> low(round.flows.size());
  const auto route_of = [&](int flow) {
    return context.paths.RouteOf(round.ConnectionOf(round.flows[flow]));
  };
  for (const Low& one : lows) {
    low[one.flow] = true;
    flows.push_back({.route = route_of(one.flow), .grade = {Symptom::kSlow}});
  }
  // Acknowledgements need little, so they clear nothing.
  for (int flow = 0; flow < std::ssize(round.flows); ++flow) {
    if (!low[flow] && result.measurements[flow].outcome == v1::OUTCOME_OK)
      flows.push_back({.route = {.out = route_of(flow).out}});
  }
  for (const Culprit& culprit : Localise(context.fabric, flows)) {
    Low all = lows[culprit.cases.front()];
    for (const int index : culprit.cases) {
      all = {0, std::min(all.first, lows[index].first), std::max(all.end, lows[index].end),
             std::min(all.share, lows[index].share)};
    }
    dips.push_back({culprit.suspects,
                    result.began_unix_ms + static_cast<int64_t>(1e3 * all.first * sample_seconds),
                    (all.end - all.first) * sample_seconds, all.share,
                    static_cast<int>(culprit.cases.size())});
  }
}

}  // namespace

Dips FindDips(const WorkloadContext& context, const RoundResult& result) {
  Dips found;
  std::vector<Low> lows;
  for (int flow = 0; flow < std::ssize(result.round.flows); ++flow) {
    if (!Counts(context, result, flow)) continue;
    const Measurement& measurement = result.measurements[flow];
    const std::vector<Low> own = LowsOf(context, result, flow);
    const bool throughout =
        own.size() == 1 && own[0].first == 0 &&
        own[0].end == static_cast<size_t>(result.StoryOf(flow).interim_bps_size());
    if (!own.empty() && !throughout) {
      lows.insert(lows.end(), own.begin(), own.end());
    } else if (measurement.outcome != v1::OUTCOME_OK ||
               measurement.payload_bps < (result.round.flows[flow].shared
                                              ? kDipShare
                                              : context.stage.limits().duplex_bandwidth()) *
                                             Expected(context, result, flow)) {
      found.slow_flows.push_back(flow);
    }
  }
  std::ranges::stable_sort(lows, {}, &Low::first);
  for (size_t first = 0, end = 0; first < lows.size(); first = end) {
    for (size_t until = lows[first].end; end < lows.size() && lows[end].first <= until; ++end)
      until = std::max(until, lows[end].end);
    // A flow that only slowed down clears its parts of having stopped the others.
    std::vector<Low> together(lows.begin() + first, lows.begin() + end);
    const auto slowed = std::stable_partition(together.begin(), together.end(),
                                              [](const Low& low) { return low.share == 0; });
    const double sample_seconds = result.round.Settings().interim_us() / 1e6;
    AddDips(context, result, {together.begin(), slowed}, sample_seconds, found.dips);
    AddDips(context, result, {slowed, together.end()}, sample_seconds, found.dips);
  }
  return found;
}

std::vector<Dip> LastingDips(const WorkloadContext& context, const RoundResult& result,
                             const std::vector<int>& slow_flows) {
  std::vector<Low> lows;
  for (const int flow : slow_flows) {
    const Measurement& measurement = result.measurements[flow];
    const Flow& planned = result.round.flows[flow];
    const double share = measurement.outcome == v1::OUTCOME_OK
                             ? measurement.payload_bps / Expected(context, result, flow)
                             : 0;
    // One that shared its links, and passed alone, had only collided. So had a bond's queue pairs
    // on its members, if other labels passed.
    const bool collided =
        measurement.outcome == v1::OUTCOME_OK &&
        (planned.shared || (result.round.ConnectionOf(planned).spread && share >= kDipShare));
    if (!collided && Counts(context, result, flow)) lows.push_back({flow, 0, 1, share});
  }
  std::vector<Dip> dips;
  AddDips(context, result, lows, result.round.Settings().duration_us() / 1e6, dips);
  return dips;
}

}  // namespace railcheck
