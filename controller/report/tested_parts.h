#ifndef RAILCHECK_CONTROLLER_REPORT_TESTED_PARTS_H_
#define RAILCHECK_CONTROLLER_REPORT_TESTED_PARTS_H_

#include <set>
#include <string>

#include "controller/topology/part_names.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

Cables CablesOf(const Fabric& fabric, const v1::ReportFinding& finding);

bool Overlap(const Cables& a, const Cables& b);

// Whether the check judges what happened during a run, so that it says nothing of an idle port.
bool NeedsLoad(absl::string_view check);

// What one report can say of another run's findings. The arguments must outlive it.
class TestedParts {
 public:
  // Results that the report took over from `stale_runs` do not count.
  TestedParts(const Fabric& fabric, const v1::Report& report,
              std::set<std::string> stale_runs = {});

  // Whether the run would have found it, were it still there. `pattern` is that of the workload
  // that found it, or empty.
  bool Retested(const v1::ReportFinding& finding, const std::string& pattern) const;

  // Whether it tested every one of the finding's cables that is among `wanted`. Retested looks only
  // at those that the run included.
  bool Covers(const v1::ReportFinding& finding, const Cables& wanted) const;
  const Cables& tested() const { return tested_; }

  // Whether the run left out a check that it came from.
  bool Skipped(const v1::ReportFinding& finding) const;

 private:
  bool IsUnknown(const v1::ReportFinding& finding) const;
  bool HasRun(const std::string& pattern) const;
  const Cables& TestedFor(const v1::ReportFinding& finding) const;

  const Fabric& fabric_;
  const v1::Report& report_;
  const std::set<std::string> stale_runs_;
  Cables untested_;
  Cables tested_;
  Cables rated_;  // These three also have a figure of their kind.
  Cables timed_;
  Cables from_gpu_;
};

// Of the workload that made the finding, or empty.
std::string PatternOf(const v1::Report& report, const v1::ReportFinding& finding);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_TESTED_PARTS_H_
