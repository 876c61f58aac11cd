#ifndef RAILCHECK_CONTROLLER_CHECKS_OPTICS_H_
#define RAILCHECK_CONTROLLER_CHECKS_OPTICS_H_

#include "controller/topology/fabric.h"
#include "railcheck/v1/optics.pb.h"
#include "railcheck/v1/switch.pb.h"

namespace railcheck {

// The values of a module's `status`.
inline constexpr char kModuleAlarm[] = "alarm";
inline constexpr char kModuleWarning[] = "warning";
inline constexpr char kModuleOk[] = "ok";
inline constexpr char kModuleUnknown[] = "unknown";

// The share of its bits that a link may need FEC to correct.
inline double RawBerLimit(const v1::Expectations& expect) {
  return expect.has_raw_ber() ? expect.raw_ber() : 1e-5;
}

// A module's light and temperature, with the margins and the status that the checks' rules give.
v1::ModuleReading GradeModule(const Port& plan, const v1::PortFacts& facts,
                              const v1::WireFacts& wire);
v1::ModuleReading GradeModule(const v1::SwitchPort& port);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CHECKS_OPTICS_H_
