// railcheck backup: a copy of a running controller's database.

#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "common/exit_code.h"
#include "common/status_macros.h"
#include "common/units.h"
#include "controller/report/out_folder.h"

namespace railcheck {

CommandResult BackupCommand(const Arguments& arguments) {
  std::error_code ignored;  // Writing there reports it.
  if (!arguments.force && std::filesystem::exists(arguments.out, ignored))
    return absl::FailedPreconditionError(
        absl::StrCat(arguments.out, " exists; give another name, or --force"));
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  uint64_t bytes = 0;
  RETURN_IF_ERROR(WriteWhole(arguments.out, [&](const TextSink& sink) {
    return client.Backup([&](const std::string& data) {
      bytes += data.size();
      return sink(data);
    });
  }));
  std::cout << "Wrote " << FormatSize(bytes) << " to " << arguments.out << "\n";
  return kExitPass;
}

}  // namespace railcheck
