#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/checks/check.h"

namespace railcheck {
namespace {

constexpr double kPayloadShare = 0.9;  // What PCIe's own packets leave, at best.
constexpr double kFullRate = 0.9;
constexpr int64_t kCorrectedErrorsAllowed = 10;  // In one run.

constexpr std::initializer_list<const char*> kLinkFacts = {"width", "speed_gts", "max_width",
                                                           "max_speed_gts"};

constexpr std::initializer_list<const char*> kAerFacts = {"aer_correctable", "aer_uncorrectable"};

constexpr char kReseat[] =
    "Power the host off, and reseat the NIC and its riser. If the link still trains low, check the "
    "slot's speed and bifurcation in the BIOS.";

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
    if (!sheet.NoteIfUnread(port.part(), port.facts->unknowns(), kLinkFacts))
      sheet.Pass(port.part());
    return;
  }
  const v1::PciDevice& culprit = too_slow ? *narrowest : nic;
  // A NIC with two PCIe links shows only one of them, and its probes then prove the other.
  const bool reached_rate = port.figures->BestBothWays() >= kFullRate * port.plan->rate_bps;
  Observation defect{.parts = {port.part()},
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
  if (!defect.fails) sheet.NoteIfUnread(port.part(), port.facts->unknowns(), kLinkFacts);
  sheet.Fail(std::move(defect));
}

void Link(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) {
    if (IsKnown(port->facts->pcie())) {
      JudgeLink(inventory.expect(), *port, sheet);
    } else if (!port->facts->has_pcie()) {
      sheet.Missing(port->part(), port->facts->unknowns(), {"pcie", "width", "speed_gts"});
    } else if (!sheet.NoteIfUnread(port->part(), port->facts->unknowns(),
                                   {"pcie", "width", "speed_gts"})) {
      sheet.Unknown(port->part(), "the NIC gives no PCIe speed or width");
    }
  }
}

// The redirecting bridges between the NIC and the GPUs on its switch, or nothing if it has none.
std::optional<std::set<std::string>> Redirections(const PortView& port) {
  std::optional<std::set<std::string>> found;
  const auto& bridges = port.facts->pcie().bridges();
  for (const v1::Gpu& gpu : port.host->gpus()) {
    const auto shared = std::find_first_of(
        bridges.begin(), bridges.end(), gpu.bridges().begin(), gpu.bridges().end(),
        [](const v1::PciDevice& bridge, const std::string& address) {
          return bridge.address() == address;
        });
    if (shared == bridges.end()) continue;
    if (!found) found.emplace();
    for (auto bridge = bridges.begin(); bridge != shared; ++bridge) {
      if (bridge->acs_redirect()) found->insert(bridge->address());
    }
    for (auto bridge = gpu.bridges().begin(); *bridge != shared->address(); ++bridge) {
      if (std::ranges::count(gpu.acs_redirects(), *bridge) > 0) found->insert(*bridge);
    }
  }
  return found;
}

void Acs(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) {
    const std::optional<std::set<std::string>> redirections = Redirections(*port);
    if (!redirections) {
      sheet.MissingGpuPath(*port);
    } else if (!redirections->empty()) {
      const std::string commands =
          absl::StrJoin(*redirections, "; ", [](std::string* out, const std::string& address) {
            absl::StrAppend(out, "setpci -s ", address, " ECAP_ACS+0x6.w=0000");
          });
      sheet.Fail({{port->part()},
                  "PCIe ACS sends traffic between the NIC and its GPU through the CPU",
                  absl::StrCat("Turn ACS off in the BIOS, or run `", commands,
                               "` at each boot. If virtual machines or the server's maker need it, "
                               "skip `pcie.acs`."),
                  {absl::StrCat("ACS redirects at ", absl::StrJoin(*redirections, ", "))}});
    } else if (!sheet.NoteIfUnread(port->part(), port->facts->unknowns(), {"acs_redirect"}) &&
               !sheet.NoteIfUnread(port->part(), port->host->unknowns(),
                                   {"acs_redirects", "gpus"})) {
      sheet.Pass(port->part());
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
  add(facts.pcie());
  std::ranges::for_each(facts.pcie().bridges(), add);
  return counts;
}

void JudgeAer(const PortView& port, Sheet& sheet) {
  constexpr char kAction[] =
      "`dmesg | grep AER` names the device. Reseat it and its riser, and replace them if errors go "
      "on.";
  const AerCounts before = CountAer(*port.facts);
  if (!before.known)
    return sheet.Missing(port.part(), port.facts->unknowns(), {"pcie", "aer_uncorrectable"});
  const AerCounts after = port.after == nullptr ? AerCounts() : CountAer(*port.after);
  const auto defect = [&](int64_t count, const char* noun, const char* when) {
    return Observation{
        {port.part()}, absl::StrCat("its PCIe path had ", Count(count, noun), when), kAction};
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
          {"pcie.acs", "pcie_acs", Check::kSetting, Acs, {"gpu_path"}}};
}

}  // namespace railcheck
