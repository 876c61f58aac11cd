#include "controller/results/waivers.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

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

}  // namespace

std::vector<int> WaiversOf(const Fabric& fabric, const v1::Profile& profile,
                           const Finding& finding) {
  std::vector<int> found;
  for (const Part& suspect : finding.suspects) {
    const auto waiver = std::ranges::find_if(profile.waivers(), [&](const v1::Waiver& one) {
      return !one.expired() && one.kind() == finding.kind && Covers(fabric, one, suspect);
    });
    if (waiver == profile.waivers().end()) return {};
    found.push_back(waiver - profile.waivers().begin());
  }
  return found;
}

std::string UnusedWaiverNote(const v1::Waiver& waiver) {
  return absl::StrCat(
      "The waiver of ", waiver.kind(), " on ", waiver.part(),
      waiver.expired()
          ? absl::StrCat(" expired on ", waiver.expires(), ".")
          : " was not used: no failing finding of that kind has waivers for all its suspects.");
}

}  // namespace railcheck
