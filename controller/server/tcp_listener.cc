#include "controller/server/tcp_listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "common/log.h"
#include "common/transport.h"

namespace railcheck {

namespace {

constexpr int kAcceptIntervalMs = 100;

bool SetSocketOption(int descriptor, int level, int option, int value) {
  return setsockopt(descriptor, level, option, &value, sizeof(value)) == 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<TcpListener>> TcpListener::Open(const std::string& address,
                                                               bool dual_stack) {
  std::unique_ptr<TcpListener> listener(new TcpListener);
  const size_t colon = address.rfind(':');
  const std::string host(
      absl::StripSuffix(absl::StripPrefix(absl::string_view(address).substr(0, colon), "["), "]"));
  if (!absl::SimpleAtoi(address.substr(colon + 1), &listener->port_))
    return absl::InvalidArgumentError("it has no port");
  const bool both = dual_stack && (host == "0.0.0.0" || host == "::");
  absl::Status bound = listener->Bind(both ? "::" : host);
  if (both && !bound.ok()) bound = listener->Bind("0.0.0.0");  // IPv6 may be off.
  if (!bound.ok()) return bound;
  return listener;
}

TcpListener::~TcpListener() {
  closing_ = true;
  for (const pollfd& one : sockets_) shutdown(one.fd, SHUT_RDWR);  // This ends the poll.
  if (thread_.joinable()) thread_.join();
  for (const pollfd& one : sockets_) close(one.fd);
}

absl::Status TcpListener::Bind(const std::string& host) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &wanted, &found); error != 0)
    return absl::UnavailableError(gai_strerror(error));
  const absl::Cleanup free_found = [found] { freeaddrinfo(found); };
  int error = 0;
  for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
    // IPv6 has its port in the same place.
    in_port_t& port = reinterpret_cast<sockaddr_in*>(one->ai_addr)->sin_port;
    port = htons(port_);
    socklen_t size = one->ai_addrlen;
    const int descriptor = socket(one->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    // Connections inherit these. Not every kernel has the first.
    if (descriptor >= 0)
      SetSocketOption(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, kKeepaliveTimeoutMs);
    if (descriptor >= 0 && SetSocketOption(descriptor, IPPROTO_TCP, TCP_NODELAY, 1) &&
        SetSocketOption(descriptor, SOL_SOCKET, SO_REUSEADDR, 1) &&
        (one->ai_family != AF_INET6 || SetSocketOption(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
        bind(descriptor, one->ai_addr, size) == 0 && listen(descriptor, SOMAXCONN) == 0 &&
        getsockname(descriptor, one->ai_addr, &size) == 0) {
      port_ = ntohs(port);
      sockets_.push_back({.fd = descriptor, .events = POLLIN});
    } else {
      error = errno;
      if (descriptor >= 0) close(descriptor);
    }
  }
  return sockets_.empty() ? absl::UnavailableError(std::generic_category().message(error))
                          : absl::OkStatus();
}

void TcpListener::Start(std::function<void(int)> take) {
  thread_ = std::thread([this, take = std::move(take)] {
    while (!closing_) Accept(take);
  });
}

void TcpListener::Accept(const std::function<void(int)>& take) {
  int error = poll(sockets_.data(), sockets_.size(), kAcceptIntervalMs) < 0 ? errno : 0;
  for (const pollfd& one : sockets_) {
    if (one.revents == 0) continue;
    if (const int taken = accept4(one.fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        taken >= 0) {
      take(taken);
    } else {
      error = errno;
    }
  }
  if (closing_ || error == EAGAIN || error == EINTR || error == ECONNABORTED) error = 0;
  if (error_.exchange(error) != error && error != 0) LogError(Check().message());
  if (error != 0) absl::SleepFor(absl::Milliseconds(kAcceptIntervalMs));
}

absl::Status TcpListener::Check() const {
  const int error = error_;
  if (error == 0) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("cannot accept connections on port ", port_, ": ",
                                             std::generic_category().message(error)));
}

}  // namespace railcheck
