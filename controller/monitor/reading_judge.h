#ifndef RAILCHECK_CONTROLLER_MONITOR_READING_JUDGE_H_
#define RAILCHECK_CONTROLLER_MONITOR_READING_JUDGE_H_

#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "controller/checks/check.h"
#include "controller/model/finding.h"
#include "controller/monitor/watch_view.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// Applies a run's checks to the watch's readings, one host at a time. A defect is a finding once
// two readings have shown it, and until ten in a row have not. It does no I/O and reads no clock.
class ReadingJudge {
 public:
  // `fabric` must outlive this.
  explicit ReadingJudge(const Fabric& fabric);

  // Of before a restart.
  void Restore(const v1::ReportFinding& finding);
  void Take(HostId host, const v1::Surveyed& before, const v1::Surveyed& after, double seconds);
  // The port may have been repaired, so one good reading ends its findings. They are stale until
  // two have shown them again, since the first may reach back to before the repair.
  void ExpectRepair(PortId port);
  void Describe(SeenAgain& seen_again) const;

  // Whether a finding has begun, ended, or got better or worse since the last call.
  bool TakeChanged() { return std::exchange(changed_, false); }
  // Its own and those of the `probes`. A defect joins the finding that it explains.
  std::vector<v1::ReportFinding> FindingsWith(std::vector<Finding> probes) const;

 private:
  using Key = std::tuple<PortId, size_t, bool>;  // With the check's index, and whether it fails.
  struct Case {
    Observation defect;
    std::optional<v1::ReportFinding> restored;  // It stands for `defect` until that is read again.
    bool is_open = false;
    int good_readings = 0;
    int readings_to_confirm = 0;  // Until then it is stale.
  };

  void Fold(size_t check, const Sheet& sheet, std::set<PortId> up);

  const Fabric& fabric_;
  const std::vector<const Check*> checks_;
  const PortTable no_figures_;
  std::map<Key, Case> cases_;
  // By port: uncorrected blocks beyond the standard, which clean readings pay off.
  std::vector<double> excess_blocks_;
  bool changed_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_READING_JUDGE_H_
