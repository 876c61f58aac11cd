#include "agent/host/unknowns.h"

#include <string>

#include "common/text.h"

namespace railcheck::agent {

void AddUnknown(Unknowns& unknowns, absl::string_view fact, absl::string_view reason) {
  AddUnknown(unknowns, fact, absl::UnknownError(reason));
}

void AddUnknown(Unknowns& unknowns, absl::string_view fact, const absl::Status& error,
                absl::string_view privilege) {
  for (const v1::Unknown& unknown : unknowns) {
    if (unknown.fact() == fact) return;
  }
  v1::Unknown& unknown = *unknowns.Add();
  unknown.set_fact(std::string{fact});
  unknown.set_reason(Printable(error.message()));
  if (absl::IsPermissionDenied(error)) unknown.set_privilege(std::string{privilege});
}

void AddBeyondHardware(Unknowns& unknowns, const std::string& fact, const std::string& reason) {
  const int before = unknowns.size();
  AddUnknown(unknowns, fact, reason);
  if (unknowns.size() > before) unknowns.Mutable(before)->set_by_design(true);
}

}  // namespace railcheck::agent
