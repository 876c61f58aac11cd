#ifndef RAILCHECK_TESTS_CONTROLLER_WORKLOAD_RUNS_H_
#define RAILCHECK_TESTS_CONTROLLER_WORKLOAD_RUNS_H_

#include <gmock/gmock.h>

#include <stdexcept>
#include <string>

#include "absl/strings/str_cat.h"
#include "controller/report/summary_text.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {

// gpu001 to gpu016 have rail 0 on leaf001, whose swp17 to swp32 lead to spine01 to spine16.
inline sim::Shape Pod(const std::string& more_keys = "") {
  return {.hosts = 64, .rails = 2, .hosts_per_leaf = 16, .spines = 16, .more_keys = more_keys};
}

inline sim::Scenario StagesOn(sim::Shape shape, const std::string& stages,
                              const std::string& faults) {
  absl::StrAppend(&shape.more_keys, "\nprofiles: {mine: [", stages, "]}");
  return ScenarioOf(MadeFabric(shape), faults, "mine");
}

inline v1::Report RunOf(const sim::Scenario& scenario) {
  return sim::Simulate(scenario).value().report;
}

inline v1::Report RunOf(const std::string& stages, const std::string& faults = "",
                        const sim::Shape& shape = Pod()) {
  return RunOf(StagesOn(shape, stages, faults));
}

inline const v1::WorkloadResult& WorkloadOf(const v1::Report& report, absl::string_view pattern) {
  for (const v1::WorkloadResult& workload : report.workloads()) {
    if (workload.pattern() == pattern) return workload;
  }
  throw std::runtime_error("the report has no " + std::string{pattern});
}

// Of the report's first workload.
inline double FigureOf(const v1::Report& report, const std::string& name) {
  const auto& figures = report.workloads().at(0).figures();
  if (!figures.contains(name)) throw std::runtime_error("the workload has no " + name);
  return figures.at(name);
}

inline void ExpectClean(const v1::Report& report) {
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  for (const v1::WorkloadResult& workload : report.workloads()) {
    const bool has_one_gpu = workload.pattern() == "nvlink" && report.rails_size() == 1;
    EXPECT_EQ(workload.status(), has_one_gpu ? "not_applicable" : "pass") << SummaryText(report);
  }
}

inline void ExpectOnlyFailure(const v1::Report& report, const std::string& finding) {
  EXPECT_THAT(Findings(report), testing::ElementsAre(finding)) << SummaryText(report);
  EXPECT_EQ(report.verdict(), "fail");
}

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CONTROLLER_WORKLOAD_RUNS_H_
