#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_WORDING_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_WORDING_H_

#include "controller/diagnosis/faults.h"
#include "controller/model/finding.h"

namespace railcheck {

// A fault as a technician reads it: what is wrong, where, how that is known, and what to do.
Finding FindingOf(const Fabric& fabric, const Fault& fault);

// The symptom whose findings are of that kind, or kNone.
Symptom SymptomOfKind(absl::string_view kind);

// For a count of pairs: "packet loss", "stalls".
const char* NounOf(Symptom symptom);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_WORDING_H_
