#ifndef RAILCHECK_SIM_PCIE_KIND_H_
#define RAILCHECK_SIM_PCIE_KIND_H_

#include <compare>

namespace railcheck::sim {

// How the simulated hosts' ports share PCIe links. The fabric file is not told.
struct PcieKind {
  // So many neighbouring rails share one x16 link, of the generation that one of them needs.
  int rails_per_link = 1;
  // It is the link of their one card. Otherwise it is that of a switch which also holds their GPUs,
  // so that only host memory lies beyond it.
  bool one_card = false;
  // Each such link is two of half the width, and each port has a PCI function on both.
  bool socket_direct = false;

  int FirstRailOf(int rail) const { return rail - rail % rails_per_link; }
  auto operator<=>(const PcieKind&) const = default;
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_PCIE_KIND_H_
