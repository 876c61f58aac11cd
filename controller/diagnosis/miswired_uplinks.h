#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_MISWIRED_UPLINKS_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_MISWIRED_UPLINKS_H_

#include <vector>

#include "controller/model/finding.h"
#include "controller/paths/path_cache.h"

namespace railcheck {

// The uplinks that traces show between other switches than are planned. A planned link that was
// missed only for that is taken out of `findings`.
void AddMiswiredUplinks(const Fabric& fabric, const PathCache& paths,
                        std::vector<Finding>& findings);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_MISWIRED_UPLINKS_H_
