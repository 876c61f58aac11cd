#ifndef RAILCHECK_TESTS_CONTROLLER_SITE_H_
#define RAILCHECK_TESTS_CONTROLLER_SITE_H_

#include <memory>
#include <string>

#include "tests/controller/workload_runs.h"

namespace railcheck {

// A simulated fabric whose runs share one store, as a controller's do.
class Site {
 public:
  explicit Site(const sim::Shape& shape = Pod()) : spec(MadeFabric(shape)) {}

  sim::Scenario Plan(const std::string& profile, const std::string& faults) {
    sim::Scenario scenario = ScenarioOf(spec, faults, profile);
    scenario.store = store;
    scenario.seed = ++runs_;
    return scenario;
  }

  sim::Scenario PlanRetest(const std::string& faults = "") {
    sim::Scenario scenario = Plan("", faults);
    scenario.request.set_retest_of("latest");
    return scenario;
  }

  v1::Report Run(const std::string& profile, const std::string& faults = "") {
    return RunOf(Plan(profile, faults));
  }
  v1::Report Retest(const std::string& faults = "") { return RunOf(PlanRetest(faults)); }

  v1::FabricSpec spec;
  std::shared_ptr<Store> store = Store::OpenTemporary().value();

 private:
  int runs_ = 0;
};

inline void SetSerial(sim::Scenario& scenario, HostId at, const std::string& serial) {
  scenario.on_answer = [=](HostId host, v1::AgentMessage& answer) {
    if (host == at && answer.has_surveyed())
      answer.mutable_surveyed()
          ->mutable_rails(0)
          ->mutable_facts()
          ->mutable_wires(0)
          ->mutable_module()
          ->set_serial(serial);
  };
}

inline void AddWaiver(sim::Scenario& scenario, const std::string& part, const std::string& kind,
                      const std::string& expires = "2999-01-01",
                      const std::string& reason = "on order") {
  v1::Waiver& waiver = *scenario.request.mutable_waivers()->add_waivers();
  waiver.set_part(part);
  waiver.set_kind(kind);
  waiver.set_reason(reason);
  waiver.set_expires(expires);
}

inline constexpr char kSlowPort[] = R"({part: "port:gpu020/1", fault: slow, factor: 0.5})";

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CONTROLLER_SITE_H_
