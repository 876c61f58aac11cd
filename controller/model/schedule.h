#ifndef RAILCHECK_CONTROLLER_MODEL_SCHEDULE_H_
#define RAILCHECK_CONTROLLER_MODEL_SCHEDULE_H_

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "controller/model/ids.h"

namespace railcheck {

using PortPair = std::pair<PortId, PortId>;  // The initiator, and the target.
using Pairs = std::vector<PortPair>;

// Which pairs probe in which round. In a round no port initiates twice or is a target twice. A
// round may be empty. Rounds are made when they are asked for, as a large matrix has millions of
// pairs; the fabric must outlive the schedule.
struct Schedule {
  int rounds = 0;
  std::function<Pairs(int round)> pairs;
  // A matrix may answer these without listing its pairs: how many a round has, and which round has
  // a pair. That is kNone, or not below `rounds`, if none has.
  std::function<int64_t(int round)> size = nullptr;
  std::function<int(const PortPair&)> round_of = nullptr;

  int64_t SizeOf(int round) const { return size ? size(round) : std::ssize(pairs(round)); }

  static Schedule Of(std::vector<Pairs> list) {
    const int count = list.size();
    return {count, [list = std::move(list)](int round) { return list[round]; }};
  }
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_SCHEDULE_H_
