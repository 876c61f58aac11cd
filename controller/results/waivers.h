#ifndef RAILCHECK_CONTROLLER_RESULTS_WAIVERS_H_
#define RAILCHECK_CONTROLLER_RESULTS_WAIVERS_H_

#include <string>
#include <vector>

#include "controller/model/finding.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Turns into a warning each failing finding whose every suspect has a waiver for its kind. Returns
// notes on the waivers that did nothing.
std::vector<std::string> ApplyWaivers(const Fabric& fabric, const v1::Profile& profile,
                                      std::vector<Finding>& findings);

bool IsWaiverNote(absl::string_view note);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_WAIVERS_H_
