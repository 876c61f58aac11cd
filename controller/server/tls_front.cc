#include "controller/server/tls_front.h"

#include <netdb.h>
#include <netinet/in.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"

namespace railcheck {

namespace {

constexpr int kTlsWorkers = 8;
constexpr timeval kLongestStall = {.tv_sec = 10};
constexpr absl::Duration kLongestExchange = absl::Minutes(2);

void LimitStalls(int socket) {
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket, SOL_SOCKET, option, &kLongestStall, sizeof(kLongestStall));
}

// Until either side ends. The inner server does so after each response.
void Relay(SSL& outer, int inner, const std::atomic<bool>& stopping) {
  std::array<char, 16 << 10> bytes{};
  for (const absl::Time end = absl::Now() + kLongestExchange; !stopping && absl::Now() < end;) {
    std::array<pollfd, 2> sides = {{{SSL_get_fd(&outer), POLLIN, 0}, {inner, POLLIN, 0}}};
    const bool is_buffered = SSL_pending(&outer) > 0;
    if (!is_buffered) poll(sides.data(), sides.size(), /*timeout=*/250);
    if (is_buffered || sides[0].revents != 0) {
      const int count = SSL_read(&outer, bytes.data(), bytes.size());
      if (count <= 0 || send(inner, bytes.data(), count, MSG_NOSIGNAL) != count) return;
    } else if (sides[1].revents != 0) {
      const ssize_t count = read(inner, bytes.data(), bytes.size());
      if (count == 0) SSL_shutdown(&outer);
      if (count <= 0 || SSL_write(&outer, bytes.data(), static_cast<int>(count)) <= 0) return;
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<TlsFront>> TlsFront::Start(const std::string& address,
                                                          const ServedCertificate& certificate,
                                                          int inner_port) {
  std::unique_ptr<TlsFront> front(new TlsFront(certificate, inner_port));
  if (!front->Listen(address)) {
    return absl::UnavailableError(
        absl::StrCat("cannot serve HTTPS on ", address,
                     ": it is in use, or not an address of this host; give another with --http"));
  }
  front->workers_.reserve(kTlsWorkers);
  for (int i = 0; i < kTlsWorkers; ++i) front->workers_.emplace_back(&TlsFront::Work, front.get());
  return front;
}

TlsFront::~TlsFront() {
  stopping_ = true;
  if (listener_ < 0) return;
  shutdown(listener_, SHUT_RDWR);  // This wakes those that wait in accept.
  for (std::thread& worker : workers_) worker.join();
  close(listener_);
}

bool TlsFront::Listen(const std::string& address) {
  const size_t colon = address.rfind(':');
  const std::string host(
      absl::StripSuffix(absl::StripPrefix(absl::string_view(address).substr(0, colon), "["), "]"));
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &wanted, &found) != 0)
    return false;
  const absl::Cleanup free_found = [found] { freeaddrinfo(found); };
  listener_ = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int on = 1;
  sockaddr_in6 bound{};  // IPv4 has its port in the same place.
  socklen_t size = sizeof(bound);
  if (listener_ < 0 || setsockopt(listener_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      bind(listener_, found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listener_, SOMAXCONN) != 0 ||
      getsockname(listener_, reinterpret_cast<sockaddr*>(&bound), &size) != 0)
    return false;
  port_ = ntohs(bound.sin6_port);
  return true;
}

void TlsFront::Work() const {
  while (!stopping_) {
    if (const int outer = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC); outer >= 0) {
      Serve(outer);
      close(outer);
      ERR_clear_error();
    } else if (!stopping_) {
      absl::SleepFor(absl::Milliseconds(100));  // There may be no descriptor to spare.
    }
  }
}

void TlsFront::Serve(int outer) const {
  // Each connection reads the certificate anew, and so gets the current one.
  const OpenSslHandle<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_server_method()));
  const std::string path = certificate_.identity_path();
  if (context == nullptr || SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) != 1 ||
      SSL_CTX_use_certificate_chain_file(context.get(), path.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(context.get(), path.c_str(), SSL_FILETYPE_PEM) != 1)
    return;
  LimitStalls(outer);
  const OpenSslHandle<SSL, SSL_free> tls(SSL_new(context.get()));
  if (tls == nullptr || SSL_set_fd(tls.get(), outer) != 1 || SSL_accept(tls.get()) != 1) return;

  const int inner = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (inner < 0) return;
  const absl::Cleanup close_inner = [inner] { close(inner); };
  LimitStalls(inner);
  const sockaddr_in to{
      .sin_family = AF_INET, .sin_port = htons(inner_port_), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (connect(inner, reinterpret_cast<const sockaddr*>(&to), sizeof(to)) == 0)
    Relay(*tls, inner, stopping_);
}

}  // namespace railcheck
