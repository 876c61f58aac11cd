#ifndef RAILCHECK_CONTROLLER_REPORT_OPTICS_TEXT_H_
#define RAILCHECK_CONTROLLER_REPORT_OPTICS_TEXT_H_

#include <string>

#include "railcheck/v1/optics.pb.h"

namespace railcheck {

// For a terminal.
std::string OpticsText(const v1::OpticsList& optics);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_OPTICS_TEXT_H_
