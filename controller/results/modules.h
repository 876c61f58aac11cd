#ifndef RAILCHECK_CONTROLLER_RESULTS_MODULES_H_
#define RAILCHECK_CONTROLLER_RESULTS_MODULES_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/results/stored_run.h"
#include "controller/topology/part_names.h"
#include "railcheck/v1/optics.pb.h"

namespace railcheck {

// Optical modules, by the port or switch that read them: "port:gpu017/3" or "switch:leaf005". One
// that was read and has none has an empty list.
using ModuleLists = std::map<std::string, std::vector<v1::ModuleReading>>;

// Without `time` and `run`. A module that could not be read is listed as unknown.
std::vector<v1::ModuleReading> ModulesAtPort(const Fabric& fabric, PortId port,
                                             const v1::PortFacts& facts,
                                             std::optional<double> raw_ber,
                                             std::optional<double> effective_ber);

// As the run found them at its start, with the error rates over the run. `fabric` is the run's.
// With `only`, just those at the ends of these cables.
ModuleLists ModulesOf(const Fabric& fabric, const StoredRun& run, const Cables* only = nullptr);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_MODULES_H_
