#ifndef RAILCHECK_CONTROLLER_EXEC_RUN_QUEUE_H_
#define RAILCHECK_CONTROLLER_EXEC_RUN_QUEUE_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/exec/run.h"

namespace railcheck {

// Runs one run at a time, in the order asked. One thread calls it, and calls Advance after each
// batch of other calls.
class RunQueue {
 public:
  // `on_end` takes each run's last progress, which holds its report.
  RunQueue(const RunSetting& setting, std::function<void(v1::RunProgress)> on_end)
      : setting_(setting), on_end_(std::move(on_end)) {}

  // Takes over the runs that an earlier controller left, or ends them as interrupted.
  absl::Status Load();
  // Leaves them to the next controller, as if this one had not been.
  void Unload() {
    if (!runs_.empty()) runs_.front()->UncountRestart();
    runs_.clear();
  }

  absl::StatusOr<v1::RunSummary> Submit(const v1::RunRequest& request, uint64_t seed,
                                        const SweepTerms& sweep = {});
  absl::StatusOr<v1::RunSummary> Cancel(const std::string& id);
  // Ends every run as interrupted.
  void Shutdown();
  // Stops all load, and leaves the runs to the next controller. Those that it could not carry on
  // end as interrupted. The others stay listed, so that their watchers wait.
  void Suspend();

  void OnAttach(HostId host);
  void OnDetach(HostId host);
  void OnMessage(HostId host, v1::AgentMessage&& message);

  // Returns when it must be called again at the latest.
  absl::Time Advance();

  std::vector<v1::RunProgress> Progress() const;
  // The run whose turn it is, or null.
  const Run* current() const { return runs_.empty() ? nullptr : runs_.front().get(); }

 private:
  bool is_active() const { return !suspended_ && !runs_.empty(); }
  void Interrupt(Run& run);

  const RunSetting setting_;
  const std::function<void(v1::RunProgress)> on_end_;
  std::deque<std::unique_ptr<Run>> runs_;
  bool suspended_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_RUN_QUEUE_H_
