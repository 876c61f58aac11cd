#include "cli/conclusion.h"

#include <iostream>

#include "common/exit_code.h"
#include "controller/report/json.h"
#include "controller/report/out_folder.h"
#include "controller/report/summary_text.h"

namespace railcheck {

absl::Status PrepareOutput(const Arguments& arguments) {
  if (!arguments.out.empty()) return PrepareOutFolder(arguments.out);
  if (arguments.measurements)
    return absl::InvalidArgumentError(
        "--measurements writes a file; name its folder with --out DIR");
  return absl::OkStatus();
}

CommandResult Conclude(const Arguments& arguments, const v1::Report& report,
                       const std::function<absl::Status(const TextSink&)>& measurements) {
  std::cout << (arguments.json ? ToJson(report) : SummaryText(report)) << std::flush;
  absl::Status written;
  if (!arguments.out.empty())
    written =
        WriteOutFolder(arguments.out, report, arguments.measurements ? measurements : nullptr);
  if (!written.ok()) std::cerr << "railcheck: " << written.message() << "\n";
  if (report.verdict() == "fail") return kExitFail;
  return written.ok() && report.verdict() == "pass" ? kExitPass : kExitIncomplete;
}

}  // namespace railcheck
