#ifndef RAILCHECK_CONTROLLER_MONITOR_WATCH_JUDGE_H_
#define RAILCHECK_CONTROLLER_MONITOR_WATCH_JUDGE_H_

#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "controller/model/finding.h"
#include "controller/model/observation.h"
#include "controller/monitor/suspicions.h"
#include "controller/monitor/watch_view.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// Makes findings of the suspicions that last, and ends them when their parts are seen to do well.
// It does no I/O and reads no clock.
class WatchJudge {
 public:
  struct Facts {
    std::vector<const ProbePath*> probes;
    std::vector<Observation> direct;  // Ports that their agents call down, and avoided uplinks.
    std::vector<bool> up;             // By port, as its agent says.
    bool settled = false;             // No path is waiting to be traced.
  };

  // `fabric` must outlive this.
  explicit WatchJudge(const Fabric& fabric) : fabric_(fabric) {}

  // Of before a restart.
  void Restore(const v1::ReportFinding& finding, absl::Time now);

  // The fabric's cables have moved, which may number its switches anew.
  void Rebind(const Fabric& before);

  // The port may have been repaired, so its findings are stale until they are seen again.
  void ExpectRepair(PortId port);
  void Describe(SeenAgain& seen_again) const;

  // Returns whether a finding began, ended, or got better or worse.
  bool Judge(const ProbeEvidence& evidence, const Facts& facts);

  // The links whose findings of loss or delay have ended since the last call. Their probe paths
  // must forget what they lost, or it would be held against them again.
  std::set<LinkId> TakeAcquitted() { return std::exchange(acquitted_, {}); }

  // A held part's findings are not merged with others, and vague ones that include it are left out.
  std::vector<Finding> Findings(const ProbeEvidence& evidence, const Facts& facts,
                                const std::function<bool(const Part&)>& is_held) const;

 private:
  using Key = std::pair<std::vector<Part>, Symptom>;
  struct Case {
    Suspicion suspicion;
    std::set<LinkId> links;
    absl::Time last_bad;
    absl::Time last_crossed;            // By any probe path.
    std::vector<std::string> restored;  // The evidence of a finding from before a restart.
    bool is_stale = false;
  };
  struct Conduct {
    bool bad = false;
    bool good = false;
    bool crossed = false;
    bool mistaken = false;  // Other parts account for all that its probe paths have lost.
  };

  std::set<LinkId> LinksOf(const std::vector<Part>& parts) const;
  std::vector<const ProbePath*> Unexplained(const std::vector<const ProbePath*>& probes,
                                            Symptom symptom) const;
  std::vector<Suspicion> Suspect(const ProbeEvidence& evidence, const Facts& facts);
  bool IsLossOfAnother(const ProbePath& probe, const Case& open) const;
  Conduct ConductOf(const Case& open, const ProbeEvidence& evidence, const Facts& facts,
                    const std::vector<std::vector<const ProbePath*>>& crossing) const;
  bool Open(const Suspicion& suspicion, absl::Time now);
  bool Close(const ProbeEvidence& evidence, const Facts& facts);

  const Fabric& fabric_;
  std::map<Key, absl::Time> pending_;  // Since when.
  std::map<Key, Case> cases_;
  // Of the latest judgement: what accounts for a probe path's losses. No suspects: a graver
  // finding.
  std::map<const ProbePath*, Key> blamed_;
  std::set<LinkId> acquitted_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_WATCH_JUDGE_H_
