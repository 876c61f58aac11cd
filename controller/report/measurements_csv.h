#ifndef RAILCHECK_CONTROLLER_REPORT_MEASUREMENTS_CSV_H_
#define RAILCHECK_CONTROLLER_REPORT_MEASUREMENTS_CSV_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "controller/store/store.h"

namespace railcheck {

// Takes the next piece of a file.
using TextSink = std::function<absl::Status(const std::string&)>;

// Writes a run's measurements.csv (docs/reference/output-files.md), one round at a time.
absl::Status WriteMeasurements(Store& store, RunNumber run, const TextSink& sink);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_MEASUREMENTS_CSV_H_
