#include "controller/watch/suspicions.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/fabric/part_names.h"
#include "controller/judge/workloads/blame.h"

namespace railcheck {

namespace {

// The lanes of one link die within a second or two of each other, so a first reading can mislead.
constexpr absl::Duration kConfirmOne = absl::Seconds(2);
constexpr absl::Duration kConfirmSeveral = absl::Seconds(6);

}  // namespace

std::string SuchAs(const Fabric& fabric, const Lane& lane) {
  return absl::StrCat(", such as ", PortName(fabric, lane.key.src), " -> ",
                      PortName(fabric, lane.key.dst));
}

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
                              SuchAs(evidence.fabric, *dead[culprit.cases[0]])),
         .fails = culprit.cases.size() > 1,
         .to_confirm = is_cable && culprit.cases.size() > 1 ? kConfirmOne : kConfirmSeveral,
         .to_clear = absl::Seconds(3)});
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
                              SuchAs(evidence.fabric, first), " with ",
                              FormatDuration(absl::Nanoseconds(first.round_trip_ns))),
         .fails = false,
         .to_confirm = absl::Seconds(35),
         .to_clear = absl::Seconds(35)});
  }
  return suspicions;
}

}  // namespace railcheck
