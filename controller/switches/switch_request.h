#ifndef RAILCHECK_CONTROLLER_SWITCHES_SWITCH_REQUEST_H_
#define RAILCHECK_CONTROLLER_SWITCHES_SWITCH_REQUEST_H_

#include <stop_token>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "controller/config/credentials_file.h"
#include "controller/model/switch_access.h"
#include "controller/switches/login_guard.h"

namespace railcheck {

// The reading of one switch, by either protocol.
struct SwitchRequest {
  const std::string& name;
  const v1::SwitchAccess& access;
  const SwitchOrder& order;
  const Credentials& login;
  LoginGuard& guard;
  std::string host;
  int port = 0;
  absl::Duration patience;  // From its login on.
  std::stop_token stop;

  std::string Address() const {
    return absl::StrCat(host.find(':') == std::string::npos ? host : absl::StrCat("[", host, "]"),
                        ":", port);
  }

  absl::Status Refused() const {
    return absl::UnauthenticatedError(
        absl::StrCat("it refused the login; correct ", access.credentials(),
                     " or the account, and save that file anew to have it tried again"));
  }

  absl::Status TooSlow() const {
    return absl::DeadlineExceededError(absl::StrCat("it did not finish answering within ",
                                                    absl::ToInt64Seconds(patience),
                                                    " s; check the load on its CPU"));
  }
};

inline constexpr absl::Duration kContactPatience = absl::Seconds(4);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_SWITCH_REQUEST_H_
