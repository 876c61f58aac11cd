#ifndef RAILCHECK_CONTROLLER_SWITCHES_LOGIN_GUARD_H_
#define RAILCHECK_CONTROLLER_SWITCHES_LOGIN_GUARD_H_

#include <condition_variable>
#include <filesystem>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace railcheck {

// Keeps a wrong password from locking an account, which many switches may share. A switch that
// refuses a login is not tried again until the credentials file is saved anew. Until some switch
// has accepted a file, only two at a time try it, and after two refusals no other does.
//
// A switch may also ignore a wrong login, which cannot be told from being slow or lossy. That is a
// refusal unless the switch has accepted the file before. Then it is only tried less and less
// often.
class LoginGuard {
 public:
  // Calls `log_in` if the switch may be tried, which may wait for other switches' answers. Its
  // Unauthenticated stands for a refusal, and Aborted for a login that a live switch ignored.
  absl::Status Try(const std::string& file, const std::string& name, const std::stop_token& stop,
                   absl::FunctionRef<absl::Status()> log_in);

  // Call it before each reading of many switches, since the password may have been changed on them
  // all.
  void Doubt();

 private:
  struct Refusal {
    absl::Status why;
    std::chrono::steady_clock::time_point until = std::chrono::steady_clock::time_point::max();
  };

  struct Login {
    std::filesystem::file_time_type saved;
    bool accepted = false;
    std::map<std::string, std::chrono::steady_clock::time_point> trying;  // Since when.
    std::map<std::string, Refusal> refusals;
    // For each switch that has accepted, the logins that it has ignored since.
    std::map<std::string, int> ignored;
    std::vector<std::string> doubters;  // Those that refused since any accepted.
  };

  absl::Status Begin(const std::string& file, const std::string& name, const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Login> logins_;  // By file.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_LOGIN_GUARD_H_
