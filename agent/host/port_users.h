#ifndef RAILCHECK_AGENT_HOST_PORT_USERS_H_
#define RAILCHECK_AGENT_HOST_PORT_USERS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "agent/host/kernel.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// Finds the other processes that hold queue pairs, by RDMA netlink. One serves for one look.
class PortUsers {
 public:
  // Both outlive this.
  PortUsers(Kernel& kernel, const v1::Guard& guard);

  // Sets `processes`, and `processes_unknown` if there may be others.
  void AddTo(const v1::PortFacts& port, v1::Activity::Rail& rail);

 private:
  absl::StatusOr<std::set<std::string>> Find(const v1::PortFacts& port);
  // How to name the owner of what `thread` made, unless it is the agent, ignored or gone. The
  // kernel gives no thread if that has ended, or is in a PID namespace that the agent cannot see.
  std::optional<std::string> Stranger(std::optional<uint32_t> thread);
  std::optional<std::string> NameUnlessIgnored(const Process& process) const;

  Kernel& kernel_;
  const v1::Guard& guard_;
  const bool confined_;
  const absl::StatusOr<NetlinkReplies> devices_;
  std::map<uint32_t, std::optional<std::string>> strangers_;  // By thread.
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_PORT_USERS_H_
