#ifndef RAILCHECK_AGENT_FRONTEND_STREAM_H_
#define RAILCHECK_AGENT_FRONTEND_STREAM_H_

#include <vector>

#include "absl/status/status.h"
#include "agent/frontend/schedule.h"
#include "agent/frontend/socket.h"
#include "railcheck/v1/agent.pb.h"

// The two ends of PROBE_TCP_STREAM, with a thread for each socket.
namespace railcheck::agent {

// `pace_bps` is for all streams together; 0 is all that they can.
absl::Status SendStreams(const std::vector<Socket>& sockets, const Schedule& schedule,
                         double pace_bps);

// Sets the rate at which payload arrived over the middle half of the duration.
absl::Status ReceiveStreams(const std::vector<Socket>& sockets, const Schedule& schedule,
                            v1::FlowResult& result);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_FRONTEND_STREAM_H_
