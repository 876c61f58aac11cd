#include "agent/frontend/socket.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/verbs/problem.h"

namespace railcheck::agent {
namespace {

constexpr absl::string_view kMappedPrefix("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr size_t kMostDiscarded = 4 << 20;

absl::Status Cannot(absl::string_view action, int error) {
  const char* fix = error == EMFILE ? "; raise LimitNOFILE in the agent's systemd unit" : "";
  return absl::UnavailableError(absl::StrCat("cannot ", action, ": ", ErrorText(error), fix));
}

absl::StatusOr<size_t> Moved(ssize_t count) {
  if (count > 0) return count;
  if (count == 0) return absl::UnavailableError("Connection closed by peer");
  if (errno == EAGAIN || errno == EINTR) return 0;
  return absl::UnavailableError(ErrorText(errno));
}

}  // namespace

std::optional<SocketAddress> SocketAddress::FromText(const std::string& text) {
  const std::string address = text.substr(0, text.find('/'));
  const std::string mapped = absl::StrContains(address, ':') ? address : "::ffff:" + address;
  char bytes[sizeof(in6_addr)];
  if (inet_pton(AF_INET6, mapped.c_str(), bytes) != 1) return std::nullopt;
  return FromBytes({bytes, sizeof(bytes)}, 0);
}

std::optional<SocketAddress> SocketAddress::FromBytes(absl::string_view bytes, uint32_t port) {
  if (bytes.size() != sizeof(bytes_) || port > UINT16_MAX) return std::nullopt;
  SocketAddress address;
  std::memcpy(address.bytes_, bytes.data(), bytes.size());
  address.port_ = port;
  address.ipv6_ = !absl::StartsWith(bytes, kMappedPrefix);
  return address;
}

SocketAddress SocketAddress::WithPort(uint16_t port) const {
  SocketAddress address = *this;
  address.port_ = port;
  return address;
}

std::string SocketAddress::Bytes() const { return {std::begin(bytes_), std::end(bytes_)}; }

std::string SocketAddress::Text() const {
  char text[INET6_ADDRSTRLEN] = {};
  inet_ntop(ipv6_ ? AF_INET6 : AF_INET, bytes_ + (ipv6_ ? 0 : kMappedPrefix.size()), text,
            sizeof(text));
  return port_ == 0 ? std::string{text} : absl::StrCat(text, " port ", port_);
}

sockaddr_storage SocketAddress::Raw() const {
  sockaddr_storage raw{};
  if (ipv6_) {
    sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(port_)};
    std::memcpy(&address.sin6_addr, bytes_, sizeof(address.sin6_addr));
    std::memcpy(&raw, &address, sizeof(address));
  } else {
    sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port_)};
    std::memcpy(&address.sin_addr, bytes_ + kMappedPrefix.size(), sizeof(address.sin_addr));
    std::memcpy(&raw, &address, sizeof(address));
  }
  return raw;
}

Socket::Socket(Descriptor fd) : fd_(std::move(fd)) {
  const int on = 1;
  setsockopt(fd_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  const linger reset{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd_.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
}

absl::StatusOr<Socket> Socket::Bind(const std::string& netdev, const SocketAddress& address) {
  const sockaddr_storage raw = address.Raw();
  Descriptor fd(socket(raw.ss_family, SOCK_STREAM | kSocketFlags, 0));
  if (fd.get() < 0) return Cannot("create a TCP socket", errno);
  if (setsockopt(fd.get(), SOL_SOCKET, SO_BINDTODEVICE, netdev.data(), netdev.size()) != 0) {
    const int error = errno;
    return absl::UnavailableError(
        absl::StrCat("cannot bind a socket to ", netdev, ": ", ErrorText(error),
                     error == EPERM ? "; before Linux 5.7, give the agent CAP_NET_RAW" : ""));
  }
  if (bind(fd.get(), reinterpret_cast<const sockaddr*>(&raw), sizeof(raw)) != 0) {
    const int error = errno;
    return Cannot(absl::StrCat("use the address ", address.Text(), " of ", netdev), error);
  }
  return Socket(std::move(fd));
}

absl::StatusOr<uint16_t> Socket::Listen() const {
  sockaddr_in6 own{};  // An IPv4 address has its port in the same place.
  socklen_t size = sizeof(own);
  if (listen(fd(), SOMAXCONN) != 0 ||
      getsockname(fd(), reinterpret_cast<sockaddr*>(&own), &size) != 0) {
    return Cannot("listen on a TCP port", errno);
  }
  return ntohs(own.sin6_port);
}

absl::StatusOr<std::optional<Socket>> Socket::Accept() const {
  Descriptor peer(accept4(fd(), nullptr, nullptr, kSocketFlags));
  if (peer.get() >= 0) return Socket(std::move(peer));
  // Any other error is of one connection that has already gone.
  if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
    return Cannot("accept a TCP connection", errno);
  }
  return std::nullopt;
}

absl::Status Socket::BeginConnect(const SocketAddress& peer) const {
  const sockaddr_storage raw = peer.Raw();
  if (connect(fd(), reinterpret_cast<const sockaddr*>(&raw), sizeof(raw)) == 0 ||
      errno == EINPROGRESS) {
    return absl::OkStatus();
  }
  return absl::UnavailableError(ErrorText(errno));
}

absl::StatusOr<size_t> Socket::Send(absl::string_view bytes) const {
  return Moved(send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

absl::StatusOr<size_t> Socket::Receive(absl::Span<char> buffer) const {
  return Moved(recv(fd(), buffer.data(), buffer.size(), 0));
}

absl::StatusOr<size_t> Socket::Discard() const {
  static char never_written[kMostDiscarded];
  return Moved(recv(fd(), never_written, sizeof(never_written), MSG_TRUNC));
}

}  // namespace railcheck::agent
