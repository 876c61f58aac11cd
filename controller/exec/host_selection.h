#ifndef RAILCHECK_CONTROLLER_EXEC_HOST_SELECTION_H_
#define RAILCHECK_CONTROLLER_EXEC_HOST_SELECTION_H_

#include <functional>
#include <map>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "controller/exec/job_detector.h"
#include "controller/exec/run_setting.h"
#include "controller/topology/scope.h"

namespace railcheck {

// Which of the hosts that a run was asked to test it takes, and which it leaves to jobs and
// operators.
class HostSelection {
 public:
  // `setting` must outlive this.
  HostSelection(const RunSetting& setting, Scope scope, bool idle_only)
      : setting_(setting),
        scope_(std::move(scope)),
        idle_only_(idle_only),
        job_detector_(setting) {}

  Scope& scope() { return scope_; }
  const Scope& scope() const { return scope_; }
  JobDetector& job_detector() { return job_detector_; }
  const std::map<HostId, std::string>& skipped() const { return skipped_; }  // With the reasons.
  const std::set<HostId>& jobs() const { return jobs_; }  // The hosts that have, or may have, one.

  int AbsentHosts() const;
  bool HasAllAgents();
  void SkipHeld();
  // Call when the job detector has its answers. It also cuts the profile down to what should take
  // no more than `time`.
  absl::Status Choose(absl::Duration time, v1::Profile& profile);
  // Whether some host was skipped for a job, and not for want of knowing.
  bool SkippedAJob() const;
  // Chooses as an earlier controller did.
  void Restore(const v1::Resumption& resumption, const v1::RunRecord& record);

  // Whether the host may have a job, which it did not before.
  bool TakeNewJob(HostId host) {
    return job_detector_.MayHaveJob(host) && jobs_.insert(host).second;
  }
  // Whether a job has begun anywhere, or a hold on a host that is being tested, since they were
  // chosen.
  bool HasNewJobOrHold() const;
  // Whether a job or a hold has come to a host that is being tested. It then counts as skipped.
  bool GiveUpIfTaken(HostId host);

 private:
  std::string HoldOn(HostId host) const;
  bool IsFreePartner(HostId host) const;
  // Takes out the subjects for which `reason` gives one.
  void Skip(const std::function<std::string(HostId)>& reason);
  absl::Status KeepToBudget(absl::Duration time, v1::Profile& profile);

  const RunSetting& setting_;
  Scope scope_;
  const bool idle_only_;
  JobDetector job_detector_;
  std::map<HostId, std::string> skipped_;
  std::set<HostId> jobs_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_HOST_SELECTION_H_
