#ifndef RAILCHECK_AGENT_FRONTEND_REQUEST_RESPONSE_H_
#define RAILCHECK_AGENT_FRONTEND_REQUEST_RESPONSE_H_

#include <cstddef>

#include "absl/status/status.h"
#include "agent/frontend/schedule.h"
#include "agent/frontend/socket.h"
#include "railcheck/v1/agent.pb.h"

// The two ends of PROBE_TCP_RR.
namespace railcheck::agent {

// Sets the latency of up to `samples` whole round trips. It leaves `margin` free at both ends of
// the turn.
absl::Status SendRequests(const Socket& socket, const Schedule& schedule, size_t samples,
                          Ticks margin, v1::FlowResult& result);

// Answers until the initiator hangs up. What goes wrong is for the initiator to say.
void AnswerRequests(const Socket& socket, const Schedule& schedule);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_FRONTEND_REQUEST_RESPONSE_H_
