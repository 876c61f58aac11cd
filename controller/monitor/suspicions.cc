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

std::string SuchAs(const Fabric& fabric, const ProbePath& probe) {
  return absl::StrCat(", such as ", PortName(fabric, probe.key.src), " -> ",
                      PortName(fabric, probe.key.dst));
}

std::vector<Suspicion> DeadParts(const ProbeEvidence& evidence,
                                 const std::vector<const ProbePath*>& probes) {
  std::vector<const ProbePath*> dead;
  std::copy_if(probes.begin(), probes.end(), std::back_inserter(dead),
               [](const ProbePath* probe) { return probe->dead; });
  if (dead.empty()) return {};
  std::vector<Trail> bad;
  std::vector<Trail> good;
  for (const ProbePath* probe : probes) {
    if (probe->dead || evidence.IsHeard(*probe))
      (probe->dead ? bad : good).push_back(TrailOf(evidence.fabric, probe->path));
  }
  std::vector<Suspicion> suspicions;
  for (Culprit& culprit : Localise(bad, good)) {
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

std::vector<Suspicion> LateParts(const ProbeEvidence& evidence,
                                 const std::vector<const ProbePath*>& probes) {
  std::vector<const ProbePath*> late;
  std::copy_if(probes.begin(), probes.end(), std::back_inserter(late),
               [&](const ProbePath* probe) { return evidence.IsLate(*probe); });
  if (late.empty()) return {};
  std::vector<Trail> bad;
  std::vector<Trail> good;
  for (const ProbePath* probe : probes) {
    if (probe->round_trip_ns == 0) continue;
    Trail& trail =
        (evidence.IsLate(*probe) ? bad : good).emplace_back(TrailOf(evidence.fabric, probe->path));
    const Trail back = TrailOf(evidence.fabric, probe->back->path);
    trail.insert(trail.end(), back.begin(), back.end());
  }
  std::vector<Suspicion> suspicions;
  for (Culprit& culprit : Localise(bad, good)) {
    if (culprit.cases.size() < 2) continue;
    const ProbePath& first = *late[culprit.cases[0]];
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
