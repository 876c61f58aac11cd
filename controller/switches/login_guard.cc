#include "controller/switches/login_guard.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace railcheck {

namespace {

// One switch may have the wrong account, and most accounts lock at the third failure.
constexpr size_t kMostRefusals = 2;
// A switch that takes longer is slow, and holds no other up. Servers delay a refusal by up to three
// seconds.
constexpr std::chrono::seconds kLoginPatience(5);

}  // namespace

absl::Status LoginGuard::Begin(const std::string& file, const std::string& name,
                               const std::stop_token& stop) {
  std::error_code unused;
  const std::filesystem::file_time_type saved = std::filesystem::last_write_time(file, unused);
  std::unique_lock lock(mutex_);
  Login& login = logins_[file];
  if (login.saved != saved) login = {.saved = saved};
  while (!stop.stop_requested()) {
    if (login.refusals.contains(name)) return login.refusals.at(name);
    if (!login.accepted && login.doubters.size() >= kMostRefusals)
      return absl::UnauthenticatedError(absl::StrCat("it was not tried, since ", login.doubters[0],
                                                     " and ", login.doubters[1],
                                                     " refused the same login; correct ", file));
    const auto now = std::chrono::steady_clock::now();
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

void LoginGuard::End(const std::string& file, const std::string& name,
                     const absl::Status& outcome) {
  const std::scoped_lock lock(mutex_);
  Login& login = logins_[file];
  login.trying.erase(name);
  login.accepted |= outcome.ok();
  if (absl::IsUnauthenticated(outcome)) {
    login.refusals[name] = outcome;
    login.doubters.push_back(name);
  }
  if (login.accepted) login.doubters.clear();
  changed_.notify_all();
}

void LoginGuard::Doubt() {
  const std::scoped_lock lock(mutex_);
  for (auto& [file, login] : logins_) login.accepted = false;
}

}  // namespace railcheck
