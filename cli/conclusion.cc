#include "cli/conclusion.h"

#include <iostream>

#include "common/exit_code.h"
#include "common/status_macros.h"
#include "controller/report/out_folder.h"
#include "controller/report/report_json.h"
#include "controller/report/summary_text.h"

namespace railcheck {

namespace {

constexpr int kMostRewrites = 3;

}  // namespace

absl::Status PrepareOutput(const Arguments& arguments) {
  if (!arguments.out.empty()) return PrepareOutFolder(arguments.out);
  if (arguments.measurements)
    return absl::InvalidArgumentError(
        "--measurements writes a file; name its folder with --out DIR");
  return absl::OkStatus();
}

RunSource SourceOf(const Client& client, const std::string& run) {
  return {[&client, run] { return client.GetDetails(run); },
          [&client](const std::string& one, const TextSink& sink) {
            return client.GetMeasurements(one, sink);
          }};
}

absl::Status WriteOutput(const Arguments& arguments, const v1::Report& report,
                         const RunSource& source) {
  return WriteWhatCanBeHad(arguments.out, report, source.details(),
                           arguments.measurements ? source.measurements : nullptr);
}

CommandResult Conclude(const Arguments& arguments, const v1::Report& report,
                       const RunSource& source) {
  std::cout << (arguments.json ? ReportJson(report) : SummaryText(report)) << std::flush;
  absl::Status written =
      arguments.out.empty() ? absl::OkStatus() : WriteOutput(arguments, report, source);
  // A controller that was told to reload does so just as the run ends.
  for (int i = 0; i < kMostRewrites && absl::IsUnavailable(written) && source.await_return &&
                  source.await_return();
       ++i)
    written = WriteOutput(arguments, report, source);
  if (!written.ok()) std::cerr << "railcheck: " << written.message() << "\n";
  if (report.verdict() == "fail") return kExitFail;
  return written.ok() && report.verdict() == "pass" ? kExitPass : kExitIncomplete;
}

}  // namespace railcheck
