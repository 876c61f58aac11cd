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
  std::optional<std::string> bundle;       // Where to save what the readers see of this machine.
  std::optional<std::string> from_bundle;  // If set, nothing else is read.
};

// What `railcheck-agent inspect` prints. It fails only for a path that cannot be used.
absl::StatusOr<std::string> Inspect(const InspectOptions& options);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_INSPECT_H_
