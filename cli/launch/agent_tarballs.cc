#include "cli/launch/agent_tarballs.h"

#include <sys/utsname.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "common/file.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck {

namespace {

constexpr size_t kLargestTarball = size_t{1} << 30;
constexpr char kGzipMagic[] = "\x1f\x8b";

absl::StatusOr<std::string> ReadTarball(const std::string& path) {
  absl::StatusOr<std::string> bytes = ReadFile(path, kLargestTarball);
  if (bytes.ok() && bytes->starts_with(kGzipMagic)) return bytes;
  return absl::InvalidArgumentError(
      absl::StrCat(bytes.ok() ? Printable(path) + " is not a gzipped tarball"
                              : std::string{bytes.status().message()},
                   "; name an installation's lib/railcheck/agent.tar.gz with --agent-tarball"));
}

}  // namespace

absl::StatusOr<AgentTarballs> AgentTarballs::InFolder(const std::string& folder) {
  AgentTarballs tarballs;
  utsname own{};
  uname(&own);
  ASSIGN_OR_RETURN(tarballs.by_machine_[own.machine], ReadTarball(folder + "/agent.tar.gz"));
  for (const char* machine : {"x86_64", "aarch64"}) {
    const std::string path = absl::StrCat(folder, "/agent-", machine, ".tar.gz");
    if (std::error_code ignored; !std::filesystem::exists(path, ignored)) continue;
    ASSIGN_OR_RETURN(tarballs.by_machine_[machine], ReadTarball(path));
  }
  return tarballs;
}

absl::StatusOr<AgentTarballs> AgentTarballs::FromFile(const std::string& path) {
  AgentTarballs tarballs;
  ASSIGN_OR_RETURN(tarballs.by_machine_[""], ReadTarball(path));
  return tarballs;
}

absl::StatusOr<absl::string_view> AgentTarballs::For(absl::string_view machine) const {
  for (const auto& [kind, bytes] : by_machine_) {
    if (kind.empty() || kind == machine) return bytes;
  }
  return absl::NotFoundError(absl::StrCat(
      "this installation has no agent for ", machine,
      "; use a package or tarball of `./dev package`, which has agents for x86_64 and aarch64"));
}

}  // namespace railcheck
