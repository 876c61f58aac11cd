#ifndef RAILCHECK_CONTROLLER_SWITCHES_SWITCH_READER_H_
#define RAILCHECK_CONTROLLER_SWITCHES_SWITCH_READER_H_

#include <future>

#include "controller/model/switch_access.h"
#include "railcheck/v1/switch.pb.h"

namespace railcheck {

// All that the controller does to switches. The simulator implements it too.
class SwitchReader {
 public:
  virtual ~SwitchReader() = default;

  // Does not block, and leaves the order's `after` to the caller. The reading comes within a
  // deadline, and has each switch of the order, with its facts or its problem.
  virtual std::future<v1::SwitchReading> Read(const SwitchOrder& order) = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_SWITCH_READER_H_
