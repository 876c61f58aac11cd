#ifndef RAILCHECK_CONTROLLER_REPORT_DETAILS_H_
#define RAILCHECK_CONTROLLER_REPORT_DETAILS_H_

#include <string>

#include "absl/status/statusor.h"
#include "controller/store/store.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// Reads every stored round of the run, and of those that it retests.
absl::StatusOr<v1::ReportDetails> BuildDetails(Store& store, const std::string& run);

// The same for a report that is in hand. A run in progress may have stored a later one since.
absl::StatusOr<v1::ReportDetails> BuildDetails(Store& store, const v1::Report& report);

// The little that can be had from the report alone.
v1::ReportDetails RepairsWithoutPlaces(const v1::Report& report);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_DETAILS_H_
