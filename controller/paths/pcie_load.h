#ifndef RAILCHECK_CONTROLLER_PATHS_PCIE_LOAD_H_
#define RAILCHECK_CONTROLLER_PATHS_PCIE_LOAD_H_

#include <set>
#include <vector>

#include "absl/types/span.h"
#include "controller/model/round.h"
#include "controller/topology/fabric.h"

// Keeps the test's own flows from overfilling the PCIe links that ports share.
namespace railcheck {

// The ports that are loaded at once, each at its whole rate and in either direction.
class PcieReservations {
 public:
  PcieReservations(const Fabric& fabric, bool gpu_memory)
      : fabric_(&fabric), gpu_memory_(gpu_memory), bps_(fabric.shared_pcie().size()) {}

  // Whether those claimed so far leave room for these ports, which may still crowd each other.
  bool IsFree(absl::Span<const PortId> ports) const;
  void Claim(absl::Span<const PortId> ports);

 private:
  const Fabric* fabric_;
  bool gpu_memory_;
  std::set<PortId> claimed_;
  std::vector<double> bps_;  // By shared link.
};

// Deals sets of ports into as few turns as their links allow.
class PcieTurns {
 public:
  PcieTurns(const Fabric& fabric, bool gpu_memory) : fabric_(fabric), gpu_memory_(gpu_memory) {}

  // The first turn with room for them, from 0.
  int Place(absl::Span<const PortId> ports);

 private:
  const Fabric& fabric_;
  const bool gpu_memory_;
  std::vector<PcieReservations> turns_;
};

// What flows that run at once ask of each shared link, in each direction. `src` sends the payload.
class PcieLoad {
 public:
  explicit PcieLoad(const Fabric& fabric, bool gpu_memory = false)
      : fabric_(fabric), gpu_memory_(gpu_memory), bps_(2 * fabric.shared_pcie().size()) {}

  void Add(PortId src, PortId dst, double bps);
  bool Fits(PortId src, PortId dst, double bps) const {
    return ShareWith(src, dst, bps) >= kFullLoad;
  }
  // The share of its rate that is left to a flow which has been added.
  double ShareOf(PortId src, PortId dst) const { return ShareWith(src, dst, 0); }

 private:
  double ShareWith(PortId src, PortId dst, double more_bps) const;

  const Fabric& fabric_;
  const bool gpu_memory_;
  std::vector<double> bps_;  // For each shared link: sent, and received.
};

// Lowers the offered rates of each turn to what the shared links carry.
void CapAtSharedPcie(const Fabric& fabric, bool gpu_memory, Round& round);

// A link on which one port sends while another receives is loaded as a port that does both is.
void MarkPcieDuplex(const Fabric& fabric, Round& round);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_PATHS_PCIE_LOAD_H_
