// The GPUs' own PCIe links and errors. What lies above a NIC too is left to that NIC's checks.

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/checks/gpu_hardware.h"
#include "controller/checks/pcie.h"
#include "controller/model/skipped_checks.h"

namespace railcheck {
namespace {

// Those who skip the NICs' check cannot read the GPUs' facts either. Older agents have none.
bool HasGpuPcieToJudge(const Inventory& inventory, const HostView& host, const char* of_nics) {
  return !IsSkipped(inventory.fabric.spec(), of_nics) && !LacksGpuDirectByDesign(*host.facts) &&
         std::ranges::any_of(host.facts->gpus(), [](const v1::Gpu& gpu) { return gpu.has_pcie(); });
}

std::set<std::string> BridgesAboveNics(const HostView& host) {
  std::set<std::string> addresses;
  for (const PortView& port : host.ports) {
    for (const v1::PciDevice* function : {&port.facts->pcie(), &port.facts->dma_function()}) {
      for (const v1::PciDevice& bridge : function->bridges()) addresses.insert(bridge.address());
    }
  }
  return addresses;
}

// Null if it was not read at the end of the run.
const v1::Gpu* GpuAtEnd(const HostView& host, const v1::Gpu& gpu) {
  if (host.after == nullptr) return nullptr;
  for (const v1::Gpu& later : host.after->gpus()) {
    if (later.pci_address() == gpu.pci_address()) return &later;
  }
  return nullptr;
}

// What the probes from a GPU's memory showed.
struct GpuLoad {
  bool reached_rate = false;
  PortId fell_short = kNone;
};

GpuLoad GpuLoadOf(const HostView& host, const v1::Gpu& gpu) {
  GpuLoad load;
  for (const PortView& port : host.ports) {
    const double bps = std::min(port.figures->gpu_send_bps, port.figures->gpu_receive_bps);
    if (bps == 0 || std::ranges::count(GpusBeside(GpuSideOf(*port.facts), *host.facts), &gpu) == 0)
      continue;
    const double wanted = kReachedShareOfRate * port.plan->rate_bps;
    if (bps >= wanted) {
      load.reached_rate = true;
    } else if (port.figures->BestBothWays() >= wanted) {  // Otherwise the port itself is slow.
      load.fell_short = port.id;
    }
  }
  return load;
}

// The GPU's own, and those from a Data Direct function up to where it meets the GPU.
std::vector<v1::PciDevice> LinksToGpu(const HostView& host, const v1::Gpu& gpu) {
  const std::set<std::string> of_nics = BridgesAboveNics(host);
  std::vector<v1::PciDevice> links = PcieLinksAbove(gpu.pcie());
  std::erase_if(links, [&](const v1::PciDevice& link) { return of_nics.contains(link.address()); });
  for (const PortView& port : host.ports) {
    if (TurningBridge(port.facts->dma_function(), gpu) == kNone) continue;
    for (const v1::PciDevice& link : PcieLinksAbove(port.facts->dma_function())) {
      if (std::ranges::count(gpu.bridges(), link.address()) == 0) links.push_back(link);
    }
  }
  return links;
}

// An idle GPU slows its link down. So a low speed, as it was read at the end of the run, only
// explains probes that fell short: their finding stands until such probes pass.
std::optional<Observation> GpuLinkDefect(const HostView& host, const v1::Gpu& gpu) {
  const auto defect = [&](const Part& part, const v1::PciDevice& link, bool fails) {
    return WithMeasure(
        {{part},
         absl::StrCat("the PCIe link of GPU ", gpu.pci_address(), " is ", PcieLinkText(link)),
         "Power the host off, and reseat the GPU or its baseboard. If the link still trains "
         "low, check the slot's speed in the BIOS.",
         {absl::StrCat("it is the link below ", link.address())},
         fails},
        Quantity::kGpuPcieLanes, link.width());
  };
  const GpuLoad load = GpuLoadOf(host, gpu);
  for (v1::PciDevice& link : LinksToGpu(host, gpu)) {
    link.clear_max_speed_gts();
    if (HasTrainedLow(link))
      return defect(host.part(), link, !load.reached_rate || load.fell_short != kNone);
  }
  const v1::Gpu* later = GpuAtEnd(host, gpu);
  if (load.fell_short == kNone || later == nullptr) return std::nullopt;
  for (const v1::PciDevice& link : LinksToGpu(host, *later)) {
    if (HasTrainedLow(link)) return defect(Part::Port(load.fell_short), link, /*fails=*/false);
  }
  return std::nullopt;
}

// Corrected, and uncorrectable.
std::pair<int64_t, int64_t> GpuErrors(const v1::Gpu& gpu, const std::set<std::string>& of_nics) {
  std::pair<int64_t, int64_t> errors(gpu.pcie().aer_correctable(), gpu.pcie().aer_uncorrectable());
  for (const v1::PciDevice& bridge : gpu.pcie().bridges()) {
    if (of_nics.contains(bridge.address())) continue;
    errors.first += bridge.aer_correctable();
    errors.second += bridge.aer_uncorrectable();
  }
  return errors;
}

// Returns whether it passed.
bool JudgeGpuAer(const HostView& host, const v1::Gpu& gpu, Sheet& sheet) {
  const std::initializer_list<const char*> facts = {"aer_correctable", "aer_uncorrectable"};
  if (sheet.NoteIfUnread(host.part(), gpu.unknowns(), facts)) return false;
  const v1::Gpu* later = GpuAtEnd(host, gpu);
  if (later == nullptr || FindUnknown(later->unknowns(), facts) != nullptr) {
    sheet.NotReread(host.part());
    return false;
  }
  const std::set<std::string> of_nics = BridgesAboveNics(host);
  const auto [corrected, uncorrected] = GpuErrors(gpu, of_nics);
  const auto [corrected_after, uncorrected_after] = GpuErrors(*later, of_nics);
  const auto defect = [&](int64_t count, const char* noun, const char* when) {
    return WithMeasure({{host.part()},
                        absl::StrCat("the PCIe link of GPU ", gpu.pci_address(), " had ",
                                     Count(count, noun), when),
                        kFindAerSource},
                       Quantity::kPcieErrors, PerHour(count, host.seconds));
  };
  if (uncorrected_after > uncorrected) {
    sheet.Fail(defect(uncorrected_after - uncorrected, "uncorrectable error", " during the run"));
  } else if (uncorrected_after < uncorrected || corrected_after < corrected) {
    sheet.WasReset(host.part());
  } else if (corrected_after > corrected + kCorrectedErrorsAllowed) {
    sheet.Warn(defect(corrected_after - corrected, "corrected error", " during the run"));
  } else if (uncorrected > 0) {
    sheet.Warn(defect(uncorrected, "uncorrectable error", " since the host booted"));
  } else {
    return true;
  }
  return false;
}

bool JudgeGpuLink(const HostView& host, const v1::Gpu& gpu, Sheet& sheet) {
  std::optional<Observation> defect = GpuLinkDefect(host, gpu);
  const bool unread = !(defect && defect->fails) &&
                      sheet.NoteIfUnread(host.part(), gpu.unknowns(),
                                         {"bridges", "width", "max_width", "speed_gts"});
  if (defect) {
    sheet.Fail(*std::move(defect));
    return false;
  }
  if (unread) return false;
  if (GpuLoadOf(host, gpu).reached_rate ||
      std::ranges::none_of(LinksToGpu(host, gpu), HasTrainedLow))
    return true;
  sheet.CannotShow(
      host.part(),
      "an idle GPU slows its PCIe link, and no probe from its memory has shown the link's speed");
  return false;
}

void JudgeEachGpu(const Inventory& inventory, const char* of_nics,
                  bool (*judge)(const HostView&, const v1::Gpu&, Sheet&), Sheet& sheet) {
  for (const HostView& host : inventory.hosts) {
    if (!HasGpuPcieToJudge(inventory, host, of_nics)) {
      sheet.NotApplicable(host.part());
      continue;
    }
    bool passed = true;
    for (const v1::Gpu& gpu : host.facts->gpus()) passed &= judge(host, gpu, sheet);
    if (passed && !sheet.NoteIfUnread(host.part(), host.facts->unknowns(), {"gpus"}))
      sheet.Pass(host.part());
  }
}

}  // namespace

void CheckGpuLinks(const Inventory& inventory, Sheet& sheet) {
  JudgeEachGpu(inventory, "pcie.link", JudgeGpuLink, sheet);
}

void CheckGpuAer(const Inventory& inventory, Sheet& sheet) {
  JudgeEachGpu(inventory, "pcie.aer", JudgeGpuAer, sheet);
}

}  // namespace railcheck
