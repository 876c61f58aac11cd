#ifndef RAILCHECK_CONTROLLER_CONFIG_WAIVERS_FILE_H_
#define RAILCHECK_CONTROLLER_CONFIG_WAIVERS_FILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Reads a waivers file (docs/reference/input-files.md). Fails with InvalidArgument, listing every
// problem with its line. Whether the parts exist is for the run to check.
absl::StatusOr<std::vector<v1::Waiver>> LoadWaiversFile(const std::string& path);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_WAIVERS_FILE_H_
