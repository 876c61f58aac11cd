#ifndef RAILCHECK_CONTROLLER_RESULTS_ASSESSMENT_H_
#define RAILCHECK_CONTROLLER_RESULTS_ASSESSMENT_H_

#include <functional>
#include <optional>
#include <string>

#include "controller/checks/audit.h"
#include "controller/diagnosis/diagnosis.h"
#include "controller/diagnosis/first_contacts.h"
#include "controller/diagnosis/gpu_paths.h"
#include "controller/diagnosis/host_problems.h"
#include "controller/diagnosis/port_figures.h"
#include "controller/diagnosis/symptom_log.h"
#include "controller/results/pair_coverage.h"
#include "controller/results/results.h"
#include "controller/stages/counter_test.h"
#include "controller/stages/gpu_stage.h"
#include "controller/stages/loss_test.h"
#include "controller/stages/workload_stages.h"

namespace railcheck {

// All that a run has learned so far.
struct RunKnowledge {
  const Fabric& fabric;
  const Scope& scope;
  const v1::Profile& profile;
  const PathCache& paths;
  const Faults& faults;
  const HostProblems& host_problems;
  const PortTable& ports;
  const SwitchReadings& switches;
  const Audit& audit;
  const PairCoverage& pairs;
  const SymptomLog& symptoms;
  const Diagnosis& diagnosis;
  const FirstContacts& contacts;
  const GpuPaths& gpu_paths;
  const GpuStage& gpu_stage;
  const WorkloadStages& workloads;
  const std::optional<CounterTest>& counters;
  const LossTest& losses;
  int counted_stage = kNone;
  std::function<bool(PortId)> is_usable;
};

// Its coverage, findings and figures.
Results ResultsOf(const RunKnowledge& run, v1::Report heading, const std::string& interruption);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_ASSESSMENT_H_
