#ifndef RAILCHECK_CONTROLLER_SERVE_AGENT_SERVICE_H_
#define RAILCHECK_CONTROLLER_SERVE_AGENT_SERVICE_H_

#include "controller/serve/bulletin.h"
#include "controller/serve/conductor.h"
#include "controller/serve/pacemaker.h"
#include "railcheck/v1/agent.grpc.pb.h"

namespace railcheck {

// Takes the agents' streams. They run on gRPC's callback threads, so a thousand of them need no
// thread each.
class AgentService : public v1::AgentService::CallbackService {
 public:
  AgentService(const Fabric& fabric, Conductor& conductor, Bulletin& bulletin, bool tls)
      : fabric_(fabric), conductor_(conductor), bulletin_(bulletin), tls_(tls) {}

  grpc::ServerBidiReactor<v1::AgentMessage, v1::ControllerMessage>* Attach(
      grpc::CallbackServerContext* context) override;

 private:
  class Reactor;

  const Fabric& fabric_;
  Conductor& conductor_;
  Bulletin& bulletin_;
  const bool tls_;
  Pacemaker pacemaker_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVE_AGENT_SERVICE_H_
