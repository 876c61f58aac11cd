// junit.xml: a failure for each failing finding, and an error if the run has gaps.

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "controller/report/documents.h"
#include "controller/report/escape.h"
#include "controller/results/stored_run.h"

namespace railcheck {

namespace {

class Suite {
 public:
  explicit Suite(const char* name) : name_(name) {}

  // `ending` is "failure", "error", "skipped", or empty for a pass.
  void Add(const std::string& name, const std::string& ending, const std::string& message = "",
           const std::vector<std::string>& lines = {}) {
    ++counts_[ending];
    ++tests_;
    absl::StrAppend(&cases_, "    <testcase classname=\"railcheck.", name_, "\" name=\"",
                    Markup(name), "\"");
    if (ending.empty() && message.empty()) return absl::StrAppend(&cases_, "/>\n");
    std::string body = ending.empty() ? Markup(message) + "\n" : "";
    for (const std::string& line : lines) absl::StrAppend(&body, Markup(line), "\n");
    absl::StrAppend(&cases_, ">",
                    ending.empty() ? absl::StrCat("<system-out>", body, "</system-out>")
                                   : absl::StrCat("<", ending, " message=\"", Markup(message),
                                                  "\">", body, "</", ending, ">"),
                    "</testcase>\n");
  }

  // What did not pass is told by a finding or a gap, so that one fault is one failure.
  void AddResult(const std::string& name, const std::string& status,
                 const std::string& summary = "") {
    if (status == "pass" || status == "warn") return Add(name, "", summary);
    Add(name, "skipped", status == "fail" ? "failed; see its finding" : status);
  }

  std::string Text() {
    if (tests_ == 0) return "";
    return absl::StrCat("  <testsuite name=\"", name_, "\" tests=\"", tests_, "\" failures=\"",
                        counts_["failure"], "\" errors=\"", counts_["error"], "\" skipped=\"",
                        counts_["skipped"], "\">\n", cases_, "  </testsuite>\n");
  }

 private:
  const char* name_;
  std::string cases_;
  std::map<std::string, int> counts_;
  int tests_ = 0;
};

Suite FindingsOf(const v1::Report& report) {
  constexpr int kNamed = 4;
  Suite suite("findings");
  for (const v1::ReportFinding& finding : report.findings()) {
    const auto& suspects = finding.suspects();
    const std::string name = absl::StrCat(
        finding.kind(), " ",
        absl::StrJoin(suspects.begin(), suspects.begin() + std::min(kNamed, suspects.size()), " "));
    std::vector<std::string> lines(finding.evidence().begin(), finding.evidence().end());
    lines.push_back("action: " + finding.action());
    if (finding.has_waiver()) {
      suite.Add(name, "skipped",
                absl::StrCat(finding.summary(), "; waived until ", finding.waiver().expires(), ": ",
                             finding.waiver().reason()),
                lines);
    } else {
      suite.Add(name, finding.severity() == "fail" ? "failure" : "", finding.summary(), lines);
    }
  }
  return suite;
}

}  // namespace

std::string JunitXml(const v1::Report& report, const v1::ReportDetails& /*details*/) {
  Suite coverage("coverage");
  coverage.Add("all that was planned was measured", report.gaps().empty() ? "" : "error",
               report.gaps().empty() ? report.headline() : report.gaps(0),
               {report.gaps().begin(), report.gaps().end()});
  Suite checks("checks");
  for (const v1::CheckSummary& check : report.checks())
    checks.AddResult(check.check(), check.waived() ? "waived" : check.status());
  Suite workloads("workloads");
  for (const v1::WorkloadResult& workload : report.workloads())
    workloads.AddResult(workload.pattern(), workload.waived() ? "waived" : workload.status(),
                        workload.summary());
  Suite ports("ports");
  for (const v1::PortSummary& port : report.ports()) ports.AddResult(PartOf(port), port.verdict());
  return absl::StrCat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"", Markup(report.headline()),
      "\" time=\"", report.duration_seconds(), "\" failures=\"", SummaryOf(report).failures(),
      "\" errors=\"", report.gaps().empty() ? 0 : 1, "\">\n", FindingsOf(report).Text(),
      coverage.Text(), checks.Text(), workloads.Text(), ports.Text(), "</testsuites>\n");
}

}  // namespace railcheck
