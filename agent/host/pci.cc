#include "agent/host/pci.h"

#include <endian.h>
#include <linux/pci_regs.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/host/netlink.h"
#include "agent/host/unknowns.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

using Path = std::filesystem::path;

std::optional<uint32_t> ConfigWord(const OpenFile& config, uint32_t offset) {
  const std::optional<uint32_t> word = ValueIn<uint32_t>(config.ReadAt(offset, 4).value_or(""));
  if (!word) return std::nullopt;
  return le32toh(*word);
}

// "16.0 GT/s PCIe", or "8 GT/s" on older kernels.
absl::StatusOr<double> ReadSpeed(const Sysfs& sysfs, const Path& file) {
  ASSIGN_OR_RETURN(const std::string text, sysfs.ReadText(file));
  double speed = 0;
  if (absl::SimpleAtod(text.substr(0, text.find(" GT/s")), &speed) && speed > 0 && speed < 1e4) {
    return speed;
  }
  return Unexpected(file, text);
}

// A virtual function or a guest's device reports 0 or 255.
absl::StatusOr<uint32_t> ReadWidth(const Sysfs& sysfs, const Path& file) {
  ASSIGN_OR_RETURN(const uint64_t width, sysfs.ReadUnsigned(file));
  if (width == 0 || width > 32) return Unexpected(file, absl::StrCat(width));
  return width;
}

// An AER file has a line for each kind of error, and one for their total.
absl::StatusOr<uint32_t> ReadErrors(const Sysfs& sysfs, const Path& file, absl::string_view total) {
  ASSIGN_OR_RETURN(const std::string text, sysfs.ReadAll(file));
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    uint64_t count = 0;
    if (absl::ConsumePrefix(&line, total) && absl::SimpleAtoi(line, &count)) {
      return std::min<uint64_t>(count, INT32_MAX);
    }
  }
  return Unexpected(file, text);
}

absl::StatusOr<uint32_t> ReadUncorrectable(const Sysfs& sysfs, const Path& folder) {
  ASSIGN_OR_RETURN(const uint32_t fatal,
                   ReadErrors(sysfs, folder / "aer_dev_fatal", "TOTAL_ERR_FATAL"));
  ASSIGN_OR_RETURN(const uint32_t other,
                   ReadErrors(sysfs, folder / "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL"));
  return fatal + other;
}

v1::PciDevice ReadFunction(const Sysfs& sysfs, const Path& folder, bool is_bridge,
                           Unknowns& unknowns) {
  v1::PciDevice device;
  device.set_address(folder.filename());
  const auto set = [&](const char* fact, auto setter, const auto& value,
                       const char* privilege = kFilePrivilege) {
    if (value.ok()) return (device.*setter)(*value);
    AddUnknown(unknowns, fact, value.status(), privilege);
  };
  using Pci = v1::PciDevice;
  set("speed_gts", &Pci::set_speed_gts, ReadSpeed(sysfs, folder / "current_link_speed"));
  set("max_speed_gts", &Pci::set_max_speed_gts, ReadSpeed(sysfs, folder / "max_link_speed"));
  set("width", &Pci::set_width, ReadWidth(sysfs, folder / "current_link_width"));
  set("max_width", &Pci::set_max_width, ReadWidth(sysfs, folder / "max_link_width"));
  // Some bridges have no AER. Every RDMA NIC has, unless the kernel or a hypervisor hides it.
  if (!is_bridge || sysfs.Exists(folder / "aer_dev_correctable")) {
    set("aer_correctable", &Pci::set_aer_correctable,
        ReadErrors(sysfs, folder / "aer_dev_correctable", "TOTAL_ERR_COR"));
    set("aer_uncorrectable", &Pci::set_aer_uncorrectable, ReadUncorrectable(sysfs, folder));
  }
  // A NIC's own ACS concerns only the traffic between its functions.
  if (is_bridge) {
    set("acs_redirect", &Pci::set_acs_redirect, ReadAcsRedirect(sysfs, folder), kAcsPrivilege);
  }
  return device;
}

}  // namespace

// Walks the extended capabilities word by word: some devices take a read of all of them badly.
absl::StatusOr<bool> ReadAcsRedirect(const Sysfs& sysfs, const Path& bridge) {
  const Path file = bridge / "config";
  ASSIGN_OR_RETURN(const std::unique_ptr<OpenFile> config, sysfs.Open(file));
  const auto word_at = [&](uint32_t offset) { return ConfigWord(*config, offset); };
  if (!word_at(PCI_CFG_SPACE_SIZE - 4)) {
    return absl::PermissionDeniedError("only the start of PCI configuration space can be read");
  }
  if (!word_at(PCI_CFG_SPACE_SIZE)) return false;  // It has no extended capabilities.
  uint32_t offset = PCI_CFG_SPACE_SIZE;
  for (int steps = 0; steps < PCI_CFG_SPACE_EXP_SIZE / 8; ++steps) {
    const std::optional<uint32_t> header = word_at(offset);
    if (!header || header == UINT32_MAX) break;
    if (PCI_EXT_CAP_ID(*header) == PCI_EXT_CAP_ID_ACS) {
      const std::optional<uint32_t> registers = word_at(offset + PCI_ACS_CAP);
      if (!registers) break;
      return (*registers >> 16 & (PCI_ACS_RR | PCI_ACS_CR)) != 0;
    }
    offset = PCI_EXT_CAP_NEXT(*header);
    if (offset < PCI_CFG_SPACE_SIZE) return false;
  }
  return absl::DataLossError("the capabilities in " + file.string() + " make no sense");
}

bool HasFallenOffTheBus(const Sysfs& sysfs, const Path& function) {
  const absl::StatusOr<std::unique_ptr<OpenFile>> config = sysfs.Open(function / "config");
  if (!config.ok()) return false;
  return ValueIn<uint16_t>((*config)->ReadAt(PCI_VENDOR_ID, 2).value_or("")) == UINT16_MAX;
}

std::vector<Path> BridgesAbove(const Path& function) {
  std::vector<Path> bridges;
  for (Path up = function.parent_path(); IsPciAddress(up.filename()); up = up.parent_path()) {
    bridges.push_back(up);
  }
  return bridges;
}

void AddPcie(const Sysfs& sysfs, v1::PortFacts& port) {
  Unknowns& unknowns = *port.mutable_unknowns();
  Path function = sysfs.Resolved(sysfs.DeviceFolder(port.device()) + "/device");
  // A scalable function is a device below the PCI function.
  if (!IsPciAddress(function.filename())) function = function.parent_path();
  if (const Path physical = sysfs.Resolved(function / "physfn");
      !function.empty() && IsPciAddress(physical.filename())) {
    port.set_physical_function(physical.filename());
    function = physical;
  }
  if (!IsPciAddress(function.filename())) {
    return AddUnknown(unknowns, "pcie", "sysfs does not lead from the RDMA device to a PCI device");
  }
  v1::PciDevice& nic = *port.mutable_pcie() =
      ReadFunction(sysfs, function, /*is_bridge=*/false, unknowns);
  for (const Path& bridge : BridgesAbove(function)) {
    *nic.add_bridges() = ReadFunction(sysfs, bridge, /*is_bridge=*/true, unknowns);
  }
}

}  // namespace railcheck::agent
