#ifndef RAILCHECK_CONTROLLER_SERVER_TLS_FRONT_H_
#define RAILCHECK_CONTROLLER_SERVER_TLS_FRONT_H_

#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "common/served_certificate.h"

namespace railcheck {

// Takes TLS connections, and relays each to a port on loopback. Debian 12's civetweb cannot load
// OpenSSL 3, and so cannot serve TLS itself.
class TlsFront {
 public:
  // `address` is HOST:PORT. `certificate` must outlive this.
  static absl::StatusOr<std::unique_ptr<TlsFront>> Start(const std::string& address,
                                                         const ServedCertificate& certificate,
                                                         int inner_port);
  ~TlsFront();

  int port() const { return port_; }

 private:
  TlsFront(const ServedCertificate& certificate, int inner_port)
      : certificate_(certificate), inner_port_(inner_port) {}
  bool Listen(const std::string& address);
  void Work() const;
  void Serve(int outer) const;

  const ServedCertificate& certificate_;
  const int inner_port_;
  int listener_ = -1;
  int port_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_TLS_FRONT_H_
