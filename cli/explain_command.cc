// `railcheck explain`, for hosts or for a Slurm job.

#include <algorithm>
#include <iostream>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "common/child.h"
#include "common/exit_code.h"
#include "common/host_list.h"
#include "common/hostfile.h"
#include "common/json.h"
#include "common/status_macros.h"
#include "common/table.h"
#include "common/text.h"
#include "controller/report/summary_text.h"

namespace railcheck {
namespace {

constexpr absl::Duration kJobLookupPatience = absl::Seconds(10);

struct ExplainedJob {
  std::set<std::string> hosts;
  absl::Time start = absl::InfiniteFuture();
  absl::Time end = absl::InfinitePast();  // The infinite future while it runs.
};

// As 48213, an array's 48213_7, or a heterogeneous job's 48213+1.
bool LooksLikeJobId(const std::string& text) {
  return !text.empty() && absl::ascii_isdigit(text.front()) &&
         text.find_first_not_of("0123456789_+") == std::string::npos;
}

std::optional<absl::Time> JobTimeOf(const std::string& text) {
  absl::Time time;
  if (!absl::ParseTime("%Y-%m-%dT%H:%M:%S", text, absl::LocalTimeZone(), &time, nullptr))
    return std::nullopt;
  return time;
}

// The program prints NODES|START|END for each part of the job, and perhaps warnings.
absl::StatusOr<ExplainedJob> ListJobWith(std::vector<std::string> words) {
  const std::string program = words[0];
  const std::optional<std::string> path = FindProgram(program);
  if (!path) return absl::NotFoundError(program + " is not in PATH");
  words[0] = *path;
  ChildCommand command;
  command.words = std::move(words);
  command.withheld = {"SQUEUE_", "SACCT_", "SLURM_TIME_FORMAT"};
  ASSIGN_OR_RETURN(const std::string text, OutputOf(command, kJobLookupPatience));
  ExplainedJob job;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, '|');
    // A job that never started has "None assigned".
    if (fields.size() != 3 || fields[0].empty() || fields[0].starts_with("None ")) continue;
    const std::optional<absl::Time> start = JobTimeOf(fields[1]);
    if (!start) continue;
    ASSIGN_OR_RETURN(const std::vector<std::string> hosts, ExpandHostList(fields[0]));
    job.hosts.insert(hosts.begin(), hosts.end());
    job.start = std::min(job.start, *start);
    job.end = std::max(job.end, JobTimeOf(fields[2]).value_or(absl::InfiniteFuture()));
  }
  if (job.hosts.empty()) return absl::NotFoundError(program + " lists no nodes for it");
  return job;
}

absl::StatusOr<v1::ExplainRequest> RequestForJob(const Arguments& arguments) {
  const std::string& id = arguments.hosts;
  absl::StatusOr<ExplainedJob> job =
      ListJobWith({"squeue", "--noheader", "--all", "--states=running,suspended", "--jobs=" + id,
                   "--format=%N|%S|"});
  if (!job.ok()) {
    const absl::Status queued = job.status();
    job = ListJobWith({"sacct", "--noheader", "--parsable2", "--allocations", "--allusers",
                       "--jobs=" + id, "--format=NodeList,Start,End"});
    if (!job.ok()) {
      return absl::NotFoundError(absl::StrCat(
          Quoted(id), " is no host of the fabric file, and no Slurm job that has started (",
          queued.message(), "; ", job.status().message(), "); name the job's hosts instead"));
    }
  }
  const absl::Time now = absl::Now();
  const absl::Time end = std::min(job->end, now);
  v1::ExplainRequest request;
  request.set_hosts(
      CompressHostList(std::vector<std::string>(job->hosts.begin(), job->hosts.end())));
  request.set_ended_seconds_ago(absl::ToDoubleSeconds(now - end));
  // What happened before it started did not slow it.
  request.set_since_seconds(absl::ToDoubleSeconds(std::min(
      arguments.duration.value_or(absl::Hours(1)), std::max(end - job->start, absl::Seconds(1)))));
  return request;
}

std::string ExplanationText(const v1::Explanation& explanation) {
  std::string text = absl::StrCat(
      explanation.job().empty() ? "" : "Job " + explanation.job() + " on ", explanation.hosts(),
      ", from ", explanation.from(), " to ", explanation.to(), "\n");
  if (explanation.findings().empty()) text += "\nNo finding is open on their network.\n";
  for (const v1::OpenFinding& open : explanation.findings()) {
    absl::StrAppend(&text, "\n", FindingText(open.finding(), open.run()),
                    "      since: ", open.since(), "\n");
  }
  const auto number = [](double value) { return absl::StrFormat("%.3g", value); };
  std::vector<TableRow> rows;
  rows.push_back({"COUNTER", "WORST", "AT", "MEDIAN", "OTHER HOSTS", "STANDS OUT AT"});
  for (const v1::Explanation::Figure& figure : explanation.figures()) {
    rows.push_back({absl::StrCat(figure.name(), " ", figure.unit()), number(figure.worst()),
                    figure.worst() > 0 ? figure.part() : "-", number(figure.median()),
                    figure.has_others() ? number(figure.others()) : "-",
                    figure.stands_out() ? Count(figure.parts_size(), "link") : "-"});
  }
  if (rows.size() > 1) absl::StrAppend(&text, "\n", FormatTable(rows));
  std::string doubts;
  for (const std::string& doubt : explanation.doubts()) {
    if (doubt != explanation.summary()) absl::StrAppend(&doubts, "  ", doubt, "\n");
  }
  if (!doubts.empty()) absl::StrAppend(&text, "\nIn doubt:\n", doubts);
  absl::StrAppend(&text, "\nIs it the network? ", absl::AsciiStrToUpper(explanation.answer()), ": ",
                  explanation.summary(), "\n");
  return text;
}

}  // namespace

CommandResult ExplainCommand(const Arguments& arguments) {
  v1::ExplainRequest request;
  ASSIGN_OR_RETURN(*request.mutable_hosts(), ResolveHostsFlag(arguments.hosts));
  if (arguments.duration) request.set_since_seconds(absl::ToDoubleSeconds(*arguments.duration));
  ASSIGN_OR_RETURN(const Client client, Client::Dial(arguments));
  // A host may be named by digits, so the fabric file has the first word.
  absl::StatusOr<v1::Explanation> answer = client.GetExplanation(request);
  if (absl::IsInvalidArgument(answer.status()) && LooksLikeJobId(arguments.hosts)) {
    ASSIGN_OR_RETURN(request, RequestForJob(arguments));
    answer = client.GetExplanation(request);
    if (answer.ok()) answer->set_job(arguments.hosts);
  }
  if (!answer.ok()) return answer.status();
  std::cout << (arguments.json ? ToJson(*answer) : ExplanationText(*answer));
  if (answer->answer() == "no") return kExitPass;
  return answer->answer() == "yes" ? kExitFail : kExitIncomplete;
}

}  // namespace railcheck
