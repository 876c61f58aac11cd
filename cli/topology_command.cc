#include <iostream>

#include "cli/client.h"
#include "cli/commands.h"
#include "common/exit_code.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/config/fabric_file.h"
#include "controller/topology/export.h"

namespace railcheck {

namespace {

absl::StatusOr<std::string> Topology(const Arguments& arguments) {
  v1::TopologyRequest request;
  request.set_run(arguments.run.empty() ? "latest" : Printable(arguments.run));
  request.set_format(arguments.format == "slurm" ? v1::TopologyRequest::FORMAT_SLURM
                                                 : v1::TopologyRequest::FORMAT_DOT);
  if (!arguments.fabric.empty()) {
    ASSIGN_OR_RETURN(const v1::FabricSpec plan, LoadFabricFile(arguments.fabric));
    return TopologyOfPlan(plan, request.format());
  }
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  ASSIGN_OR_RETURN(const v1::TopologyFile file, client.GetTopology(request));
  return file.text();
}

}  // namespace

CommandResult TopologyCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::string text, Topology(arguments));
  if (!(std::cout << text << std::flush))
    return absl::DataLossError("cannot write the whole topology to standard output");
  return kExitPass;
}

}  // namespace railcheck
