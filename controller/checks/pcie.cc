#include "controller/checks/pcie.h"

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/checks/check.h"
#include "controller/model/finding.h"

namespace railcheck {
namespace {

constexpr std::initializer_list<const char*> kLinkFacts = {"width", "speed_gts", "max_width",
                                                           "max_speed_gts", "bridges"};

constexpr std::initializer_list<const char*> kAerFacts = {"aer_correctable", "aer_uncorrectable"};

constexpr char kReseat[] =
    "Power the host off, and reseat the NIC and its riser. If the link still trains low, check the "
    "slot's speed and bifurcation in the BIOS.";

// Whether the NIC's link trained below what both its ends can do.
bool IsDegraded(const v1::PciDevice& nic) {
  const v1::PciDevice& slot = nic.bridges().empty() ? nic : nic.bridges(0);
  return nic.width() < std::min(nic.max_width(), slot.max_width()) ||
         nic.speed_gts() < std::min(nic.max_speed_gts(), slot.max_speed_gts());
}

// With Socket Direct, each of the port's functions has an equal share of its rate and lanes.
std::optional<Observation> PcieLinkDefect(const v1::Expectations& expect, const PortView& port,
                                          const v1::PciDevice& nic) {
  const uint32_t functions = 1 + port.facts->other_functions_size();
  const v1::PciDevice& narrowest = NarrowestLink(nic);
  const bool too_slow = kBestPcieShare * PcieBps(narrowest) < port.plan->rate_bps / functions;
  const bool unexpected =
      nic.width() * functions < expect.pcie_width() ||
      PcieGeneration(nic.speed_gts()) < static_cast<int>(expect.pcie_generation());
  if (!too_slow && !unexpected && !IsDegraded(nic)) return std::nullopt;
  const v1::PciDevice& culprit = too_slow ? narrowest : nic;
  // A NIC with two PCIe links may show only one of them, and its probes then prove the other.
  const bool reached_rate =
      port.figures->BestBothWays() >= kReachedShareOfRate * port.plan->rate_bps;
  Observation defect{
      .parts = {port.part()},
      .problem =
          absl::StrCat(&culprit == &nic ? "its PCIe link is " : "a PCIe link above its NIC is ",
                       PcieLinkText(culprit)),
      .action = kReseat,
      .evidence = {absl::StrCat("the link of ", culprit.address(), " carries ",
                                FormatRate(PcieBps(culprit)), " before overhead, for ",
                                functions > 1 ? "half of " : "", "a port of ",
                                FormatRate(port.plan->rate_bps))},
      .fails = unexpected || (too_slow && !reached_rate),
      .measures = {{Quantity::kPcieRate, PcieBps(narrowest) / 1e9}}};
  if (unexpected)
    defect.evidence.emplace_back(
        "that is less than `expect.pcie_width` or `expect.pcie_generation`");
  return defect;
}

void JudgeLink(const v1::Expectations& expect, const PortView& port, Sheet& sheet) {
  std::optional<Observation> worst;
  for (const v1::PciDevice* nic : PciFunctionsOf(*port.facts)) {
    if (!HasKnownLink(*nic)) continue;
    std::optional<Observation> defect = PcieLinkDefect(expect, port, *nic);
    if (defect && (!worst || (defect->fails && !worst->fails))) worst = std::move(defect);
  }
  const bool unread = !(worst && worst->fails) &&
                      sheet.NoteIfUnread(port.part(), port.facts->unknowns(), kLinkFacts);
  if (worst) return sheet.Fail(*std::move(worst));
  if (!unread) sheet.Pass(port.part());
}

// A link that has trained too low for its ports together may still carry each alone. Returns the
// ports of those links.
std::set<PortId> JudgeStarvedPorts(const Fabric& fabric, Sheet& sheet) {
  std::set<PortId> starved;
  for (const SharedPcie& shared : fabric.shared_pcie()) {
    if (!HasTrainedLow(shared.link) || !IsOverfilled(fabric, shared) ||
        starved.contains(shared.ports.front()))
      continue;
    Observation defect{
        .problem = absl::StrCat("the PCIe link that they share is ", PcieLinkText(shared.link)),
        .action = kReseat,
        .evidence = {absl::StrCat("the link below ", shared.link.address(), " carries ",
                                  FormatRate(PcieBps(shared.link)), " before overhead")},
        .measures = {{Quantity::kPcieRate, PcieBps(shared.link) / 1e9}}};
    for (const PortId port : shared.ports) defect.parts.push_back(Part::Port(port));
    starved.insert(shared.ports.begin(), shared.ports.end());
    sheet.Fail(std::move(defect));
  }
  return starved;
}

void Link(const Inventory& inventory, Sheet& sheet) {
  const std::set<PortId> starved = JudgeStarvedPorts(inventory.fabric, sheet);
  for (const PortView* port : inventory.ports) {
    if (starved.contains(port->id)) continue;
    if (HasKnownLink(port->facts->pcie())) {
      JudgeLink(inventory.expect(), *port, sheet);
    } else if (!port->facts->has_pcie()) {
      sheet.Missing(port->part(), port->facts->unknowns(), {"pcie", "width", "speed_gts"});
    } else if (!sheet.NoteIfUnread(port->part(), port->facts->unknowns(),
                                   {"pcie", "width", "speed_gts"})) {
      sheet.Unknown(port->part(), "the NIC gives no PCIe speed or width");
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
  const auto add = [&](const v1::PciDevice& device) {
    counts.known |= device.has_aer_uncorrectable();
    counts.corrected += device.aer_correctable();
    counts.uncorrected += device.aer_uncorrectable();
  };
  for (const v1::PciDevice* function : PciFunctionsOf(facts)) {
    add(*function);
    std::ranges::for_each(function->bridges(), add);
  }
  add(facts.dma_function());
  std::ranges::for_each(facts.dma_function().bridges(), add);
  return counts;
}

void JudgeAer(const PortView& port, Sheet& sheet) {
  const AerCounts before = CountAer(*port.facts);
  if (!before.known)
    return sheet.Missing(port.part(), port.facts->unknowns(), {"pcie", "aer_uncorrectable"});
  const AerCounts after = port.after == nullptr ? AerCounts() : CountAer(*port.after);
  const auto defect = [&](int64_t count, const char* noun, const char* when) {
    return WithMeasure({{port.part()},
                        absl::StrCat("its PCIe path had ", Count(count, noun), when),
                        kFindAerSource},
                       Quantity::kPcieErrors, PerHour(count, port.seconds));
  };
  if (after.uncorrected > before.uncorrected) {
    return sheet.Fail(
        defect(after.uncorrected - before.uncorrected, "uncorrectable error", " during the run"));
  }
  const bool noisy = after.corrected > before.corrected + kCorrectedErrorsAllowed;
  if (noisy) {
    sheet.Warn(defect(after.corrected - before.corrected, "corrected error", " during the run"));
  } else if (before.uncorrected > 0) {
    sheet.Warn(defect(before.uncorrected, "uncorrectable error", " since the host booted"));
  }
  if (sheet.NoteIfUnread(port.part(), port.facts->unknowns(), kAerFacts)) return;
  if (port.after == nullptr || !after.known ||
      FindUnknown(port.after->unknowns(), kAerFacts) != nullptr)
    return sheet.NotReread(port.part());
  if (after.uncorrected < before.uncorrected || after.corrected < before.corrected)
    return sheet.WasReset(port.part());
  if (!noisy && before.uncorrected == 0) sheet.Pass(port.part());
}

void Aer(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) JudgeAer(*port, sheet);
}

}  // namespace

const v1::PciDevice& NarrowestLink(const v1::PciDevice& nic) {
  const v1::PciDevice* narrowest = &nic;
  for (const v1::PciDevice& bridge : nic.bridges()) {
    if (HasKnownLink(bridge) && PcieBps(bridge) < PcieBps(*narrowest)) narrowest = &bridge;
  }
  return *narrowest;
}

std::string PcieLinkText(const v1::PciDevice& device) {
  const int generation = PcieGeneration(device.speed_gts());
  std::vector<std::string> losses;
  if (device.width() < device.max_width())
    losses.push_back(absl::StrCat("x", device.width(), " of x", device.max_width()));
  if (device.speed_gts() < device.max_speed_gts())
    losses.push_back(
        absl::StrCat("Gen", generation, " of Gen", PcieGeneration(device.max_speed_gts())));
  return losses.empty() ? absl::StrCat("Gen", generation, " x", device.width())
                        : absl::StrJoin(losses, " and ");
}

std::vector<Check> PcieChecks() {
  return {{"pcie.aer",
           "the NICs' PCIe errors",
           "pcie_errors",
           Check::kHardware,
           Aer,
           {"low_bandwidth", "corruption", "completion_error"}},
          {"pcie.link",
           "the width and speed of the NICs' PCIe links",
           "pcie_link",
           Check::kHardware,
           Link,
           {"low_bandwidth", "discards", "pcie_errors"}},
          {"pcie.shared",
           "NICs that share a PCIe link",
           kSharedPcieFinding,
           Check::kSetting,
           CheckSharedPcie,
           {}},
          {"pcie.acs",
           "PCIe ACS between NICs and GPUs",
           "pcie_acs",
           Check::kSetting,
           CheckAcs,
           {"gpu_path"}}};
}

}  // namespace railcheck
