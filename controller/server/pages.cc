#include "controller/server/pages.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/report/details.h"
#include "controller/report/documents.h"
#include "controller/report/escape.h"
#include "controller/report/page_assets.h"

namespace railcheck {

namespace {

constexpr int kRunsListed = 200;

// The cells are markup already.
std::string Row(const std::vector<std::string>& cells, const std::string& tag = "td") {
  return absl::StrCat("<tr><", tag, ">",
                      absl::StrJoin(cells, absl::StrCat("</", tag, "><", tag, ">")), "</", tag,
                      "></tr>\n");
}

std::string Table(const std::vector<std::string>& heading, const std::string& rows) {
  return absl::StrCat("<table><thead>", Row(heading, "th"), "</thead><tbody>\n", rows,
                      "</tbody></table>\n");
}

std::string Badge(const std::string& style, const std::string& text) {
  return absl::StrCat("<span class=\"badge ", Markup(style), "\">", Markup(text), "</span>");
}

std::string Link(const std::string& run, const std::string& file, const std::string& text) {
  return absl::StrCat("<a href=\"runs/", Markup(run), "/", file, "\">", Markup(text), "</a>");
}

HttpServer::Response Page(const v1::ControllerStatus& status, const std::string& title,
                          const std::string& body) {
  return {.content_type = "text/html; charset=utf-8",
          .body = absl::StrCat("<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta "
                               "name=\"viewport\" content=\"width=device-width\">"
                               "<meta http-equiv=\"refresh\" content=\"",
                               status.runs().empty() ? 15 : 2,
                               "\"><link rel=\"icon\" href=\"data:,\"><title>", title,
                               " - railcheck</title><style>", kPageCss,
                               "</style><nav><b>railcheck</b><a href=\"./\">Runs</a><a "
                               "href=\"agents\">Agents</a><a href=\"metrics\">Metrics</a><span>",
                               Markup(status.fabric()), "</span></nav><main><h2>", title, "</h2>\n",
                               body, "</main></html>\n")};
}

std::string ProgressRows(const v1::ControllerStatus& status) {
  std::string rows;
  for (const v1::RunProgress& run : status.runs()) {
    rows += Row(
        {Link(run.run(), "report.html", run.run()), Markup(run.activity()),
         absl::StrCat("<progress value=\"", run.share_done(), "\"></progress>"),
         run.has_seconds_left() ? FormatDuration(absl::Seconds(std::ceil(run.seconds_left()))) : "",
         absl::StrCat(run.faults())});
  }
  return rows;
}

}  // namespace

HttpServer::Response Pages::Get(const std::string& path) {
  const std::vector<std::string> steps = absl::StrSplit(path, '/', absl::SkipEmpty());
  absl::StatusOr<HttpServer::Response> response = absl::NotFoundError("there is no such page");
  if (steps.empty()) response = Runs();
  if (path == "/agents") response = Agents();
  if ((steps.size() == 2 || steps.size() == 3) && steps[0] == "runs")
    response = File(steps[1], steps.size() == 3 ? steps[2] : "report.html");
  if (response.ok()) return *std::move(response);
  return {.status = absl::IsNotFound(response.status()) ? 404 : 500,
          .body = absl::StrCat(response.status().message(), "\n")};
}

absl::StatusOr<HttpServer::Response> Pages::Runs() {
  const v1::ControllerStatus status = snapshot_.Status();
  ASSIGN_OR_RETURN(const std::vector<v1::RunSummary> runs, store_.ListRuns(kRunsListed));
  std::string rows;
  for (const v1::RunSummary& run : runs) {
    if (!HasEnded(run)) continue;
    rows += Row({Link(run.run(), "report.html", run.run()), Badge(run.verdict(), run.verdict()),
                 Markup(run.headline()), Markup(run.state()),
                 FormatDuration(absl::Seconds(run.duration_seconds())),
                 absl::StrCat(Link(run.run(), "repairs.csv", "repairs"), " ",
                              Link(run.run(), "report.json", "JSON"))});
  }
  std::string body;
  if (!status.runs().empty())
    body = Table({"In progress", "Doing", "Done", "Left", "Faults so far"}, ProgressRows(status));
  body += rows.empty()
              ? "<p>No run has ended yet. Start one with <code>railcheck run quick</code>.</p>"
              : Table({"Run", "Verdict", "Result", "State", "Took", "Files"}, rows);
  if (runs.size() == kRunsListed)
    body += "<p><code>railcheck runs</code> lists the older ones.</p>";
  return Page(status, "Runs", body);
}

HttpServer::Response Pages::Agents() const {
  const v1::ControllerStatus status = snapshot_.Status();
  std::string absent;
  std::string others;
  int connected = 0;
  for (const v1::ControllerStatus::Agent& agent : status.agents()) {
    const bool is_connected = agent.state() == "connected";
    connected += is_connected ? 1 : 0;
    (agent.state() == "absent" ? absent : others) +=
        Row({Markup(agent.host()), Badge(is_connected ? "pass" : "untested", agent.state()),
             Markup(agent.version()), Markup(agent.address()),
             is_connected ? absl::StrCat(agent.ports()) : ""});
  }
  for (const std::string& name : status.refused_agents())
    absent += Row({Markup(name), Badge("warn", "refused"), "", "", ""});
  return Page(
      status, "Agents",
      absl::StrCat("<p>", Thousands(connected), " of ", Thousands(status.agents_size()),
                   " are connected.</p>",
                   Table({"Host", "State", "Version", "Address", "Ports"}, absent + others)));
}

absl::StatusOr<HttpServer::Response> Pages::File(const std::string& run, const std::string& name) {
  for (const Document& document : Documents()) {
    if (name != document.name) continue;
    ASSIGN_OR_RETURN(const RunNumber number, store_.FindRun(run));
    ASSIGN_OR_RETURN(const v1::Report report, store_.LoadReport(number));
    const std::lock_guard lock(mutex_);
    const std::string key = absl::StrCat(report.run(), report.state(), report.duration_seconds());
    if (key != cached_key_) {
      ASSIGN_OR_RETURN(cached_, BuildDetails(store_, report.run()));
      cached_key_ = key;
    }
    return HttpServer::Response{.content_type = document.content_type,
                                .body = document.write(report, cached_)};
  }
  return absl::NotFoundError("a run has report.html, report.json, junit.xml and repairs.csv");
}

}  // namespace railcheck
