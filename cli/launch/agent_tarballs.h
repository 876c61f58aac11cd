#ifndef RAILCHECK_CLI_LAUNCH_AGENT_TARBALLS_H_
#define RAILCHECK_CLI_LAUNCH_AGENT_TARBALLS_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace railcheck {

// The agents that a launch can copy to hosts.
class AgentTarballs {
 public:
  // An installation's: agent.tar.gz for this kind of machine, and agent-MACHINE.tar.gz for others.
  static absl::StatusOr<AgentTarballs> InFolder(const std::string& folder);
  // One for every host.
  static absl::StatusOr<AgentTarballs> FromFile(const std::string& path);

  // The bytes for a host whose `uname -m` is `machine`.
  absl::StatusOr<absl::string_view> For(absl::string_view machine) const;

 private:
  std::map<std::string, std::string> by_machine_;  // "" stands for any.
};

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_AGENT_TARBALLS_H_
