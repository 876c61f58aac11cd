#ifndef RAILCHECK_COMMON_STOP_SIGNALS_H_
#define RAILCHECK_COMMON_STOP_SIGNALS_H_

#include <pthread.h>

#include <csignal>

namespace railcheck {

// SIGINT and SIGTERM, as events to wait for. Make it before any thread starts: threads inherit
// that the signals are blocked, so that only Wait receives them.
class StopSignals {
 public:
  // With `hangup`, SIGHUP is one of them.
  explicit StopSignals(bool hangup = false) {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    if (hangup) sigaddset(&signals_, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  int Wait() const {
    int signal = 0;
    sigwait(&signals_, &signal);
    return signal;
  }

  // Gives 0 if none came.
  int WaitBriefly() const {
    const timespec time{.tv_nsec = 200'000'000};
    const int signal = sigtimedwait(&signals_, nullptr, &time);
    return signal < 0 ? 0 : signal;
  }

 private:
  sigset_t signals_{};
};

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_STOP_SIGNALS_H_
