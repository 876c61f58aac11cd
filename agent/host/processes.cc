#include "agent/host/processes.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "agent/host/files.h"

namespace railcheck::agent {

absl::StatusOr<Process> ReadProcessOf(uint32_t thread) {
  const FileReader files;
  pid_t pid = 0;
  pid_t parent = 0;
  for (const std::string& line : files.LinesIn(absl::StrCat("/proc/", thread, "/status"))) {
    if (line.starts_with("Tgid:") && !absl::SimpleAtoi(line.substr(5), &pid)) break;
    if (!line.starts_with("PPid:") || !absl::SimpleAtoi(line.substr(5), &parent)) continue;
    // A thread has a name of its own, which is not the one that operators know.
    const std::string name = files.ReadLine(absl::StrCat("/proc/", pid, "/comm")).value_or("");
    return Process{static_cast<uint32_t>(pid), name,
                   pid == getpid() || (parent == getpid() && name == kAgentProcessName)};
  }
  // With `hidepid`, /proc leaves out other users' threads as if they had ended.
  if (getpgid(thread) < 0 && errno == ESRCH) return absl::NotFoundError("the thread has ended");
  return Process{.pid = thread, .is_agent = files.Exists(absl::StrCat("/proc/self/task/", thread))};
}

bool HasChildProcess() {
  siginfo_t unused{};
  return waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool InPidNamespace() {
  constexpr char kHosts[] = "pid:[4026531836]";  // The kernel's PROC_PID_INIT_INO.
  return FileReader().LinkName("/proc/self/ns/pid").value_or(kHosts) != kHosts;
}

}  // namespace railcheck::agent
