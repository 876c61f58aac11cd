#ifndef RAILCHECK_CONTROLLER_CONFIG_CABLING_FILE_H_
#define RAILCHECK_CONTROLLER_CONFIG_CABLING_FILE_H_

#include <string>

#include "absl/strings/string_view.h"
#include "common/problems.h"
#include "controller/config/cabling_rows.h"

namespace railcheck {

// Parses the bytes of the cabling file `path`, in any of its formats, judging each cable on its
// own.
CablingRows ParseCablingFile(const std::string& path, absl::string_view bytes, Problems& problems,
                             const CablingOptions& options = {});

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CABLING_FILE_H_
