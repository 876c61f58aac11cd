// What ACS should be depends on how the NIC reaches its GPU.

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "controller/checks/gpu_hardware.h"
#include "controller/checks/pcie.h"

namespace railcheck {
namespace {

// Source validation, request and completion redirect, and upstream forwarding.
constexpr uint32_t kAcsIsolation = 0x1d;
constexpr uint32_t kAcsDirectTranslated = 0x40;
// For Data Direct: the switch's ports to the DMA function and to the GPU, and the root port.
constexpr uint32_t kAcsOfDmaPort = 0x19;
constexpr uint32_t kAcsOfGpuPort = 0x15;
constexpr uint32_t kAcsOfRootPort = 0x1c;

using AcsValues = std::map<std::string, uint32_t>;  // By bridge.

std::string SetpciCommands(const AcsValues& values) {
  return absl::StrJoin(values, "; ", [](std::string* out, const auto& value) {
    absl::StrAppendFormat(out, "setpci -s %s ECAP_ACS+0x6.w=%04x", value.first, value.second);
  });
}

std::optional<Observation> DataDirectAcsDefect(const PortView& port, const v1::Gpu& gpu) {
  const v1::PciDevice& function = port.facts->dma_function();
  const int turn = TurningBridge(function, gpu);
  AcsValues wrong;
  std::vector<std::string> evidence;
  const auto want = [&](const v1::PciDevice& bridge, uint32_t value) {
    if (!bridge.has_acs_control() || (bridge.acs_control() & kAcsIsolation) == value) return;
    wrong[bridge.address()] = value;
    evidence.push_back(absl::StrFormat("ACS control at %s is 0x%02x, and should be 0x%02x",
                                       bridge.address(), bridge.acs_control(), value));
  };
  if (turn > 0) want(function.bridges(turn - 1), kAcsOfDmaPort);
  for (int i = 1; i < gpu.pcie().bridges_size(); ++i) {
    if (gpu.pcie().bridges(i).address() == function.bridges(turn).address())
      want(gpu.pcie().bridges(i - 1), kAcsOfGpuPort);
  }
  want(function.bridges(function.bridges_size() - 1), kAcsOfRootPort);
  if (wrong.empty()) return std::nullopt;
  return Observation{
      {port.part()},
      "PCIe ACS is not set as Data Direct needs",
      absl::StrCat("Run `", SetpciCommands(wrong),
                   "`. The kernel forms its IOMMU groups at boot, so give it the same values "
                   "there: `rdma_topo write-grub-acs` does."),
      std::move(evidence)};
}

std::optional<Observation> RedirectionDefect(const PortView& port) {
  const v1::PciDevice& nic = port.facts->pcie();
  AcsValues off;
  AcsValues for_guests;
  bool passes_translated = true;
  for (const v1::Gpu& gpu : port.host->gpus()) {
    const int turn = TurningBridge(nic, gpu);
    if (turn == kNone) continue;
    for (int i = 0; i < turn; ++i) {
      const v1::PciDevice& bridge = nic.bridges(i);
      if (!bridge.acs_redirect()) continue;
      off[bridge.address()] = 0;
      for_guests[bridge.address()] = kAcsIsolation | kAcsDirectTranslated;
      passes_translated &= (bridge.acs_control() & kAcsDirectTranslated) != 0;
    }
    for (const std::string& address : gpu.bridges()) {
      if (address == nic.bridges(turn).address()) break;
      if (std::ranges::count(gpu.acs_redirects(), address) > 0) off[address] = 0;
    }
  }
  // On a host of virtual machines, a NIC with ATS goes straight to the GPU past the redirects.
  passes_translated &= !for_guests.empty();
  if (off.empty() || (passes_translated && (nic.ats_enabled() || !nic.has_ats_enabled())))
    return std::nullopt;
  Observation defect{
      {port.part()},
      "PCIe ACS sends traffic between the NIC and its GPU through the CPU",
      absl::StrCat("Turn ACS off in the BIOS, or run `", SetpciCommands(off), "` at each boot."),
      {absl::StrCat("ACS redirects at ",
                    absl::StrJoin(off, ", ", [](std::string* out, const auto& value) {
                      out->append(value.first);
                    }))}};
  if (passes_translated)
    defect.evidence.emplace_back("translated requests pass, but ATS is off on the NIC");
  if (for_guests.empty()) return defect;
  absl::StrAppend(
      &defect.action,
      " If virtual machines need ACS, turn ATS on instead (for a ConnectX, `mlxconfig -d ",
      nic.address(), " set ATS_ENABLED=1`, and reboot), and run `", SetpciCommands(for_guests),
      "`.");
  return defect;
}

void JudgeAcs(const PortView& port, Sheet& sheet) {
  const v1::PortFacts& facts = *port.facts;
  if (!port.host->gpus().empty() &&
      sheet.NoteIfUnread(port.part(), facts.unknowns(), {"bridges", "dma_function"}))
    return;
  const std::vector<const v1::Gpu*> gpus = GpusBeside(GpuSideOf(facts), *port.host);
  if (gpus.empty()) return sheet.MissingGpuPath(port);
  std::optional<Observation> defect = facts.dma_function().bridges().empty()
                                          ? RedirectionDefect(port)
                                          : DataDirectAcsDefect(port, *gpus.front());
  if (defect) {
    sheet.Fail(*std::move(defect));
  } else if (!sheet.NoteIfUnread(port.part(), facts.unknowns(), {"acs_redirect", "ats_enabled"}) &&
             !sheet.NoteIfUnread(port.part(), port.host->unknowns(), {"acs_redirects", "gpus"})) {
    sheet.Pass(port.part());
  }
}

}  // namespace

void CheckAcs(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) {
    if (LacksGpuDirectByDesign(*port->host)) {
      sheet.NotApplicable(port->part());
    } else {
      JudgeAcs(*port, sheet);
    }
  }
}

}  // namespace railcheck
