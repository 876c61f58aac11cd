#ifndef RAILCHECK_AGENT_INSPECT_INSPECT_H_
#define RAILCHECK_AGENT_INSPECT_INSPECT_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace railcheck::agent {

struct InspectOptions {
  bool json = false;
  std::optional<std::string> sysfs_root;  // If set, nothing else is read.
  std::string device_glob = "*";
  absl::Duration lldp_wait;
};

// What `railcheck-agent inspect` prints. It fails only for a `sysfs_root` that is not one.
absl::StatusOr<std::string> Inspect(const InspectOptions& options);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_INSPECT_H_
