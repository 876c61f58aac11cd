#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_WORDING_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_WORDING_H_

#include <map>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/model/finding.h"

namespace railcheck {

// A fault as a technician reads it: what is wrong, where, how that is known, and what to do.
Finding FindingOf(const Fabric& fabric, const Fault& fault);

// The symptom whose findings are of that kind, or kNone.
Symptom SymptomOfKind(absl::string_view kind);

// The bad results that did not come back when they were retested: one warning for each symptom.
class Transients {
 public:
  void Add(const Observation& observation);
  // With `strict` they fail, but for a low rate or a high latency, which a busy host gives now and
  // then.
  std::vector<Finding> Findings(const Fabric& fabric, bool strict) const;

 private:
  struct Occurrences {
    int count = 0;
    std::map<PortId, int> by_port;
    std::vector<Observation> examples;
  };

  std::map<Symptom, Occurrences> tallies_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_WORDING_H_
