#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "common/exit_code.h"
#include "common/hostfile.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/config/fabric_file.h"
#include "controller/discover/found_files.h"
#include "controller/report/out_folder.h"

namespace railcheck {

namespace {

absl::Status RefuseToOverwrite(const std::filesystem::path& folder) {
  for (const char* name : {kFoundFabricFile, kFoundCablingFile}) {
    std::error_code ignored;  // Writing it reports that.
    if (!std::filesystem::exists(std::filesystem::symlink_status(folder / name, ignored))) continue;
    return absl::InvalidArgumentError(absl::StrCat(Printable((folder / name).string()),
                                                   " exists; choose another --out, or replace it "
                                                   "with --force"));
  }
  return absl::OkStatus();
}

absl::Status Write(const std::filesystem::path& path, const std::string& text) {
  const absl::Status written = WriteWhole(path, [&](const TextSink& sink) { return sink(text); });
  return written.ok() ? written : absl::DataLossError(written.message());
}

}  // namespace

absl::Status PrepareDiscovery(const Arguments& arguments) {
  RETURN_IF_ERROR(PrepareOutFolder(arguments.out.empty() ? "." : arguments.out));
  return arguments.force ? absl::OkStatus() : RefuseToOverwrite(arguments.out);
}

CommandResult DiscoverCommand(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.out;
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  v1::DiscoverRequest request;
  ASSIGN_OR_RETURN(*request.mutable_hosts(), ResolveHostsFlag(arguments.hosts));
  RETURN_IF_ERROR(PrepareDiscovery(arguments));
  if (arguments.wait_for_agents.has_value())
    request.set_wait_for_agents_seconds(client.AwaitController(*arguments.wait_for_agents));
  ASSIGN_OR_RETURN(const v1::Discovered found,
                   client.Discover(request, [](const std::string& activity) {
                     std::cerr << Printable(activity) + "\n";
                   }));

  for (const std::string& line : found.summary()) std::cout << Printable(line) << "\n";
  if (!found.notes().empty()) std::cout << "\n";
  for (const std::string& note : found.notes()) std::cout << "Note: " << Printable(note) << "\n";
  if (!arguments.force) RETURN_IF_ERROR(RefuseToOverwrite(folder));  // Minutes may have passed.
  const std::string fabric = folder / kFoundFabricFile;
  RETURN_IF_ERROR(Write(folder / kFoundCablingFile, found.cabling_file()));
  RETURN_IF_ERROR(Write(fabric, found.fabric_file()));
  std::cout << "\nWrote " << Printable(fabric) << " and "
            << Printable((folder / kFoundCablingFile).string()) << ".\n";
  if (const absl::Status valid = LoadFabricFile(fabric).status(); !valid.ok())
    return absl::InternalError(absl::StrCat("the files need correcting:\n", valid.message()));
  if (arguments.launch.method.empty()) {
    std::cout << "Next, restart the controller with --fabric " << Printable(fabric)
              << ", and then: railcheck run quick\n";
  } else {
    std::cout << "Next: railcheck run quick --fabric " << Printable(fabric) << " --launch "
              << arguments.launch.method << "\n";
  }
  return found.excluded_hosts().empty() ? kExitPass : kExitIncomplete;
}

}  // namespace railcheck
