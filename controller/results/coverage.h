#ifndef RAILCHECK_CONTROLLER_RESULTS_COVERAGE_H_
#define RAILCHECK_CONTROLLER_RESULTS_COVERAGE_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/model/finding.h"
#include "controller/model/proof.h"
#include "controller/topology/part_names.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// What a run proved of each port and uplink. The verdict, retests, comparisons and open findings
// all read this, and keep no account of their own.
class Coverage {
 public:
  // `fabric` must outlive this.
  explicit Coverage(const Fabric& fabric) : fabric_(&fabric) {}
  // As a report has stored it. What it took over from `stale_runs` is left out.
  static Coverage Of(const Fabric& fabric, const v1::Report& report,
                     const std::set<std::string>& stale_runs = {});

  // Only ports and uplinks. One that is missing was no part of the run.
  std::map<Part, Proof>& parts() { return parts_; }
  const std::map<Part, Proof>& parts() const { return parts_; }
  // Takes what holds for the run as a whole: its state, its checks and its workloads.
  void NoteRun(const v1::Report& report, const std::set<std::string>& stale_runs = {});

  bool IsDecided(const Part& part) const {
    return parts_.contains(part) && parts_.at(part).IsDecided();
  }
  bool HasBeenThrough(const Part& part, int stage) const {
    return parts_.contains(part) && parts_.at(part).HasBeenThrough(stage);
  }
  Cables Decided() const;

  // Whether the run tested an earlier finding's parts at least as hard as the test that found it,
  // and they passed. It looks only at those that the run included.
  bool Ends(const Finding& finding) const;
  // Whether it also included all of them that are among `wanted`.
  bool Includes(const Finding& finding, const Cables& wanted) const;
  // Whether the run left out a check that the finding came from, or its parts could not show it.
  bool Skips(const Finding& finding) const;

 private:
  bool EndsHostTestFinding(const Finding& finding) const;
  bool Clears(const Part& suspect, const Finding& finding) const;

  const Fabric* fabric_;
  std::map<Part, Proof> parts_;
  bool finished_ = false;
  std::set<std::string> workloads_;  // The patterns that ran without a gap.
  std::set<std::string> passed_workloads_;
  std::map<std::string, std::set<HostId>> tested_hosts_;  // By the pattern of a host test.
  std::set<std::string> listed_checks_;
  std::set<std::string> skipped_checks_;
  std::map<std::string, Cables> unknown_checks_;
  std::map<std::string, Cables> unseen_checks_;
};

v1::Proof Written(const Proof& proof, int stages);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_COVERAGE_H_
