#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_HOST_PROBLEMS_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_HOST_PROBLEMS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/model/finding.h"

namespace railcheck {

// What kept hosts and ports from probing, and what their own state says against them. None of it
// comes from a probe, and none of it is charged to another port or to a switch's links.
class HostProblems {
 public:
  HostProblems(const Fabric& fabric, Faults& faults)
      : fabric_(fabric), faults_(faults), obstacles_(fabric.ports().size(), v1::OUTCOME_OK) {}

  // `mtu` is the largest that the profile expects.
  void NoteSurvey(HostId host, const v1::Surveyed& survey, uint32_t mtu);

  // For AGENT_ABSENT, AGENT_LOST and NO_REPORT; and OK, when it is back.
  void NoteAgent(HostId host, v1::Outcome outcome);
  // The agents that are away now will have missed something that cannot be made up.
  void WriteOffAbsentAgents();

  // For a flow that could not be set up.
  void NoteFlow(const Connection& connection, const Measurement& measurement,
                const std::string& detail);

  // Why the port is left out of the rest of the run, or OK.
  v1::Outcome ObstacleOf(PortId port) const { return obstacles_[port]; }
  bool HasProblem(PortId port) const { return troubled_.contains(port); }

  // `connected` says whether a port has ever been measured, which clears it of a mismatch.
  std::vector<Finding> PortFindings(const std::function<bool(PortId)>& connected) const;
  // With `excuses_absence`, one that came back in time does not by itself keep the run from
  // passing.
  std::vector<Finding> AgentFindings(bool excuses_absence) const;

 private:
  struct Entry {
    std::string detail;
    bool mutual = false;  // Both ends reported it, so it may be the other's.
  };
  struct Absence {
    v1::Outcome first = v1::OUTCOME_UNSPECIFIED;  // A silent agent is often lost later.

    bool is_back = true;
    bool written_off = false;
  };

  void NotePort(PortId port, v1::Outcome outcome, Entry entry);
  void ConvictPort(PortId port, Symptom symptom, std::string fact, Measures measures = {});
  void CheckFacts(PortId port, const v1::PortFacts& facts, uint32_t mtu);

  const Fabric& fabric_;
  Faults& faults_;
  std::vector<v1::Outcome> obstacles_;
  std::set<PortId> troubled_;
  std::set<std::pair<PortId, Symptom>> convicted_;
  std::map<v1::Outcome, std::map<PortId, Entry>> port_problems_;
  std::map<HostId, Absence> absences_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_HOST_PROBLEMS_H_
