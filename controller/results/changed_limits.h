#ifndef RAILCHECK_CONTROLLER_RESULTS_CHANGED_LIMITS_H_
#define RAILCHECK_CONTROLLER_RESULTS_CHANGED_LIMITS_H_

#include <functional>

#include "controller/model/finding.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Whether a fault that was found under the fabric file `then`, and is gone, may only be allowed
// now. `fails_check` says whether the hosts would still fail its checks under that file.
bool IsAcceptedByChange(const Fabric& fabric, const v1::FabricSpec& then, const Finding& fault,
                        const std::function<bool()>& fails_check);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_CHANGED_LIMITS_H_
