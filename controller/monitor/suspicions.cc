#include "controller/monitor/suspicions.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/diagnosis/localiser.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

// The probe paths of one link die within a second or two of each other, so a first reading can
// mislead.
constexpr absl::Duration kConfirmOne = absl::Seconds(2);
constexpr absl::Duration kConfirmSeveral = absl::Seconds(6);

}  // namespace

std::string SuchAs(const Fabric& fabric, PortId src, PortId dst) {
  return absl::StrCat(", such as ", PortName(fabric, src), " -> ", PortName(fabric, dst));
}

std::vector<Suspicion> DeadParts(const ProbeEvidence& evidence,
                                 const std::vector<const ProbePath*>& probes) {
  if (std::ranges::none_of(probes, &ProbePath::dead)) return {};
  std::vector<Observation> seen;
  for (const ProbePath* probe : probes) {
    if (!probe->dead && !evidence.IsHeard(*probe)) continue;
    seen.push_back({.route = {{probe->key.src, probe->key.dst}, probe->path},
                    .grade = {probe->dead ? Symptom::kUnreachable : Symptom::kNone}});
  }
  std::vector<Suspicion> suspicions;
  for (Culprit& culprit : Localise(evidence.fabric, seen)) {
    const Connection& first = seen[culprit.cases[0]].route.connection;
    const bool is_cable =
        culprit.suspects.size() == 1 && culprit.suspects[0].kind != Part::Kind::kUplinkGroup;
    suspicions.push_back(
        {.suspects = std::move(culprit.suspects),
         .symptom = Symptom::kUnreachable,
         .fact = absl::StrCat("nothing arrives on ", Count(culprit.cases.size(), "watched path"),
                              SuchAs(evidence.fabric, first.src, first.dst)),
         .fails = culprit.cases.size() > 1,
         .to_confirm = is_cable && culprit.cases.size() > 1 ? kConfirmOne : kConfirmSeveral,
         .to_clear = absl::Seconds(3)});
  }
  return suspicions;
}

std::vector<Suspicion> LateParts(const ProbeEvidence& evidence,
                                 const std::vector<const ProbePath*>& probes) {
  if (std::ranges::none_of(probes, [&](const ProbePath* probe) { return evidence.IsLate(*probe); }))
    return {};
  std::vector<Observation> seen;
  for (const ProbePath* probe : probes) {
    if (probe->round_trip_ns == 0) continue;
    seen.push_back({.route = {{probe->key.src, probe->key.dst}, probe->path, probe->back->path},
                    .grade = {.symptom = evidence.IsLate(*probe) ? Symptom::kDelay : Symptom::kNone,
                              .figure = static_cast<double>(probe->round_trip_ns)}});
  }
  std::vector<Suspicion> suspicions;
  for (Culprit& culprit : Localise(evidence.fabric, seen)) {
    if (culprit.cases.size() < 2) continue;
    const Observation& first = seen[culprit.cases[0]];
    const Connection& ends = first.route.connection;
    // A job's own queues can do this, so it only warns.
    suspicions.push_back(
        {.suspects = std::move(culprit.suspects),
         .symptom = Symptom::kDelay,
         .fact = absl::StrCat("no round trip was within the limit on ",
                              Count(culprit.cases.size(), "watched path"),
                              SuchAs(evidence.fabric, ends.src, ends.dst), " with ",
                              FormatDuration(absl::Nanoseconds(first.grade.figure))),
         .fails = false,
         .to_confirm = absl::Seconds(35),
         .to_clear = absl::Seconds(35)});
  }
  return suspicions;
}

}  // namespace railcheck
