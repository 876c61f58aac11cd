#ifndef RAILCHECK_CONTROLLER_STAGES_MATRIX_ROUND_H_
#define RAILCHECK_CONTROLLER_STAGES_MATRIX_ROUND_H_

#include <cstdint>
#include <map>

#include "controller/model/measurement.h"
#include "controller/model/probe.h"
#include "controller/model/round.h"
#include "controller/model/schedule.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// How the rounds of a matrix load the fabric.
struct MatrixStyle {
  // Another stage proves each uplink, so pairs may be spread over them. Otherwise the matrix must
  // show a weak one, which takes flows that keep to one path; only its repeats are then spread.
  bool spreads = false;
  bool is_large = false;  // It has enough rounds for short screens to save time.
  bool crowded = false;   // Its pairs have slowed each other all the same.
  int attempt = 0;

  static MatrixStyle Of(bool spreads, int rounds) {
    constexpr int kFewRounds = 16;
    return {.spreads = spreads, .is_large = rounds > kFewRounds};
  }
};

// The flow labels with which pairs have all kept their rate at once, and so share no link.
using DisjointLabels = std::map<PortPair, uint32_t>;

// Those of a routing experiment. None if a flow was slow, or if labels fix no path.
DisjointLabels DisjointLabelsOf(const Fabric& fabric, const RoundResult& experiment);

Round MatrixRound(const Fabric& fabric, const v1::Stage& stage, const Pairs& pairs,
                  MatrixStyle style, uint64_t seed, const DisjointLabels& disjoint = {});

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_MATRIX_ROUND_H_
