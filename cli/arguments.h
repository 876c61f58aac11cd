#ifndef RAILCHECK_CLI_ARGUMENTS_H_
#define RAILCHECK_CLI_ARGUMENTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "cli/launch/launch_options.h"
#include "common/transport_options.h"
#include "sim/switch_kind.h"

namespace railcheck {

// Every command's flags and arguments. Each command reads its own.
struct Arguments {
  std::string controller = kDefaultController;
  TransportOptions transport;
  LaunchOptions launch;
  std::string state_dir;

  std::string profile;
  std::string run;
  std::string fabric;
  std::string faults;
  std::string hosts;
  std::vector<std::string> own_hosts;  // That a Slurm job of this process has.
  std::string rails;
  std::string parts;
  std::string out;
  std::string format;
  std::string src;
  std::string dst;
  std::string waivers;
  std::string earlier_run;  // What `retest` and `diff` start from.
  std::string part;
  std::string reason;
  std::string kind;
  std::string certs_dir = "certs";
  std::optional<absl::Duration> duration;
  std::optional<absl::Duration> wait_for_agents;
  std::optional<absl::Duration> wait_for_controller;
  uint64_t seed = 1;
  sim::SwitchKind switches;
  std::optional<absl::Duration> queue_pair_time;
  std::optional<int> server;  // Among sim::kServerModels.
  uint32_t limit = 0;
  bool measurements = false;
  bool try_switches = false;
  bool force = false;
  bool idle_only = false;
  bool include_busy = false;
  bool load_uplinks = false;
  bool test = false;
  bool epilog = false;
  bool json = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CLI_ARGUMENTS_H_
