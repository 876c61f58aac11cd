#include "agent/host/gpus.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "agent/host/pci.h"
#include "agent/host/unknowns.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr char kVga[] = "0x0300";
constexpr char k3d[] = "0x0302";
constexpr char kOtherDisplay[] = "0x0380";
constexpr char kAccelerator[] = "0x1200";

// The vendor and class tell a GPU from the BMC's display, an NVSwitch or a GPU's audio function.
constexpr struct {
  const char* pci_vendor;
  const char* pci_class;
  const char* vendor;
  const char* only_with_driver = nullptr;
} kGpuKinds[] = {
    {"0x10de", k3d, "NVIDIA"},         {"0x10de", kVga, "NVIDIA"},
    {"0x1002", kOtherDisplay, "AMD"},  {"0x1002", kAccelerator, "AMD"},
    {"0x1002", kVga, "AMD", "amdgpu"}, {"0x8086", kOtherDisplay, "Intel"},
    {"0x1da3", kAccelerator, "Intel"},
};

constexpr struct {
  const char* path;
  const char* way;
} kPeerMemory[] = {
    {"/module/nvidia_peermem", "nvidia-peermem"},
    {"/module/nv_peer_mem", "nvidia-peermem"},
    {"/kernel/mm/memory_peers/amdkfd", "amd-peermem"},
    {"/kernel/memory_peers/amdkfd", "amd-peermem"},
    {"/memory_peers/amdkfd", "amd-peermem"},
};

// The GPU's vendor, or null for any other PCI function.
absl::StatusOr<const char*> GpuVendor(const Sysfs& sysfs, const std::string& folder,
                                      const std::string& address) {
  ASSIGN_OR_RETURN(const std::string pci_class, sysfs.ReadText(folder + "/class"));
  for (const auto& kind : kGpuKinds) {
    if (!pci_class.starts_with(kind.pci_class)) continue;
    ASSIGN_OR_RETURN(const std::string pci_vendor, sysfs.ReadText(folder + "/vendor"));
    if (pci_vendor != kind.pci_vendor) continue;
    const bool integrated = address == "0000:00:02.0" && absl::string_view(kind.vendor) == "Intel";
    const bool other_driver = kind.only_with_driver != nullptr &&
                              sysfs.LinkName(folder + "/driver") != kind.only_with_driver;
    if (integrated || other_driver || sysfs.Exists(folder + "/physfn") ||
        HasFallenOffTheBus(sysfs, folder))
      break;
    return kind.vendor;
  }
  return nullptr;
}

void AddGpu(const Sysfs& sysfs, const std::string& folder, const std::string& address,
            const char* vendor, v1::HostFacts& host) {
  v1::Gpu& gpu = *host.add_gpus();
  gpu.set_pci_address(address);
  gpu.set_vendor(vendor);
  const int64_t node = sysfs.ReadNumber(folder + "/numa_node").value_or(-1);
  if (node >= 0) gpu.set_numa_node(node);
  uint32_t device_id = 0;
  if (absl::SimpleHexAtoi(sysfs.ReadLine(folder + "/device").value_or(""), &device_id))
    gpu.set_device_id(device_id);
  *gpu.mutable_pcie() = ReadPciPath(sysfs, sysfs.Resolved(folder), *gpu.mutable_unknowns());
  for (const v1::PciDevice& bridge : gpu.pcie().bridges()) {
    gpu.add_bridges(bridge.address());
    if (bridge.acs_redirect()) gpu.add_acs_redirects(bridge.address());
  }
  for (const v1::Unknown& unknown : gpu.unknowns()) {
    if (unknown.fact() != "acs_redirect" ||
        std::ranges::count(host.unknowns(), "acs_redirects", &v1::Unknown::fact) > 0)
      continue;
    v1::Unknown& of_host = *host.add_unknowns() = unknown;
    of_host.set_fact("acs_redirects");
  }
}

// It shares the host's memory, and no NIC can register its own, whatever its driver offers.
bool IsGb10(const v1::Gpu& gpu) { return gpu.vendor() == "NVIDIA" && gpu.device_id() == 0x2e12; }

// For files that are too long to be read whole. `path` is from the folder that holds sysfs.
absl::StatusOr<bool> LongFileHas(const Sysfs& sysfs, const std::string& path,
                                 const std::string& text) {
  constexpr size_t kMostBytes = 64 << 20;
  ASSIGN_OR_RETURN(const std::unique_ptr<OpenFile> file,
                   sysfs.Open(std::filesystem::path(sysfs.root()).parent_path() / path));
  std::string window;
  for (size_t offset = 0; offset < kMostBytes;) {
    ASSIGN_OR_RETURN(const std::string piece, file->ReadAt(offset, kLongestSysfsFile));
    // A sandbox hides a file by mounting an empty one over it.
    if (piece.empty() && offset == 0) return absl::UnavailableError("/" + path + " is hidden");
    if (piece.empty()) break;
    offset += piece.size();  // procfs gives a page at a time.
    window += piece;
    if (absl::StrContains(window, text)) return true;
    window.erase(0, window.size() - std::min(window.size(), text.size()));
  }
  return false;
}

absl::StatusOr<bool> AmdExportsDmaBuf(const Sysfs& sysfs, const std::string& release) {
  for (const std::string& config :
       {"boot/config-" + release, "lib/modules/" + release + "/config"}) {
    const absl::StatusOr<bool> peer_to_peer = LongFileHas(sysfs, config, "CONFIG_PCI_P2PDMA=y");
    if (!peer_to_peer.ok()) continue;
    ASSIGN_OR_RETURN(const bool pins,
                     LongFileHas(sysfs, config, "CONFIG_DMABUF_MOVE_NOTIFY is not set"));
    return *peer_to_peer && !pins;
  }
  // A container has no /boot. amdgpu has this parameter only if it is built for peer-to-peer DMA.
  if (sysfs.ReadLine(sysfs.root() + "/module/amdgpu/parameters/pcie_p2p") == "Y") return true;
  return absl::NotFoundError(
      "/boot has no configuration of this kernel, which would show CONFIG_PCI_P2PDMA and "
      "CONFIG_DMABUF_MOVE_NOTIFY");
}

absl::StatusOr<bool> ExportsDmaBuf(const Sysfs& sysfs, const std::string& driver,
                                   const std::string& release) {
  if (driver == "amdgpu") return AmdExportsDmaBuf(sysfs, release);
  if (driver != "nvidia") return driver == "i915" || driver == "xe" || driver == "habanalabs";
  // Only NVIDIA's open kernel modules do. The closed ones are marked as proprietary.
  ASSIGN_OR_RETURN(const std::string taint, sysfs.ReadAll(sysfs.root() + "/module/nvidia/taint"));
  return !absl::StrContains(taint, 'P');
}

}  // namespace

void AddGpus(const Sysfs& sysfs, absl::FunctionRef<absl::StatusOr<bool>()> nics_take_dma_buf,
             v1::HostFacts& host) {
  const std::string bus = sysfs.root() + "/bus/pci/devices/";
  const std::vector<std::string> addresses = sysfs.NamesIn(bus);
  if (addresses.empty()) {
    return AddUnknown(*host.mutable_unknowns(), "gpus", "sysfs lists no PCI devices");
  }
  std::set<std::string> drivers;
  for (const std::string& address : addresses) {
    const absl::StatusOr<const char*> vendor = GpuVendor(sysfs, bus + address, address);
    if (!vendor.ok()) AddUnknown(*host.mutable_unknowns(), "gpus", vendor.status(), kFilePrivilege);
    if (!vendor.ok() || *vendor == nullptr) continue;
    AddGpu(sysfs, bus + address, address, *vendor, host);
    if (const auto driver = sysfs.LinkName(bus + address + "/driver")) drivers.insert(*driver);
  }
  if (std::ranges::all_of(host.gpus(), IsGb10)) return;

  absl::StatusOr<bool> dma_buf = false;
  for (const std::string& driver : drivers) {
    if (dma_buf.ok() && !*dma_buf) dma_buf = ExportsDmaBuf(sysfs, driver, host.kernel());
  }
  if (dma_buf.value_or(true)) {
    const absl::StatusOr<bool> taken = nics_take_dma_buf();
    if (!taken.value_or(false)) dma_buf = taken;
  }
  std::set<std::string> ways;
  if (dma_buf.value_or(false)) ways.insert("dma-buf");
  for (const auto& [path, way] : kPeerMemory) {
    if (sysfs.Exists(sysfs.root() + path)) ways.insert(way);
  }
  absl::Status unread = dma_buf.status();
  // amdgpu is a peer-memory client itself, and not every RDMA core lists its clients in sysfs.
  if (ways.empty() && drivers.contains("amdgpu")) {
    const absl::StatusOr<bool> found = LongFileHas(sysfs, "proc/kallsyms", kPeerMemorySymbol);
    if (found.value_or(false)) ways.insert("amd-peermem");
    // On a kernel without that file, RCCL finds no peer-direct either.
    if (!absl::IsNotFound(found.status())) unread.Update(found.status());
  }
  host.mutable_gpu_direct()->Add(ways.begin(), ways.end());
  if (ways.empty() && !unread.ok()) AddUnknown(*host.mutable_unknowns(), "gpu_direct", unread);
}

}  // namespace railcheck::agent
