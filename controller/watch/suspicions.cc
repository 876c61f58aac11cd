#include "controller/watch/suspicions.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/fabric/part_names.h"
#include "controller/judge/workloads/blame.h"

namespace railcheck {

namespace {

// The lanes of one link die within a second or two of each other, so a first reading can mislead.
constexpr absl::Duration kConfirmOne = absl::Seconds(2);
constexpr absl::Duration kConfirmSeveral = absl::Seconds(6);

// A burst, such as when routes change, is not a lossy link.
constexpr absl::Duration kShortestLossSpan = absl::Seconds(10);
constexpr int kFewestLosses = 4;
constexpr int kLossesToStopWaiting = 16;  // For lanes that would tell the suspects apart.
constexpr int kLossesOfAGroupsLane = 3;   // It has so many that single losses add up.
constexpr double kMuchLikelier = 6;       // The natural logarithm of 400.
constexpr double kGapsToClear = 10;       // Of the usual time between losses.

struct Losses {
  double packets = 0;
  int lost = 0;
  int full_size = 0;
  absl::Time first = absl::InfiniteFuture();
  absl::Time last = absl::InfinitePast();

  void Add(const Lane& lane) {
    for (const Lane::Loss& loss : lane.losses) {
      lost += loss.packets;
      full_size += loss.full_size;
      first = std::min(first, loss.time);
      last = std::max(last, loss.time);
    }
  }
};

std::string Example(const Fabric& fabric, const Lane& lane) {
  return absl::StrCat(", such as ", PortName(fabric, lane.key.src), " -> ",
                      PortName(fabric, lane.key.dst));
}

// Two lossy cables on one switch must not be taken for the switch.
Trail CableTrail(const Fabric& fabric, const Lane& lane) {
  Losses own;
  own.Add(lane);
  Trail trail = TrailOf(fabric, lane.path);
  std::erase_if(trail, [&](const auto& use) {
    return use.first.kind > Part::Kind::kUplinkGroup ||
           (use.first.kind == Part::Kind::kUplinkGroup && own.lost < kLossesOfAGroupsLane);
  });
  return trail;
}

// How many packets each suspect carried in the directions in which it lost some.
std::map<Part, double> Exposure(const Fabric& fabric, const Culprit& culprit,
                                const std::vector<const Lane*>& lossy,
                                const std::vector<double>& by_link, double on_lossy_lanes) {
  std::map<Part, double> packets;
  for (const Part& part : culprit.suspects) {
    for (const LinkId link : {fabric.LinkOf(part), Fabric::Opposite(fabric.LinkOf(part))}) {
      const bool lost_some =
          std::any_of(culprit.cases.begin(), culprit.cases.end(), [&](int index) {
            return std::count(lossy[index]->path.begin(), lossy[index]->path.end(), link) > 0;
          });
      if (lost_some) packets[part] += by_link[link];
    }
    if (part.kind == Part::Kind::kUplinkGroup) packets[part] = on_lossy_lanes;
  }
  return packets;
}

// Whether the port's leaf loses more on its other untraced lanes than the port does on its own.
bool IsOneOfMany(const Fabric& fabric, const Part& part, int lost,
                 const std::vector<const Lane*>& lossy) {
  if (part.kind != Part::Kind::kPort || fabric.port(part.index).leaf == kNone) return false;
  const LinkId group = fabric.GroupUpward(fabric.port(part.index).leaf);
  Losses others;
  for (const Lane* lane : lossy) {
    const auto is_group = [&](LinkId link) {
      return link == group || link == Fabric::Opposite(group);
    };
    if (lane->key.src != part.index && lane->key.dst != part.index &&
        std::any_of(lane->path.begin(), lane->path.end(), is_group))
      others.Add(*lane);
  }
  return others.lost >= lost;
}

}  // namespace

std::vector<Suspicion> DeadParts(const LaneEvidence& evidence,
                                 const std::vector<const Lane*>& lanes) {
  std::vector<const Lane*> dead;
  std::copy_if(lanes.begin(), lanes.end(), std::back_inserter(dead),
               [](const Lane* lane) { return lane->dead; });
  if (dead.empty()) return {};
  std::vector<Trail> bad;
  std::vector<Trail> good;
  for (const Lane* lane : lanes) {
    if (lane->dead || evidence.IsHeard(*lane))
      (lane->dead ? bad : good).push_back(TrailOf(evidence.fabric, lane->path));
  }
  std::vector<Suspicion> suspicions;
  for (Culprit& culprit : Blame(bad, good)) {
    const bool is_cable =
        culprit.suspects.size() == 1 && culprit.suspects[0].kind != Part::Kind::kUplinkGroup;
    suspicions.push_back(
        {.suspects = std::move(culprit.suspects),
         .symptom = Symptom::kUnreachable,
         .fact = absl::StrCat("nothing arrives on ", Count(culprit.cases.size(), "watched path"),
                              Example(evidence.fabric, *dead[culprit.cases[0]])),
         .fails = culprit.cases.size() > 1,
         .to_confirm = is_cable && culprit.cases.size() > 1 ? kConfirmOne : kConfirmSeveral,
         .to_clear = absl::Seconds(3)});
  }
  return suspicions;
}

std::vector<Suspicion> LossyParts(const LaneEvidence& evidence,
                                  const std::vector<const Lane*>& lanes) {
  const Fabric& fabric = evidence.fabric;
  const auto packets_of = [&](const Lane& lane) {
    return absl::FDivDuration(std::min(kLossWindow, evidence.now - lane.since), evidence.beat);
  };
  std::vector<const Lane*> lossy;
  std::vector<Trail> bad;
  std::vector<double> by_link(fabric.link_count());
  for (const Lane* lane : lanes) {
    for (const LinkId link : lane->path) by_link[link] += lane->running ? packets_of(*lane) : 0;
    if (lane->losses.empty()) continue;
    lossy.push_back(lane);
    bad.push_back(CableTrail(fabric, *lane));
  }
  std::vector<Suspicion> suspicions;
  // A lane that has lost nothing so far clears nothing; it only makes a suspect less likely.
  for (const Culprit& culprit : Blame(bad, {})) {
    Losses losses;
    for (const int index : culprit.cases) {
      losses.Add(*lossy[index]);
      losses.packets += packets_of(*lossy[index]);
    }
    if (losses.lost < kFewestLosses || losses.last - losses.first < kShortestLossSpan ||
        IsOneOfMany(fabric, culprit.suspects[0], losses.lost, lossy))
      continue;
    const std::map<Part, double> exposure =
        Exposure(fabric, culprit, lossy, by_link, losses.packets);
    double fewest = INFINITY;
    for (const auto& [part, packets] : exposure)
      fewest = std::min(fewest, std::max<double>(packets, losses.lost));
    Suspicion suspicion{.symptom = Symptom::kLoss, .fails = fabric.spec().qos().lossless()};
    for (const auto& [part, packets] : exposure) {
      if (losses.lost * std::log(packets / fewest) < kMuchLikelier)
        suspicion.suspects.push_back(part);
    }
    if (losses.lost / fewest < fabric.spec().upkeep().watch().loss() ||
        (suspicion.suspects.size() > 1 && losses.lost < kLossesToStopWaiting))
      continue;
    // Bit errors also pick on large packets, but let most of them through.
    const absl::Duration span = losses.last - losses.first;
    if (losses.full_size == losses.lost &&
        losses.lost >= 0.4 * culprit.cases.size() * absl::FDivDuration(span, evidence.beat)) {
      suspicion.symptom = Symptom::kBlackHole;
      suspicion.fails = true;
    }
    suspicion.fact = absl::StrCat(
        losses.lost, " of about ", Thousands(std::llround(fewest)), " packets were lost within ",
        FormatDuration(absl::Ceil(span, absl::Seconds(1))), ", on ",
        Count(culprit.cases.size(), "watched path"), Example(fabric, *lossy[culprit.cases[0]]));
    suspicion.to_clear =
        std::clamp(kGapsToClear * span / (losses.lost - 1), absl::Seconds(20), 2 * kLossWindow);
    suspicions.push_back(std::move(suspicion));
  }
  return suspicions;
}

std::vector<Suspicion> LateParts(const LaneEvidence& evidence,
                                 const std::vector<const Lane*>& lanes) {
  std::vector<const Lane*> late;
  std::copy_if(lanes.begin(), lanes.end(), std::back_inserter(late),
               [&](const Lane* lane) { return evidence.IsLate(*lane); });
  if (late.empty()) return {};
  std::vector<Trail> bad;
  std::vector<Trail> good;
  for (const Lane* lane : lanes) {
    if (lane->round_trip_ns == 0) continue;
    Trail& trail =
        (evidence.IsLate(*lane) ? bad : good).emplace_back(TrailOf(evidence.fabric, lane->path));
    const Trail back = TrailOf(evidence.fabric, lane->back->path);
    trail.insert(trail.end(), back.begin(), back.end());
  }
  std::vector<Suspicion> suspicions;
  for (Culprit& culprit : Blame(bad, good)) {
    if (culprit.cases.size() < 2) continue;
    const Lane& first = *late[culprit.cases[0]];
    // A job's own queues can do this, so it only warns.
    suspicions.push_back(
        {.suspects = std::move(culprit.suspects),
         .symptom = Symptom::kDelay,
         .fact = absl::StrCat("no round trip was within the limit on ",
                              Count(culprit.cases.size(), "watched path"),
                              Example(evidence.fabric, first), " with ",
                              FormatDuration(absl::Nanoseconds(first.round_trip_ns))),
         .fails = false,
         .to_confirm = absl::Seconds(35),
         .to_clear = absl::Seconds(35)});
  }
  return suspicions;
}

}  // namespace railcheck
