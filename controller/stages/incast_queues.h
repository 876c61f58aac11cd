#ifndef RAILCHECK_CONTROLLER_STAGES_INCAST_QUEUES_H_
#define RAILCHECK_CONTROLLER_STAGES_INCAST_QUEUES_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/diagnosis/switch_readings.h"
#include "controller/model/step.h"

namespace railcheck {

// What the switches' queues did during the incasts.
class IncastQueues {
 public:
  // Both must outlive this. `switches` may be null.
  IncastQueues(const Fabric& fabric, const SwitchReadings* switches)
      : fabric_(fabric), switches_(switches) {}

  // The reading before the incasts, and then the one after. It is finished once that one has been
  // asked for, or if no switch can be read.
  Step ReadFirst() { return asked_ == 0 ? Read() : Step(); }
  Step ReadLast() { return asked_ == 1 ? Read() : Step(); }
  void Take(const v1::SwitchReading& reading) { readings_.emplace_back(fabric_, reading); }

  // The switches whose queues dropped packets, with a line for each of the worst queues.
  std::set<Part> Droppers(std::vector<std::string>& evidence) const;

  // The marks, drops and watchdog events on the way into a port, and the pauses that its leaf sent.
  // Empty if they are not known.
  std::string Describe(PortId target) const;

 private:
  Step Read();

  const Fabric& fabric_;
  const SwitchReadings* switches_;
  int asked_ = 0;
  std::vector<SwitchIndex> readings_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_INCAST_QUEUES_H_
