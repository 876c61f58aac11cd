#include "cli/launch/briefing.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/launch/scripts.h"
#include "common/certificate.h"
#include "common/status_macros.h"

namespace railcheck {

absl::StatusOr<std::string> WriteBriefing(const std::string& host, const LaunchOptions& options,
                                          const TemporaryController& controller) {
  ASSIGN_OR_RETURN(const Issued issued,
                   controller.Issue({.name = host, .roles = {kAgentRole}, .hosts = {host}}));
  const Rendezvous& place = controller.rendezvous();
  // In the order in which enter.sh and host.sh read them.
  const std::vector<std::string> fields = {kEnterScript,
                                           options.sudo ? "sudo" : "",
                                           kHostScript,
                                           host,
                                           place.advertised,
                                           absl::StrJoin(place.own_addresses, " "),
                                           absl::StrCat(place.port),
                                           options.devices,
                                           controller.authority_certificate(),
                                           issued.certificate,
                                           issued.key};
  std::string briefing;
  for (const std::string& field : fields) briefing.append(field).push_back('\0');
  return briefing;
}

}  // namespace railcheck
