#ifndef RAILCHECK_CONTROLLER_REPORT_OUT_FOLDER_H_
#define RAILCHECK_CONTROLLER_REPORT_OUT_FOLDER_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "controller/report/measurements_csv.h"
#include "railcheck/v1/details.pb.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// Writes a file's text, piece by piece.
using FileWriter = std::function<absl::Status(const TextSink&)>;

// Writes the measurements of the run with that id.
using MeasurementsWriter = std::function<absl::Status(const std::string& run, const TextSink&)>;

// Creates the folder and checks that it can be written, so that a long run is not started in vain.
absl::Status PrepareOutFolder(const std::string& folder);

// Removes the files of an earlier run, and nothing else.
void ClearOutFolder(const std::string& folder);

// No file is replaced until all are on disk. Unless `measurements` is null, each run that the
// report combines gets a file of its measurements.
absl::Status WriteOutFolder(const std::string& folder, const v1::Report& report,
                            const v1::ReportDetails& details,
                            const MeasurementsWriter& measurements);

// The same, from a source that may go away: a controller that is stopping still sends its report,
// and that must not be lost. The report then says what is missing, and the source's error is
// returned.
absl::Status WriteWhatCanBeHad(const std::string& folder, const v1::Report& report,
                               const absl::StatusOr<v1::ReportDetails>& details,
                               const MeasurementsWriter& measurements);

// Replaces the file only once all of its new text is written.
absl::Status WriteWhole(const std::string& path, const FileWriter& write);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_OUT_FOLDER_H_
