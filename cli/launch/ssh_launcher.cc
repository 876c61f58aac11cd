// One ssh for each host.

#include <unistd.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/launch/launcher.h"
#include "cli/launch/scripts.h"
#include "common/text.h"

namespace railcheck {

namespace {

class SshLauncher : public Launcher {
 public:
  explicit SshLauncher(std::vector<std::string> words) : words_(std::move(words)) {}

  std::string ObstacleTo(const std::string& /*host*/) const override { return ""; }

  ChildCommand Reach(const std::string& host) const override {
    std::vector<std::string> words = words_;
    words.insert(words.end(),
                 {"--", host, absl::StrCat("bash --norc -c '", kBootstrap, "' railcheck-launch")});
    return {.words = std::move(words)};
  }

 private:
  const std::vector<std::string> words_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Launcher>> MakeSshLauncher(const LaunchOptions& options) {
  const std::optional<std::string> ssh = FindProgram("ssh");
  if (!ssh)
    return absl::FailedPreconditionError("there is no ssh on PATH; install OpenSSH's client");
  // Of two values for an option, ssh takes the first. A master would outlive the run.
  std::vector<std::string> words = {
      *ssh, "-T", "-a", "-x", "-oBatchMode=yes", "-oControlMaster=no"};
  if (!options.ssh_config.empty()) {
    if (options.ssh_config != "none" && access(options.ssh_config.c_str(), R_OK) != 0)
      return absl::InvalidArgumentError("--ssh-config: cannot read " + Quoted(options.ssh_config));
    words.insert(words.end(), {"-F", options.ssh_config});
  }
  if (!options.ssh_user.empty()) words.insert(words.end(), {"-l", options.ssh_user});
  for (const std::string& option : options.ssh_options) words.insert(words.end(), {"-o", option});
  words.insert(words.end(),
               {"-oConnectTimeout=20", "-oServerAliveInterval=15", "-oServerAliveCountMax=4",
                "-oClearAllForwardings=yes", "-oRemoteCommand=none"});
  // This only reads the options, so that a mistake in them is told once and not for every host.
  std::vector<std::string> check = words;
  check.insert(check.end(), {"-G", "localhost"});
  if (const absl::Status valid = OutputOf({.words = check}, absl::Seconds(30)).status();
      !valid.ok())
    return absl::InvalidArgumentError(
        absl::StrCat(valid.message(), "; correct --ssh-option, or ssh's configuration"));
  return std::make_unique<SshLauncher>(std::move(words));
}

}  // namespace railcheck
