#ifndef RAILCHECK_AGENT_VERBS_DOORBELL_H_
#define RAILCHECK_AGENT_VERBS_DOORBELL_H_

#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "absl/status/statusor.h"

namespace railcheck::agent {

// Wakes a thread that waits in poll(2).
class Doorbell {
 public:
  static absl::StatusOr<Doorbell> Create() {
    const int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) return absl::ErrnoToStatus(errno, "cannot create an eventfd");
    return Doorbell(fd);
  }

  Doorbell(Doorbell&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~Doorbell() {
    if (fd_ >= 0) close(fd_);
  }

  int fd() const { return fd_; }
  void Ring() const { eventfd_write(fd_, 1); }
  void Clear() const {
    eventfd_t rings = 0;
    eventfd_read(fd_, &rings);
  }

 private:
  explicit Doorbell(int fd) : fd_(fd) {}

  int fd_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_DOORBELL_H_
