// Ports that each reach their rate alone, behind a PCIe link that cannot carry them all.

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "controller/checks/gpu_hardware.h"
#include "controller/checks/pcie.h"
#include "controller/model/skipped_checks.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

std::vector<uint32_t> RailsSharing(const Fabric& fabric, const SharedPcie& shared) {
  std::vector<uint32_t> rails;
  rails.reserve(shared.ports.size());
  for (const PortId port : shared.ports) rails.push_back(fabric.port(port).rail);
  return rails;
}

bool IsExpectedToShare(const v1::Expectations& expect, const std::vector<uint32_t>& rails) {
  return std::ranges::any_of(expect.shared_pcie(), [&](const v1::Expectations::SharedPcie& entry) {
    return std::includes(entry.rails().begin(), entry.rails().end(), rails.begin(), rails.end());
  });
}

// The host's overfilled links, but for those that `pcie.link` fails.
std::vector<const SharedPcie*> OverfilledLinksOf(const Fabric& fabric, const HostView& host) {
  std::set<int> indexes;
  for (const PortView& port : host.ports) {
    const auto is_faulty = [&](int index) {
      const SharedPcie& shared = fabric.shared_pcie()[index];
      return HasTrainedLow(shared.link) || kBestPcieShare * PcieBps(shared.link) <
                                               shared.weights.at(port.id) * port.plan->rate_bps;
    };
    if (std::ranges::none_of(port.plan->shared_pcie, is_faulty))
      indexes.insert(port.plan->shared_pcie.begin(), port.plan->shared_pcie.end());
  }
  std::vector<const SharedPcie*> links;
  for (const int index : indexes) {
    const SharedPcie& shared = fabric.shared_pcie()[index];
    if (IsOverfilled(fabric, shared)) links.push_back(&shared);
  }
  return links;
}

Observation NarrowSlotDefect(const Fabric& fabric, const HostView& host,
                             const std::vector<const SharedPcie*>& links) {
  Observation defect{.parts = {host.part()}};
  std::set<std::string> entries;
  for (const SharedPcie* shared : links) {
    KeepWorst({{Quantity::kPcieRate, PcieBps(shared->link) / 1e9}}, defect.measures);
    const std::string rails = absl::StrJoin(RailsSharing(fabric, *shared), ", ");
    if (!entries.insert(absl::StrCat("{rails: [", rails, "]}")).second) continue;
    defect.evidence.push_back(absl::StrCat("rails ", rails, " share the ",
                                           PcieLinkText(shared->link), " link below ",
                                           shared->link.address(), ", which carries ",
                                           FormatRate(PcieBps(shared->link)), " before overhead"));
  }
  defect.problem =
      absl::StrCat("a PCIe slot cannot carry ", links.front()->ports.size() == 2 ? "both" : "all",
                   " of its ports at once");
  defect.action = absl::StrCat(
      "No cable is at fault. Use a faster slot, or a card for each port. If the server is built "
      "that way, add `shared_pcie: [",
      absl::StrJoin(entries, ", "), "]` to `expect`.");
  return defect;
}

void PassUnlessTreeIsUnread(const Inventory& inventory, const HostView& host, Sheet& sheet) {
  if (IsSkipped(inventory.fabric.spec(), "pcie.link")) return sheet.NotApplicable(host.part());
  bool any = false;
  for (const PortView& port : host.ports) {
    if (sheet.NoteIfUnread(host.part(), port.facts->unknowns(),
                           {"pcie", "bridges", "width", "speed_gts"}))
      return;
    any |= port.facts->has_pcie();
  }
  if (!any) return sheet.NotApplicable(host.part());
  sheet.Pass(host.part());
}

}  // namespace

bool IsOverfilled(const Fabric& fabric, const SharedPcie& shared) {
  double total_bps = 0;
  for (const PortId port : shared.ports)
    total_bps += shared.weights.at(port) * fabric.port(port).rate_bps;
  return total_bps > kBestPcieShare * PcieBps(shared.link);
}

// A link that jobs' traffic does not cross is no defect: servers are built so.
void CheckSharedPcie(const Inventory& inventory, Sheet& sheet) {
  const Fabric& fabric = inventory.fabric;
  std::map<std::string, std::vector<HostId>> accepted;  // By the words that say why.
  // A host that has lost a GPU is built as its like are, and `gpu.count` tells of it.
  std::set<std::pair<std::string, std::string>> beside_gpus;
  const auto layout = [](const HostView& host, const SharedPcie& shared) {
    return std::pair(host.facts->model(), shared.link.address());
  };
  for (const HostView& host : inventory.hosts) {
    for (const SharedPcie* shared : OverfilledLinksOf(fabric, host)) {
      if (shared->gpus_bypass && host.facts->has_model()) beside_gpus.insert(layout(host, *shared));
    }
  }
  for (const HostView& host : inventory.hosts) {
    const auto is_bypassed = [&](const SharedPcie* shared) {
      return shared->gpus_bypass || beside_gpus.contains(layout(host, *shared));
    };
    std::vector<const SharedPcie*> links = OverfilledLinksOf(fabric, host);
    const bool shares = !links.empty();
    const bool bypassed = std::ranges::all_of(links, is_bypassed);
    // A GB10 has two x4 links for its two ports, and no slot to change.
    const bool built_so = LacksGpuDirectByDesign(*host.facts);
    std::erase_if(links, [&](const SharedPcie* shared) {
      return built_so || is_bypassed(shared) ||
             IsExpectedToShare(inventory.expect(), RailsSharing(fabric, *shared));
    });
    if (!links.empty()) {
      sheet.Fail(NarrowSlotDefect(fabric, host, links));
      continue;
    }
    const char* why = built_so   ? ", as on every GB10"
                      : bypassed ? " from host memory; GPU traffic does not cross it"
                                 : ", as `expect.shared_pcie` allows";
    if (shares) accepted[why].push_back(host.id);
    PassUnlessTreeIsUnread(inventory, host, sheet);
  }
  for (const auto& [why, hosts] : accepted) {
    sheet.Note(
        absl::StrCat("On ", HostList(fabric, hosts),
                     ", rails share a PCIe link that cannot carry them all at once", why,
                     ". Ports are tested one at a time, and workloads against that link's rate."));
  }
}

}  // namespace railcheck
