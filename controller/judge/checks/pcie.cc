#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/judge/checks/check.h"

namespace railcheck {
namespace {

constexpr double kPayloadShare = 0.9;  // What PCIe's own packets leave, at best.
constexpr double kFullRate = 0.9;
constexpr int64_t kCorrectedErrorsAllowed = 10;  // In one run.

constexpr char kReseat[] =
    "Power the host off, and reseat the NIC and its riser. If the link still trains low, check the "
    "slot's speed and bifurcation in the BIOS.";

std::vector<const v1::PciDevice*> ChainOf(const v1::PciDevice& nic) {
  std::vector<const v1::PciDevice*> chain = {&nic};
  for (const v1::PciDevice& bridge : nic.bridges()) chain.push_back(&bridge);
  return chain;
}

int Generation(double gts) {
  return gts < 5 ? 1 : gts < 8 ? 2 : static_cast<int>(std::lround(std::log2(gts)));
}

bool IsKnown(const v1::PciDevice& device) { return device.width() > 0 && device.speed_gts() > 0; }

double Capacity(const v1::PciDevice& device) {
  const int generation = Generation(device.speed_gts());
  const double coding = generation <= 2 ? 0.8 : generation <= 5 ? 128.0 / 130 : 242.0 / 256;
  return device.speed_gts() * 1e9 * device.width() * coding;
}

// "x8 of x16", "Gen4 of Gen5", or "Gen4 x16" where it can do no more.
std::string LinkText(const v1::PciDevice& device) {
  std::vector<std::string> losses;
  if (device.width() < device.max_width())
    losses.push_back(absl::StrCat("x", device.width(), " of x", device.max_width()));
  if (device.speed_gts() < device.max_speed_gts())
    losses.push_back(absl::StrCat("Gen", Generation(device.speed_gts()), " of Gen",
                                  Generation(device.max_speed_gts())));
  return losses.empty() ? absl::StrCat("Gen", Generation(device.speed_gts()), " x", device.width())
                        : absl::StrJoin(losses, " and ");
}

// Whether the NIC's link trained below what both its ends can do.
bool IsDegraded(const v1::PciDevice& nic) {
  const v1::PciDevice& slot = nic.bridges().empty() ? nic : nic.bridges(0);
  return nic.width() < std::min(nic.max_width(), slot.max_width()) ||
         nic.speed_gts() < std::min(nic.max_speed_gts(), slot.max_speed_gts());
}

void JudgeLink(const v1::Expectations& expect, const PortView& port, Sheet& sheet) {
  const v1::PciDevice& nic = port.facts->pcie();
  const v1::PciDevice* narrowest = &nic;
  for (const v1::PciDevice& bridge : nic.bridges()) {
    if (IsKnown(bridge) && Capacity(bridge) < Capacity(*narrowest)) narrowest = &bridge;
  }
  const bool too_slow = kPayloadShare * Capacity(*narrowest) < port.plan->rate_bps;
  const bool unexpected = nic.width() < expect.pcie_width() ||
                          Generation(nic.speed_gts()) < static_cast<int>(expect.pcie_generation());
  if (!too_slow && !unexpected && !IsDegraded(nic)) {
    if (FindUnknown(port.facts->unknowns(), {"width", "speed_gts", "bridges"}) == nullptr)
      return sheet.Pass(port.part());
    return sheet.Missing(port.part(), port.facts->unknowns(), {"width", "speed_gts", "bridges"});
  }
  const v1::PciDevice& culprit = too_slow ? *narrowest : nic;
  // A NIC with two PCIe links shows only one of them, and its probes then prove the other.
  const bool reached_rate = port.figures->BestBothWays() >= kFullRate * port.plan->rate_bps;
  Defect defect{.parts = {port.part()},
                .problem = absl::StrCat(
                    &culprit == &nic ? "its PCIe link is " : "a PCIe link above its NIC is ",
                    LinkText(culprit)),
                .action = kReseat,
                .evidence = {absl::StrCat(
                    "the link of ", culprit.address(), " carries ", FormatRate(Capacity(culprit)),
                    " before overhead, for a port of ", FormatRate(port.plan->rate_bps))},
                .fails = unexpected || (too_slow && !reached_rate)};
  if (unexpected)
    defect.evidence.emplace_back(
        "that is less than `expect.pcie_width` or `expect.pcie_generation`");
  sheet.Fail(std::move(defect));
}

void Link(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) {
    if (IsKnown(port->facts->pcie())) {
      JudgeLink(inventory.expect(), *port, sheet);
    } else if (port->facts->has_pcie() &&
               FindUnknown(port->facts->unknowns(), {"pcie", "width", "speed_gts"}) == nullptr) {
      sheet.Unknown(port->part(), "the NIC gives no PCIe speed or width");
    } else {
      sheet.Missing(port->part(), port->facts->unknowns(), {"pcie", "width", "speed_gts"});
    }
  }
}

// Only a switch's ports matter: at the root port, traffic is at the root complex anyway.
void Acs(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) {
    const auto& bridges = port->facts->pcie().bridges();
    const auto last = bridges.empty() ? bridges.end() : bridges.end() - 1;
    const auto redirecting = std::find_if(
        bridges.begin(), last, [](const v1::PciDevice& bridge) { return bridge.acs_redirect(); });
    const bool no_gpus =
        port->host->gpus().empty() && FindUnknown(port->host->unknowns(), {"gpus"}) == nullptr;
    if (no_gpus || (bridges.begin() == last && port->facts->has_pcie())) {
      sheet.NotApplicable(port->part());
    } else if (redirecting != last) {
      sheet.Fail(
          {{port->part()},
           "PCIe ACS sends traffic between the NIC and its GPU through the CPU",
           absl::StrCat(
               "Turn ACS off in the BIOS, or run `setpci -s ", redirecting->address(),
               " ECAP_ACS+0x6.w=0000` at each boot. If virtual machines need it, skip `pcie.acs`."),
           {absl::StrCat("ACS redirects at ", redirecting->address())}});
    } else if (port->facts->has_pcie() &&
               FindUnknown(port->facts->unknowns(), {"acs_redirect"}) == nullptr) {
      sheet.Pass(port->part());
    } else {
      sheet.Missing(port->part(), port->facts->unknowns(), {"pcie", "acs_redirect"});
    }
  }
}

struct AerCounts {
  bool known = false;
  int64_t corrected = 0;
  int64_t uncorrected = 0;
};

AerCounts CountAer(const v1::PortFacts& facts) {
  AerCounts counts;
  for (const v1::PciDevice* device : ChainOf(facts.pcie())) {
    counts.known |= device->has_aer_uncorrectable();
    counts.corrected += device->aer_correctable();
    counts.uncorrected += device->aer_uncorrectable();
  }
  return counts;
}

void Aer(const Inventory& inventory, Sheet& sheet) {
  constexpr char kAction[] =
      "`dmesg | grep AER` names the device. Reseat it and its riser, and replace them if errors go "
      "on.";
  for (const PortView* port : inventory.ports) {
    const AerCounts before = CountAer(*port->facts);
    const AerCounts after = port->after == nullptr ? before : CountAer(*port->after);
    const auto defect = [&](int64_t count, const char* noun, const char* when) {
      return Defect{
          {port->part()}, absl::StrCat("its PCIe path had ", Count(count, noun), when), kAction};
    };
    if (!before.known) {
      sheet.Missing(port->part(), port->facts->unknowns(), {"pcie", "aer_uncorrectable"});
    } else if (after.uncorrected > before.uncorrected) {
      sheet.Fail(
          defect(after.uncorrected - before.uncorrected, "uncorrectable error", " during the run"));
    } else if (after.corrected > before.corrected + kCorrectedErrorsAllowed) {
      sheet.Warn(defect(after.corrected - before.corrected, "corrected error", " during the run"));
    } else if (before.uncorrected > 0) {
      sheet.Warn(defect(before.uncorrected, "uncorrectable error", " since the host booted"));
    } else if (port->after == nullptr) {
      sheet.NotReread(port->part());
    } else {
      sheet.Pass(port->part());
    }
  }
}

}  // namespace

std::vector<Check> PcieChecks() {
  return {{"pcie.aer",
           "pcie_errors",
           Check::kHardware,
           Aer,
           {"low_bandwidth", "corruption", "completion_error"}},
          {"pcie.link",
           "pcie_link",
           Check::kHardware,
           Link,
           {"low_bandwidth", "discards", "pcie_errors"}},
          {"pcie.acs", "pcie_acs", Check::kSetting, Acs}};
}

}  // namespace railcheck
