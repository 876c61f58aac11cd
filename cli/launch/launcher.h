#ifndef RAILCHECK_CLI_LAUNCH_LAUNCHER_H_
#define RAILCHECK_CLI_LAUNCH_LAUNCHER_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/launch/child.h"
#include "cli/launch/launch_options.h"

namespace railcheck {

// One local program that runs kBootstrap on some hosts, and gives each a copy of its input.
struct Delivery {
  ChildCommand command;
  std::vector<std::string> hosts;
  // For a Slurm step, whose lines of output begin with a task's number: each node's host.
  std::map<std::string, std::string> host_of_node;
};

// A way to run a program on hosts, which it knows by their names in the fabric file.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // Why it is of no use to try the host, or "".
  virtual std::string ObstacleTo(const std::string& host) const = 0;
  virtual std::vector<Delivery> Reach(const std::vector<std::string>& hosts) const = 0;
};

absl::StatusOr<std::unique_ptr<Launcher>> MakeSshLauncher(const LaunchOptions& options);
absl::StatusOr<std::unique_ptr<Launcher>> MakeSlurmLauncher(const LaunchOptions& options);

// The nodes of the Slurm job that this process is part of, as a host list; or "".
std::string AllocatedNodes();

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_LAUNCHER_H_
