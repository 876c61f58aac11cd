#include "cli/interruption.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "common/exit_code.h"

namespace railcheck {

namespace {

std::atomic<bool> interrupted = false;

void OnStopSignal(int /*signal*/) {
  if (interrupted.exchange(true)) _exit(kExitIncomplete);
}

}  // namespace

void CatchInterruptions() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, OnStopSignal);
}

bool WasInterrupted() { return interrupted; }

}  // namespace railcheck
