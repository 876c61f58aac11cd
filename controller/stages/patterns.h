#ifndef RAILCHECK_CONTROLLER_STAGES_PATTERNS_H_
#define RAILCHECK_CONTROLLER_STAGES_PATTERNS_H_

#include <functional>

#include "controller/stages/pattern.h"

namespace railcheck {

const Pattern& PatternOf(const v1::Stage& stage);
// Whether the profile has a stage whose pattern has that trait.
bool HasPattern(const v1::Profile& profile, bool Pattern::*trait);
bool HasPattern(const v1::Profile& profile, Subject subject);

bool NeedsRails(const v1::Profile& profile);
bool IsHostTestName(const std::string& pattern);

// With the fabric file's settings and limits.
v1::Stage DefaultStage(const v1::FabricSpec& spec, v1::Pattern pattern);
ProbeSet ProbesOf(const v1::Stage& stage);
// Whether the round's flows may have been given traced paths. A schedule's take whatever paths
// they are hashed to.
bool PinsPaths(const v1::Stage& stage, const Round& round);
uint64_t LengthMicros(const v1::Stage& stage);
const char* WhyNotApplicable(const Fabric& fabric, const Scope& scope, const v1::Stage& stage);

// The stage's rounds, less the pairs that involve none of the scope's subjects. Without `usable`,
// every port takes part.
Schedule ScheduleStage(const Fabric& fabric, const Scope& scope, const v1::Stage& stage,
                       const std::function<bool(PortId)>& usable = nullptr);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_PATTERNS_H_
