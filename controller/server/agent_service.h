#ifndef RAILCHECK_CONTROLLER_SERVER_AGENT_SERVICE_H_
#define RAILCHECK_CONTROLLER_SERVER_AGENT_SERVICE_H_

#include "controller/server/event_loop.h"
#include "controller/server/keepalive_sender.h"
#include "controller/server/status_snapshot.h"
#include "railcheck/v1/agent.grpc.pb.h"

namespace railcheck {

// Takes the agents' streams. They run on gRPC's callback threads, so a thousand of them need no
// thread each.
class AgentService : public v1::AgentService::CallbackService {
 public:
  AgentService(const Fabric& fabric, EventLoop& loop, StatusSnapshot& snapshot, bool tls)
      : fabric_(fabric), loop_(loop), snapshot_(snapshot), tls_(tls) {}

  grpc::ServerBidiReactor<v1::AgentMessage, v1::ControllerMessage>* Attach(
      grpc::CallbackServerContext* context) override;

 private:
  class Reactor;

  const Fabric& fabric_;
  EventLoop& loop_;
  StatusSnapshot& snapshot_;
  const bool tls_;
  KeepaliveSender keepalive_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_AGENT_SERVICE_H_
