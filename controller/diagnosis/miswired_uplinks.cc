#include "controller/diagnosis/miswired_uplinks.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

Finding MiswiredFinding(const Fabric& fabric, const std::set<Part>& uplinks, const char* problem) {
  Finding finding{.fails = true, .kind = "miswired", .suspects = {uplinks.begin(), uplinks.end()}};
  finding.summary = absl::StrCat(Phrases(fabric, finding.suspects, "and"), problem);
  for (const Part& uplink : uplinks) {
    if (finding.evidence.size() < kEvidenceLines)
      finding.evidence.push_back(absl::StrCat("cable: ", PartPlace(fabric, uplink)));
  }
  return finding;
}

Finding CrossedFinding(const Fabric& fabric, const std::vector<CrossedLinks::Arrival>& arrivals) {
  std::set<Part> uplinks;
  for (const CrossedLinks::Arrival& arrival : arrivals) uplinks.insert(fabric.PartOf(arrival.link));
  Finding finding = MiswiredFinding(
      fabric, uplinks,
      uplinks.size() == 1 ? " does not lead to its planned switch" : " are crossed");
  for (size_t i = 0; i < std::min(kEvidenceLines, arrivals.size()); ++i) {
    const auto [link, from, traces] = arrivals[i];
    finding.evidence.push_back(
        absl::StrCat(Count(traces, "trace"), " reached ", fabric.node(fabric.To(link)).name,
                     " from ", fabric.node(from).name, " on the port that is planned for ",
                     fabric.node(fabric.From(link)).name));
  }
  finding.action =
      "Plug the cables in as planned, or correct their ends and addresses in the cabling file.";
  return finding;
}

}  // namespace

void AddMiswiredUplinks(const Fabric& fabric, const PathCache& paths,
                        std::vector<Finding>& findings) {
  std::vector<Finding> miswired;
  for (const std::vector<CrossedLinks::Arrival>& arrivals : paths.crossed().Find())
    miswired.push_back(CrossedFinding(fabric, arrivals));
  const auto& cables = fabric.spec().routing().misplaced_cables();
  std::set<Part> misplaced;
  for (UplinkId id = 0; id < std::ssize(fabric.uplinks()) && !cables.empty(); ++id) {
    if (std::ranges::count(cables, static_cast<uint32_t>(fabric.uplinks()[id].cable)) > 0)
      misplaced.insert(Part::Uplink(id));
  }
  if (!misplaced.empty()) {
    miswired.push_back(
        MiswiredFinding(fabric, misplaced, " join their switches more often than is planned"));
    miswired.back().action =
        "Find these addresses on the switches, and move each extra cable to the switch that lacks "
        "one.";
  }
  for (Finding& finding : miswired) {
    std::erase_if(findings, [&](const Finding& other) {
      return other.kind == "unreachable" && other.suspects.size() == 1 &&
             std::ranges::count(finding.suspects, other.suspects.front()) > 0;
    });
    findings.push_back(std::move(finding));
  }
}

}  // namespace railcheck
