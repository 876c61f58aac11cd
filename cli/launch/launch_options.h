#ifndef RAILCHECK_CLI_LAUNCH_LAUNCH_OPTIONS_H_
#define RAILCHECK_CLI_LAUNCH_LAUNCH_OPTIONS_H_

#include <string>
#include <vector>

namespace railcheck {

inline constexpr char kLaunchBySsh[] = "ssh";
inline constexpr char kLaunchBySlurm[] = "slurm";
inline constexpr char kDefaultLaunchOut[] = "railcheck-results";

// --launch, and the flags that go with it.
struct LaunchOptions {
  std::string method;  // Empty without --launch.
  std::string advertise;
  std::string tarball;
  std::string devices = "*";
  std::string ssh_user;
  std::string ssh_config;
  std::vector<std::string> ssh_options;
  std::vector<std::string> slurm_options;
  bool sudo = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_LAUNCH_OPTIONS_H_
