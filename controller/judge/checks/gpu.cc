#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/judge/checks/check.h"

namespace railcheck {
namespace {

// How near a NIC's nearest GPU is.
enum class Reach : uint8_t { kOtherNode, kSameNode, kSameSwitch };

Reach ReachOf(const PortView& port) {
  Reach best = Reach::kOtherNode;
  const auto& bridges = port.facts->pcie().bridges();
  for (const v1::Gpu& gpu : port.host->gpus()) {
    const auto is_above_gpu = [&](const v1::PciDevice& bridge) {
      return std::find(gpu.bridges().begin(), gpu.bridges().end(), bridge.address()) !=
             gpu.bridges().end();
    };
    if (std::any_of(bridges.begin(), bridges.end(), is_above_gpu)) return Reach::kSameSwitch;
    // A host that gives no node has only one.
    if (!gpu.has_numa_node() || !port.facts->has_numa_node() ||
        gpu.numa_node() == port.facts->numa_node())
      best = Reach::kSameNode;
  }
  return best;
}

void Affinity(const Inventory& inventory, Sheet& sheet) {
  const auto applies = [](const PortView& port) {
    return !port.host->gpus().empty() && port.facts->has_pcie();
  };
  Census<Reach> census;
  for (const PortView* port : inventory.ports) {
    if (applies(*port)) census.Add(port->Slot(), ReachOf(*port));
  }
  for (const PortView* port : inventory.ports) {
    if (!applies(*port)) {
      sheet.Missing(port->part(),
                    port->host->gpus().empty() ? port->host->unknowns() : port->facts->unknowns(),
                    {"gpus", "pcie"});
      continue;
    }
    const Reach reach = ReachOf(*port);
    const auto most = census.Of(port->Slot());
    if (reach == Reach::kSameSwitch) {
      sheet.Pass(port->part());
    } else if (reach == Reach::kOtherNode || (most && most->value == Reach::kSameSwitch)) {
      sheet.Fail(
          {{port->part()},
           reach == Reach::kOtherNode ? "no GPU is on the NIC's NUMA node"
                                      : "no GPU is on the NIC's PCIe switch, unlike on other hosts",
           "Check that `rails` names the right NIC, and that it is in the slot beside its GPU.",
           {absl::StrCat("the NIC is ", port->facts->pcie().address())}});
    } else {
      sheet.Warn({{port->part()},
                  "no GPU is on the NIC's PCIe switch, so their traffic crosses the CPU",
                  "If the server is built that way, skip `gpu.affinity`. Otherwise move the NIC "
                  "beside its GPU."});
    }
  }
}

void Number(const Inventory& inventory, Sheet& sheet) {
  const auto known = [](const HostView& host) {
    return FindUnknown(host.facts->unknowns(), {"gpus"}) == nullptr;
  };
  const auto like = [&](const HostView& host) {
    return absl::StrCat(host.facts->model(), "/", inventory.fabric.host(host.id).ports.size());
  };
  Census<int> census;
  for (const HostView& host : inventory.hosts) {
    if (known(host)) census.Add(like(host), host.facts->gpus_size());
  }
  const bool expected = inventory.expect().has_gpus();
  for (const HostView& host : inventory.hosts) {
    const auto most = census.Of(like(host));
    const int count = host.facts->gpus_size();
    const int right = expected ? static_cast<int>(inventory.expect().gpus())
                      : most   ? most->value
                               : count;
    if (!known(host) || (count == 0 && right == 0)) {
      sheet.Missing(host.part(), host.facts->unknowns(), {"gpus"});
    } else if (count < right) {
      sheet.Fail({{host.part()},
                  absl::StrCat("the host has ", Count(count, "GPU"), ", and ",
                               expected ? "`expect.gpus` is " : "like hosts have ", right),
                  "Look for a GPU that has fallen off the bus (`lspci`, `dmesg`), and power-cycle "
                  "the host."});
    } else {
      sheet.Pass(host.part());
    }
  }
}

void Direct(const Inventory& inventory, Sheet& sheet) {
  for (const HostView& host : inventory.hosts) {
    if (!host.facts->gpu_direct().empty()) {
      sheet.Pass(host.part());
    } else if (host.facts->gpus().empty() ||
               FindUnknown(host.facts->unknowns(), {"gpu_direct"}) != nullptr) {
      sheet.Missing(host.part(), host.facts->unknowns(), {"gpus", "gpu_direct"});
    } else {
      sheet.Fail({{host.part()},
                  "GPUDirect is unavailable, so GPU traffic would be copied through host memory",
                  "Run `modprobe nvidia-peermem`, or install a GPU driver and rdma-core with "
                  "dma-buf support."});
    }
  }
}

}  // namespace

std::vector<Check> GpuChecks() {
  return {{"gpu.affinity", "gpu_affinity", Check::kHardware, Affinity},
          {"gpu.count", "missing_gpu", Check::kHardware, Number, {"gpu_affinity"}},
          {"gpu.direct", "no_gpudirect", Check::kSetting, Direct}};
}

}  // namespace railcheck
