#include "tests/support/reports.h"

#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "controller/results/finding_kinds.h"
#include "sim/faults_file.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

sim::Scenario ScenarioOf(const v1::FabricSpec& spec, const std::string& faults,
                         const std::string& profile) {
  const TempFolder folder;
  const auto loaded =
      sim::LoadFaultsFile(folder.Write("faults.yaml", "[" + faults + "]"), Fabric(spec));
  if (!loaded.ok()) throw std::runtime_error(loaded.status().ToString());
  sim::Scenario scenario{.built = spec, .faults = *loaded};
  scenario.request.set_profile(profile);
  return scenario;
}

sim::ServerKind ServerNamed(const std::string& name) {
  for (const sim::ServerModel& model : sim::kServerModels) {
    if (name == model.name) return model.kind;
  }
  throw std::runtime_error("there is no server " + name);
}

std::vector<std::string> Findings(const v1::Report& report, const std::string& severity) {
  std::vector<std::string> lines;
  for (const v1::ReportFinding& finding : report.findings()) {
    if (*KindNamed(finding.kind()).name == '\0')
      throw std::runtime_error("finding_kinds.cc lacks " + finding.kind());
    if (finding.severity() == severity)
      lines.push_back(absl::StrCat(finding.kind(), " ", absl::StrJoin(finding.suspects(), ",")));
  }
  return lines;
}

}  // namespace railcheck
