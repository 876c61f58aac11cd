#ifndef RAILCHECK_CONTROLLER_CHECKS_SWITCH_ENDS_H_
#define RAILCHECK_CONTROLLER_CHECKS_SWITCH_ENDS_H_

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "controller/checks/check.h"

namespace railcheck {

std::vector<CableView> CablesAtSwitches(const Fabric& fabric, const Scope& scope,
                                        const SwitchReadings& switches);

// What a check makes of one end of a cable.
struct EndResult {
  bool told = true;  // The switch tells what the check needs.
  bool failed_elsewhere = false;
  std::optional<Observation> defect;  // Without its parts.
  // Cables with the same one have a single defect between them, such as a twin-port module's.
  std::string shared_cause;
};

// Applies `rule` to each end that was read, twice if `over_the_run`, and gives each cable the
// gravest result. Where no switch tells, the check does not apply, and a note says that `what` was
// not told.
void ForEachSwitchEnd(const Inventory& inventory, Sheet& sheet, const char* what, bool over_the_run,
                      absl::FunctionRef<EndResult(const CableView&, const CableView::End&)> rule);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CHECKS_SWITCH_ENDS_H_
