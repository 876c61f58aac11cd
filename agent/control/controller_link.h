#ifndef RAILCHECK_AGENT_CONTROL_CONTROLLER_LINK_H_
#define RAILCHECK_AGENT_CONTROL_CONTROLLER_LINK_H_

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "agent/control/backend.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace railcheck::agent {

// The IP address in one of gRPC's names for a peer, as "ipv4:10.0.0.1:7470". Empty if it has none.
std::string AddressOfPeer(const std::string& peer);

// Keeps one stream to the controller open, and dials again whenever it ends or is refused.
class ControllerLink {
 public:
  // Called for each new stream, so that renewed certificates are used.
  using Dial = std::function<absl::StatusOr<std::shared_ptr<grpc::Channel>>()>;

  ControllerLink(Dial dial, std::string host_name, HostBackend& host);

  // Serves until Shutdown is called.
  void Run();
  // Thread-safe.
  void Shutdown();

 private:
  grpc::Status Serve(grpc::ClientContext& context);

  const Dial dial_;
  const std::string host_name_;
  HostBackend& host_;
  std::string last_reason_;  // Why the last stream ended, so that it is logged once.

  std::mutex mutex_;
  std::condition_variable shutdown_called_;
  bool shutdown_ = false;
  grpc::ClientContext* context_ = nullptr;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_CONTROLLER_LINK_H_
