#ifndef RAILCHECK_CONTROLLER_OPS_DRAINER_H_
#define RAILCHECK_CONTROLLER_OPS_DRAINER_H_

#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "controller/exec/commands.h"
#include "controller/exec/run_setting.h"
#include "controller/ops/fabric_health.h"

namespace railcheck {

// Drains critical hosts, the worst first and up to the fabric file's limit, and resumes those that
// it drained once they are sound. It runs one command at a time.
class Drainer {
 public:
  // The references must outlive this.
  Drainer(const RunSetting& setting, Commands& commands) : setting_(setting), commands_(commands) {}

  absl::Status Load();

  // Returns when it must be called again at the latest, or else when `health` changes, an
  // agent comes or goes, or a command ends.
  absl::Time Advance(const FabricHealth& fabric_health);

  const v1::HostMarks& drained() const { return drained_; }
  // By host, why it is not drained or resumed, though it is due.
  const std::map<HostId, std::string>& blocked() const { return blocked_; }
  // Whether either of those has changed since the last call.
  bool TakeChanged() { return std::exchange(changed_, false); }

 private:
  // A host whose state is not what it should be.
  struct Task {
    bool drains = false;
    absl::Time due;
    std::string failure;  // Of the last attempt.
  };

  void Run(HostId host, bool drains, const std::string& reason);
  void Record(HostId host, bool drains, const std::string& reason);
  void SetUnsure(HostId host, bool unsure);
  void Save(const char* name, const v1::HostMarks& marks, HostId changed);

  const RunSetting setting_;
  Commands& commands_;
  v1::HostMarks drained_;
  // A command for them was begun, and not seen to end. They count as drained for the limit and for
  // resuming, and as not drained for draining.
  std::set<HostId> unsure_;
  std::map<HostId, Task> tasks_;
  std::map<HostId, std::string> blocked_;
  bool running_ = false;
  bool changed_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_OPS_DRAINER_H_
