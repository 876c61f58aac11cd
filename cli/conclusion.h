#ifndef RAILCHECK_CLI_CONCLUSION_H_
#define RAILCHECK_CLI_CONCLUSION_H_

#include <functional>

#include "cli/client.h"
#include "cli/commands.h"
#include "controller/report/out_folder.h"

namespace railcheck {

// Where a run's files come from, beyond its report.
struct RunSource {
  std::function<absl::StatusOr<v1::ReportDetails>()> details;
  MeasurementsWriter measurements;
  std::function<bool()>
      await_return;  // Optional. Waits for a source that was lost; false if in vain.
};

// `client` must outlive it.
RunSource SourceOf(const Client& client, const std::string& run);

// Call before a run starts, so that it is not run in vain.
absl::Status PrepareOutput(const Arguments& arguments);

absl::Status WriteOutput(const Arguments& arguments, const v1::Report& report,
                         const RunSource& source);

// Prints the report, writes the files that were asked for, and gives the verdict's exit status.
CommandResult Conclude(const Arguments& arguments, const v1::Report& report,
                       const RunSource& source);

}  // namespace railcheck

#endif  // RAILCHECK_CLI_CONCLUSION_H_
