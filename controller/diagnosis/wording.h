#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_WORDING_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_WORDING_H_

#include "controller/diagnosis/faults.h"
#include "controller/model/finding.h"

namespace railcheck {

// A fault as a technician reads it: what is wrong, where, how that is known, and what to do.
Finding FindingOf(const Fabric& fabric, const Fault& fault);

// The symptom whose findings are of that kind, or kNone.
Symptom SymptomOfKind(absl::string_view kind);
const char* KindOfSymptom(Symptom symptom);

// For a count of pairs: "packet loss", "stalls".
const char* NounOf(Symptom symptom);

inline constexpr char kMendPortSpeed[] =
    "Check the speed set at both ends and the cable's rating, or correct `link_speed`.";

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_WORDING_H_
