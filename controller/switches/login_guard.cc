#include "controller/switches/login_guard.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace railcheck {

namespace {

// One switch may have the wrong account, and most accounts lock at the third failure.
constexpr size_t kMostRefusals = 2;
// A switch that takes longer is slow, and holds no other up. Servers delay a refusal by up to three
// seconds.
constexpr std::chrono::seconds kLoginPatience(5);
// After ignored logins a switch rests for 0, 1, 3, 7 and at most 63 minutes.
constexpr int kMostRestDoublings = 6;

}  // namespace

absl::Status LoginGuard::Begin(const std::string& file, const std::string& name,
                               const std::stop_token& stop) {
  std::error_code unused;
  const std::filesystem::file_time_type saved = std::filesystem::last_write_time(file, unused);
  std::unique_lock lock(mutex_);
  Login& login = logins_[file];
  if (login.saved != saved) login = {.saved = saved};
  while (!stop.stop_requested()) {
    const auto now = std::chrono::steady_clock::now();
    if (const auto refusal = login.refusals.find(name);
        refusal != login.refusals.end() && now < refusal->second.until)
      return refusal->second.why;
    if (!login.accepted && login.doubters.size() >= kMostRefusals)
      return absl::UnauthenticatedError(absl::StrCat("it was not tried, since ", login.doubters[0],
                                                     " and ", login.doubters[1],
                                                     " refused the same login; correct ", file));
    const size_t trying = std::ranges::count_if(
        login.trying, [&](const auto& entry) { return now < entry.second + kLoginPatience; });
    if (login.accepted || trying + login.doubters.size() < kMostRefusals) {
      login.trying[name] = now;
      return absl::OkStatus();
    }
    changed_.wait_for(lock, std::chrono::milliseconds(100));
  }
  return absl::CancelledError("the controller is stopping");
}

absl::Status LoginGuard::Try(const std::string& file, const std::string& name,
                             const std::stop_token& stop,
                             absl::FunctionRef<absl::Status()> log_in) {
  RETURN_IF_ERROR(Begin(file, name, stop));
  absl::Status outcome = log_in();
  const std::scoped_lock lock(mutex_);
  Login& login = logins_[file];
  login.trying.erase(name);
  if (outcome.ok()) {
    login.accepted = true;
    login.ignored[name] = 0;
  } else if (absl::IsAborted(outcome) && login.ignored.contains(name)) {
    const std::chrono::minutes rest((1 << std::min(login.ignored[name]++, kMostRestDoublings)) - 1);
    login.refusals[name] = {outcome, std::chrono::steady_clock::now() + rest};
  } else if (absl::IsAborted(outcome) || absl::IsUnauthenticated(outcome)) {
    login.refusals[name] = {outcome};
    login.doubters.push_back(name);
  }
  if (login.accepted) login.doubters.clear();
  changed_.notify_all();
  return outcome;
}

void LoginGuard::Doubt() {
  const std::scoped_lock lock(mutex_);
  for (auto& [file, login] : logins_) login.accepted = false;
}

}  // namespace railcheck
