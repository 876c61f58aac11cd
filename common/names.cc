#include "common/names.h"

#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"

namespace railcheck {
namespace {

std::string WithoutPrefix(absl::string_view name) {
  return name.empty() ? "unknown" : absl::AsciiStrToLower(name.substr(name.find('_') + 1));
}

}  // namespace

std::string ProbeName(v1::Probe probe) { return WithoutPrefix(v1::Probe_Name(probe)); }
std::string PatternName(v1::Pattern pattern) { return WithoutPrefix(v1::Pattern_Name(pattern)); }
std::string OutcomeName(v1::Outcome outcome) { return WithoutPrefix(v1::Outcome_Name(outcome)); }

}  // namespace railcheck
