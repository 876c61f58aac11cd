#ifndef RAILCHECK_CONTROLLER_STAGES_MATRIX_ROUND_H_
#define RAILCHECK_CONTROLLER_STAGES_MATRIX_ROUND_H_

#include <cstdint>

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

Round MatrixRound(const Fabric& fabric, const v1::Stage& stage, const Pairs& pairs,
                  MatrixStyle style, uint64_t seed);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_MATRIX_ROUND_H_
