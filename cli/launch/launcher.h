#ifndef RAILCHECK_CLI_LAUNCH_LAUNCHER_H_
#define RAILCHECK_CLI_LAUNCH_LAUNCHER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/launch/launch_options.h"
#include "common/child.h"

namespace railcheck {

// A way to run kBootstrap on hosts, which it knows by their names in the fabric file.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // Why it is of no use to try the host, or "".
  virtual std::string ObstacleTo(const std::string& host) const = 0;
  // Comes before Reach. The hosts are kept until the launcher, or the calling thread, ends. After a
  // failure, the hosts that caused it may have an obstacle.
  virtual absl::Status Reserve(const std::vector<std::string>& /*hosts*/,
                               absl::Duration /*patience*/) {
    return absl::OkStatus();
  }
  // A local program that runs it on the host, and passes its input on.
  virtual ChildCommand Reach(const std::string& host) const = 0;
};

absl::StatusOr<std::unique_ptr<Launcher>> MakeSshLauncher(const LaunchOptions& options);
absl::StatusOr<std::unique_ptr<Launcher>> MakeSlurmLauncher(const LaunchOptions& options);

// The nodes of the Slurm job that this process is part of, as a host list; or "".
std::string AllocatedNodes();

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_LAUNCHER_H_
