#ifndef RAILCHECK_TESTS_CONTROLLER_BENT_FACTS_H_
#define RAILCHECK_TESTS_CONTROLLER_BENT_FACTS_H_

#include <functional>
#include <string>
#include <vector>

#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {

// gpu001 to gpu008 have rail 0 on leaf001 and rail 1 on leaf003, at swp1 to swp8.
inline v1::FabricSpec AuditedPod(const std::string& more_keys = "") {
  return MadeFabric(
      {.hosts = 16, .rails = 2, .hosts_per_leaf = 8, .spines = 8, .more_keys = more_keys});
}

inline v1::Report ReportOf(const sim::Scenario& scenario) {
  return sim::Simulate(scenario).value().report;
}

inline v1::Report WithFaults(const std::string& faults, const std::string& more_keys = "") {
  return ReportOf(ScenarioOf(AuditedPod(more_keys), faults));
}

using Bend = std::function<void(v1::PortFacts&, v1::HostFacts&, bool at_end)>;

// Bends the facts of gpu001/0, or with `everywhere` those of every port.
inline sim::Scenario Bent(const Bend& bend, const std::string& more_keys = "",
                          bool everywhere = false) {
  sim::Scenario scenario = ScenarioOf(AuditedPod(more_keys), "");
  scenario.on_answer = [=](HostId host, v1::AgentMessage& message) {
    if ((host != 0 && !everywhere) || (!message.has_surveyed() && !message.has_reread())) return;
    v1::Surveyed& facts =
        message.has_reread() ? *message.mutable_reread() : *message.mutable_surveyed();
    for (v1::Surveyed::Rail& rail : *facts.mutable_rails()) {
      if (rail.rail() == 0 || everywhere)
        bend(*rail.mutable_facts(), *facts.mutable_host(), message.has_reread());
    }
  };
  return scenario;
}

inline std::string StatusOf(const v1::Report& report, const std::string& check) {
  for (const v1::CheckSummary& summary : report.checks()) {
    if (summary.check() == check) return summary.status();
  }
  return "absent";
}

// Without those that the simulator's outliers cause.
inline std::vector<std::string> Warnings(const v1::Report& report) {
  std::vector<std::string> warnings = Findings(report, "warn");
  std::erase_if(warnings, [](const std::string& text) { return text.starts_with("transient"); });
  return warnings;
}

inline void AddCounter(v1::PortFacts& facts, const std::string& name, uint64_t value,
                       int bits = 64) {
  v1::Counter& counter = *facts.add_counters();
  counter.set_name(name);
  counter.set_value(value);
  counter.set_bits(bits);
}

inline void AddUnknown(google::protobuf::RepeatedPtrField<v1::Unknown>* unknowns, const char* fact,
                       const char* privilege = "") {
  v1::Unknown& unknown = *unknowns->Add();
  unknown.set_fact(fact);
  unknown.set_reason("it cannot be read");
  unknown.set_privilege(privilege);
}

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CONTROLLER_BENT_FACTS_H_
