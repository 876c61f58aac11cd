#ifndef RAILCHECK_AGENT_VERBS_DESCRIPTOR_H_
#define RAILCHECK_AGENT_VERBS_DESCRIPTOR_H_

#include <unistd.h>

#include <utility>

namespace railcheck::agent {

// An owned file descriptor. A negative one is none.
class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }

 private:
  int fd_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_DESCRIPTOR_H_
