#ifndef RAILCHECK_CONTROLLER_STAGES_WORKLOAD_H_
#define RAILCHECK_CONTROLLER_STAGES_WORKLOAD_H_

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "controller/checks/behaviour.h"
#include "controller/diagnosis/faults.h"
#include "controller/diagnosis/switch_readings.h"
#include "controller/model/finding.h"
#include "controller/model/measurement.h"
#include "controller/model/step.h"
#include "controller/paths/path_cache.h"
#include "controller/topology/fabric.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/report.pb.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

// What a workload may ask of the rest of the judge. The references outlive it.
struct WorkloadContext {
  const Fabric& fabric;
  const Scope& scope;
  const v1::Stage& stage;
  PathCache& paths;
  const Faults& faults;
  std::function<bool(LinkId)> sound;
  std::function<bool(PortId)> fails_qos;  // The host audit has a failing finding on its QoS.
  // Null without an agent.
  std::function<const v1::Surveyed*(HostId)> survey;
  bool fails_intermittent = false;
  uint64_t seed = 0;
  const SwitchReadings* switches = nullptr;

  // Tells the host audit, whose findings then count in `fails_qos`.
  std::function<void(const CnpBehaviours&)> note_cnps;
  // Whether that item of the host audit has a failing finding on the host, or on one of its ports.
  std::function<bool(HostId, absl::string_view)> fails_check;
  std::function<bool(PortId)> has_setup_problem;
  std::set<HostId> with_waivers;  // For the host, or for one of its GPUs or ports.
  std::vector<Finding> earlier;   // Those of the host tests before this stage.

  // The scope's ports that work and have not been convicted.
  std::vector<PortId> SoundPorts() const;
  // Whether a convicted part lies, or may lie, on the connection's paths.
  bool Explains(const Connection& connection) const;
  // The payload that a wire rate carries, with the measurement's headers.
  double Payload(double wire_bps, const Measurement& measurement) const;
  // Ordinary rounds on these connections, whose bad results the localiser follows up.
  std::vector<Round> PairChecks(const std::vector<Connection>& connections) const;
};

struct WorkloadOutcome {
  v1::WorkloadResult result;  // The judge fills in its pattern, stage and status.
  std::vector<Finding> findings;
  std::vector<std::string> gaps;
  std::string remark;    // For the end of the summary.
  bool spoiled = false;  // A fault that has a finding of its own kept it from passing.
};

// Plans and judges one workload stage, one step at a time.
class Workload {
 public:
  explicit Workload(WorkloadContext context) : context_(std::move(context)) {}
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  // Called when the last step has been folded, and after a pair check also localised.
  virtual Step Next() = 0;
  virtual void Fold(const RoundResult& result) = 0;
  virtual void NoteReadings(const v1::Readings& /*readings*/) {}
  virtual void NoteHostTests(const v1::HostTestResults& /*results*/) {}
  virtual void NoteSwitches(const v1::SwitchReading& /*reading*/) {}

  // As of now: it may not have finished.
  virtual WorkloadOutcome Assess() const = 0;
  // For a stage that is long enough to need a progress bar of its own.
  virtual double ShareDone() const { return 0; }

  const WorkloadContext& context() const { return context_; }

 protected:
  const Fabric& fabric() const { return context_.fabric; }
  const v1::Stage& stage() const { return context_.stage; }
  const v1::Limits& limits() const { return context_.stage.limits(); }

 private:
  const WorkloadContext context_;
};

// Congestion control needs longer to settle than one flow on an idle path.
inline uint64_t LoadMicros(const v1::Stage& stage) {
  return std::max<uint64_t>(stage.probe().duration_us(), 1'000'000);
}

inline Step TakeRound(std::deque<Round>& queue) {
  Step step{.round = std::move(queue.front())};
  queue.pop_front();
  return step;
}

template <typename Kind>
std::unique_ptr<Workload> MakeWorkload(const WorkloadContext& context) {
  return std::make_unique<Kind>(context);
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_WORKLOAD_H_
