#ifndef RAILCHECK_CONTROLLER_CHECKS_PCIE_H_
#define RAILCHECK_CONTROLLER_CHECKS_PCIE_H_

#include <string>

#include "controller/checks/check.h"

// The checks of the PCIe tree that have files of their own, and what they have in common.
namespace railcheck {

inline constexpr double kBestPcieShare = 0.9;  // What PCIe's own packets leave, at best.
inline constexpr double kReachedShareOfRate = 0.9;
inline constexpr int64_t kCorrectedErrorsAllowed = 10;  // In one run.

inline constexpr char kFindAerSource[] =
    "`dmesg | grep AER` names the device. Reseat it and its riser, and replace them if errors go "
    "on.";

// "x8 of x16", "Gen4 of Gen5", or "Gen4 x16" where it can do no more.
std::string PcieLinkText(const v1::PciDevice& device);

// Of a function whose own link is known: that, or a slower one above it.
const v1::PciDevice& NarrowestLink(const v1::PciDevice& nic);

// For a link as PcieLinksAbove gives it.
inline bool HasTrainedLow(const v1::PciDevice& link) {
  return link.width() < link.max_width() || link.speed_gts() < link.max_speed_gts();
}

// Whether its ports together need more than it could carry at best.
bool IsOverfilled(const Fabric& fabric, const SharedPcie& shared);

void CheckSharedPcie(const Inventory& inventory, Sheet& sheet);
void CheckAcs(const Inventory& inventory, Sheet& sheet);
void CheckGpuLinks(const Inventory& inventory, Sheet& sheet);
void CheckGpuAer(const Inventory& inventory, Sheet& sheet);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CHECKS_PCIE_H_
