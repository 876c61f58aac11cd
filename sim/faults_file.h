#ifndef RAILCHECK_SIM_FAULTS_FILE_H_
#define RAILCHECK_SIM_FAULTS_FILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/topology/fabric.h"
#include "sim/fault.h"

namespace railcheck::sim {

// As the file writes it.
const char* FaultName(Fault::Kind kind);

// Reads a faults file (docs/reference/simulator.md). Fails with InvalidArgument, and a "FILE:LINE:
// cause; fix" line for each problem.
absl::StatusOr<std::vector<Fault>> LoadFaultsFile(const std::string& path, const Fabric& fabric);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_FAULTS_FILE_H_
