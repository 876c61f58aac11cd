#include "cli/launch/launch_commands.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <future>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/conclusion.h"
#include "cli/interruption.h"
#include "cli/launch/agent_launcher.h"
#include "cli/launch/agent_tarballs.h"
#include "cli/launch/failure_text.h"
#include "common/host_list.h"
#include "common/hostfile.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/config/fabric_file.h"
#include "controller/exec/assignment.h"
#include "controller/exec/retest.h"
#include "controller/stages/partners.h"

namespace railcheck {

namespace {

constexpr absl::Duration kLaunchPatience = absl::Minutes(3);
constexpr absl::Duration kRestartWait = absl::Seconds(30);
constexpr int kMostPartnerChoices = 3;
constexpr rlim_t kSpareDescriptors = 64;
constexpr rlim_t kControllerDescriptors = 200;  // Besides one for each agent.

// What a launch holds. Its parts end in the reverse order.
struct Expedition {
  std::unique_ptr<Launcher> launcher;
  std::unique_ptr<TemporaryController> controller;
  std::unique_ptr<AgentLauncher> agents;
};

bool HoldsDatabase(const std::string& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder + "/railcheck.db", ignored);
}

// A launch's --out stands for the state folder within it.
std::string StateFolderIn(const std::string& folder) {
  return !HoldsDatabase(folder) && HoldsDatabase(folder + "/state") ? folder + "/state" : folder;
}

absl::Status NoStoredRuns(const std::string& folder) {
  return absl::NotFoundError(
      absl::StrCat("there are no stored runs in ", Quoted(folder),
                   "; name the --out of an earlier --launch, or a controller's state folder"));
}

// The controller inherits the limits. Each host's ssh or srun takes two descriptors, and an srun's
// threads count as processes.
absl::Status RaiseLimits(size_t hosts) {
  rlimit limit{};
  for (const auto resource : {RLIMIT_NPROC, RLIMIT_NOFILE}) {
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
  const rlim_t needed = hosts + std::max(hosts + kSpareDescriptors, kControllerDescriptors);
  if (limit.rlim_max >= needed) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "a launch on ", Count(hosts, "host"), " needs ", needed, " open files, and `ulimit -Hn` is ",
      limit.rlim_max, "; raise `nofile` in /etc/security/limits.conf"));
}

absl::StatusOr<Expedition> SetOut(const Arguments& arguments, size_t hosts,
                                  TemporaryController::Options controller) {
  const LaunchOptions& options = arguments.launch;
  const absl::Duration patience = arguments.wait_for_agents.value_or(kLaunchPatience);
  if (patience < absl::Seconds(1))
    return absl::InvalidArgumentError("--wait-for-agents: with --launch, give 1s or more");
  RETURN_IF_ERROR(RaiseLimits(hosts));
  ASSIGN_OR_RETURN(controller.rendezvous, ChooseRendezvous(options.advertise));
  ASSIGN_OR_RETURN(AgentTarballs tarballs,
                   options.tarball.empty()
                       ? AgentTarballs::InFolder(BesideThisProgram("../lib/railcheck"))
                       : AgentTarballs::FromFile(options.tarball));
  Expedition expedition;
  ASSIGN_OR_RETURN(expedition.launcher, options.method == kLaunchBySsh
                                            ? MakeSshLauncher(options)
                                            : MakeSlurmLauncher(options));
  const std::string log = std::filesystem::path(arguments.out) / "launch.log";
  controller.log = log;
  CatchInterruptions();
  ASSIGN_OR_RETURN(expedition.controller, TemporaryController::Start(std::move(controller)));
  ASSIGN_OR_RETURN(Client client, Client::Dial(expedition.controller->Redirect(arguments)));
  expedition.agents = std::make_unique<AgentLauncher>(
      AgentLauncher::Setting{*expedition.launcher, *expedition.controller, std::move(tarballs),
                             options, log, patience},
      std::move(client));
  return expedition;
}

// Tells who is missing, and gives the arguments with which to go on without them.
Arguments GoOn(const Expedition& expedition, const Arguments& arguments) {
  for (const std::string& line : DescribeFailures(expedition.agents->Failures()))
    std::cerr << line + "\n";
  Arguments redirected = expedition.controller->Redirect(arguments);
  redirected.wait_for_agents = absl::ZeroDuration();
  redirected.wait_for_controller = arguments.wait_for_controller.value_or(kRestartWait);
  return redirected;
}

// Refuses whatever the controller would, before any host is touched.
absl::StatusOr<Assignment> AssignmentOfRun(const Fabric& fabric, const Arguments& arguments) {
  ASSIGN_OR_RETURN(v1::RunRequest request, RequestOf(arguments));
  if (HoldsDatabase(arguments.state_dir)) {
    ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(arguments.state_dir));
    // Otherwise the controller would carry these on first, with nobody waiting for them.
    ASSIGN_OR_RETURN(const auto left_over, store->Resumptions());
    for (const auto& [run, unused] : left_over)
      RETURN_IF_ERROR(store->Interrupt(run, "the controller stopped during the run; retest it"));
    if (!request.retest_of().empty()) {
      ASSIGN_OR_RETURN(request, ResolveRetest(*store, fabric, request));
    }
  } else if (!request.retest_of().empty()) {
    return NoStoredRuns(arguments.state_dir);
  }
  ASSIGN_OR_RETURN(Assignment assignment, ResolveRequest(fabric, request));
  RETURN_IF_ERROR(CheckRunnable(fabric.spec(), assignment.profile));
  return assignment;
}

// Launches the run's hosts and the partners that it will borrow. Others stand in for partners that
// fail.
absl::Status LaunchScope(const Expedition& expedition, const Fabric& fabric,
                         const Assignment& assignment, bool idle_only) {
  for (int choice = 0; choice < kMostPartnerChoices; ++choice) {
    const std::map<std::string, std::string> failures = expedition.agents->Failures();
    const auto is_available = [&](HostId host) {
      const std::string& name = fabric.host(host).name;
      return !failures.contains(name) && expedition.launcher->ObstacleTo(name).empty();
    };
    Scope scope = assignment.scope;
    if (idle_only && !scope.has_parts()) {
      scope.BorrowLeafMates(fabric, is_available);
    } else {
      BorrowFrom(fabric, assignment.profile, is_available, scope);
    }
    std::vector<std::string> names;
    for (const HostId host : scope.AllHosts()) names.push_back(fabric.host(host).name);
    RETURN_IF_ERROR(expedition.agents->Launch(names));
  }
  return absl::OkStatus();
}

}  // namespace

CommandResult LaunchRun(Arguments arguments) {
  if (arguments.out.empty()) arguments.out = kDefaultLaunchOut;
  arguments.state_dir =
      arguments.state_dir.empty() ? arguments.out + "/state" : StateFolderIn(arguments.state_dir);
  ASSIGN_OR_RETURN(v1::FabricSpec spec, LoadFabricFile(arguments.fabric));
  const Fabric fabric(std::move(spec));
  ASSIGN_OR_RETURN(const Assignment assignment, AssignmentOfRun(fabric, arguments));
  Scope scope = assignment.scope;
  BorrowFrom(
      fabric, assignment.profile, [](HostId) { return true; }, scope);
  RETURN_IF_ERROR(PrepareOutput(arguments));

  TemporaryController::Options controller{.state_dir = arguments.state_dir,
                                          .flags = {"--fabric", arguments.fabric}};
  ASSIGN_OR_RETURN(const Expedition expedition,
                   SetOut(arguments, scope.AllHosts().size(), std::move(controller)));
  RETURN_IF_ERROR(LaunchScope(expedition, fabric, assignment, arguments.idle_only));
  // busy_command lists the launch's own job too.
  if (arguments.launch.method == kLaunchBySlurm)
    arguments.own_hosts = expedition.agents->Reserved();
  CommandResult result = RunAndAmend(GoOn(expedition, arguments), [&](v1::Report& report) {
    for (const std::string& line : DescribeFailures(expedition.agents->Failures()))
      *(report.verdict() == "pass" ? report.add_notes() : report.add_gaps()) = line;
  });
  if (result.ok())
    std::cerr << absl::StrCat("the report is in ", Printable(arguments.out),
                              "; show, diff and baseline take --state-dir ",
                              Printable(arguments.state_dir), "\n");
  return result;
}

CommandResult LaunchDiscovery(Arguments arguments) {
  if (arguments.hosts.empty() && arguments.launch.method == kLaunchBySlurm)
    arguments.hosts = AllocatedNodes();
  if (arguments.hosts.empty())
    return absl::InvalidArgumentError(
        "`discover --launch` must know where to start agents; give --hosts, or use --launch slurm "
        "inside an allocation");
  ASSIGN_OR_RETURN(arguments.hosts, ResolveHostsFlag(arguments.hosts));
  ASSIGN_OR_RETURN(const std::vector<std::string> hosts, ExpandHostList(arguments.hosts));
  RETURN_IF_ERROR(PrepareDiscovery(arguments));
  ASSIGN_OR_RETURN(const Expedition expedition, SetOut(arguments, hosts.size(), {}));
  RETURN_IF_ERROR(expedition.agents->Launch(hosts));
  std::future<CommandResult> result =
      std::async(std::launch::async, DiscoverCommand, GoOn(expedition, arguments));
  while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    if (WasInterrupted()) expedition.controller->Stop();
  }
  const CommandResult outcome = result.get();
  return outcome.ok() || !WasInterrupted()
             ? outcome
             : absl::CancelledError("interrupted; no file was written");
}

CommandResult WithStoredRuns(Command command, const Arguments& arguments) {
  const std::string folder = StateFolderIn(arguments.state_dir);
  if (!HoldsDatabase(folder)) return NoStoredRuns(arguments.state_dir);
  // A controller upgrades its database, and ends the runs that it finds unfinished.
  TemporaryController::Options options;
  (command == SetBaselineCommand ? options.state_dir : options.copy_of) = folder;
  ASSIGN_OR_RETURN(const std::unique_ptr<TemporaryController> controller,
                   TemporaryController::Start(std::move(options)));
  return command(controller->Redirect(arguments));
}

}  // namespace railcheck
