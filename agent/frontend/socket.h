#ifndef RAILCHECK_AGENT_FRONTEND_SOCKET_H_
#define RAILCHECK_AGENT_FRONTEND_SOCKET_H_

#include <sys/socket.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "agent/verbs/descriptor.h"

namespace railcheck::agent {

// An IPv4 or IPv6 address and a TCP port.
class SocketAddress {
 public:
  // From "10.0.0.1/24" or "fd00::1", with port 0.
  static std::optional<SocketAddress> FromText(const std::string& text);
  // From 16 bytes, in which an IPv4 address is mapped as in a GID.
  static std::optional<SocketAddress> FromBytes(absl::string_view bytes, uint32_t port);

  bool ipv6() const { return ipv6_; }
  uint16_t port() const { return port_; }
  SocketAddress WithPort(uint16_t port) const;
  std::string Bytes() const;
  std::string Text() const;  // With its port, unless that is 0.
  sockaddr_storage Raw() const;

 private:
  SocketAddress() = default;

  unsigned char bytes_[16] = {};
  uint16_t port_ = 0;
  bool ipv6_ = false;
};

// A TCP socket that never blocks and never delays a small write. Closing it resets its connection,
// so that what it still has queued does not load the network during the next turn.
class Socket {
 public:
  // It uses no other netdev and no other address.
  static absl::StatusOr<Socket> Bind(const std::string& netdev, const SocketAddress& address);

  int fd() const { return fd_.get(); }

  // Returns the port.
  absl::StatusOr<uint16_t> Listen() const;
  // Nothing if no peer waits.
  absl::StatusOr<std::optional<Socket>> Accept() const;
  // Does not wait for the answer: a refusal is the error of a later Send.
  absl::Status BeginConnect(const SocketAddress& peer) const;

  // Each returns the bytes moved, which are 0 if it would have to wait. The end of the connection
  // is an error.
  absl::StatusOr<size_t> Send(absl::string_view bytes) const;
  absl::StatusOr<size_t> Receive(absl::Span<char> buffer) const;
  // Receives without the cost of a copy.
  absl::StatusOr<size_t> Discard() const;

 private:
  explicit Socket(Descriptor fd);

  Descriptor fd_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_FRONTEND_SOCKET_H_
