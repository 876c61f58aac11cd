#ifndef RAILCHECK_CONTROLLER_MODEL_FINDING_H_
#define RAILCHECK_CONTROLLER_MODEL_FINDING_H_

#include <string>
#include <vector>

#include "controller/model/part.h"

namespace railcheck {

inline constexpr size_t kEvidenceLines = 6;  // Of each sort, in one finding.

struct Finding {
  bool fails = false;  // Otherwise it is a warning.
  std::string kind;
  std::vector<Part> suspects;  // Several, where the evidence cannot tell them apart.
  std::string summary;
  std::vector<std::string> evidence;
  std::string action;
  std::vector<PortId> ports;        // Those whose verdict it decides.
  std::vector<std::string> checks;  // The items of the host audit that it tells of.
  bool kept_from_probing = false;
  int stage = kNone;   // Of the workload that found it.
  int waiver = kNone;  // In the profile.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_FINDING_H_
