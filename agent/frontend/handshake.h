#ifndef RAILCHECK_AGENT_FRONTEND_HANDSHAKE_H_
#define RAILCHECK_AGENT_FRONTEND_HANDSHAKE_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/frontend/schedule.h"
#include "agent/frontend/socket.h"

// How a probe gets its sockets. The initiator opens them and sends a greeting on each. The target
// drops every peer that sends anything else, and answers the others with one byte when it has them
// all, so that both ends begin together. A peer that is not there by the schedule's `connect_by` is
// STALLED.
namespace railcheck::agent {

absl::StatusOr<std::vector<Socket>> Dial(const std::string& netdev, const SocketAddress& own,
                                         const SocketAddress& target, const std::string& greeting,
                                         size_t count, const Schedule& schedule);

absl::StatusOr<std::vector<Socket>> Admit(const Socket& listener, const SocketAddress& own,
                                          const std::string& greeting, size_t count,
                                          const Schedule& schedule);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_FRONTEND_HANDSHAKE_H_
