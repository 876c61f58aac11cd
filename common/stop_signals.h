#ifndef RAILCHECK_COMMON_STOP_SIGNALS_H_
#define RAILCHECK_COMMON_STOP_SIGNALS_H_

#include <pthread.h>

#include <csignal>

namespace railcheck {

// SIGINT and SIGTERM, as events to wait for. Make it before any thread starts: threads inherit
// that the signals are blocked, so that only Wait receives them.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  void Wait() const {
    int signal = 0;
    sigwait(&signals_, &signal);
  }

 private:
  sigset_t signals_{};
};

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_STOP_SIGNALS_H_
