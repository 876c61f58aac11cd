#include "controller/results/waivers.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr char kNoteOpening[] = "The waiver of ";

// A host's or a rail's waiver holds for its ports, and a bond's for its members.
bool Covers(const Fabric& fabric, const v1::Waiver& waiver, const Part& suspect) {
  const std::optional<Part> part = FindPart(fabric, waiver.part());
  if (!part) return false;
  if (PartName(fabric, *part) == PartName(fabric, suspect)) return true;
  if (suspect.kind != Part::Kind::kPort) return false;
  const Port& port = fabric.port(suspect.index);
  return *part == Part::Port(suspect.index) || *part == Part::Host(port.host) ||
         *part == Part::Rail(port.rail);
}

// One for each suspect, or none at all.
std::vector<int> WaiversOf(const Fabric& fabric, const v1::Profile& profile,
                           const Finding& finding) {
  std::vector<int> found;
  for (const Part& suspect : finding.suspects) {
    const auto waiver = std::find_if(
        profile.waivers().begin(), profile.waivers().end(), [&](const v1::Waiver& one) {
          return !one.expired() && one.kind() == finding.kind && Covers(fabric, one, suspect);
        });
    if (waiver == profile.waivers().end()) return {};
    found.push_back(waiver - profile.waivers().begin());
  }
  return found;
}

}  // namespace

bool IsWaiverNote(absl::string_view note) { return absl::StartsWith(note, kNoteOpening); }

std::vector<std::string> ApplyWaivers(const Fabric& fabric, const v1::Profile& profile,
                                      std::vector<Finding>& findings) {
  std::set<int> used;
  for (Finding& finding : findings) {
    const std::vector<int> waivers =
        finding.fails ? WaiversOf(fabric, profile, finding) : std::vector<int>();
    if (waivers.empty()) continue;
    used.insert(waivers.begin(), waivers.end());
    finding.fails = false;
    finding.waiver = *std::min_element(waivers.begin(), waivers.end(), [&](int a, int b) {
      return profile.waivers(a).expires() < profile.waivers(b).expires();
    });
  }
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& finding) { return finding.fails; });
  std::vector<std::string> notes;
  for (int i = 0; i < profile.waivers_size(); ++i) {
    const v1::Waiver& waiver = profile.waivers(i);
    if (used.contains(i)) continue;
    notes.push_back(absl::StrCat(
        kNoteOpening, waiver.kind(), " on ", waiver.part(),
        waiver.expired()
            ? absl::StrCat(" expired on ", waiver.expires(), ".")
            : " was not used: no failing finding of that kind has waivers for all its suspects."));
  }
  return notes;
}

}  // namespace railcheck
