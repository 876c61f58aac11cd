#ifndef RAILCHECK_CONTROLLER_EXEC_FLEET_H_
#define RAILCHECK_CONTROLLER_EXEC_FLEET_H_

#include "absl/time/time.h"
#include "controller/model/ids.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// The two things that a run needs from the world. Neither may block, or call back into the run.

class Fleet {
 public:
  virtual ~Fleet() = default;

  virtual bool IsConnected(HostId host) const = 0;
  // A message for a host without an agent is dropped.
  virtual void Send(HostId host, v1::ControllerMessage message) = 0;
  // The host missed a deadline. That holds until it is next heard.
  virtual void NoteSilent(HostId /*host*/) {}
};

class Clock {
 public:
  virtual ~Clock() = default;

  // Never steps, whatever is done to the time of day.
  virtual absl::Time Now() const = 0;
  virtual absl::Time TimeOfDay() const = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_FLEET_H_
