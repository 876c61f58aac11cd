#include "agent/host/pci.h"

#include <endian.h>
#include <linux/pci_regs.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/host/netlink.h"
#include "agent/host/nic_drivers.h"
#include "agent/host/unknowns.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

using PciFolder = std::filesystem::path;

constexpr char kConfigPrivilege[] = "CAP_SYS_ADMIN";

std::optional<uint32_t> ConfigWord(const OpenFile& config, uint32_t offset) {
  const std::optional<uint32_t> word = ValueIn<uint32_t>(config.ReadAt(offset, 4).value_or(""));
  if (!word) return std::nullopt;
  return le32toh(*word);
}

// "16.0 GT/s PCIe", or "8 GT/s" on older kernels.
absl::StatusOr<double> ReadSpeed(const Sysfs& sysfs, const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const std::string text, sysfs.ReadText(file));
  double speed = 0;
  if (absl::SimpleAtod(text.substr(0, text.find(" GT/s")), &speed) && speed > 0 && speed < 1e4) {
    return speed;
  }
  return Unexpected(file, text);
}

// A virtual function or a guest's device reports 0 or 255.
absl::StatusOr<uint32_t> ReadWidth(const Sysfs& sysfs, const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const uint64_t width, sysfs.ReadUnsigned(file));
  if (width == 0 || width > 32) return Unexpected(file, absl::StrCat(width));
  return width;
}

// An AER file has a line for each kind of error, and one for their total.
absl::StatusOr<uint32_t> ReadErrors(const Sysfs& sysfs, const std::filesystem::path& file,
                                    absl::string_view total) {
  ASSIGN_OR_RETURN(const std::string text, sysfs.ReadAll(file));
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    uint64_t count = 0;
    if (absl::ConsumePrefix(&line, total) && absl::SimpleAtoi(line, &count)) {
      return std::min<uint64_t>(count, INT32_MAX);
    }
  }
  return Unexpected(file, text);
}

absl::StatusOr<uint32_t> ReadUncorrectable(const Sysfs& sysfs, const PciFolder& folder) {
  ASSIGN_OR_RETURN(const uint32_t fatal,
                   ReadErrors(sysfs, folder / "aer_dev_fatal", "TOTAL_ERR_FATAL"));
  ASSIGN_OR_RETURN(const uint32_t other,
                   ReadErrors(sysfs, folder / "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL"));
  return fatal + other;
}

// The control register of ACS or ATS, or nothing if the function lacks that capability. It walks
// the extended capabilities word by word: some devices take a read of all of them badly.
absl::StatusOr<std::optional<uint32_t>> ReadControl(const Sysfs& sysfs, const PciFolder& function,
                                                    uint32_t capability) {
  static_assert(PCI_ACS_CTRL == PCI_ATS_CTRL);
  const std::filesystem::path file = function / "config";
  ASSIGN_OR_RETURN(const std::unique_ptr<OpenFile> config, sysfs.Open(file));
  const auto word_at = [&](uint32_t offset) { return ConfigWord(*config, offset); };
  if (!word_at(PCI_CFG_SPACE_SIZE - 4)) {
    return absl::PermissionDeniedError("only the start of PCI configuration space can be read");
  }
  if (!word_at(PCI_CFG_SPACE_SIZE)) return std::optional<uint32_t>();
  uint32_t offset = PCI_CFG_SPACE_SIZE;
  for (int steps = 0; steps < PCI_CFG_SPACE_EXP_SIZE / 8; ++steps) {
    const std::optional<uint32_t> header = word_at(offset);
    if (!header || header == UINT32_MAX) break;
    if (PCI_EXT_CAP_ID(*header) == capability) {
      const std::optional<uint32_t> registers = word_at(offset + PCI_ACS_CAP);
      if (!registers) break;
      return std::optional<uint32_t>(*registers >> 16);
    }
    offset = PCI_EXT_CAP_NEXT(*header);
    if (offset < PCI_CFG_SPACE_SIZE) return std::optional<uint32_t>();
  }
  return absl::DataLossError("the capabilities in " + file.string() + " make no sense");
}

void AddAcs(const Sysfs& sysfs, const PciFolder& folder, v1::PciDevice& bridge,
            Unknowns& unknowns) {
  const absl::StatusOr<std::optional<uint32_t>> control =
      ReadControl(sysfs, folder, PCI_EXT_CAP_ID_ACS);
  if (!control.ok())
    return AddUnknown(unknowns, "acs_redirect", control.status(), kConfigPrivilege);
  const std::optional<uint32_t>& bits = *control;
  bridge.set_acs_redirect((bits.value_or(0) & (PCI_ACS_RR | PCI_ACS_CR)) != 0);
  if (bits) bridge.set_acs_control(*bits);
}

// ATS matters only below a bridge that lets translated requests pass.
void AddAts(const Sysfs& sysfs, const PciFolder& folder, v1::PciDevice& nic, Unknowns& unknowns) {
  if (std::ranges::none_of(nic.bridges(), [](const v1::PciDevice& bridge) {
        return (bridge.acs_control() & PCI_ACS_DT) != 0;
      }))
    return;
  const absl::StatusOr<std::optional<uint32_t>> control =
      ReadControl(sysfs, folder, PCI_EXT_CAP_ID_ATS);
  if (!control.ok()) return AddUnknown(unknowns, "ats_enabled", control.status(), kConfigPrivilege);
  nic.set_ats_enabled((control->value_or(0) & PCI_ATS_CTRL_ENABLE) != 0);
}

v1::PciDevice ReadFunction(const Sysfs& sysfs, const PciFolder& folder, bool with_aer,
                           Unknowns& unknowns) {
  v1::PciDevice device;
  device.set_address(folder.filename());
  const auto set = [&](const char* fact, auto setter, const auto& value) {
    if (value.ok()) return (device.*setter)(*value);
    AddUnknown(unknowns, fact, value.status(), kFilePrivilege);
  };
  using Pci = v1::PciDevice;
  set("speed_gts", &Pci::set_speed_gts, ReadSpeed(sysfs, folder / "current_link_speed"));
  set("max_speed_gts", &Pci::set_max_speed_gts, ReadSpeed(sysfs, folder / "max_link_speed"));
  set("width", &Pci::set_width, ReadWidth(sysfs, folder / "current_link_width"));
  set("max_width", &Pci::set_max_width, ReadWidth(sysfs, folder / "max_link_width"));
  if (with_aer) {
    set("aer_correctable", &Pci::set_aer_correctable,
        ReadErrors(sysfs, folder / "aer_dev_correctable", "TOTAL_ERR_COR"));
    set("aer_uncorrectable", &Pci::set_aer_uncorrectable, ReadUncorrectable(sysfs, folder));
  }
  return device;
}

// A card always has a root port above it. Hyper-V and older QEMU machines show none, and newer ones
// and VMware a port of their own. Others imitate a real one, and then only a VF gives them away.
bool IsGuestsTree(const Sysfs& sysfs, const std::vector<PciFolder>& bridges) {
  if (bridges.empty()) return true;
  const std::optional<std::string> vendor = sysfs.ReadLine(bridges.back() / "vendor");
  return vendor == "0x1b36" || vendor == "0x15ad" || HasPassedThroughVf(sysfs);
}

// A whole card that is passed through still shows its own link. The guest is told of no errors.
v1::PciDevice ReadInGuest(const Sysfs& sysfs, const PciFolder& function, Unknowns& unknowns) {
  const std::string reason = "a virtual machine does not see its host's PCIe links, errors or ACS";
  Unknowns of_link;
  v1::PciDevice device = ReadFunction(sysfs, function, /*with_aer=*/false, of_link);
  for (const v1::Unknown& unknown : of_link) AddBeyondHardware(unknowns, unknown.fact(), reason);
  for (const char* fact : {"bridges", "aer_correctable", "aer_uncorrectable", "acs_redirect"})
    AddBeyondHardware(unknowns, fact, reason);
  for (const PciFolder& bridge : BridgesAbove(function))
    device.add_bridges()->set_address(bridge.filename());
  return device;
}

// It is inside the NIC, and need have neither a link nor AER of its own.
void AddDmaFunction(const Sysfs& sysfs, v1::PortFacts& port) {
  const PciFolder function =
      sysfs.Resolved(sysfs.root() + "/bus/pci/devices/" + port.dma_function().address());
  if (!IsPciAddress(function.filename())) {
    return AddUnknown(*port.mutable_unknowns(), "dma_function",
                      "sysfs does not list the NIC's Data Direct function");
  }
  Unknowns unknowns;
  *port.mutable_dma_function() = ReadPciPath(sysfs, function, unknowns);
  for (v1::Unknown& unknown : unknowns) {
    if (unknown.fact() != "acs_redirect") continue;
    unknown.set_fact("dma_function");
    *port.add_unknowns() = unknown;
  }
}

}  // namespace

v1::PciDevice ReadPciPath(const Sysfs& sysfs, const PciFolder& function, Unknowns& unknowns) {
  const std::vector<PciFolder> bridges = BridgesAbove(function);
  if (IsGuestsTree(sysfs, bridges)) return ReadInGuest(sysfs, function, unknowns);
  // Some bridges have no AER. Every RDMA NIC and GPU has, unless the kernel hides it. Their own ACS
  // concerns only the traffic between their functions.
  v1::PciDevice device = ReadFunction(sysfs, function, /*with_aer=*/true, unknowns);
  for (const PciFolder& folder : bridges) {
    v1::PciDevice& bridge = *device.add_bridges();
    bridge = ReadFunction(sysfs, folder, sysfs.Exists(folder / "aer_dev_correctable"), unknowns);
    AddAcs(sysfs, folder, bridge, unknowns);
  }
  return device;
}

bool HasFallenOffTheBus(const Sysfs& sysfs, const PciFolder& function) {
  const absl::StatusOr<std::unique_ptr<OpenFile>> config = sysfs.Open(function / "config");
  if (!config.ok()) return false;
  return ValueIn<uint16_t>((*config)->ReadAt(PCI_VENDOR_ID, 2).value_or("")) == UINT16_MAX;
}

std::vector<PciFolder> BridgesAbove(const PciFolder& function) {
  std::vector<PciFolder> bridges;
  for (PciFolder up = function.parent_path(); IsPciAddress(up.filename()); up = up.parent_path()) {
    bridges.push_back(up);
  }
  return bridges;
}

void AddPcie(const Sysfs& sysfs, v1::PortFacts& port) {
  Unknowns& unknowns = *port.mutable_unknowns();
  PciFolder function = sysfs.Resolved(sysfs.DeviceFolder(port.device()) + "/device");
  // A scalable function is a device below the PCI function.
  if (!IsPciAddress(function.filename())) function = function.parent_path();
  const PciFolder own = function;
  if (const PciFolder physical = sysfs.Resolved(function / "physfn");
      !function.empty() && IsPciAddress(physical.filename())) {
    port.set_physical_function(physical.filename());
    function = physical;
  }
  if (!IsPciAddress(function.filename())) {
    return AddUnknown(unknowns, "pcie", "sysfs does not lead from the RDMA device to a PCI device");
  }
  *port.mutable_pcie() = ReadPciPath(sysfs, function, unknowns);
  AddAts(sysfs, own, *port.mutable_pcie(), unknowns);
  if (port.has_dma_function()) AddDmaFunction(sysfs, port);
}

}  // namespace railcheck::agent
