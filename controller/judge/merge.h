#ifndef RAILCHECK_CONTROLLER_JUDGE_MERGE_H_
#define RAILCHECK_CONTROLLER_JUDGE_MERGE_H_

#include <functional>
#include <vector>

#include "controller/judge/convictions.h"

namespace railcheck {

// One fault, one finding. Keeps the gravest conviction of each part, and replaces those of all the
// parts of a rail, a switch or a host by one conviction of the whole. `passed` says whether a port
// or an uplink was tested and found good.
std::vector<Conviction> MergeConvictions(const Fabric& fabric,
                                         const std::vector<Conviction>& convictions,
                                         const std::function<bool(const Part&)>& passed);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_JUDGE_MERGE_H_
