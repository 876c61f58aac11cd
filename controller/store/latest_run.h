#ifndef RAILCHECK_CONTROLLER_STORE_LATEST_RUN_H_
#define RAILCHECK_CONTROLLER_STORE_LATEST_RUN_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "controller/results/stored_run.h"

namespace railcheck {

class Store;

// Decides which run the name "latest" means. It is never an epilog check. Thread-safe.
class LatestRun {
 public:
  // Each is 0 if there is no such run.
  struct Choice {
    // The newest run of the whole fabric. Without one, the newest of the first Extent that has any.
    RunNumber widest = 0;
    // The same, unless it passed and a later partial or unmeasured run did not. That one then
    // stands until a retest of it, or another run of its hosts and rails, passes.
    RunNumber latest = 0;
  };

  explicit LatestRun(Store& store) : store_(store) {}

  absl::StatusOr<Choice> Choose();
  // The newest run of any extent that has not ended, or 0.
  absl::StatusOr<RunNumber> InProgress();

 private:
  enum class Extent : uint8_t { kFabric, kPartial, kUnmeasured, kProbe, kCancelledInQueue };
  struct Facts {
    Extent extent = Extent::kFabric;
    bool passed = false;
    std::string id;
    std::string retest_of;
    std::string scope;  // Its hosts and rails.
  };
  struct Entry {
    bool ended = false;
    std::optional<Facts> facts;  // Read when they are first needed.
  };

  static Extent ExtentOf(const v1::Report& report, const v1::RunRecord& record);
  absl::Status ListNewRuns();
  absl::Status Refresh(RunNumber run, Entry& entry);

  Store& store_;
  std::mutex mutex_;
  std::map<RunNumber, Entry> runs_;  // Without epilog checks, of which a busy cluster has many.
  RunNumber listed_ = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STORE_LATEST_RUN_H_
