#include "cli/launch/briefing.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/launch/scripts.h"
#include "common/certificate.h"
#include "common/file.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck {

namespace {

constexpr size_t kLargestTarball = size_t{1} << 30;
constexpr char kGzipMagic[] = "\x1f\x8b";

}  // namespace

absl::StatusOr<std::string> ReadAgentTarball(const LaunchOptions& options) {
  const std::string path = options.tarball.empty()
                               ? BesideThisProgram("../lib/railcheck/agent.tar.gz")
                               : options.tarball;
  absl::StatusOr<std::string> bytes = ReadFile(path, kLargestTarball);
  if (bytes.ok() && bytes->starts_with(kGzipMagic)) return bytes;
  return absl::InvalidArgumentError(
      absl::StrCat(bytes.ok() ? Printable(path) + " is not a gzipped tarball"
                              : std::string{bytes.status().message()},
                   "; name an installation's lib/railcheck/agent.tar.gz with --agent-tarball"));
}

absl::StatusOr<std::string> WriteBriefing(const std::string& host, const LaunchOptions& options,
                                          const TemporaryController& controller,
                                          size_t tarball_size) {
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
                                           issued.key,
                                           absl::StrCat(tarball_size)};
  std::string briefing;
  for (const std::string& field : fields) briefing.append(field).push_back('\0');
  return briefing;
}

}  // namespace railcheck
