#ifndef RAILCHECK_CONTROLLER_SWITCHES_LOGIN_GUARD_H_
#define RAILCHECK_CONTROLLER_SWITCHES_LOGIN_GUARD_H_

#include <condition_variable>
#include <filesystem>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace railcheck {

// Keeps a wrong password from locking an account, which many switches may share. A switch that
// refuses a login is not tried again until the credentials file is saved anew. Until some switch
// has accepted a file, only two at a time try it, and after two refusals no other does.
class LoginGuard {
 public:
  // OK if the switch may be tried. Then End must follow. It may wait for other switches' answers.
  absl::Status Begin(const std::string& file, const std::string& name, const std::stop_token& stop);

  // Unauthenticated stands for a refusal.
  void End(const std::string& file, const std::string& name, const absl::Status& outcome);

  // Call it before each reading of many switches, since the password may have been changed on them
  // all.
  void Doubt();

 private:
  struct Login {
    std::filesystem::file_time_type saved;
    bool accepted = false;
    std::map<std::string, std::chrono::steady_clock::time_point> trying;  // Since when.
    std::map<std::string, absl::Status> refusals;
    std::vector<std::string> doubters;  // Those that refused since any accepted.
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Login> logins_;  // By file.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_LOGIN_GUARD_H_
