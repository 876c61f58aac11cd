#ifndef RAILCHECK_CONTROLLER_RESULTS_FAULT_HISTORY_H_
#define RAILCHECK_CONTROLLER_RESULTS_FAULT_HISTORY_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/results/stored_run.h"
#include "controller/topology/part_names.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// How each fault of a retest's report stands to the runs before it.
class FaultHistory {
 public:
  struct Age {
    const char* word = "";  // "new", "lasting" or "came_back"; empty unless there are retests.
    int since = 0;          // The run from which it has been there, counted from 0.
  };

  // `fabric` is the last run's, and must outlive this. An empty chain knows no age.
  FaultHistory(const Fabric& fabric, const std::vector<StoredRun>& chain);

  Age AgeOf(const std::string& kind, const std::string& part) const;

  // The faults that retests ended, less those that have come back.
  std::vector<v1::EndedFault> Ended(const v1::Report& last) const;

 private:
  struct Parts {
    std::set<std::string> names;
    Cables touched;
    Cables whole;  // Without the bonds of which only a member is named.
  };
  struct RunFaults {
    int run = 0;
    std::map<std::string, Parts> by_kind;
    Cables untested;
  };

  bool Has(const RunFaults& faults, const std::string& kind, const std::string& name) const;

  const Fabric& fabric_;
  std::vector<RunFaults> runs_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_FAULT_HISTORY_H_
