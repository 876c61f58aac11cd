#ifndef RAILCHECK_CONTROLLER_REPORT_OUT_FOLDER_H_
#define RAILCHECK_CONTROLLER_REPORT_OUT_FOLDER_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "controller/report/measurements_csv.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// Creates the folder and checks that it can be written, so that a long run is not started in vain.
absl::Status PrepareOutFolder(const std::string& folder);

// Removes the files of an earlier run, and nothing else.
void ClearOutFolder(const std::string& folder);

// Each file appears whole or not at all. `measurements` writes measurements.csv, unless it is null.
absl::Status WriteOutFolder(const std::string& folder, const v1::Report& report,
                            const std::function<absl::Status(const TextSink&)>& measurements);

// Replaces the file only once all of its new text is written.
absl::Status WriteWhole(const std::string& path,
                        const std::function<absl::Status(const TextSink&)>& write);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_OUT_FOLDER_H_
