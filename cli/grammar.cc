#include "cli/grammar.h"

#include <algorithm>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "cli/launch/launch_flags.h"
#include "common/text.h"
#include "common/transport_flags.h"
#include "common/units.h"
#include "common/version.h"
#include "sim/servers/server_kind.h"

namespace railcheck {

namespace {

constexpr char kFooter[] = R"(Examples:
  railcheck discover
  railcheck check fabric.yaml
  railcheck run quick --out results
  railcheck run acceptance --fabric fabric.yaml --launch slurm --out results
  railcheck show latest

Exit status: 0 pass, 1 fail, 2 bad usage or input, 3 incomplete or controller unreachable.)";

void AddTime(CLI::App& command, const char* flag, std::optional<absl::Duration>& value,
             const char* help) {
  const auto parse = [flag, &value](const std::string& text) {
    const absl::StatusOr<absl::Duration> time = ParseDuration(text);
    if (!time.ok()) throw CLI::ValidationError(flag, std::string{time.status().message()});
    value = *time;
  };
  command.add_option_function<std::string>(flag, parse, help)->option_text("TIME");
}

// `names` are in the order of the enum.
template <typename Enum>
void AddChoice(CLI::App& command, const char* flag, absl::Span<const char* const> names,
               std::optional<Enum>& value, const char* help) {
  command
      .add_option_function<std::string>(
          flag,
          [names, &value](const std::string& name) {
            value = static_cast<Enum>(std::find(names.begin(), names.end(), name) - names.begin());
          },
          help)
      ->option_text("KIND")
      ->check(CLI::IsMember(std::vector<std::string>(names.begin(), names.end())));
}

}  // namespace

const CLI::Validator& NotEmpty() {
  static const CLI::Validator validator(
      [](const std::string& text) { return text.empty() ? "the value is empty" : ""; }, "");
  return validator;
}

Grammar::Grammar() {
  app_.footer(kFooter);
  app_.set_version_flag("--version", absl::StrCat("railcheck ", Version()));
  app_.require_subcommand(0, 1);
  AddController(app_);
  app_.get_option("--controller")->envname("RAILCHECK_CONTROLLER");
  AddOfflineCommands();
  AddDiscover();
  AddControllerCommands();
  AddTopology();
  AddProbe();
  AddRepairLoop();
  AddUpkeep();
  AddAdministration();
}

CLI::App& Grammar::Add(const char* name, Command command, const char* summary,
                       const char* examples) {
  CLI::App* added = app_.add_subcommand(name, summary);
  added->footer(absl::StrCat("Examples:\n", examples));
  commands_[added] = command;
  return *added;
}

void Grammar::AddOfflineCommands() {
  CLI::App& check = Add("check", CheckCommand, "Validate a fabric file",
                        "  railcheck check fabric.yaml\n  railcheck check fabric.yaml --switches");
  check.add_option("FILE", arguments_.fabric, "The fabric file")->required();
  check.add_flag("--switches", arguments_.try_switches,
                 "Also try `switch_access`, and show what each switch tells");
  check.fallthrough();

  CLI::App& plan = Add("plan", PlanCommand, "Show a profile's rounds, pairs and expected duration",
                       "  railcheck plan acceptance --fabric fabric.yaml");
  AddProfile(plan);
  AddFabric(plan);
  AddJson(plan);

  CLI::App& simulate = Add("simulate", SimulateCommand, "Run a profile on a simulated fabric",
                           "  railcheck simulate quick --fabric fabric.yaml\n"
                           "  railcheck simulate quick --fabric fabric.yaml --faults faults.yaml "
                           "--seed 7 --out results");
  AddProfile(simulate);
  AddWaivers(simulate);
  AddFabric(simulate);
  simulate.add_option("--faults", arguments_.faults, "The faults to simulate [none]")
      ->option_text("FILE")
      ->check(NotEmpty());
  simulate
      .add_option_function<std::string>(
          "--seed",
          [this](const std::string& text) {
            if (!absl::SimpleAtoi(text, &arguments_.seed))
              throw CLI::ValidationError("--seed",
                                         Quoted(text) + " is not a whole number from 0 up");
          },
          "The same seed gives the same run [1]")
      ->option_text("N");
  AddChoice(
      simulate, "--routing", sim::kRoutingNames, arguments_.switches.routing,
      "How the switches choose a link: ecmp, queue-pair, flowlet, spray or ece [ecmp, or spray if "
      "the fabric file says adaptive]");
  AddChoice(simulate, "--trace-replies", sim::kReplyNames, arguments_.switches.replies,
            "The address that a switch answers a trace from: link, loopback or none [link]");
  AddChoice(simulate, "--server", sim::kServerNames, arguments_.server,
            "The hosts: connectx-ofed, connectx-inbox, bluefield3, connectx8-direct, thor2, "
            "pollara, e810, mlx5-vf, shared-pcie or socket-direct [connectx-ofed]");
  AddTime(simulate, "--queue-pair-time", arguments_.queue_pair_time,
          "What a NIC takes to create, connect and destroy one queue pair [2ms]");
  AddOut(simulate);
  AddJson(simulate);
}

void Grammar::AddControllerCommands() {
  CLI::App& run =
      Add("run", RunCommand, "Test the fabric and give a verdict",
          "  railcheck run quick\n"
          "  railcheck run acceptance --wait-for-agents 60s --out results --measurements\n"
          "  railcheck run quick --hosts 'gpu[017-020]' --rails 0,3\n"
          "  railcheck run acceptance --parts switch:leaf003\n"
          "  railcheck run acceptance --fabric fabric.yaml --launch ssh --sudo --out results");
  AddProfile(run);
  AddWaivers(run);
  AddWaits(run);
  AddOut(run);
  CLI::Option* idle =
      run.add_flag("--idle-only", arguments_.idle_only,
                   "Leave jobs alone and compare with the baseline, as a sweep does");
  run.add_flag("--load-uplinks", arguments_.load_uplinks,
               "Even so, load uplinks that jobs may be using")
      ->needs(idle);
  AddIncludeBusy(run)->excludes(idle);

  CLI::App& status =
      Add("status", StatusCommand, "Show the agents and the runs in progress",
          "  railcheck status --controller head01:7470 --tls-dir /etc/railcheck/tls");
  CLI::App& runs =
      Add("runs", RunsCommand, "List runs, newest first", "  railcheck runs --limit 5 --json");
  runs.add_option("--limit", arguments_.limit, "List at most this many [all]")
      ->option_text("N")
      ->check(CLI::Range(1, 1'000'000'000));
  CLI::App& show =
      Add("show", ShowCommand, "Show a run's summary and findings", "  railcheck show latest");
  CLI::App& cancel = Add("cancel", CancelCommand, "End a run, and keep what it measured",
                         "  railcheck cancel latest");
  CLI::App& report = Add("report", ReportCommand, "Write a run's files",
                         "  railcheck report latest --out results --measurements");
  AddOut(report)->required();

  for (CLI::App* command : {&show, &cancel, &report}) AddRun(*command);
  for (CLI::App* command : {&run, &status, &runs, &show, &cancel}) AddJson(*command);
  for (CLI::App* command : {&run, &status, &runs, &show, &cancel, &report}) AddController(*command);
  AddLaunchedRunFlags(run, arguments_);
  for (CLI::App* command : {&runs, &show, &report}) AddStateDirFlag(*command, arguments_);
}

void Grammar::AddDiscover() {
  CLI::App& discover =
      Add("discover", DiscoverCommand, "Write a fabric file and a cabling file from the agents",
          "  railcheck discover\n"
          "  railcheck discover --hosts 'gpu[001-512]' --wait-for-agents 60s --out /etc/railcheck\n"
          "  railcheck discover --hosts 'gpu[001-512]' --launch ssh --sudo");
  discover.add_option("--out", arguments_.out, "Write fabric.yaml and cabling.csv here [.]")
      ->option_text("DIR")
      ->check(NotEmpty());
  discover
      .add_option("--hosts", arguments_.hosts,
                  "The hosts that should answer, as a Slurm host list or @HOSTFILE [any that do]")
      ->option_text("LIST")
      ->check(NotEmpty());
  AddWait(discover);
  discover.add_flag("--force", arguments_.force, "Replace the files if they exist");
  AddController(discover);
  AddLaunchFlags(discover, arguments_);
}

void Grammar::AddTopology() {
  CLI::App& topology =
      Add("topology", TopologyCommand, "Print a run's cabling, as corrected by LLDP",
          "  railcheck topology --format slurm >topology.conf\n"
          "  railcheck topology --format dot --fabric fabric.yaml >planned.dot");
  CLI::Option* run =
      topology.add_option("RUN", arguments_.run, "A run's id [latest]")->check(NotEmpty());
  topology
      .add_option("--format", arguments_.format,
                  "Slurm's topology.conf, or a Graphviz graph as Cumulus PTM reads it")
      ->option_text("slurm|dot")
      ->check(CLI::IsMember({"slurm", "dot"}))
      ->required();
  topology.add_option("--fabric", arguments_.fabric, "Print this file's plan instead, unverified")
      ->option_text("FILE")
      ->check(NotEmpty())
      ->excludes(run);
  AddController(topology);
  AddStateDirFlag(topology, arguments_);
  topology.get_option("--state-dir")->excludes("--fabric");
}

void Grammar::AddProbe() {
  CLI::App& probe =
      Add("probe", RunCommand, "Measure one pair of ports, with a size sweep and the traced path",
          "  railcheck probe gpu001/0 gpu002/0");
  probe.add_option("SRC", arguments_.src, "The port that initiates, as HOST/RAIL")
      ->required()
      ->check(NotEmpty());
  probe.add_option("DST", arguments_.dst, "Its target")->required()->check(NotEmpty());
  AddWaits(probe);
  AddIncludeBusy(probe);
  AddOut(probe);
  AddJson(probe);
  AddController(probe);
  AddLaunchedRunFlags(probe, arguments_);
}

void Grammar::AddRepairLoop() {
  CLI::App& retest =
      Add("retest", RunCommand,
          "Test what failed, changed or was not measured, and combine the results",
          "  railcheck retest latest --out results\n  railcheck retest latest "
          "--duration 10m --waivers waivers.yaml\n"
          "  railcheck retest latest --fabric fabric.yaml --launch slurm --out results");
  retest.add_option("RUN", arguments_.earlier_run, "A run's id, or latest")
      ->required()
      ->check(NotEmpty());
  AddTime(retest, "--duration", arguments_.duration,
          "How long repaired parts are soaked [1m, or the profile's soak]");
  AddWaivers(retest);
  AddWaits(retest);
  AddIncludeBusy(retest);
  AddOut(retest);

  CLI::App& baseline =
      *app_.add_subcommand("baseline", "Choose the run that others are compared with")
           ->require_subcommand(1);
  CLI::App& set = *baseline.add_subcommand("set", "Make a run the baseline");
  baseline.footer("Examples:\n  railcheck baseline set latest\n  railcheck show baseline");
  commands_[&baseline] = SetBaselineCommand;
  AddRun(set);

  CLI::App& diff = Add("diff", DiffCommand, "Compare two runs' findings, figures and hardware",
                       "  railcheck diff 20270104-091500-1a2b latest\n  railcheck diff     # the "
                       "baseline and each part's latest result");
  diff.add_option("A", arguments_.earlier_run,
                  "The earlier run; if it is alone, the one to compare with the baseline")
      ->check(NotEmpty());
  diff.add_option("B", arguments_.run, "The later run")->check(NotEmpty());

  CLI::App& history = Add(
      "history", HistoryCommand, "Show one part over time",
      "  railcheck history port:gpu017/3\n  railcheck history uplink:leaf005/swp40 --limit 365");
  history
      .add_option(
          "PART", arguments_.part,
          "A port, uplink, host, switch or rail; either end of a cable; or a module's serial")
      ->required()
      ->check(NotEmpty());
  history.add_option("--limit", arguments_.limit, "Look at this many of the newest runs [50]")
      ->option_text("N")
      ->check(CLI::Range(1, 1'000'000'000));

  for (CLI::App* command : {&retest, &set, &diff, &history}) {
    AddJson(*command);
    AddController(*command);
  }
  AddLaunchedRunFlags(retest, arguments_);
  for (CLI::App* command : {&set, &diff, &history}) AddStateDirFlag(*command, arguments_);
}

void Grammar::AddUpkeep() {
  CLI::App& hold =
      Add("hold", HoldCommand, "Keep hosts or other parts out of runs, the watch and draining",
          "  railcheck hold 'gpu[017-020]' --reason 'new optics'\n"
          "  railcheck hold switch:leaf003 --for 4h");
  AddTime(hold, "--for", arguments_.duration, "End it after this long [only on release]");
  hold.add_option("--reason", arguments_.reason, "Shown wherever they are skipped")
      ->option_text("TEXT");
  CLI::App& release = Add("release", ReleaseCommand, "End a hold", "  railcheck release gpu017");
  for (CLI::App* command : {&hold, &release})
    command
        ->add_option("PARTS", arguments_.hosts,
                     "A Slurm host list or @HOSTFILE; or parts, as switch:leaf003,port:gpu017/3")
        ->required()
        ->check(NotEmpty());
  CLI::App& findings =
      Add("findings", FindingsCommand, "List what is open now, from runs and the watch",
          "  railcheck findings");
  CLI::App& health = Add("health", HealthCommand, "Say whether a host is fit for jobs",
                         "  railcheck health gpu017\n  railcheck health gpu017 --test\n\nExit "
                         "status: 0 OK, 1 warning, 2 critical, 3 unknown or any error.");
  health.add_option("HOST", arguments_.hosts, "Its name in the fabric file")
      ->required()
      ->check(NotEmpty());
  health.add_flag("--test", arguments_.test, "First test it against idle hosts, for a few seconds");
  CLI::App& explain = Add(
      "explain", ExplainCommand,
      "Say whether the network is slowing some hosts down, without sending a packet",
      "  railcheck explain 'gpu[017-032]' --since 6h\n  railcheck explain 48213     # a Slurm job");
  explain.add_option("HOSTS", arguments_.hosts, "A Slurm host list, @HOSTFILE, or a Slurm job id")
      ->required()
      ->check(NotEmpty());
  AddTime(explain, "--since", arguments_.duration, "How far to look back [1h]");
  CLI::App& optics = Add("optics", OpticsCommand, "List modules, the nearest to failing first",
                         "  railcheck optics --limit 20");
  optics.add_option("--limit", arguments_.limit, "List at most this many [all]")
      ->option_text("N")
      ->check(CLI::Range(1, 1'000'000'000));
  for (CLI::App* command : {&hold, &release, &findings, &health, &explain, &optics}) {
    AddJson(*command);
    AddController(*command);
  }
  AddStateDirFlag(optics, arguments_);
}

void Grammar::AddAdministration() {
  CLI::App& certs = Add("certs", CertsCommand, "Make an authority, or certificates for --tls-dir",
                        "  railcheck certs ca\n"
                        "  railcheck certs controller head01,10.0.0.5\n"
                        "  railcheck certs agent 'gpu[001-512]'\n"
                        "  railcheck certs operator ops\n"
                        "  railcheck certs viewer grafana --valid-for 90d");
  certs.add_option("KIND", arguments_.kind, "What to make; a fleet certificate serves every agent")
      ->required()
      ->check(CLI::IsMember({"ca", "controller", "agent", "fleet", "operator", "viewer"}));
  certs
      .add_option("NAMES", arguments_.hosts,
                  "What the controller is dialled as; or whom each is for, as a Slurm host list or "
                  "@HOSTFILE")
      ->check(NotEmpty());
  certs
      .add_option("--dir", arguments_.certs_dir,
                  "Holds the authority, and gets the folders [certs]")
      ->option_text("DIR")
      ->check(NotEmpty());
  AddTime(certs, "--valid-for", arguments_.duration,
          "Its life [365d, and 3650d for the authority]");
  certs.add_flag("--epilog", arguments_.epilog,
                 "Let hosts run `railcheck health --test` on themselves");
  certs.add_flag("--force", arguments_.force, "Replace certificates that exist");

  CLI::App& backup = Add("backup", BackupCommand, "Copy the running controller's database",
                         "  railcheck backup railcheck.db");
  backup.add_option("FILE", arguments_.out, "Where to write it")->required()->check(NotEmpty());
  backup.add_flag("--force", arguments_.force, "Replace the file if it exists");
  AddController(backup);
  AddStateDirFlag(backup, arguments_);
}

void Grammar::AddWaivers(CLI::App& command) {
  command
      .add_option("--waivers", arguments_.waivers,
                  "Put these waivers in force, in place of the earlier ones")
      ->option_text("FILE")
      ->check(NotEmpty());
}

CLI::Option* Grammar::AddIncludeBusy(CLI::App& command) {
  return command.add_flag("--include-busy", arguments_.include_busy,
                          "Also load hosts that have a job, or are held");
}

void Grammar::AddWait(CLI::App& command) {
  AddTime(command, "--wait-for-agents", arguments_.wait_for_agents,
          "Wait this long for the controller and the agents, then go on [5s for the agents; 3m "
          "with --launch]");
}

void Grammar::AddWaits(CLI::App& command) {
  AddWait(command);
  AddTime(command, "--wait-for-controller", arguments_.wait_for_controller,
          "Wait this long for a controller that is lost during the run [10m]");
}

void Grammar::AddController(CLI::App& command) {
  command
      .add_option(
          "--controller", arguments_.controller,
          absl::StrCat("The controller [$RAILCHECK_CONTROLLER, or ", kDefaultController, "]"))
      ->option_text("HOST:PORT");
  AddTransportFlags(command, arguments_.transport);
}

void Grammar::AddProfile(CLI::App& command) {
  command
      .add_option("PROFILE", arguments_.profile,
                  "quick, acceptance, handover, nightly, all-pairs, soak, failover, gpu, storage, "
                  "epilog, or one of the "
                  "fabric file's")
      ->required();
  AddTime(command, "--duration", arguments_.duration,
          "The length of a soak [30m] or a failover [5m]");
  command
      .add_option("--hosts", arguments_.hosts,
                  "Only these hosts, as a Slurm host list or @HOSTFILE [all]")
      ->option_text("LIST")
      ->check(NotEmpty());
  command.add_option("--rails", arguments_.rails, "Only these rails, as 0,2-3 [all]")
      ->option_text("LIST")
      ->check(NotEmpty());
  command
      .add_option("--parts", arguments_.parts,
                  "Prove these parts, with idle partners from outside them, as "
                  "switch:leaf003,port:gpu017/3")
      ->option_text("LIST")
      ->check(NotEmpty())
      ->excludes("--hosts")
      ->excludes("--rails");
}

void Grammar::AddFabric(CLI::App& command) {
  command.add_option("--fabric", arguments_.fabric, "The fabric file")
      ->option_text("FILE")
      ->required();
  command.fallthrough();  // A script may give every command its controller's flags.
}

void Grammar::AddRun(CLI::App& command) {
  command.add_option("RUN", arguments_.run, "A run's id, latest or baseline")->required();
}

CLI::Option* Grammar::AddOut(CLI::App& command) {
  CLI::Option* out =
      command
          .add_option("--out", arguments_.out, "Write report.html, report.json and the rest here")
          ->option_text("DIR")
          ->check(NotEmpty());
  command.add_flag("--measurements", arguments_.measurements, "Also write measurements.csv");
  return out;
}

}  // namespace railcheck
