#ifndef RAILCHECK_AGENT_PROBE_CYCLE_CLOCK_H_
#define RAILCHECK_AGENT_PROBE_CYCLE_CLOCK_H_

#include <chrono>
#include <cstdint>
#include <limits>

namespace railcheck::agent {

// A reading of the CPU's constant-rate counter, or the difference of two.
using Ticks = int64_t;
inline constexpr Ticks kNever = std::numeric_limits<Ticks>::max();

// Never a system call, unlike clock_gettime on a machine whose clock source is HPET.
inline Ticks Now() {
#if defined(__x86_64__)
  return static_cast<Ticks>(__builtin_ia32_rdtsc());
#elif defined(__aarch64__)
  Ticks ticks = 0;
  asm volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
  return std::chrono::steady_clock::now().time_since_epoch().count();
#endif
}

// Measured against the steady clock by the first call, which takes 50 ms.
double TicksPerSecond();

// Saturates far enough below kNever that a few results can be added to Now().
Ticks TicksFromMicros(uint64_t micros);
inline double ToSeconds(double ticks) { return ticks / TicksPerSecond(); }

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_CYCLE_CLOCK_H_
