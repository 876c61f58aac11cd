#ifndef RAILCHECK_TESTS_SUPPORT_MANY_THREADS_H_
#define RAILCHECK_TESTS_SUPPORT_MANY_THREADS_H_

#include <sys/prctl.h>

namespace railcheck {

// From 6.17, Linux sizes a process's table of waiting threads by its cores. One that stands in for
// hundreds of hosts then spends a tenth of its time searching it. Older kernels refuse the call.
inline void MakeRoomForManyThreads() {
  constexpr int kFutexHash = 78;
  constexpr int kSetSlots = 1;
  prctl(kFutexHash, kSetSlots, 8192, 0, 0);
}

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SUPPORT_MANY_THREADS_H_
