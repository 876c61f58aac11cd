#include "agent/probe/cycle_clock.h"

#include <algorithm>
#include <thread>

namespace railcheck::agent {
namespace {

struct Reading {
  Ticks ticks = 0;
  std::chrono::steady_clock::time_point time;
};

// Of several tries, the one that was interrupted least.
Reading ReadBothClocks() {
  Reading best;
  Ticks narrowest = kNever;
  for (int i = 0; i < 16; ++i) {
    const Ticks before = Now();
    const auto time = std::chrono::steady_clock::now();
    const Ticks width = Now() - before;
    if (width < narrowest) {
      narrowest = width;
      best = {before + width / 2, time};
    }
  }
  return best;
}

double Calibrate() {
  const Reading first = ReadBothClocks();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const Reading last = ReadBothClocks();
  return (last.ticks - first.ticks) / std::chrono::duration<double>(last.time - first.time).count();
}

}  // namespace

double TicksPerSecond() {
  static const double kRate = Calibrate();
  return kRate;
}

Ticks TicksFromMicros(uint64_t micros) {
  constexpr double kLongest = 0x1p60;
  return static_cast<Ticks>(std::min(micros * 1e-6 * TicksPerSecond(), kLongest));
}

}  // namespace railcheck::agent
