#include "controller/config/port_numbers.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/host_finder.h"
#include "controller/config/rail_name.h"

namespace railcheck {
namespace {

using NumberedEnds = std::vector<std::pair<v1::CableSpec::End*, RailName>>;

bool HasNumber(const NumberedEnds& ends, uint32_t number) {
  return std::ranges::any_of(ends, [&](const auto& end) { return end.second.rail == number; });
}

}  // namespace

void RenumberHostPorts(const v1::FabricSpec& spec, CablingRows& rows) {
  HostFinder hosts;
  for (int id = 0; id < spec.hosts_size(); ++id) hosts.Add(spec.hosts(id).name(), id);
  NumberedEnds by_hca;
  NumberedEnds by_rail;
  for (v1::CableSpec& cable : rows.cables) {
    for (v1::CableSpec::End* end : {cable.mutable_a(), cable.mutable_z()}) {
      const std::optional<int> host = hosts.Find(end->node());
      if (!host || std::ranges::any_of(spec.hosts(*host).ports(), [&](const v1::PortSpec& port) {
            return absl::EqualsIgnoreCase(port.selector(), end->port());
          }))
        continue;
      if (uint32_t hca = 0; rows.hca_sheets.contains(cable.sheet()) &&
                            absl::SimpleAtoi(absl::StripSuffix(end->port(), "/1"), &hca))
        by_hca.emplace_back(end, RailName{hca});
      if (const std::optional<RailName> name = ParseRailName(absl::AsciiStrToLower(end->port())))
        by_rail.emplace_back(end, *name);
    }
  }

  const uint32_t first_hca = HasNumber(by_hca, 0) ? 0 : 1;
  for (const auto& [end, name] : by_hca)
    end->set_port(absl::StrCat("mlx5_", name.rail - first_hca));
  if (!by_hca.empty())
    rows.notes.push_back(
        absl::StrCat("a host's HCA ", first_hca, " in the cabling file is taken for mlx5_0"));

  if (HasNumber(by_rail, 0) || !HasNumber(by_rail, spec.plane_of_rail_size())) return;
  for (const auto& [end, name] : by_rail) {
    end->set_port(
        absl::StrCat("rail", name.rail - 1, name.member ? absl::StrCat(".", *name.member) : ""));
  }
  rows.notes.emplace_back("the cabling file counts rails from 1, so its rail1 is rail 0 here");
}

}  // namespace railcheck
