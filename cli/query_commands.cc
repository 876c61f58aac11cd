// The commands that ask the controller one question.

#include <iostream>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/conclusion.h"
#include "cli/hold_command.h"
#include "cli/progress_view.h"
#include "common/exit_code.h"
#include "common/host_list.h"
#include "common/json.h"
#include "common/status_macros.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/report/comparison_text.h"
#include "controller/report/out_folder.h"
#include "controller/report/report_json.h"
#include "controller/report/summary_text.h"

namespace railcheck {

namespace {

void AddMarks(const char* heading, const google::protobuf::RepeatedPtrField<v1::HostMark>& marks,
              std::vector<TableRow>& rows) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const v1::HostMark& mark : marks) by_reason[mark.reason()].push_back(mark.host());
  for (const auto& [reason, hosts] : by_reason)
    rows.push_back(
        {heading, absl::StrCat(CompressHostList(hosts), reason.empty() ? "" : ": ", reason)});
}

void AddUpkeep(const v1::ControllerStatus& status, std::vector<TableRow>& rows) {
  for (const v1::ControllerStatus::Sweep& sweep : status.sweeps())
    rows.push_back({absl::StrCat("Sweep ", sweep.name()),
                    absl::StrCat(sweep.profile(), ", next at ", sweep.next())});
  if (const v1::ControllerStatus::Watch& watch = status.watch(); status.has_watch())
    rows.push_back({"Watch", absl::StrCat(watch.state(), ": ", Count(watch.paths(), "path"),
                                          " over ", Count(watch.ports(), "port"), " and ",
                                          Count(watch.uplinks(), "uplink"))});
  v1::HostMarks held;
  *held.mutable_hosts() = status.held();
  *held.mutable_parts() = status.held_parts();
  for (const std::string& line : HoldLines(held)) rows.push_back({"Held", line});
  AddMarks("Drained", status.drained(), rows);
  AddMarks("Blocked", status.not_drained(), rows);
}

std::string StatusText(const v1::ControllerStatus& status) {
  std::map<std::string, std::vector<std::string>> hosts_by_state;
  for (const v1::ControllerStatus::Agent& agent : status.agents()) {
    const bool differs = agent.state() == "connected" && agent.version() != status.version();
    hosts_by_state[differs ? absl::StrCat("connected, version ", agent.version()) : agent.state()]
        .push_back(agent.host());
  }
  const bool has_fabric = !status.fabric().empty();
  std::vector<TableRow> rows = {
      {"Controller", has_fabric ? absl::StrCat(status.version(), ", fabric ", status.fabric())
                                : absl::StrCat(status.version(), ", without a fabric file; ",
                                               "`railcheck discover` writes one")}};
  if (status.has_store_problem()) rows.push_back({"Database", status.store_problem()});
  if (has_fabric) rows.push_back({"Profiles", absl::StrJoin(status.profiles(), ", ")});
  if (status.agents().empty()) rows.push_back({"Agents", "none connected"});
  for (const auto& [state, hosts] : hosts_by_state) {
    rows.push_back({absl::StrCat("Agents ", state),
                    absl::StrCat(Thousands(std::ssize(hosts)), ": ", CompressHostList(hosts))});
  }
  if (!status.refused_agents().empty()) {
    rows.push_back({has_fabric ? "Not in the fabric file" : "Refused for their names",
                    absl::StrJoin(status.refused_agents(), ", ")});
  }
  for (const v1::HostMark& refusal : status.refusals())
    rows.push_back({absl::StrCat("Refused ", refusal.host()), refusal.reason()});
  AddUpkeep(status, rows);
  if (!status.discovery().empty()) rows.push_back({"Discovery", status.discovery()});
  for (const v1::RunProgress& run : status.runs())
    rows.push_back({absl::StrCat("Run ", run.run()), ProgressText(run)});
  if (status.runs().empty()) rows.push_back({"Runs", "none in progress"});
  return FormatTable(rows);
}

std::string RunsText(const v1::RunList& list) {
  if (list.runs().empty()) return "No runs yet. Start one with `railcheck run quick`.\n";
  std::vector<TableRow> rows = {{"Run", "Profile", "State", "Took", "Result"}};
  for (const v1::RunSummary& run : list.runs()) {
    rows.push_back({run.run(), run.profile(), run.state(),
                    FormatDuration(absl::Seconds(run.duration_seconds())), run.headline()});
  }
  return FormatTable(rows);
}

}  // namespace

CommandResult StatusCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  ASSIGN_OR_RETURN(const v1::ControllerStatus status, client.GetStatus());
  std::cout << (arguments.json ? ToJson(status) : StatusText(status));
  return kExitPass;
}

CommandResult RunsCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  ASSIGN_OR_RETURN(const v1::RunList list, client.ListRuns(arguments.limit));
  std::cout << (arguments.json ? ToJson(list) : RunsText(list));
  return kExitPass;
}

CommandResult ShowCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  ASSIGN_OR_RETURN(const v1::Report report, client.GetReport(arguments.run));
  std::cout << (arguments.json ? ReportJson(report) : SummaryText(report));
  return kExitPass;
}

CommandResult CancelCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  ASSIGN_OR_RETURN(const v1::RunSummary run, client.Cancel(arguments.run));
  std::cout << (arguments.json
                    ? ToJson(run)
                    : absl::StrCat("Cancelled run ", run.run(), ". What it measured is kept.\n"));
  return kExitPass;
}

CommandResult SetBaselineCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  ASSIGN_OR_RETURN(const v1::RunSummary run, client.SetBaseline(arguments.run));
  std::cout << (arguments.json
                    ? ToJson(run)
                    : absl::StrCat("The baseline is run ", run.run(), ".\n", run.headline(), "\n"));
  return kExitPass;
}

CommandResult DiffCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  // With one run, or none, the comparison is with the baseline.
  const bool has_both = !arguments.run.empty();
  ASSIGN_OR_RETURN(const v1::RunDiff diff,
                   client.Compare(has_both ? arguments.earlier_run : kBaseline,
                                  has_both ? arguments.run : arguments.earlier_run));
  std::cout << (arguments.json ? ToJson(diff) : DiffText(diff));
  return kExitPass;
}

CommandResult HistoryCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  ASSIGN_OR_RETURN(const v1::PartHistory history,
                   client.GetHistory(arguments.part, arguments.limit));
  std::cout << (arguments.json ? ToJson(history) : HistoryText(history));
  return kExitPass;
}

CommandResult ReportCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  ASSIGN_OR_RETURN(const v1::Report report, client.GetReport(arguments.run));
  RETURN_IF_ERROR(PrepareOutFolder(arguments.out));
  const absl::Status written = WriteOutput(arguments, report, SourceOf(client, report.run()));
  if (!written.ok()) return absl::DataLossError(written.message());
  std::cout << "Wrote run " << report.run() << " to " << arguments.out << "\n"
            << report.headline() << "\n";
  return kExitPass;
}

}  // namespace railcheck
