#ifndef RAILCHECK_AGENT_VERBS_DOORBELL_H_
#define RAILCHECK_AGENT_VERBS_DOORBELL_H_

#include <sys/eventfd.h>

#include <cerrno>

#include "absl/status/statusor.h"
#include "agent/verbs/descriptor.h"

namespace railcheck::agent {

// Wakes a thread that waits in poll(2).
class Doorbell {
 public:
  static absl::StatusOr<Doorbell> Create() {
    const int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) return absl::ErrnoToStatus(errno, "cannot create an eventfd");
    return Doorbell(fd);
  }

  int fd() const { return fd_.get(); }
  void Ring() const { eventfd_write(fd(), 1); }
  void Clear() const {
    eventfd_t rings = 0;
    eventfd_read(fd(), &rings);
  }

 private:
  explicit Doorbell(int fd) : fd_(fd) {}

  Descriptor fd_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_DOORBELL_H_
