#include <iostream>

#include "cli/client.h"
#include "cli/commands.h"
#include "common/exit_code.h"
#include "common/json.h"
#include "common/status_macros.h"
#include "controller/report/optics_text.h"

namespace railcheck {

CommandResult OpticsCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  ASSIGN_OR_RETURN(v1::OpticsList optics, client.ListOptics());
  const int limit = static_cast<int>(arguments.limit);
  if (limit > 0 && limit < optics.modules_size())
    optics.mutable_modules()->DeleteSubrange(limit, optics.modules_size() - limit);
  std::cout << (arguments.json ? ToJson(optics) : OpticsText(optics));
  return kExitPass;
}

}  // namespace railcheck
