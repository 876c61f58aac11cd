#include "controller/report/report_builder.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/text.h"
#include "controller/store/store.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr const char* kVerdicts[] = {"pass", "fail", "incomplete"};
constexpr const char* kPortVerdicts[] = {"untested", "pass", "warn", "fail"};

// Five significant digits, so that the JSON does not show a float's noise.
double Tidy(double value) {
  const double scale = std::pow(10, 4 - std::floor(std::log10(value)));
  return std::round(value * scale) / scale;
}

v1::WorkloadResult Tidied(v1::WorkloadResult workload) {
  const auto tidy = [](google::protobuf::Map<std::string, double>& figures) {
    for (auto& [name, value] : figures) {
      if (value > 0 && value != std::floor(value)) value = Tidy(value);
    }
  };
  tidy(*workload.mutable_figures());
  for (v1::WorkloadResult::Row& row : *workload.mutable_rows()) tidy(*row.mutable_figures());
  return workload;
}

v1::HostCoverage HostsOf(const Fabric& fabric, const Scope& scope) {
  v1::HostCoverage hosts;
  hosts.set_total(fabric.hosts().size());
  hosts.set_selected(scope.subject_hosts().size());
  hosts.set_list(HostList(fabric, scope.subject_hosts()));
  hosts.set_borrowed(HostList(fabric, scope.borrowed_hosts()));
  std::map<std::string, std::vector<HostId>> by_reason;
  for (HostId host = 0; host < std::ssize(fabric.hosts()); ++host) {
    if (fabric.IsExcluded(host))
      by_reason[fabric.spec().hosts(host).exclusion_reason()].push_back(host);
  }
  for (const auto& [reason, excluded] : by_reason) {
    v1::HostCoverage::Exclusion& exclusion = *hosts.add_excluded();
    exclusion.set_hosts(HostList(fabric, excluded));
    exclusion.set_reason(reason);
  }
  return hosts;
}

v1::Coverage CoverageOf(const Assessment& assessment) {
  v1::Coverage coverage;
  coverage.mutable_ports()->set_planned(assessment.ports_planned);
  coverage.mutable_ports()->set_measured(assessment.ports_measured);
  coverage.mutable_pairs()->set_planned(assessment.pairs_planned);
  coverage.mutable_pairs()->set_measured(assessment.pairs_measured);
  coverage.mutable_pairs()->set_rate_not_judged(assessment.pairs_rate_not_judged);
  coverage.mutable_uplinks()->set_planned(assessment.uplinks.planned);
  coverage.mutable_uplinks()->set_measured(assessment.uplinks.measured());
  return coverage;
}

v1::PortSummary PortSummaryOf(const Fabric& fabric, PortId port, const PortFigures& figures,
                              PortVerdict verdict) {
  using Summary = v1::PortSummary;
  Summary summary;
  summary.set_host(fabric.host(fabric.port(port).host).name);
  summary.set_rail(fabric.port(port).rail);
  summary.set_verdict(kPortVerdicts[static_cast<int>(verdict)]);
  const auto set = [&](void (Summary::*setter)(double), double value) {
    if (value > 0) (summary.*setter)(Tidy(value));
  };
  set(&Summary::set_write_send_gbps, figures.send_bps[0] / 1e9);
  set(&Summary::set_write_receive_gbps, figures.receive_bps[0] / 1e9);
  set(&Summary::set_read_send_gbps, figures.send_bps[1] / 1e9);
  set(&Summary::set_read_receive_gbps, figures.receive_bps[1] / 1e9);
  set(&Summary::set_write_latency_us, figures.latency_ns[0] / 1e3);
  set(&Summary::set_read_latency_us, figures.latency_ns[1] / 1e3);
  set(&Summary::set_gpu_send_gbps, figures.gpu_send_bps / 1e9);
  set(&Summary::set_gpu_receive_gbps, figures.gpu_receive_bps / 1e9);
  if (figures.set_up) {
    summary.set_mtu(figures.set_up->mtu);
    summary.set_read_depth(figures.set_up->read_depth);
    summary.set_inline_bytes(figures.set_up->inline_bytes);
    summary.set_gid_index(figures.set_up->gid_index);
  }
  return summary;
}

void AddCounters(const Rises& rises, v1::PortSummary& summary) {
  for (const auto& [name, rise] : rises.all()) (*summary.mutable_counters())[name] = rise;
  if (const auto ber = rises.RawBer()) summary.set_raw_ber(*ber > 0 ? Tidy(*ber) : 0);
  if (const auto ber = rises.EffectiveBer()) summary.set_effective_ber(*ber > 0 ? Tidy(*ber) : 0);
}

void AddUplinks(const Fabric& fabric, const Judge& judge, const Assessment& assessment,
                v1::Report& report) {
  std::map<UplinkId, const char*> verdicts;
  for (const UplinkId uplink : assessment.planned_uplinks)
    verdicts[uplink] = assessment.uplinks.uncovered.contains(uplink) ? "untested" : "pass";
  for (const Finding& finding : assessment.findings) {
    for (const Part& part : finding.suspects) {
      Cables cables;
      cables.Add(fabric, PartName(fabric, part));
      for (const UplinkId uplink : cables.uplinks) {
        if (finding.fails && (part.kind == Part::Kind::kUplink || verdicts.contains(uplink)))
          verdicts[uplink] = "fail";
        if (verdicts.contains(uplink) && verdicts[uplink] == absl::string_view("pass"))
          verdicts[uplink] = "warn";
      }
    }
  }
  for (const auto& [uplink, verdict] : verdicts) {
    v1::UplinkSummary& summary = *report.add_uplinks();
    summary.set_part(PartName(fabric, Part::Uplink(uplink)));
    summary.set_upper(fabric.node(fabric.uplinks()[uplink].upper).name);
    summary.set_verdict(verdict);
    const LinkId upward = fabric.Upward(uplink);
    if (const double bps = judge.uplinks().BestBps(upward); bps > 0)
      summary.set_up_gbps(Tidy(bps / 1e9));
    if (const double bps = judge.uplinks().BestBps(Fabric::Opposite(upward)); bps > 0)
      summary.set_down_gbps(Tidy(bps / 1e9));
  }
}

// Zero stands for a figure that was not measured.
double Lower(double a, double b) { return a > 0 && b > 0 ? std::min(a, b) : std::max(a, b); }

v1::RailSummary RailSummaryOf(int rail, const v1::Report& report) {
  v1::RailSummary summary;
  summary.set_rail(rail);
  std::array<std::vector<double>, 4> figures;
  for (const v1::PortSummary& port : report.ports()) {
    if (port.rail() != summary.rail()) continue;
    summary.set_ports(summary.ports() + 1);
    if (port.verdict() == "fail") summary.set_failed(summary.failed() + 1);
    if (port.verdict() == "untested") summary.set_untested(summary.untested() + 1);
    figures[0].push_back(Lower(port.write_send_gbps(), port.write_receive_gbps()));
    figures[1].push_back(Lower(port.read_send_gbps(), port.read_receive_gbps()));
    figures[2].push_back(port.write_latency_us());
    figures[3].push_back(port.read_latency_us());
  }
  summary.set_passed(summary.ports() - summary.failed() - summary.untested());
  constexpr std::array kSpreads = {
      &v1::RailSummary::mutable_write_gbps, &v1::RailSummary::mutable_read_gbps,
      &v1::RailSummary::mutable_write_latency_us, &v1::RailSummary::mutable_read_latency_us};
  for (size_t i = 0; i < figures.size(); ++i) {
    std::vector<double>& values = figures[i];
    std::erase(values, 0);
    if (values.empty()) continue;
    std::sort(values.begin(), values.end());
    v1::RailSummary::Spread& spread = *(summary.*kSpreads[i])();
    spread.set_min(values.front());
    spread.set_median(values[values.size() / 2]);
    spread.set_max(values.back());
  }
  return summary;
}

std::string Share(size_t part, size_t whole, const char* noun) {
  return part == whole ? Count(whole, noun) : absl::StrCat(part, " of ", Count(whole, noun));
}

std::string Headline(const v1::Report& report, const Fabric& fabric) {
  std::string headline =
      absl::StrCat(report.simulated() ? "SIMULATED " : "", absl::AsciiStrToUpper(report.verdict()),
                   ": ", report.profile(), " on ", report.fabric(), ", ",
                   Share(report.hosts().selected(), report.hosts().total(), "host"), ", ",
                   Share(report.rails_size(), fabric.rail_count(), "rail"));
  const int failures = SummaryOf(report).failures();
  const int waived =
      std::count_if(report.findings().begin(), report.findings().end(),
                    [](const v1::ReportFinding& finding) { return finding.has_waiver(); });
  const int warnings = report.findings_size() - failures - waived;
  if (!report.earlier_runs().empty())
    absl::StrAppend(&headline, ", after ", Count(report.earlier_runs_size(), "retest"));
  if (failures > 0) absl::StrAppend(&headline, "; ", Count(failures, "fault"));
  if (waived > 0) absl::StrAppend(&headline, "; ", waived, " waived");
  if (warnings > 0) absl::StrAppend(&headline, "; ", Count(warnings, "warning"));
  if (const int skipped = SummaryOf(report).skipped_hosts(); skipped > 0)
    absl::StrAppend(&headline, "; ", Thousands(skipped), " skipped");
  return headline;
}

}  // namespace

v1::ReportFinding Written(const Fabric& fabric, const v1::Profile& profile,
                          const Finding& finding) {
  v1::ReportFinding written;
  written.set_severity(finding.fails ? "fail" : "warn");
  written.set_kind(finding.kind);
  for (const Part& part : finding.suspects) written.add_suspects(PartName(fabric, part));
  written.set_summary(finding.summary);
  for (const std::string& line : finding.evidence) written.add_evidence(line);
  written.set_action(finding.action);
  for (const std::string& check : finding.checks) written.add_checks(check);
  if (finding.stage != kNone) written.set_stage(finding.stage + 1);
  if (finding.waiver != kNone) *written.mutable_waiver() = profile.waivers(finding.waiver);
  return written;
}

v1::Report BuildReport(v1::Report heading, const Fabric& fabric, const Scope& scope,
                       const Judge& judge, const std::string& interruption) {
  const Assessment assessment = judge.Assess(interruption);
  v1::Report report = std::move(heading);
  report.set_fabric(fabric.spec().name());
  report.set_verdict(kVerdicts[static_cast<int>(assessment.verdict)]);
  *report.mutable_coverage() = CoverageOf(assessment);
  *report.mutable_hosts() = HostsOf(fabric, scope);
  for (const Finding& finding : assessment.findings)
    *report.add_findings() = Written(fabric, judge.profile(), finding);
  for (const std::string& gap : assessment.gaps) report.add_gaps(gap);
  if (report.simulated())
    report.add_notes("This run is simulated: no packet was sent, and no figure was measured.");
  for (const std::string& note : assessment.notes) report.add_notes(note);
  report.add_notes(
      "railcheck sees the fabric from its hosts: it logs in to no switch, and does not test NVLink "
      "or storage.");
  for (const PortId port : scope.AllPorts()) {
    if (!scope.IsSubject(port)) continue;
    v1::PortSummary& summary = *report.add_ports();
    summary = PortSummaryOf(fabric, port, judge.ports().of(port), assessment.port_verdicts[port]);
    if (const int ms = judge.contacts().LongestMs(port); ms != kNone)
      summary.set_first_contact_ms(ms);
    if (const auto rises = judge.audit().rises.find(port); rises != judge.audit().rises.end())
      AddCounters(rises->second, summary);
  }
  report.mutable_checks()->Add(judge.audit().summaries.begin(), judge.audit().summaries.end());
  for (const v1::WorkloadResult& workload : assessment.workloads)
    *report.add_workloads() = Tidied(workload);
  AddUplinks(fabric, judge, assessment, report);
  report.set_rounds(judge.rounds());
  *report.mutable_waivers() = judge.profile().waivers();
  for (const auto& [uplink, reason] : assessment.uplinks.uncovered) {
    v1::UncoveredUplink& uncovered = *report.add_uncovered_uplinks();
    uncovered.set_part(PartName(fabric, Part::Uplink(uplink)));
    uncovered.set_reason(reason);
  }
  for (const UplinkId uplink : assessment.uplinks.grouped)
    report.add_grouped_uplinks(PartName(fabric, Part::Uplink(uplink)));
  SumUp(fabric, scope, report);
  return report;
}

void SumUp(const Fabric& fabric, const Scope& scope, v1::Report& report) {
  if (SummaryOf(report).failures() > 0) report.set_verdict("fail");
  report.clear_rails();
  for (const int rail : scope.rails()) *report.add_rails() = RailSummaryOf(rail, report);
  report.set_headline(Headline(report, fabric));
}

}  // namespace railcheck
