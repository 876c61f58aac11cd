#ifndef RAILCHECK_CONTROLLER_RESULTS_FINDING_KINDS_H_
#define RAILCHECK_CONTROLLER_RESULTS_FINDING_KINDS_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "controller/model/proof.h"

namespace railcheck {

struct FindingKind {
  const char* name = "";
  const char* meaning = "";
  Aspect aspect = Aspect::kReach;  // What a part must pass for the finding to end.
  bool load_can_cause = false;
  const char* skipped_by = "";  // An item of `skip_checks`, where no host check makes the finding.
};

struct FindingGroup {
  const char* title;
  std::vector<FindingKind> kinds;
};

// Every kind. docs/reference/findings.md is made of them.
const std::vector<FindingGroup>& FindingGroups();

// One with an empty name if there is no such kind.
FindingKind KindNamed(absl::string_view name);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_FINDING_KINDS_H_
