// simulated_retests FABRIC PROFILE FOLDER...
//
// Simulates a run and its retests in virtual time. Each has the faults.yaml of its folder, and any
// waivers.yaml, and writes its files there.

#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "common/status_macros.h"
#include "controller/config/fabric_file.h"
#include "controller/config/waivers_file.h"
#include "controller/report/details.h"
#include "controller/report/out_folder.h"
#include "sim/faults_file.h"
#include "sim/simulation.h"

namespace railcheck {
namespace {

absl::Status SimulateAll(const std::string& fabric, const std::string& profile,
                         const std::vector<std::string>& folders) {
  sim::Scenario scenario;
  ASSIGN_OR_RETURN(scenario.built, LoadFabricFile(fabric));
  scenario.request.set_profile(profile);
  for (const std::string& folder : folders) {
    ASSIGN_OR_RETURN(scenario.faults,
                     sim::LoadFaultsFile(folder + "/faults.yaml", Fabric(scenario.built)));
    if (const std::string path = folder + "/waivers.yaml"; std::filesystem::exists(path)) {
      ASSIGN_OR_RETURN(const std::vector<v1::Waiver> waivers, LoadWaiversFile(path));
      *scenario.request.mutable_waivers()->mutable_waivers() = {waivers.begin(), waivers.end()};
    }
    ASSIGN_OR_RETURN(const sim::Result result, sim::Simulate(scenario));
    RETURN_IF_ERROR(WriteWhatCanBeHad(folder, result.report,
                                      BuildDetails(*result.store, result.report), nullptr));
    scenario.store = result.store;
    ++scenario.seed;
    scenario.request.clear_profile();
    scenario.request.set_retest_of(result.report.run());
  }
  return absl::OkStatus();
}

}  // namespace

}  // namespace railcheck

int main(int argc, char** argv) {
  const absl::Status status =
      argc < 4 ? absl::InvalidArgumentError("usage: simulated_retests FABRIC PROFILE FOLDER...")
               : railcheck::SimulateAll(argv[1], argv[2], {argv + 3, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
