#include "controller/config/port_numbers.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/host_finder.h"
#include "controller/config/rail_name.h"

namespace railcheck {

void RenumberHostPorts(const v1::FabricSpec& spec, CablingRows& rows) {
  HostFinder hosts;
  for (int id = 0; id < spec.hosts_size(); ++id) hosts.Add(spec.hosts(id).name(), id);
  std::vector<std::pair<v1::CableSpec::End*, RailName>> by_rail;
  bool has_rail_0 = false;
  bool passes_last_rail = false;
  for (v1::CableSpec& cable : rows.cables) {
    for (v1::CableSpec::End* end : {cable.mutable_a(), cable.mutable_z()}) {
      const std::optional<int> host = hosts.Find(end->node());
      if (!host) continue;
      if (uint32_t hca = 0; rows.hca_sheets.contains(cable.sheet()) &&
                            absl::SimpleAtoi(absl::StripSuffix(end->port(), "/1"), &hca) && hca > 0)
        end->set_port(absl::StrCat("mlx5_", hca - 1));
      const auto& ports = spec.hosts(*host).ports();
      const std::optional<RailName> name = ParseRailName(absl::AsciiStrToLower(end->port()));
      if (!name || std::ranges::any_of(ports, [&](const v1::PortSpec& port) {
            return absl::EqualsIgnoreCase(port.selector(), end->port());
          }))
        continue;
      by_rail.emplace_back(end, *name);
      has_rail_0 |= name->rail == 0;
      passes_last_rail |= std::cmp_equal(name->rail, spec.plane_of_rail_size());
    }
  }
  if (has_rail_0 || !passes_last_rail) return;
  for (const auto& [end, name] : by_rail) {
    end->set_port(
        absl::StrCat("rail", name.rail - 1, name.member ? absl::StrCat(".", *name.member) : ""));
  }
  rows.notes.emplace_back("the cabling file counts rails from 1, so its rail1 is rail 0 here");
}

}  // namespace railcheck
