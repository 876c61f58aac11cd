#include "sim/servers/pci_tree.h"

#include <linux/pci_regs.h>

#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sim/servers/drivers.h"

namespace railcheck::sim {
namespace {

// Each rail has a PCI domain: a root port, a switch, and below that the NIC and the GPU.
enum PciBus : uint8_t { kRootPort, kSwitchUp, kNicSlot, kGpuSlot, kNic, kGpu };

constexpr int kDomainsApartFromGpus = 0x4000;
constexpr int kDomainsOfSecondLinks = 0x8000;
constexpr uint16_t kAcsIsolating = 0x1d;
constexpr int kFullWidth = 16;

struct PciFunction {
  std::string address;
  uint16_t vendor = 0x1000;
  uint16_t device = 0xc030;
  const char* pci_class = "0x060400";
  const char* driver = "pcieport";
  int max_width = kFullWidth;
  bool narrow = false;
  std::optional<uint16_t> acs;
  bool has_errors = false;
  bool is_virtual = false;
  bool has_fallen_off = false;
};

std::string PciAddressOf(int domain, PciBus bus, int function = 0) {
  return absl::StrFormat("%04x:%02x:00.%d", domain, static_cast<int>(bus), function);
}

std::string HostBridgeOf(int domain) { return absl::StrFormat("devices/pci%04x:00", domain); }

// Its extended capabilities are AER, and then ACS if it has that.
std::string ConfigSpaceOf(const PciFunction& function) {
  constexpr uint32_t kAcsOffset = 0x148;
  constexpr uint32_t kVersion = 1 << 16;
  constexpr uint32_t kAcsAbilities = 0x5f;
  std::string config(PCI_CFG_SPACE_EXP_SIZE, function.has_fallen_off ? '\xff' : '\0');
  if (function.has_fallen_off) return config;
  const auto put = [&](uint32_t offset, uint32_t word) {
    for (uint32_t i = 0; i < 4; ++i) config[offset + i] = static_cast<char>(word >> (8 * i));
  };
  put(PCI_VENDOR_ID, uint32_t{function.device} << 16 | function.vendor);
  put(PCI_CFG_SPACE_SIZE, (function.acs ? kAcsOffset << 20 : 0U) | kVersion | PCI_EXT_CAP_ID_ERR);
  if (!function.acs) return config;
  put(kAcsOffset, kVersion | PCI_EXT_CAP_ID_ACS);
  put(kAcsOffset + PCI_ACS_CAP, uint32_t{*function.acs} << 16 | kAcsAbilities);
  return config;
}

class PciWriter {
 public:
  PciWriter(const ServerKind& kind, const NicState& nic, agent::MemoryFiles& files)
      : kind_(kind), nic_(nic), files_(files) {}

  // A guest's functions have no bridge above them.
  NicFunctions InGuest() {
    Add(HostBridgeOf(nic_.rail), Gpu());
    return {{Add(HostBridgeOf(nic_.rail), Nic(PciAddressOf(nic_.rail, kNic)))}};
  }

  // The DMA function is beside the GPU, and the NIC's own is on a root port.
  NicFunctions WithDataDirect() {
    const int own = nic_.rail;
    const std::string up = AddSwitch(own, /*root_acs=*/0x1c);
    AddGpu(up, /*acs=*/0x15);
    const uint16_t acs = nic_.Has(Fault::Kind::kAcs) ? 0 : 0x19;
    Add(Add(up, {.address = PciAddressOf(own, kNicSlot), .acs = acs}),
        {.address = PciAddressOf(own, kNic),
         .vendor = 0x15b3,
         .device = 0x2100,
         .pci_class = "0x080100",
         .driver = "mlx5_ib"});
    const int apart = kDomainsApartFromGpus + own;
    const std::string root =
        Add(HostBridgeOf(apart), Slot(PciAddressOf(apart, kRootPort), kAcsIsolating));
    return {{Add(root, Nic(PciAddressOf(apart, kNic)))}, PciAddressOf(own, kNic)};
  }

  NicFunctions BesideGpu() {
    const PcieKind& pcie = kind_.pcie;
    const int first = pcie.FirstRailOf(nic_.rail);
    const uint16_t acs = nic_.Has(Fault::Kind::kAcs) ? kAcsIsolating : 0;
    NicFunctions functions;
    for (int link = 0; link < (pcie.socket_direct ? 2 : 1); ++link) {
      const std::string up = AddSwitch(link * kDomainsOfSecondLinks + first, kAcsIsolating);
      if (link == 0) AddGpu(up, /*acs=*/0);
      const int card = link * kDomainsOfSecondLinks + (pcie.one_card ? first : nic_.rail);
      PciFunction nic = Nic(PciAddressOf(card, kNic, pcie.one_card ? nic_.rail - first : 0));
      if (link > 0) nic.has_errors = false;
      functions.folders.push_back(Add(Add(up, Slot(PciAddressOf(card, kNicSlot), acs)), nic));
    }
    return functions;
  }

 private:
  int LinkWidth() const { return kind_.pcie.socket_direct ? kFullWidth / 2 : kFullWidth; }

  PciFunction Slot(const std::string& address, uint16_t acs) const {
    return {.address = address,
            .max_width = LinkWidth(),
            .narrow = nic_.Has(Fault::Kind::kNarrowPcie),
            .acs = acs};
  }

  PciFunction Nic(const std::string& address) const {
    const DriverModel& driver = ModelOf(kind_.driver);
    return {.address = address,
            .vendor = driver.pci_vendor,
            .device = kind_.pci_device,
            .pci_class = "0x020000",
            .driver = driver.module,
            .max_width = LinkWidth(),
            .narrow = nic_.Has(Fault::Kind::kNarrowPcie),
            .has_errors = nic_.Has(Fault::Kind::kPcieErrors),
            .is_virtual = kind_.function == ServerKind::Function::kVirtual};
  }

  // An H100 or an MI300X.
  PciFunction Gpu() const {
    PciFunction gpu{
        .vendor = 0x10de, .device = 0x2330, .pci_class = "0x030200", .driver = "nvidia"};
    if (kind_.gpus >= ServerKind::Gpus::kAmdDmaBuf)
      gpu = {.vendor = 0x1002, .device = 0x74a1, .pci_class = "0x120000", .driver = "amdgpu"};
    gpu.address = PciAddressOf(nic_.rail, kGpu);
    gpu.has_fallen_off = !nic_.has_gpu;
    return gpu;
  }

  // Returns the folder of its upstream port.
  std::string AddSwitch(int domain, uint16_t root_acs) {
    const std::string root = Add(HostBridgeOf(domain), {.address = PciAddressOf(domain, kRootPort),
                                                        .vendor = 0x8086,
                                                        .device = 0x352a,
                                                        .max_width = LinkWidth(),
                                                        .acs = root_acs});
    return Add(root, {.address = PciAddressOf(domain, kSwitchUp), .max_width = LinkWidth()});
  }

  void AddGpu(const std::string& up, uint16_t acs) {
    Add(Add(up, {.address = PciAddressOf(nic_.rail, kGpuSlot), .acs = acs}), Gpu());
  }

  // Returns its folder. A sound rail leaves a bridge as the rail that shares it wrote it.
  std::string Add(const std::string& parent, const PciFunction& function) {
    std::string folder = absl::StrCat(parent, "/", function.address);
    if (nic_.faults == 0 && files_.Exists(folder)) return folder;
    const std::string vendor = absl::StrFormat("0x%04x", function.vendor);
    const std::string speed = absl::StrFormat("%.1f GT/s PCIe", PcieGts(nic_.link_bps));
    const int width = function.narrow ? function.max_width / 2 : function.max_width;
    files_.WriteIn(folder, {{"vendor", vendor},
                            {"device", absl::StrFormat("0x%04x", function.device)},
                            {"subsystem_vendor", vendor},
                            {"subsystem_device", "0x0001"},
                            {"class", function.pci_class},
                            {"numa_node", absl::StrCat(nic_.numa_node)},
                            {"max_link_speed", speed},
                            {"max_link_width", absl::StrCat(function.max_width)},
                            {"current_link_speed", function.is_virtual ? "Unknown" : speed.c_str()},
                            {"current_link_width", absl::StrCat(function.is_virtual ? 0 : width)}});
    files_.WriteBytes(folder + "/config", ConfigSpaceOf(function));
    files_.Link(folder + "/driver", absl::StrCat("bus/pci/drivers/", function.driver));
    files_.Link("bus/pci/devices/" + function.address, folder);
    if (kind_.function == ServerKind::Function::kVirtual) return folder;
    const int errors = function.has_errors ? 1 : 0;
    files_.WriteIn(folder, {{"aer_dev_correctable", "RxErr 0\nTOTAL_ERR_COR 0"},
                            {"aer_dev_fatal", "DLP 0\nTOTAL_ERR_FATAL 0"},
                            {"aer_dev_nonfatal",
                             absl::StrCat("CmpltTO ", errors, "\nTOTAL_ERR_NONFATAL ", errors)}});
    return folder;
  }

  const ServerKind& kind_;
  const NicState& nic_;
  agent::MemoryFiles& files_;
};

}  // namespace

NicFunctions WritePciTree(const ServerKind& kind, const NicState& nic, agent::MemoryFiles& files) {
  PciWriter writer(kind, nic, files);
  if (kind.function == ServerKind::Function::kVirtual) return writer.InGuest();
  return kind.gpus == ServerKind::Gpus::kNvidiaDataDirect ? writer.WithDataDirect()
                                                          : writer.BesideGpu();
}

}  // namespace railcheck::sim
