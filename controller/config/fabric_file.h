#ifndef RAILCHECK_CONTROLLER_CONFIG_FABRIC_FILE_H_
#define RAILCHECK_CONTROLLER_CONFIG_FABRIC_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Reads and checks a fabric file and the files that it names (docs/reference/keys.md). Fails
// with InvalidArgument, whose message has one line for each problem: "FILE:LINE: cause; fix".
absl::StatusOr<v1::FabricSpec> LoadFabricFile(const std::string& path);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_FABRIC_FILE_H_
