#ifndef RAILCHECK_SIM_STREAMS_H_
#define RAILCHECK_SIM_STREAMS_H_

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "controller/model/probe.h"
#include "sim/rings.h"
#include "sim/subflow.h"
#include "sim/turn.h"

namespace railcheck::sim {

// The RDMA flows of a turn that take bandwidth: writes, reads and rings.
class Streams {
 public:
  explicit Streams(Turn& turn) : turn_(turn), rings_(turn) {
    size_t most = 0;
    for (const Attempt& attempt : turn.attempts)
      most += IsRdmaLoad(attempt.probe) ? (attempt.spread ? attempt.queue_pairs : 1) : 0;
    subflows_.reserve(most);
  }

  void Add(int attempt);
  // Finds their rates in each phase, and the queues that they cause. It leaves nothing to chance.
  void Share();
  // Gives them their figures, and their ports their counters.
  void Finish();

 private:
  // A subflow's whole turn.
  struct Totals {
    double mean_bps = 0;
    double lost_packets = 0;
    double cut_seconds = 0;
    double cut_since = kNever;
  };

  double MostRate(const Subflow& subflow) const;
  double Capacity(const Phase& phase, WireId id) const;
  void Record(const Phase& phase, const Subflow& subflow, Totals& totals);
  void CountLosses(const Subflow& subflow, const Totals& totals);
  bool AreSwitchesRead() const { return !turn_.network.fabric().spec().switch_access().empty(); }
  bool NeedsWayBack() const { return !turn_.network.passes_all() || AreSwitchesRead(); }
  void CountAtSwitches(const Subflow& subflow, const Totals& totals);
  void Carry(const Subflow& subflow, const Totals& totals);
  void Conclude(int attempt);

  Turn& turn_;
  Rings rings_;
  std::vector<int> attempts_;
  std::vector<Subflow> subflows_;
  std::vector<Totals> totals_;  // By subflow.
  absl::flat_hash_set<PortId> senders_;
  absl::flat_hash_set<PortId> receivers_;
  absl::flat_hash_set<WireId> pcie_wires_;  // In use.
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_STREAMS_H_
