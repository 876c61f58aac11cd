#ifndef RAILCHECK_CONTROLLER_RESULTS_WAIVERS_H_
#define RAILCHECK_CONTROLLER_RESULTS_WAIVERS_H_

#include <string>
#include <vector>

#include "controller/model/finding.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// The waivers that keep a failing finding from failing: one for each suspect, by index; or none at
// all.
std::vector<int> WaiversOf(const Fabric& fabric, const v1::Profile& profile,
                           const Finding& finding);

std::string UnusedWaiverNote(const v1::Waiver& waiver);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_WAIVERS_H_
