#ifndef RAILCHECK_CONTROLLER_SERVER_TCP_LISTENER_H_
#define RAILCHECK_CONTROLLER_SERVER_TCP_LISTENER_H_

#include <poll.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"

namespace railcheck {

// Accepts connections on a thread of its own. gRPC 1.51's listener stops for good after one failed
// accept, as when descriptors run out, and closes with its server at a reload.
class TcpListener {
 public:
  // `address` is HOST:PORT. [::] stands for both families, and with `dual_stack` so does 0.0.0.0.
  static absl::StatusOr<std::unique_ptr<TcpListener>> Open(const std::string& address,
                                                           bool dual_stack);
  ~TcpListener();

  // `take` owns each socket, which does not block. Until it returns, others wait in the backlog.
  void Start(std::function<void(int)> take);

  int port() const { return port_; }
  // Fails while connections wait that cannot be accepted.
  absl::Status Check() const;

 private:
  TcpListener() = default;
  absl::Status Bind(const std::string& host);
  void Accept(const std::function<void(int)>& take);

  std::vector<pollfd> sockets_;  // A name may have several addresses.
  int port_ = 0;
  std::atomic<int> error_ = 0;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_TCP_LISTENER_H_
