#include "controller/server/pages/pages.h"

#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/report/details.h"
#include "controller/report/documents.h"
#include "controller/report/history.h"
#include "controller/server/pages/part_page.h"
#include "controller/server/pages/sections.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr int kRunsListed = 200;
constexpr size_t kRunsAtHome = 10;
constexpr size_t kRowsAtHome = 20;
constexpr size_t kHistoriesKept = 64;
constexpr char kHtmlType[] = "text/html; charset=utf-8";

// For a part that no run has tested yet. Empty if the fabric has none.
std::string NameInFabric(const Fabric& fabric, const std::string& written) {
  for (const char* prefix : {"", "port:", "host:", "uplink:", "switch:"}) {
    if (const std::optional<Part> part = FindPart(fabric, prefix + written))
      return PartName(fabric, *part);
  }
  return "";
}

}  // namespace

HttpServer::Response Pages::Get(const std::string& path) {
  absl::StatusOr<HttpServer::Response> response = Route(path);
  if (response.ok()) return *std::move(response);
  const bool is_absent = absl::IsNotFound(response.status());
  PageWriter page(path);
  page.AddParagraph(std::string(response.status().message()));
  return {.status = is_absent ? 404 : 500,
          .content_type = kHtmlType,
          .body = page.Finish(is_absent ? "Not found" : "Error", fabric_.spec().name())};
}

absl::StatusOr<HttpServer::Response> Pages::Route(const std::string& path) {
  if (absl::string_view part = path; absl::ConsumePrefix(&part, "/parts/"))
    return OfPart(path, Printable(absl::StripAsciiWhitespace(part)));
  const std::vector<std::string> steps = absl::StrSplit(path, '/', absl::SkipEmpty());
  if ((steps.size() == 2 || steps.size() == 3) && steps[0] == "runs")
    return File(steps[1], steps.size() == 3 ? steps[2] : "report.html");
  return OfFabric(path);
}

absl::StatusOr<HttpServer::Response> Pages::OfFabric(const std::string& path) {
  const v1::ControllerStatus status = snapshot_.Status();
  const std::shared_ptr<const FabricHealth> health = snapshot_.fabric_health();
  const absl::string_view name = absl::StripSuffix(path, "/");
  PageWriter page(path);
  std::string title;
  if (name.empty()) {
    ASSIGN_OR_RETURN(const std::vector<v1::RunSummary> runs,
                     store_.ListRuns(kRunsAtHome + 1 + status.runs_size()));
    title = status.fabric().empty() ? "Home" : status.fabric();
    AddTotals(fabric_, *health, status, page);
    AddOpenFindings(*health, nullptr, kRowsAtHome, page);
    AddHoldsAndDrains(status, nullptr, page);
    AddRuns(status, runs, kRunsAtHome, page);
    AddHostsByHealth(fabric_, *health, kRowsAtHome, page);
  } else if (name == "/findings") {
    title = "Findings";
    AddOpenFindings(*health, nullptr, kAllRows, page);
  } else if (name == "/hosts") {
    title = "Hosts";
    AddHostsByHealth(fabric_, *health, kAllRows, page);
  } else if (name == "/runs") {
    ASSIGN_OR_RETURN(const std::vector<v1::RunSummary> runs, store_.ListRuns(kRunsListed));
    title = "Runs";
    AddRuns(status, runs, kAllRows, page);
    if (runs.size() == kRunsListed)
      page.AddParagraph(Html::Element("code", "railcheck runs") + " lists the older ones.");
  } else if (name == "/agents") {
    title = "Agents";
    AddAgents(status, page);
  } else {
    return absl::NotFoundError("There is no such page.");
  }
  return HttpServer::Response{.content_type = kHtmlType,
                              .body = page.Finish(title, name.empty() ? "" : status.fabric())};
}

absl::StatusOr<v1::PartHistory> Pages::History(const std::string& part) {
  ASSIGN_OR_RETURN(const std::vector<v1::RunSummary> runs, store_.ListRuns(kRunsInHistory));
  std::string key;
  for (const v1::RunSummary& run : runs)
    absl::StrAppend(&key, run.run(), run.state(), run.failures());
  const std::lock_guard lock(histories_mutex_);
  if (key != histories_key_ || histories_.size() > kHistoriesKept) histories_.clear();
  histories_key_ = key;
  if (!histories_.contains(part)) histories_[part] = HistoryOf(store_, part, kRunsInHistory);
  return histories_[part];
}

absl::StatusOr<HttpServer::Response> Pages::OfPart(const std::string& path,
                                                   const std::string& written) {
  const absl::StatusOr<v1::PartHistory> history = History(written);
  if (!history.ok() && !absl::IsNotFound(history.status())) return history.status();
  const std::string name = history.ok()             ? history->part()
                           : IsLearnedName(written) ? written
                                                    : NameInFabric(fabric_, written);
  if (name.empty()) return history.status();
  PageWriter page(path);
  AddPartSections(fabric_, *snapshot_.fabric_health(), snapshot_.Status(), name,
                  history.value_or(v1::PartHistory()), page);
  return HttpServer::Response{.content_type = kHtmlType,
                              .body = page.Finish(name, fabric_.spec().name())};
}

absl::StatusOr<HttpServer::Response> Pages::File(const std::string& run, const std::string& name) {
  for (const Document& document : Documents()) {
    if (name != document.name) continue;
    ASSIGN_OR_RETURN(const RunNumber number, store_.FindRun(run));
    ASSIGN_OR_RETURN(const v1::Report report, store_.LoadReport(number));
    const std::lock_guard lock(details_mutex_);
    const std::string key = absl::StrCat(report.run(), report.state(), report.duration_seconds());
    if (key != details_key_) {
      ASSIGN_OR_RETURN(details_, BuildDetails(store_, report));
      details_key_ = key;
    }
    return HttpServer::Response{.content_type = document.content_type,
                                .body = document.write(report, details_)};
  }
  return absl::NotFoundError(
      "A run has report.html, report.json, junit.xml, repairs.csv and inventory.csv.");
}

}  // namespace railcheck
