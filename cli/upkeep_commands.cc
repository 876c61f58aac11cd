// The commands for a cluster that is in use.

#include <algorithm>
#include <iostream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "common/exit_code.h"
#include "common/host_list.h"
#include "common/json.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/report/summary_text.h"

namespace railcheck {
namespace {

// The suspects of one finding have an entry each, and are told once.
std::string OpenFindingsText(const google::protobuf::RepeatedPtrField<v1::OpenFinding>& findings) {
  std::string text;
  std::set<std::string> told;
  for (const v1::OpenFinding& open : findings) {
    const std::string finding = FindingText(open.finding(), open.run());
    if (!told.insert(finding).second) continue;
    absl::StrAppend(&text, "\n", finding, "      since: ", open.since(), "; from ",
                    open.run().empty() ? "the watch" : "run ", open.run(), "\n");
  }
  return text;
}

// Why the test gave no result for the host, or "".
std::string TestNow(const Client& client, const std::string& host) {
  const absl::StatusOr<v1::Report> report = client.CheckAfterJob(host);
  if (!report.ok()) return std::string{report.status().message()};
  bool is_whole = false;
  for (const v1::PortSummary& port : report->ports()) {
    if (port.host() != host) continue;
    is_whole = port.verdict() != "untested";
    if (!is_whole) break;
  }
  if (is_whole) return "";
  for (const v1::HostCoverage::Exclusion& skipped : report->hosts().skipped()) {
    const std::vector<std::string> hosts =
        ExpandHostList(skipped.hosts()).value_or(std::vector<std::string>());
    if (std::count(hosts.begin(), hosts.end(), host) > 0) return skipped.reason();
  }
  return absl::StrCat("a port had no idle partner, or no result; see `railcheck show ",
                      report->run(), "`");
}

absl::StatusOr<v1::HostHealth> HealthOf(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  ASSIGN_OR_RETURN(v1::HostHealth health, client.GetHealth(arguments.hosts));
  if (!arguments.test) return health;
  const std::string obstacle = TestNow(client, health.host());
  ASSIGN_OR_RETURN(health, client.GetHealth(arguments.hosts));
  if (obstacle.empty()) return health;
  if (health.status() == "ok") health.set_status("unknown");
  absl::StrAppend(health.mutable_summary(), "; not tested now: ", obstacle);
  return health;
}

}  // namespace

CommandResult FindingsCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  ASSIGN_OR_RETURN(const v1::OpenFindings open, client.ListFindings());
  const std::string text = open.findings().empty() ? "No finding is open.\n"
                                                   : OpenFindingsText(open.findings()).substr(1);
  std::cout << (arguments.json ? ToJson(open) : text);
  return kExitPass;
}

CommandResult HealthCommand(const Arguments& arguments) {
  const absl::StatusOr<v1::HostHealth> answer = HealthOf(arguments);
  v1::HostHealth health = answer.value_or(v1::HostHealth());
  if (!answer.ok()) {
    health.set_host(Printable(arguments.hosts));
    health.set_status("unknown");
    health.set_summary(std::string{answer.status().message()});
  }
  std::cout << (arguments.json ? ToJson(health)
                               : absl::StrCat(absl::AsciiStrToUpper(health.status()), ": ",
                                              health.host(), ": ", health.summary(), "\n",
                                              OpenFindingsText(health.findings())));
  return NagiosStatus(health.status());
}

}  // namespace railcheck
