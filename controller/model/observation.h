#ifndef RAILCHECK_CONTROLLER_MODEL_OBSERVATION_H_
#define RAILCHECK_CONTROLLER_MODEL_OBSERVATION_H_

#include <string>

#include "controller/model/grade.h"
#include "controller/model/round.h"

namespace railcheck {

// A connection with the paths that its packets take. The payload goes from `src` to `dst`.
struct Route {
  Connection connection;
  Path out;
  Path back;  // Acknowledgements, read requests, and the reply of a ping-pong.
};

// What one flow showed of the parts that it crossed. Every stage's rounds and the watch's probes
// come to these, so none can drop a symptom by not looking at it.
struct Observation {
  Flow flow;    // What was tested, and how hard.
  Route route;  // In the direction of the payload. An untraced one names groups of uplinks.
  Grade grade;
  std::string detail;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_OBSERVATION_H_
