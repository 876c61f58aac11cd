#include "agent/frontend/tcp_connection.h"

#include <unistd.h>

#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/frontend/handshake.h"
#include "agent/frontend/request_response.h"
#include "agent/frontend/stream.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

absl::StatusOr<std::vector<SocketAddress>> AddressesIn(const v1::Endpoint& endpoint,
                                                       bool with_ports) {
  absl::Status bad = absl::InvalidArgumentError("the peer's endpoint is not a frontend's");
  if (endpoint.gids().empty()) return bad;
  if (endpoint.queue_pairs_size() != (with_ports ? endpoint.gids_size() : 0)) return bad;
  std::vector<SocketAddress> addresses;
  addresses.reserve(endpoint.gids_size());
  for (int i = 0; i < endpoint.gids_size(); ++i) {
    const std::optional<SocketAddress> address = SocketAddress::FromBytes(
        endpoint.gids(i).address(), with_ports ? endpoint.queue_pairs(i) : 0);
    if (!address) return bad;
    addresses.push_back(*address);
  }
  return addresses;
}

}  // namespace

absl::StatusOr<std::unique_ptr<TcpConnection>> TcpConnection::Create(const v1::PortFacts& port,
                                                                     const v1::Prepare& order,
                                                                     const v1::Prepare::End& end) {
  std::unique_ptr<TcpConnection> made(new TcpConnection());
  made->netdev_ = port.netdev();
  made->mtu_ = port.ip().mtu();
  made->initiator_ = end.initiator();
  made->streams_ = end.queue_pairs() != 0 ? end.queue_pairs() : order.settings().queue_pairs();
  made->latency_samples_ = order.settings().latency_samples();
  if (made->streams_ == 0 || made->streams_ > kMostStreams) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "a connection has 1 to %d TCP streams, not %d", kMostStreams, made->streams_));
  }
  if (!end.initiator() && getentropy(&made->token_, sizeof(made->token_)) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a random token");
  }
  // An address may be unusable, as an IPv6 one is while it is checked for duplicates.
  absl::Status last_error = absl::NotFoundError(port.netdev() + " has no IP address");
  for (const bool ipv6 : {false, true}) {
    for (const std::string& text : port.ip().addresses()) {
      const std::optional<SocketAddress> address = SocketAddress::FromText(text);
      if (!address || address->ipv6() != ipv6) continue;
      last_error = made->AddLocal(*address);
      if (last_error.ok()) break;
    }
  }
  if (made->locals_.empty()) return last_error;
  return made;
}

absl::Status TcpConnection::AddLocal(const SocketAddress& address) {
  ASSIGN_OR_RETURN(Socket socket, Socket::Bind(netdev_, address));
  uint16_t port = 0;
  if (!initiator_) {
    ASSIGN_OR_RETURN(port, socket.Listen());
  }
  locals_.push_back({address.WithPort(port), std::move(socket)});
  return absl::OkStatus();
}

v1::Endpoint TcpConnection::endpoint() const {
  v1::Endpoint endpoint;
  for (const Local& local : locals_) {
    endpoint.add_gids()->set_address(local.address.Bytes());
    if (!initiator_) endpoint.add_queue_pairs(local.address.port());
  }
  endpoint.set_address(token_.high);
  endpoint.set_payload_seed(token_.low);
  return endpoint;
}

absl::StatusOr<v1::Connected::End> TcpConnection::Connect(const v1::Endpoint& peer) {
  if (connected()) return absl::AlreadyExistsError("the connection is already connected");
  ASSIGN_OR_RETURN(const std::vector<SocketAddress> theirs, AddressesIn(peer, initiator_));
  if (initiator_) token_ = {peer.address(), peer.payload_seed()};
  for (const Local& local : locals_) {
    for (const SocketAddress& address : theirs) {
      if (address.ipv6() != local.address.ipv6()) continue;
      peer_ = address;
      std::erase_if(locals_,
                    [&](const Local& own) { return own.address.ipv6() != address.ipv6(); });
      v1::Connected::End used;
      used.set_mtu(mtu_);
      used.set_ipv6(address.ipv6());
      return used;
    }
  }
  return Failure(v1::OUTCOME_NO_GID,
                 absl::StrCat(netdev_, " has ", locals_.front().address.WithPort(0).Text(),
                              " and its peer has ", theirs.front().WithPort(0).Text(),
                              "; give both an IPv4 address, or both an IPv6 one"));
}

absl::StatusOr<std::vector<Socket>> TcpConnection::OpenSockets(v1::Probe probe,
                                                               const Schedule& schedule) const {
  if (!peer_) return absl::FailedPreconditionError("the connection is not connected");
  // With the probe in it, a latecomer of one turn is not taken for a stream of the next.
  const std::string greeting = absl::StrFormat("%016x%016x%02x", token_.high, token_.low, +probe);
  const size_t count = probe == v1::PROBE_TCP_STREAM ? streams_ : 1;
  const Local& local = locals_.front();
  return initiator_ ? Dial(netdev_, local.address, *peer_, greeting, count, schedule)
                    : Admit(local.socket, local.address, greeting, count, schedule);
}

absl::Status TcpConnection::Run(const v1::Start::Flow& flow, const Schedule& schedule,
                                v1::FlowResult& result) const {
  if (flow.probe() != v1::PROBE_TCP_STREAM && flow.probe() != v1::PROBE_TCP_RR) {
    return absl::InvalidArgumentError("the frontend carries only TCP probes");
  }
  ASSIGN_OR_RETURN(const std::vector<Socket> sockets, OpenSockets(flow.probe(), schedule));
  if (flow.probe() == v1::PROBE_TCP_STREAM) {
    return initiator_ ? SendStreams(sockets, schedule, flow.pace_bps())
                      : ReceiveStreams(sockets, schedule, result);
  }
  if (initiator_) {
    return SendRequests(sockets.front(), schedule, latency_samples_,
                        TicksFromMicros(flow.margin_us()), result);
  }
  AnswerRequests(sockets.front(), schedule);
  return absl::OkStatus();
}

}  // namespace railcheck::agent
