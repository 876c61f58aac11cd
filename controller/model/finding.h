#ifndef RAILCHECK_CONTROLLER_MODEL_FINDING_H_
#define RAILCHECK_CONTROLLER_MODEL_FINDING_H_

#include <string>
#include <vector>

#include "controller/model/measures.h"
#include "controller/model/part.h"
#include "controller/model/proof.h"

namespace railcheck {

inline constexpr size_t kEvidenceLines = 6;  // Of each sort, in one finding.

// Its host's ports are good, so it decides none of their verdicts.
inline constexpr char kSharedPcieFinding[] = "pcie_shared";

struct Finding {
  bool fails = false;  // Otherwise it is a warning.
  std::string kind;
  std::vector<Part> suspects;  // Several, where the evidence cannot tell them apart.
  std::string summary;
  std::vector<std::string> evidence;
  std::string action;
  std::string end;                  // Of the cable, where light or errors point to one.
  std::vector<PortId> ports;        // Those whose verdict it decides.
  std::vector<std::string> checks;  // The items of the host audit that it tells of.
  bool kept_from_probing = false;
  int stage = kNone;            // Of the workload that found it.
  std::string pattern;          // Of that workload, in a finding that was stored.
  double packets_to_clear = 0;  // Of rare loss: so many must pass without any.
  std::string run;              // In a retest: the run that found it.
  // Of a stored finding whose learned names this fabric lacks. `suspects` has all that they may be.
  std::vector<std::string> names;
  Measures measures;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_FINDING_H_
