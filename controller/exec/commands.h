#ifndef RAILCHECK_CONTROLLER_EXEC_COMMANDS_H_
#define RAILCHECK_CONTROLLER_EXEC_COMMANDS_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace railcheck {

// Whether a program that failed so was ended from outside, and may have done its work before.
inline bool WasKilled(const absl::Status& failure) {
  return absl::IsDeadlineExceeded(failure) || absl::IsOutOfRange(failure) ||
         absl::IsAborted(failure);
}

// Runs the site's own programs, without a shell.
class Commands {
 public:
  // Takes what the program printed, or why it failed.
  using Done = std::function<void(absl::StatusOr<std::string>)>;

  virtual ~Commands() = default;
  // Does not block. `done` is called later, on the caller's thread, unless the controller stops.
  virtual void Start(std::vector<std::string> arguments, Done done) = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_COMMANDS_H_
