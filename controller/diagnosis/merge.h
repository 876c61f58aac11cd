#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_MERGE_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_MERGE_H_

#include <functional>
#include <set>
#include <vector>

#include "controller/diagnosis/faults.h"

namespace railcheck {

// One fault, one finding. Keeps the gravest fault of each part, and replaces those of all the
// parts of a rail, a switch or a host by one fault of the whole. `passed` says whether a port
// or an uplink was tested and found good. Packets are known to get through those in `alive`.
std::vector<Fault> MergeFaults(const Fabric& fabric, const std::vector<Fault>& faults,
                               const std::function<bool(const Part&)>& passed,
                               std::set<Part> alive = {});

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_MERGE_H_
