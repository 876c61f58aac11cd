#ifndef RAILCHECK_CONTROLLER_MODEL_OBSERVATION_H_
#define RAILCHECK_CONTROLLER_MODEL_OBSERVATION_H_

#include <string>
#include <vector>

#include "controller/model/grade.h"
#include "controller/model/measures.h"
#include "controller/model/part.h"
#include "controller/model/round.h"

namespace railcheck {

// A connection with the paths that its packets take. The payload goes from `src` to `dst`.
struct Route {
  Connection connection;
  Path out;
  Path back;  // Acknowledgements, read requests, and the reply of a ping-pong.
};

// What one test showed. Every source gives these: a stage's rounds, the watch, and the checks of
// hosts and switches. So none can drop a symptom by not looking at it.
struct Observation {
  // What a check, a port's state or traces tell of directly. A flow's are those of its route.
  std::vector<Part> parts;
  std::string problem;  // Follows the parts' names, or a symptom: "its PCIe link is x8 of x16".
  std::string action;   // Where the source knows the remedy.
  std::vector<std::string> evidence;
  bool fails = true;  // Otherwise its problem only warns.
  std::string end;    // Of the cable, where the evidence points to one.
  Measures measures;  // Of its problem.

  Flow flow;    // What was sent, and how hard.
  Route route;  // In the direction of the payload. An untraced one names groups of uplinks.
  bool follows_labels = true;  // A trace of its connection's labels shows its paths.
  Grade grade;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_OBSERVATION_H_
