#include "controller/server/metrics/run_metrics.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/status_macros.h"
#include "common/timestamp.h"

namespace railcheck {

namespace {

double SecondsOf(const std::string& timestamp) {
  return absl::ToDoubleSeconds(TimeOf(timestamp) - absl::UnixEpoch());
}

double EndOf(const v1::RunSummary& run) {
  return SecondsOf(run.started()) + run.duration_seconds();
}

void AddLastRun(const v1::RunSummary& run, MetricSheet& sheet) {
  const Labels labels = {{"profile", run.profile()}};
  sheet.Set("run_info", With(labels, {{"run", run.run()}}), 1);
  for (const char* verdict : {"pass", "fail", "incomplete"}) {
    sheet.Set("run_verdict", With(labels, {{"verdict", verdict}}),
              run.verdict() == verdict ? 1 : 0);
  }
  sheet.Set("run_duration_seconds", labels, run.duration_seconds());
  sheet.Set("run_end_timestamp_seconds", labels, EndOf(run));
  for (const auto& [severity, count] :
       {std::pair("fail", run.failures()), std::pair("warn", run.warnings())}) {
    sheet.Set("run_findings", With(labels, {{"severity", severity}}), count);
  }
  const auto coverage = [&](const char* part, const auto& counts) {
    sheet.Set("run_planned", With(labels, {{"part", part}}), counts.planned());
    sheet.Set("run_measured", With(labels, {{"part", part}}), counts.measured());
  };
  coverage("ports", run.coverage().ports());
  coverage("pairs", run.coverage().pairs());
  coverage("uplinks", run.coverage().uplinks());
}

// A figure's name ends in its unit, which becomes a base unit here.
void AddWorkload(const v1::WorkloadResult& workload, double ended, MetricSheet& sheet) {
  const Labels labels = {{"pattern", workload.pattern()}};
  for (const char* status : {"pass", "warn", "fail", "incomplete", "not_applicable"}) {
    sheet.Set("workload_status", With(labels, {{"status", status}}),
              workload.status() == status ? 1 : 0);
  }
  sheet.Set("workload_end_timestamp_seconds", labels, ended);
  for (const auto& [key, value] : workload.figures()) {
    if (key.ends_with("_gbyte_per_s")) continue;  // The same figure is there in Gb/s.
    absl::string_view name = key;
    const auto set = [&](const char* unit, double in_unit) {
      sheet.Set(absl::StrCat("workload_", name, unit), labels, in_unit);
    };
    if (absl::ConsumeSuffix(&name, "_gbps")) {
      set("_bytes_per_second", value * 1e9 / 8);
    } else if (absl::ConsumeSuffix(&name, "_us")) {
      set("_seconds", value / 1e6);
    } else {
      set(absl::EndsWith(name, "share") || name == "fairness" ? "_ratio" : "", value);
    }
  }
}

}  // namespace

absl::Status RunMetrics::Update(Store& store) {
  ASSIGN_OR_RETURN(const std::vector<Store::ListedRun> runs, store.RunsAfter(read_up_to_));
  bool all_ended = true;
  for (const auto& [number, run] : runs) {
    if (HasEnded(run) && counted_.insert(number).second) Count(run);
    all_ended &= HasEnded(run);
    if (!all_ended) continue;
    read_up_to_ = number;
    counted_.erase(number);
  }
  return absl::OkStatus();
}

void RunMetrics::Count(const v1::RunSummary& run) {
  OfProfile& profile = profiles_[run.profile()];
  ++profile.verdicts[run.verdict()];
  profile.last = run;
  if (run.verdict() == "pass") profile.passed = EndOf(run);
  for (const v1::WorkloadResult& workload : run.workloads()) {
    // One pair says nothing of the fabric.
    if (workload.pattern() != "probe") workloads_[workload.pattern()] = {workload, EndOf(run)};
  }
  if (!run.has_sweep()) return;
  sweeps_[run.sweep()].last = run;
  if (run.state() == kFinished) sweeps_[run.sweep()].succeeded = EndOf(run);
}

void RunMetrics::AddRuns(MetricSheet& sheet) const {
  for (const auto& [name, profile] : profiles_) {
    // A series that starts at zero lets rate() see a profile's first failure.
    for (const char* verdict : {"pass", "fail", "incomplete"}) {
      sheet.Set("runs_total", {{"profile", name}, {"verdict", verdict}},
                profile.verdicts.contains(verdict) ? profile.verdicts.at(verdict) : 0);
    }
    AddLastRun(profile.last, sheet);
    if (profile.passed > 0)
      sheet.Set("run_last_pass_timestamp_seconds", {{"profile", name}}, profile.passed);
  }
  for (const auto& [pattern, last] : workloads_) AddWorkload(last.first, last.second, sheet);
}

void RunMetrics::AddSweeps(const v1::ControllerStatus& status, MetricSheet& sheet) const {
  for (const v1::ControllerStatus::Sweep& sweep : status.sweeps()) {
    const Labels labels = {{"sweep", sweep.name()}};
    const OfSweep past = sweeps_.contains(sweep.name()) ? sweeps_.at(sweep.name()) : OfSweep();
    sheet.Set("sweep_info", With(labels, {{"profile", sweep.profile()}, {"run", past.last.run()}}),
              1);
    sheet.Set("sweep_next_timestamp_seconds", labels, SecondsOf(sweep.next()));
    sheet.Set("sweep_budget_seconds", labels, sweep.budget_seconds());
    sheet.Set("sweep_last_due_timestamp_seconds", labels, SecondsOf(sweep.last_due()));
    sheet.Set("sweep_last_success_timestamp_seconds", labels, past.succeeded);
    if (past.last.run().empty()) continue;
    sheet.Set("sweep_skipped_hosts", labels, past.last.skipped_hosts());
    sheet.Set("sweep_tested_ports", labels, past.last.coverage().ports().measured());
  }
}

}  // namespace railcheck
