#ifndef RAILCHECK_CONTROLLER_RESULTS_HARDWARE_H_
#define RAILCHECK_CONTROLLER_RESULTS_HARDWARE_H_

#include <map>
#include <string>
#include <vector>

#include "controller/results/stored_run.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// What each port is made of, by its name as a part.
using HardwareList = std::map<std::string, v1::Hardware>;

HardwareList HardwareOf(const v1::RunRecord& record);

// Takes over all that `later` knows.
void Update(HardwareList& list, const HardwareList& later);

// The last that any of the runs knew.
HardwareList HardwareOf(const std::vector<StoredRun>& chain);

// What is unknown on either side has not changed.
std::vector<v1::HardwareChange> ChangesBetween(const HardwareList& before,
                                               const HardwareList& after);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_HARDWARE_H_
