#ifndef RAILCHECK_CONTROLLER_EXEC_HOST_SELECTION_H_
#define RAILCHECK_CONTROLLER_EXEC_HOST_SELECTION_H_

#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "controller/exec/job_detector.h"
#include "controller/exec/run_setting.h"
#include "controller/topology/scope.h"
#include "controller/topology/shared_leaves.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

// Which of the hosts and ports that a run was asked to test it takes, and which it leaves to jobs
// and operators.
class HostSelection {
 public:
  // `setting` must outlive this.
  HostSelection(const RunSetting& setting, Scope scope, const v1::RunRequest& request)
      : setting_(setting),
        asked_(scope),
        scope_(std::move(scope)),
        idle_only_(request.idle_only()),
        include_busy_(request.include_busy()),
        shares_uplinks_(request.load_uplinks() || request.include_busy()),
        is_probe_(!request.probe_src().empty()),
        job_detector_(setting, request) {}

  Scope& scope() { return scope_; }
  const Scope& scope() const { return scope_; }
  JobDetector& job_detector() { return job_detector_; }
  const std::map<HostId, std::string>& skipped() const { return skipped_; }  // With the reasons.
  const std::set<HostId>& jobs() const { return jobs_; }  // The hosts that have, or may have, one.
  // Of `skipped`, those that were given up once they were in the plan.
  const std::set<HostId>& left() const { return left_; }
  // The other holds that cost the run ports: by part, with the reasons.
  const std::map<std::string, std::string>& held_parts() const { return held_parts_; }
  const std::set<std::string>& below_holds() const { return below_holds_; }  // Switches.
  // In a run on parts: the ports and switches for which too few partners were free.
  const std::set<std::string>& lacking_partners() const { return lacking_partners_; }
  const std::string& missed_listing() const { return job_detector_.missed_listing(); }
  bool idle_only() const { return idle_only_; }
  bool shares_uplinks() const { return shares_uplinks_; }  // With jobs.
  bool avoids_uplinks() const {
    return (!jobs_.empty() && !shares_uplinks_) || !below_holds_.empty();
  }
  SharedLeaves AvoidedIn(const Fabric& fabric) const;
  // Whether `islands` parts some of the run's ports that could otherwise reach each other.
  bool IsSplitBy(const Fabric& islands) const;
  // Those that the run was asked to test, and left out of its plan.
  std::set<PortId> SkippedPorts() const;

  int AbsentHosts() const;
  bool HasAllAgents(const v1::Profile& profile);
  void SkipHeld();
  // Call when the job detector has its answers. It also cuts the profile down to what should take
  // no more than `time`.
  absl::Status Choose(absl::Duration time, v1::Profile& profile);
  // A probe has no other pair to turn to.
  void SkipProbeIfSplit(const Fabric& islands);
  // Whether some host was skipped for a job, and not for want of knowing.
  bool SkippedAJob() const;
  void Save(v1::Resumption& resumption) const;
  // Chooses as an earlier controller did.
  void Restore(const v1::Resumption& resumption, const v1::RunRecord& record);

  // Whether the host may have a job, which it did not before.
  bool TakeNewJob(HostId host) {
    return job_detector_.MayHaveJob(host) && jobs_.insert(host).second;
  }
  // Whether a switch has a held uplink, which it did not before.
  bool TakeNewHeldUplinks();
  // Whether a job has begun anywhere, or a hold on a part that is being tested, since they were
  // chosen.
  bool HasNewJobOrHold() const;
  // Whether a job or a hold has come to a host that is being tested. It then counts as skipped.
  bool GiveUpIfTaken(HostId host);

 private:
  // Null if holds do not count.
  const HostReservations* holds() const { return include_busy_ ? nullptr : setting_.reservations; }
  // These pass over the holds on parts that the run names.
  std::set<std::string> SwitchesBelowHolds() const;
  std::string HoldOn(HostId host) const;
  // The same, or else a hold on one of its ports that the run uses.
  std::string HoldWithin(HostId host) const;
  bool IsIdle(HostId host) const;
  bool IsFreePartner(HostId host) const;
  void BorrowForParts(const v1::Profile& profile);
  // Takes out the subjects for which `reason` gives one.
  void Skip(const std::function<std::string(HostId)>& reason);
  absl::Status KeepToBudget(absl::Duration time, v1::Profile& profile);

  const RunSetting& setting_;
  const Scope asked_;
  Scope scope_;
  const bool idle_only_;
  const bool include_busy_;
  const bool shares_uplinks_;
  const bool is_probe_;
  JobDetector job_detector_;
  std::map<HostId, std::string> skipped_;
  std::set<HostId> left_;
  std::set<HostId> jobs_;
  std::set<PortId> held_ports_;
  std::map<std::string, std::string> held_parts_;
  std::set<std::string> below_holds_;
  std::set<std::string> lacking_partners_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_HOST_SELECTION_H_
