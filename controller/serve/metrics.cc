#include "controller/serve/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "common/status_macros.h"

namespace railcheck {

namespace {

using prometheus::Labels;

// One page's worth of series. Every name gets the project's prefix.
class Sheet {
 public:
  void Set(const std::string& name, const char* help, const Labels& labels, double value) {
    auto*& family = gauges_[name];
    if (family == nullptr)
      family = &prometheus::BuildGauge().Name("railcheck_" + name).Help(help).Register(registry_);
    family->Add(labels).Set(value);
  }

  void Count(const std::string& name, const char* help, const Labels& labels, double more) {
    prometheus::BuildCounter()
        .Name("railcheck_" + name)
        .Help(help)
        .Register(registry_)
        .Add(labels)
        .Increment(more);
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(registry_.Collect()); }

 private:
  prometheus::Registry registry_;
  std::map<std::string, prometheus::Family<prometheus::Gauge>*> gauges_;
};

Labels With(Labels labels, const Labels& more) {
  labels.insert(more.begin(), more.end());
  return labels;
}

void AddPort(const Store::PortResult& result, Sheet& sheet) {
  const v1::PortSummary& port = result.summary;
  const Labels labels = {{"host", port.host()}, {"rail", std::to_string(port.rail())}};
  const auto rate = [&](bool known, double gbps, const char* op, const char* direction) {
    if (!known) return;
    sheet.Set("port_bandwidth_bytes_per_second", "The port's best payload rate in its last run.",
              With(labels, {{"op", op}, {"direction", direction}}), gbps * 1e9 / 8);
  };
  rate(port.has_write_send_gbps(), port.write_send_gbps(), "write", "send");
  rate(port.has_write_receive_gbps(), port.write_receive_gbps(), "write", "receive");
  rate(port.has_read_send_gbps(), port.read_send_gbps(), "read", "send");
  rate(port.has_read_receive_gbps(), port.read_receive_gbps(), "read", "receive");
  for (const auto& [direction, gbps] :
       {std::pair("send", port.gpu_send_gbps()), std::pair("receive", port.gpu_receive_gbps())}) {
    if (gbps > 0)
      sheet.Set("port_gpu_bandwidth_bytes_per_second", "The same with GPU memory.",
                With(labels, {{"direction", direction}}), gbps * 1e9 / 8);
  }
  if (port.has_first_contact_ms())
    sheet.Set("port_first_contact_seconds",
              "The longest that the port took to resolve a next hop in its last run.", labels,
              port.first_contact_ms() / 1e3);
  const auto latency = [&](bool known, double microseconds, const char* op) {
    if (!known) return;
    sheet.Set("port_latency_seconds", "The port's lowest median latency in its last run.",
              With(labels, {{"op", op}}), microseconds / 1e6);
  };
  latency(port.has_write_latency_us(), port.write_latency_us(), "write");
  latency(port.has_read_latency_us(), port.read_latency_us(), "read");
  for (const char* verdict : {"pass", "warn", "fail", "untested"}) {
    sheet.Set("port_verdict", "1 for the port's verdict in its last run.",
              With(labels, {{"verdict", verdict}}), port.verdict() == verdict ? 1 : 0);
  }
  sheet.Set("port_last_run_timestamp_seconds", "When the port's last run ended.", labels,
            static_cast<double>(result.ended));
}

double EndOf(const v1::RunSummary& run) {
  absl::Time started = absl::UnixEpoch();
  absl::ParseTime(absl::RFC3339_full, run.started(), &started, nullptr);
  return absl::ToDoubleSeconds(started - absl::UnixEpoch()) + run.duration_seconds();
}

void AddLastRun(const v1::RunSummary& run, Sheet& sheet) {
  const Labels labels = {{"profile", run.profile()}};
  for (const char* verdict : {"pass", "fail", "incomplete"}) {
    sheet.Set("run_verdict", "1 for the verdict of the profile's last run.",
              With(labels, {{"verdict", verdict}}), run.verdict() == verdict ? 1 : 0);
  }
  sheet.Set("run_duration_seconds", "How long the profile's last run took.", labels,
            run.duration_seconds());
  sheet.Set("run_end_timestamp_seconds", "When the profile's last run ended.", labels, EndOf(run));
  for (const auto& [severity, count] :
       {std::pair("fail", run.failures()), std::pair("warn", run.warnings())}) {
    sheet.Set("run_findings", "Findings of the profile's last run.",
              With(labels, {{"severity", severity}}), count);
  }
  const auto coverage = [&](const char* part, const auto& counts) {
    sheet.Set("run_planned", "What the profile's last run set out to measure.",
              With(labels, {{"part", part}}), counts.planned());
    sheet.Set("run_measured", "What the profile's last run measured.",
              With(labels, {{"part", part}}), counts.measured());
  };
  coverage("ports", run.coverage().ports());
  coverage("pairs", run.coverage().pairs());
  coverage("uplinks", run.coverage().uplinks());
}

// A figure's name ends in its unit, which becomes a base unit here.
void AddWorkload(const v1::WorkloadResult& workload, double ended, Sheet& sheet) {
  const Labels labels = {{"pattern", workload.pattern()}};
  for (const char* status : {"pass", "warn", "fail", "incomplete", "not_applicable"}) {
    sheet.Set("workload_status", "1 for the status of the workload's last run.",
              With(labels, {{"status", status}}), workload.status() == status ? 1 : 0);
  }
  sheet.Set("workload_end_timestamp_seconds", "When the workload's last run ended.", labels, ended);
  for (const auto& [key, value] : workload.figures()) {
    absl::string_view name = key;
    const auto set = [&](const char* unit, double in_unit) {
      sheet.Set(absl::StrCat("workload_", name, unit), "A figure of the workload's last run.",
                labels, in_unit);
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

void AddRuns(const std::vector<v1::RunSummary>& newest_first, Sheet& sheet) {
  std::set<std::string> ended;
  std::set<std::string> passed;
  std::set<std::string> patterns = {"probe"};  // One pair says nothing of the fabric.
  for (const v1::RunSummary& run : newest_first) {
    if (run.state() == kQueued || run.state() == kRunning) continue;
    // A series that starts at zero lets rate() see a profile's first failure.
    for (const char* verdict : {"pass", "fail", "incomplete"}) {
      sheet.Count("runs_total", "Runs that have ended.",
                  {{"profile", run.profile()}, {"verdict", verdict}},
                  run.verdict() == verdict ? 1 : 0);
    }
    if (ended.insert(run.profile()).second) AddLastRun(run, sheet);
    for (const v1::WorkloadResult& workload : run.workloads()) {
      if (patterns.insert(workload.pattern()).second) AddWorkload(workload, EndOf(run), sheet);
    }
    if (run.verdict() == "pass" && passed.insert(run.profile()).second) {
      sheet.Set("run_last_pass_timestamp_seconds", "When the profile last passed.",
                {{"profile", run.profile()}}, EndOf(run));
    }
  }
}

}  // namespace

absl::Status Metrics::Refresh() {
  ASSIGN_OR_RETURN(const std::vector<Store::PortResult> ports, store_.LatestPorts());
  ASSIGN_OR_RETURN(const std::vector<v1::RunSummary> runs, store_.ListRuns(0));
  Sheet sheet;
  for (const Store::PortResult& port : ports) {
    // A host that has left the fabric file, or is excluded there, must not keep an alert firing.
    const HostId host = fabric_.FindHost(port.summary.host());
    if (host == kNone || fabric_.IsExcluded(host) ||
        fabric_.FindPort(host, static_cast<int>(port.summary.rail())) == kNone)
      continue;
    AddPort(port, sheet);
  }
  AddRuns(runs, sheet);
  std::string text = sheet.Text();
  const std::lock_guard lock(mutex_);
  results_ = std::move(text);
  return absl::OkStatus();
}

std::string Metrics::Page() const {
  const v1::ControllerStatus status = bulletin_.Status();
  Sheet sheet;
  sheet.Set("build_info", "The controller's version and fabric.",
            {{"version", status.version()}, {"fabric", status.fabric()}}, 1);
  sheet.Set("runs_active", "Runs that are running or queued.", {}, status.runs_size());
  for (const v1::ControllerStatus::Agent& agent : status.agents()) {
    if (agent.state() == "excluded") continue;
    sheet.Set("agent_connected", "1 if the host's agent is connected.", {{"host", agent.host()}},
              agent.state() == "connected" ? 1 : 0);
  }
  const std::lock_guard lock(mutex_);
  return sheet.Text() + results_;
}

}  // namespace railcheck
