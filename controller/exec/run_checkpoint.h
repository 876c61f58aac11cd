#ifndef RAILCHECK_CONTROLLER_EXEC_RUN_CHECKPOINT_H_
#define RAILCHECK_CONTROLLER_EXEC_RUN_CHECKPOINT_H_

#include <utility>

#include "absl/status/status.h"
#include "controller/exec/host_selection.h"
#include "controller/exec/run_setting.h"

namespace railcheck {

// What a run stores beside its journal, so that another controller can carry it on.
class RunCheckpoint {
 public:
  // `setting` must outlive this.
  RunCheckpoint(const RunSetting& setting, RunNumber number, v1::Resumption resumption)
      : setting_(setting), number_(number), resumption_(std::move(resumption)) {}

  const v1::Resumption& resumption() const { return resumption_; }
  // Fails with the reason why the run cannot be carried on.
  absl::Status CheckResumable(const v1::RunRecord& record) const;

  absl::Status CountRestart();
  // For a controller that resumed it, and then could not start.
  void UncountRestart();
  // An orderly stop shows that the run does not crash the controller.
  absl::Status NoteStop();
  // How many rounds its journal has.
  absl::Status NoteReplayed(int rounds);
  absl::Status NoteSurveyed(const HostSelection& hosts);
  // After a job or a hold has begun.
  absl::Status NoteHosts(const HostSelection& hosts);
  // Returns when to call it again.
  absl::Time NoteAlive();

 private:
  absl::Status Save() { return setting_.store.SaveResumption(number_, resumption_); }

  const RunSetting& setting_;
  const RunNumber number_;
  v1::Resumption resumption_;
  absl::Time alive_due_ = absl::InfinitePast();
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_RUN_CHECKPOINT_H_
