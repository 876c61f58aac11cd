#ifndef RAILCHECK_AGENT_FRONTEND_TCP_CONNECTION_H_
#define RAILCHECK_AGENT_FRONTEND_TCP_CONNECTION_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/frontend/schedule.h"
#include "agent/frontend/socket.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// One end of a pair on the frontend. A target listens for as long as it lives.
//
// Its Endpoint holds the netdev's first address of each family in `gids`. A target's also holds the
// TCP port of each in `queue_pairs`, and 128 random bits, the token, in `address` and
// `payload_seed`.
class TcpConnection {
 public:
  static constexpr uint32_t kMostStreams = 256;

  // `port` has passed CheckFrontend.
  static absl::StatusOr<std::unique_ptr<TcpConnection>> Create(const v1::PortFacts& port,
                                                               const v1::Prepare& order,
                                                               const v1::Prepare::End& end);

  v1::Endpoint endpoint() const;
  // Both ends settle on IPv4 if both have it. It sends nothing.
  absl::StatusOr<v1::Connected::End> Connect(const v1::Endpoint& peer);
  bool connected() const { return peer_.has_value(); }

  // Runs a probe to its end. Requires connected(), and that no other probe is running.
  absl::Status Run(const v1::Start::Flow& flow, const Schedule& schedule,
                   v1::FlowResult& result) const;

 private:
  struct Local {
    SocketAddress address;
    Socket socket;  // A target's listens. An initiator's only proves the address usable.
  };
  struct Token {
    uint64_t high = 0;
    uint64_t low = 0;
  };

  TcpConnection() = default;

  absl::Status AddLocal(const SocketAddress& address);
  absl::StatusOr<std::vector<Socket>> OpenSockets(v1::Probe probe, const Schedule& schedule) const;

  std::string netdev_;
  uint32_t mtu_ = 0;
  bool initiator_ = false;
  uint32_t streams_ = 0;
  uint32_t latency_samples_ = 0;
  std::vector<Local> locals_;  // IPv4 first. Once connected, only the one in use.
  Token token_;
  std::optional<SocketAddress> peer_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_FRONTEND_TCP_CONNECTION_H_
