#include "agent/host/processes.h"

#include <unistd.h>

#include <cerrno>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "agent/host/files.h"

namespace railcheck::agent {

absl::StatusOr<Process> ReadProcessOf(uint32_t thread) {
  const FileReader files;
  for (const std::string& line : files.LinesIn(absl::StrCat("/proc/", thread, "/status"))) {
    uint32_t pid = 0;
    if (!line.starts_with("Tgid:") || !absl::SimpleAtoi(line.substr(5), &pid)) continue;
    // A thread has a name of its own, which is not the one that operators know.
    return Process{pid, files.ReadLine(absl::StrCat("/proc/", pid, "/comm")).value_or(""),
                   static_cast<pid_t>(pid) == getpid()};
  }
  // With `hidepid`, /proc leaves out other users' threads as if they had ended.
  if (getpgid(thread) < 0 && errno == ESRCH) return absl::NotFoundError("the thread has ended");
  return Process{.pid = thread, .is_agent = files.Exists(absl::StrCat("/proc/self/task/", thread))};
}

bool InPidNamespace() {
  constexpr char kHosts[] = "pid:[4026531836]";  // The kernel's PROC_PID_INIT_INO.
  return FileReader().LinkName("/proc/self/ns/pid").value_or(kHosts) != kHosts;
}

}  // namespace railcheck::agent
