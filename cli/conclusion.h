#ifndef RAILCHECK_CLI_CONCLUSION_H_
#define RAILCHECK_CLI_CONCLUSION_H_

#include <functional>

#include "cli/commands.h"
#include "controller/report/measurements_csv.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// Refuses flags that would lose a run's results, before the run starts.
absl::Status PrepareOutput(const Arguments& arguments);

// Prints a run's summary, writes the files that were asked for, and gives the verdict's exit
// status.
CommandResult Conclude(const Arguments& arguments, const v1::Report& report,
                       const std::function<absl::Status(const TextSink&)>& measurements);

}  // namespace railcheck

#endif  // RAILCHECK_CLI_CONCLUSION_H_
