#ifndef RAILCHECK_SIM_STREAMS_H_
#define RAILCHECK_SIM_STREAMS_H_

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "sim/rings.h"
#include "sim/strand.h"
#include "sim/turn.h"

namespace railcheck::sim {

// The RDMA flows of a turn that take bandwidth: writes, reads and rings.
class Streams {
 public:
  explicit Streams(Turn& turn) : turn_(turn), rings_(turn) {}

  void Add(int attempt);
  // Finds their rates in each phase, and the queues that they cause. It leaves nothing to chance.
  void Share();
  // Gives them their figures, and their ports their counters.
  void Finish();

 private:
  // A strand's whole turn.
  struct Totals {
    double mean_bps = 0;
    double lost_packets = 0;
    double cut_seconds = 0;
    double cut_since = kNever;
  };

  double MostRate(const Strand& strand) const;
  double Capacity(const Phase& phase, WireId id) const;
  void Record(const Phase& phase, const Strand& strand, Totals& totals);
  void CountLosses(const Strand& strand, const Totals& totals);
  bool AreSwitchesRead() const { return !turn_.network.fabric().spec().switch_access().empty(); }
  void CountAtSwitches(const Strand& strand, const Totals& totals);
  void Carry(const Strand& strand, const Totals& totals);
  void Conclude(int attempt);

  Turn& turn_;
  Rings rings_;
  std::vector<int> attempts_;
  std::vector<Strand> strands_;
  std::vector<Totals> totals_;  // By strand.
  absl::flat_hash_set<PortId> senders_;
  absl::flat_hash_set<PortId> receivers_;
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_STREAMS_H_
