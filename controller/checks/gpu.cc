#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/checks/check.h"
#include "controller/checks/gpu_hardware.h"
#include "controller/checks/pcie.h"

namespace railcheck {
namespace {

// How near a NIC's nearest GPU is.
enum class Reach : uint8_t { kOtherNode, kSameNode, kSharedGpu, kOwnGpu };

constexpr const char* kProblems[] = {"no GPU is on the NIC's NUMA node",
                                     "no GPU is on the NIC's PCIe switch",
                                     "the NIC's PCIe switch has fewer GPUs than rails"};

bool KnowsItsGpus(const HostView& host) {
  return FindUnknown(host.facts->unknowns(), {"gpus"}) == nullptr;
}

bool ShareASwitch(const PortView& port, const v1::Gpu& gpu) {
  const auto& bridges = GpuSideOf(*port.facts).bridges();
  return std::ranges::any_of(bridges, [&](const v1::PciDevice& bridge) {
    return std::ranges::find(gpu.bridges(), bridge.address()) != gpu.bridges().end();
  });
}

Reach ReachOf(const HostView& host, const PortView& port) {
  Reach reach = Reach::kOtherNode;
  int gpus = 0;
  int rails = 0;
  for (const v1::Gpu& gpu : port.host->gpus()) {
    // A host that gives no node has only one.
    if (!gpu.has_numa_node() || !port.facts->has_numa_node() ||
        gpu.numa_node() == port.facts->numa_node())
      reach = Reach::kSameNode;
    if (!ShareASwitch(port, gpu)) continue;
    ++gpus;
    rails = std::ranges::count_if(host.ports,
                                  [&](const PortView& other) { return ShareASwitch(other, gpu); });
  }
  if (gpus == 0) return reach;
  return gpus < rails ? Reach::kSharedGpu : Reach::kOwnGpu;
}

void Affinity(const Inventory& inventory, Sheet& sheet) {
  Census<Reach> census;
  std::vector<std::pair<const PortView*, Reach>> reaches;
  for (const HostView& host : inventory.hosts) {
    for (const PortView& port : host.ports) {
      if (LacksGpuDirectByDesign(*host.facts)) {
        sheet.NotApplicable(port.part());
      } else if (host.facts->gpus().empty() || !KnowsItsGpus(host) || !port.facts->has_pcie()) {
        sheet.MissingGpuPath(port);
      } else if (!sheet.NoteIfUnread(port.part(), port.facts->unknowns(), {"bridges"})) {
        census.Add(port.Slot(), reaches.emplace_back(&port, ReachOf(host, port)).second);
      }
    }
  }
  for (const auto& [port, reach] : reaches) {
    const auto most = census.Of(port->Slot());
    if (reach < Reach::kOwnGpu && inventory.IsOfUnknownModel(*port->host)) {
      sheet.NoLike(port->part());
    } else if (most && reach < most->value) {
      sheet.Fail(
          {{port->part()},
           absl::StrCat(kProblems[static_cast<int>(reach)], ", unlike on other hosts"),
           "Check that `rails` names the right NIC, and that it is in the slot beside its GPU.",
           {absl::StrCat("the NIC is ", port->facts->pcie().address())}});
    } else if (reach >= Reach::kSharedGpu) {
      sheet.Pass(port->part());
    } else {
      sheet.Warn(
          {{port->part()},
           absl::StrCat(kProblems[static_cast<int>(reach)], ", so their traffic crosses the CPU"),
           "If the server is built that way, skip `gpu.affinity`. Otherwise move the NIC beside "
           "its GPU."});
    }
  }
}

void Number(const Inventory& inventory, Sheet& sheet) {
  const auto like = [&](const HostView& host) {
    return absl::StrCat(host.facts->model(), "/", inventory.fabric.host(host.id).ports.size());
  };
  Census<int> census;
  for (const HostView& host : inventory.hosts) {
    if (KnowsItsGpus(host)) census.Add(like(host), host.facts->gpus_size());
  }
  const bool expected = inventory.expect().has_gpus();
  for (const HostView& host : inventory.hosts) {
    const auto most = census.Of(like(host));
    const int count = host.facts->gpus_size();
    const int right = expected ? static_cast<int>(inventory.expect().gpus())
                      : most   ? most->value
                               : count;
    if (!expected && inventory.IsOfUnknownModel(*host.facts)) {
      sheet.NoLike(host.part());
    } else if (!KnowsItsGpus(host) || (count == 0 && right == 0)) {
      sheet.Missing(host.part(), host.facts->unknowns(), {"gpus"});
    } else if (count < right) {
      sheet.Fail(WithMeasure(
          {{host.part()},
           absl::StrCat("the host has ", Count(count, "GPU"), ", and ",
                        expected ? "`expect.gpus` is " : "like hosts have ", right),
           "Look for a GPU that has fallen off the bus (`lspci`, `dmesg`), and power-cycle "
           "the host."},
          Quantity::kGpus, count));
    } else {
      sheet.Pass(host.part());
    }
  }
}

void Direct(const Inventory& inventory, Sheet& sheet) {
  for (const HostView& host : inventory.hosts) {
    if (LacksGpuDirectByDesign(*host.facts)) {
      sheet.NotApplicable(host.part());
    } else if (!host.facts->gpu_direct().empty()) {
      sheet.Pass(host.part());
    } else if (host.facts->gpus().empty() ||
               FindUnknown(host.facts->unknowns(), {"gpu_direct"}) != nullptr) {
      sheet.Missing(host.part(), host.facts->unknowns(), {"gpus", "gpu_direct"});
    } else {
      sheet.Fail({{host.part()},
                  "GPUDirect is unavailable, so GPU traffic would be copied through host memory",
                  host.facts->gpus(0).vendor() == "NVIDIA"
                      ? "Run `modprobe nvidia-peermem`, or install a GPU driver and rdma-core with "
                        "dma-buf support."
                      : "Install a GPU driver and a NIC driver that both have peer-direct, or a "
                        "kernel and rdma-core with dma-buf support."});
    }
  }
}

}  // namespace

std::vector<Check> GpuChecks() {
  return {{"gpu.affinity",
           "whether each NIC is close to a GPU",
           "gpu_affinity",
           Check::kHardware,
           Affinity,
           {"gpu_path"}},
          {"gpu.count",
           "the number of GPUs",
           "missing_gpu",
           Check::kHardware,
           Number,
           {"gpu_affinity"}},
          {"gpu.aer",
           "the GPUs' PCIe errors",
           "gpu_pcie_errors",
           Check::kHardware,
           CheckGpuAer,
           {"gpu_path"}},
          {"gpu.link",
           "the width and speed of the GPUs' PCIe links",
           "gpu_pcie_link",
           Check::kHardware,
           CheckGpuLinks,
           {"gpu_path"}},
          {"gpu.direct",
           "GPUDirect support",
           "no_gpudirect",
           Check::kSetting,
           Direct,
           {"gpudirect_unavailable"}}};
}

}  // namespace railcheck
