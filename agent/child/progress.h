#ifndef RAILCHECK_AGENT_CHILD_PROGRESS_H_
#define RAILCHECK_AGENT_CHILD_PROGRESS_H_

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "railcheck/v1/host_test.pb.h"

namespace railcheck::agent {

// How a child tells its agent what it has done: each line is the whole result so far, so that the
// last one also says where a child was that has hung. Thread-safe.
class Progress {
 public:
  explicit Progress(int pipe) : pipe_(pipe) {}

  void Update(absl::FunctionRef<void(v1::HostTestResult&)> change);
  void Begin(const std::string& activity, const std::vector<int>& gpus = {});

  // Ends the process at once, since other threads may be stuck in a library. NotFound,
  // PermissionDenied and ResourceExhausted are the agent's lack; Aborted is a job; DataLoss is
  // wrong bytes; and all else is the host's failure.
  [[noreturn]] void End(const absl::Status& status);

 private:
  void Send();

  const int pipe_;
  std::mutex mutex_;
  v1::HostTestResult result_;
};

// Nothing for other text, such as the loader's errors.
std::optional<v1::HostTestResult> ParseProgress(absl::string_view line);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_PROGRESS_H_
