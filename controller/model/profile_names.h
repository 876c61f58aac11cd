#ifndef RAILCHECK_CONTROLLER_MODEL_PROFILE_NAMES_H_
#define RAILCHECK_CONTROLLER_MODEL_PROFILE_NAMES_H_

#include <array>

namespace railcheck {

inline constexpr char kEpilog[] = "epilog";

// In the order in which they are listed. A fabric file may replace all but the first five.
inline constexpr std::array kBuiltInProfileNames = {
    "quick", "acceptance", "handover", "nightly", "all-pairs",
    "soak",  "failover",   "gpu",      "storage", kEpilog};
inline constexpr int kFixedProfiles = 5;

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_PROFILE_NAMES_H_
