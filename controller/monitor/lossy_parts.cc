#include "controller/monitor/lossy_parts.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/diagnosis/localiser.h"

namespace railcheck {

namespace {

// A burst, such as when routes change, is not a lossy link. Losses must come at several moments.
constexpr absl::Duration kMoment = absl::Seconds(2);
constexpr int kFewestMoments = 4;
constexpr int kSmallestBurst = 3;
constexpr absl::Duration kAroundABurst = absl::Seconds(12);
constexpr absl::Duration kShortestLossSpan = absl::Seconds(10);
constexpr int kLossesToStopWaiting = 16;  // For probe paths that would tell the suspects apart.
constexpr double kGapsToClear = 10;       // Of the usual time between losses.

using ProbeList = std::vector<const ProbePath*>;

std::vector<const ProbePath::Loss*> InOrder(const ProbeList& probes) {
  std::vector<const ProbePath::Loss*> all;
  for (const ProbePath* probe : probes) {
    for (const ProbePath::Loss& loss : probe->losses) all.push_back(&loss);
  }
  std::ranges::sort(all, [](const auto* a, const auto* b) { return a->time < b->time; });
  return all;
}

// All the packets of a burst count as one between them, against every part.
class Bursts {
 public:
  void FindOn(const ProbeList& probes) {
    const std::vector<const ProbePath::Loss*> all = InOrder(probes);
    std::vector<uint64_t> lost_before = {0};
    lost_before.reserve(all.size() + 1);
    for (const ProbePath::Loss* loss : all)
      lost_before.push_back(lost_before.back() + loss->packets);
    const auto lost_until = [&](absl::Time time) {
      return lost_before[std::ranges::partition_point(
                             all, [&](const auto* loss) { return loss->time < time; }) -
                         all.begin()];
    };
    for (const ProbePath::Loss* loss : all) {
      const auto lost_within = [&](absl::Duration time) {
        return lost_until(loss->time + time) - lost_until(loss->time - time);
      };
      const uint64_t burst = lost_within(kMoment);
      if (burst >= kSmallestBurst && burst > 2 * (lost_within(kAroundABurst) - burst))
        sizes_[loss] = std::max(sizes_[loss], burst);
    }
  }

  double Counted(const ProbePath::Loss& loss) const {
    const auto size = sizes_.find(&loss);
    return 1.0 * loss.packets / (size == sizes_.end() ? 1 : size->second);
  }

 private:
  absl::flat_hash_map<const ProbePath::Loss*, uint64_t> sizes_;
};

struct Losses {
  Losses(const ProbeList& probes, const Bursts& bursts) {
    const std::vector<const ProbePath::Loss*> all = InOrder(probes);
    absl::Time moment_ends = absl::InfinitePast();
    for (const ProbePath::Loss* loss : all) {
      if (loss->time >= moment_ends) {
        moment_ends = loss->time + kMoment;
        ++moments;
      }
      lost += static_cast<int>(loss->packets);
      full_size += static_cast<int>(loss->full_size);
      counted += bursts.Counted(*loss);
      span = loss->time - all.front()->time;
    }
  }

  int lost = 0;
  int full_size = 0;
  int moments = 0;
  double counted = 0;
  absl::Duration span;
};

double PacketsOf(const ProbeEvidence& evidence, const ProbePath& probe) {
  if (!probe.running && probe.losses.empty()) return 0;
  return absl::FDivDuration(std::min(kLossWindow, evidence.now - probe.since), evidence.interval);
}

Bursts BurstsOn(const ProbeList& probes) {
  std::map<LinkId, ProbeList> by_link;
  for (const ProbePath* probe : probes) {
    for (size_t i = 0; i < probe->path.size() && !probe->losses.empty(); ++i)
      by_link[probe->path[i]].push_back(probe);
  }
  Bursts bursts;
  bursts.FindOn(probes);
  for (const auto& [link, lossy] : by_link) bursts.FindOn(lossy);
  return bursts;
}

Suspicion SuspicionOf(const ProbeEvidence& evidence, const LossCulprit& culprit,
                      const ProbeList& probes, const Losses& losses) {
  // Bit errors also pick on large packets, but let most of them through.
  const bool is_mtu =
      losses.full_size == losses.lost &&
      losses.lost >= 0.4 * probes.size() * absl::FDivDuration(losses.span, evidence.interval);
  // The loss may have begun long after the window did, so only the packets since then count.
  const absl::Duration window = std::min(kLossWindow, evidence.now - probes[0]->since);
  const double packets = culprit.packets * std::min(1.0, absl::FDivDuration(losses.span, window));
  Measures measures;
  if (!is_mtu) measures[Quantity::kLossShare] = std::min(1.0, (culprit.lost - 1) / packets);
  return {.suspects = culprit.suspects,
          .symptom = is_mtu ? Symptom::kBlackHole : Symptom::kLoss,
          .fact = absl::StrCat(losses.lost, " of about ", Thousands(std::llround(culprit.packets)),
                               " packets were lost within ",
                               FormatDuration(absl::Ceil(losses.span, absl::Seconds(1))), ", on ",
                               Count(probes.size(), "watched path"),
                               SuchAs(evidence.fabric, probes[0]->key.src, probes[0]->key.dst)),
          .fails = is_mtu || evidence.fabric.spec().qos().lossless(),
          .to_clear = std::clamp(kGapsToClear * losses.span / (losses.lost - 1), absl::Seconds(20),
                                 2 * kLossWindow),
          .measures = std::move(measures)};
}

}  // namespace

std::vector<LossSuspicion> LossyParts(const ProbeEvidence& evidence, const ProbeList& probes) {
  if (std::ranges::all_of(probes, [](const ProbePath* probe) { return probe->losses.empty(); }))
    return {};
  const Bursts bursts = BurstsOn(probes);
  std::vector<PathLoss> paths;
  paths.reserve(probes.size());
  for (const ProbePath* probe : probes)
    paths.push_back({probe->path, PacketsOf(evidence, *probe), Losses({probe}, bursts).counted});
  const auto probes_of = [&](const std::vector<int>& cases) {
    ProbeList lossy;
    for (const int index : cases) lossy.push_back(probes[index]);
    return lossy;
  };
  const auto is_enough = [&](const std::vector<int>& cases) {
    const Losses losses(probes_of(cases), bursts);
    return losses.moments >= kFewestMoments && losses.counted >= kFewestMoments;
  };
  const double limit = evidence.fabric.spec().upkeep().watch().loss();
  std::vector<LossSuspicion> suspicions;
  for (const LossCulprit& culprit : LocaliseLoss(evidence.fabric, paths, limit / 4, is_enough)) {
    const ProbeList lossy = probes_of(culprit.cases);
    const Losses losses(lossy, bursts);
    if (losses.span < kShortestLossSpan || culprit.lost / culprit.packets < limit ||
        (culprit.suspects.size() > 1 && culprit.lost < kLossesToStopWaiting))
      continue;
    suspicions.push_back({SuspicionOf(evidence, culprit, lossy, losses), lossy});
  }
  return suspicions;
}

}  // namespace railcheck
