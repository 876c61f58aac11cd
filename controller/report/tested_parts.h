#ifndef RAILCHECK_CONTROLLER_REPORT_TESTED_PARTS_H_
#define RAILCHECK_CONTROLLER_REPORT_TESTED_PARTS_H_

#include <set>
#include <string>

#include "controller/fabric/part_names.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

Cables CablesOf(const Fabric& fabric, const v1::ReportFinding& finding);

bool Overlap(const Cables& a, const Cables& b);

// What one report can say of another run's findings. The arguments must outlive it.
class TestedParts {
 public:
  TestedParts(const Fabric& fabric, const v1::Report& report);

  // Whether the run would have found it, were it still there. `pattern` is that of the workload
  // that found it, or empty.
  bool Retested(const v1::ReportFinding& finding, const std::string& pattern) const;

  // Whether the fabric file has since turned off a check that it came from.
  bool Skipped(const v1::ReportFinding& finding) const { return HasCheck(finding, "skipped"); }

 private:
  bool HasCheck(const v1::ReportFinding& finding, const char* status) const;

  const Fabric& fabric_;
  const v1::Report& report_;
  Cables tested_;
  Cables untested_;
};

// Of the workload that made the finding, or empty.
std::string PatternOf(const v1::Report& report, const v1::ReportFinding& finding);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_TESTED_PARTS_H_
