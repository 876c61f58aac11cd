#ifndef RAILCHECK_SIM_RINGS_H_
#define RAILCHECK_SIM_RINGS_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sim/subflow.h"
#include "sim/turn.h"

namespace railcheck::sim {

// The all-reduces of one turn, each of which keeps the pace of its slowest hop.
class Rings {
 public:
  explicit Rings(Turn& turn);

  // Slows the hops' subflows from their fair rates to what their rings need.
  void KeepPace(const Phase& phase, std::vector<Subflow>& subflows);
  // Gives the hops their figures, after the last phase.
  void Finish();

 private:
  struct Hop {
    double alone_bps = 0;  // If it never had to wait, in the latest phase.
    double busy_seconds = 0;
  };
  struct Ring {
    std::vector<int> attempts;
    bool whole = true;  // Every rank takes part.
    double steps = 0;
  };

  void Finish(const Ring& ring);

  Turn& turn_;
  std::vector<Ring> rings_;
  absl::flat_hash_map<int, Hop> hops_;  // By attempt.
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_RINGS_H_
