#include "controller/server/pages/part_page.h"

#include <optional>
#include <ranges>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "controller/report/comparison_text.h"
#include "controller/server/pages/sections.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

// The parts that it belongs to, and those that belong to it.
std::vector<Part> RelatedParts(const Fabric& fabric, const FabricHealth& health, const Part& part) {
  if (part.kind == Part::Kind::kGpu) return {Part::Host(part.index)};
  if (part.kind == Part::Kind::kUplink) {
    const Uplink& uplink = fabric.uplinks()[part.index];
    return {Part::Switch(uplink.lower), Part::Switch(uplink.upper)};
  }
  if (part.kind != Part::Kind::kPort) return CablesOf(fabric, {part}).Parts();
  std::vector<Part> parts = {Part::Host(fabric.port(part.index).host),
                             Part::Rail(fabric.port(part.index).rail)};
  if (health.leaves[part.index] != kNone) parts.push_back(Part::Switch(health.leaves[part.index]));
  return parts;
}

void AddPresent(const Fabric& fabric, const FabricHealth& health,
                const v1::ControllerStatus& status, const Part& part, PageWriter& page) {
  if (part.kind != Part::Kind::kPort || !fabric.port(part.index).cables.empty())
    page.AddParagraph(PartPlace(fabric, part));
  if (part.kind == Part::Kind::kHost)
    page.AddParagraph(Badge(health.hosts[part.index].status()) + " " +
                      health.hosts[part.index].summary());
  const std::vector<Part> related = RelatedParts(fabric, health, part);
  std::set<Part> concerned(related.begin(), related.end());
  concerned.insert(part);
  const PartFilter wanted = [&](const std::string& name) {
    const std::optional<Part> other = FindWholePart(fabric, name);
    if (!other) return part == Part::Switch(SwitchBelow(fabric, name));
    return concerned.contains(*other) || part == Part::Host(HostOf(fabric, *other));
  };
  AddOpenFindings(health, wanted, kAllRows, page);
  AddHoldsAndDrains(status, wanted, page);
  Html links;
  for (const Part& other : related) links += page.PartLink(PartName(fabric, other)) + " ";
  page.AddSection("Related parts", {}, {}, Html::Element("span", links, {{"class", "links"}}));
}

}  // namespace

void AddPartSections(const Fabric& fabric, const FabricHealth& health,
                     const v1::ControllerStatus& status, const std::string& name,
                     const v1::PartHistory& history, PageWriter& page) {
  if (const std::optional<Part> part = FindWholePart(fabric, name)) {
    AddPresent(fabric, health, status, *part, page);
  } else if (IsLearnedName(name)) {
    AddOpenFindings(
        health, [&](const std::string& other) { return other == name; }, kAllRows, page);
  }
  std::vector<PageWriter::Row> rows;
  for (const auto& entry : std::views::reverse(history.entries())) {
    std::vector<std::string> remarks(entry.findings().begin(), entry.findings().end());
    for (const v1::HardwareChange& change : entry.changes())
      remarks.push_back(absl::StrCat(change.part(), " ", ChangeText(change)));
    rows.push_back(
        {entry.run(),
         {Badge(entry.verdict()), page.RunLink(entry.run(), "part/" + name), entry.profile(),
          entry.has_write_gbps() ? FormatRate(entry.write_gbps() * 1e9) : "",
          entry.has_write_latency_us()
              ? FormatDuration(absl::Microseconds(entry.write_latency_us()))
              : "",
          entry.has_rx_dbm() ? absl::StrFormat("%.1f dBm", entry.rx_dbm()) : "",
          absl::StrJoin(remarks, "; ")}});
  }
  page.AddSection(
      "History",
      {"Verdict", "Run", "Profile", "Write", "Latency", "Received light", "Findings and changes"},
      rows, rows.empty() ? "No recent run has tested it." : "");
}

}  // namespace railcheck
