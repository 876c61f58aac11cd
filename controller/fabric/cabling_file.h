#ifndef RAILCHECK_CONTROLLER_FABRIC_CABLING_FILE_H_
#define RAILCHECK_CONTROLLER_FABRIC_CABLING_FILE_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "controller/fabric/problems.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

struct CablingRows {
  std::vector<v1::CableSpec> cables;  // Names and the order of the ends are as written.
  bool whole = false;                 // No row was lost to a problem.
};

// Parses the text of the cabling file `path`, judging each row on its own.
CablingRows ParseCablingFile(const std::string& path, absl::string_view text, Problems& problems);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_FABRIC_CABLING_FILE_H_
