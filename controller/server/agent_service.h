#ifndef RAILCHECK_CONTROLLER_SERVER_AGENT_SERVICE_H_
#define RAILCHECK_CONTROLLER_SERVER_AGENT_SERVICE_H_

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "controller/server/event_loop.h"
#include "controller/server/status_snapshot.h"

namespace railcheck {

// Takes the agents' streams. They run on gRPC's callback threads, so a thousand of them need no
// thread each.
std::unique_ptr<grpc::Service> MakeAgentService(const Fabric& fabric, EventLoop& loop,
                                                StatusSnapshot& snapshot, bool tls);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_AGENT_SERVICE_H_
