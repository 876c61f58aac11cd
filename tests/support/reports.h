#ifndef RAILCHECK_TESTS_SUPPORT_REPORTS_H_
#define RAILCHECK_TESTS_SUPPORT_REPORTS_H_

#include <string>
#include <vector>

#include "railcheck/v1/report.pb.h"
#include "sim/simulation.h"

namespace railcheck {

// A scenario whose faults are given as the text of a faults file. Throws if that is refused.
sim::Scenario ScenarioOf(const v1::FabricSpec& spec, const std::string& faults,
                         const std::string& profile = "quick");

// One of sim::kServerModels. Throws if there is none of that name.
sim::ServerKind ServerNamed(const std::string& name);

// Each finding of that severity, as "KIND SUSPECT,SUSPECT".
std::vector<std::string> Findings(const v1::Report& report, const std::string& severity = "fail");

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SUPPORT_REPORTS_H_
