#ifndef RAILCHECK_CONTROLLER_CONFIG_CABLING_FILE_H_
#define RAILCHECK_CONTROLLER_CONFIG_CABLING_FILE_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/problems.h"
#include "controller/config/cabling_rows.h"

namespace railcheck {

// Parses the text of the cabling file `path`, a sheet or a dot graph, judging each cable on its
// own. Cables with an end that matches one of `ignored` (NODE or NODE:PORT) are dropped.
CablingRows ParseCablingFile(const std::string& path, absl::string_view text, Problems& problems,
                             const std::vector<std::string>& ignored = {});

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CABLING_FILE_H_
