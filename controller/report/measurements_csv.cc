#include "controller/report/measurements_csv.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/status_macros.h"
#include "controller/model/pattern.h"
#include "controller/model/probe.h"
#include "controller/model/wire.h"
#include "controller/report/escape.h"
#include "controller/results/stored_run.h"
#include "controller/topology/fabric.h"

namespace railcheck {
namespace {

constexpr char kHeader[] =
    "pattern,probe,src_host,src_rail,dst_host,dst_rail,status,shared,gbps,p50_us,p99_us,min_us,"
    "p999_us,max_us,limit,losses,stage,round,src_label,dst_label,simulated,detail,"
    "contact_ms\n";

// The five columns of latency, each after a comma.
void AppendLatency(const LatencyFigures& latency, std::string& row) {
  for (const double ns :
       {latency.p50_ns, latency.p99_ns, latency.min_ns, latency.p999_ns, latency.max_ns}) {
    absl::StrAppend(&row, ",", latency.p50_ns > 0 ? absl::StrCat(ns / 1e3) : "");
  }
}

// The columns from `status` to `losses`. A workload is judged whole, so its flows have no limit.
void AppendFigures(const Flow& flow, const Measurement& measurement, std::string& row) {
  absl::StrAppend(&row, OutcomeName(measurement.outcome), flow.shared ? ",true," : ",false,");
  if (WasMeasured(measurement.outcome) && GivesRate(flow.probe))
    absl::StrAppend(&row, measurement.payload_bps / 1e9);
  AppendLatency(measurement.latency, row);
  absl::StrAppend(&row, ",,",
                  measurement.loss_known
                      ? absl::StrCat(measurement.sequence_errors + measurement.timeouts)
                      : "",
                  ",");
}

// The same columns, for a flow that is judged by itself.
void AppendResult(const Flow& flow, const Measurement& measurement, const Grade& grade,
                  bool rate_counts, std::string& row) {
  const bool excused =
      grade.symptom == Symptom::kSlow && (flow.shared || flow.duplex) && !rate_counts;
  std::string status = OutcomeName(measurement.outcome);
  if (measurement.outcome == v1::OUTCOME_OK && !excused) {
    if (grade.symptom == Symptom::kSlow) status = "slow";
    if (grade.symptom == Symptom::kDelay) status = "late";
    if (grade.symptom == Symptom::kLoss) status = "lossy";
  }
  absl::StrAppend(&row, status, flow.shared || excused ? ",true," : ",false,");
  const LatencyFigures& latency = measurement.latency;
  if (WasMeasured(measurement.outcome) && IsBandwidth(flow.probe)) {
    absl::StrAppend(&row, grade.figure / 1e9, ",,,,,,", grade.limit / 1e9, ",",
                    measurement.loss_known ? absl::StrCat(grade.losses) : "", ",");
  } else if (latency.p50_ns > 0) {
    AppendLatency(latency, row);
    absl::StrAppend(&row, ",", grade.limit / 1e3, ",,");
  } else {
    row += ",,,,,,,,";
  }
}

// A stage measures each probe of a pair once under its pattern's name. All else is a retest.
class RowPatterns {
 public:
  // Takes the rows in order.
  bool IsRetest(const v1::Stage& stage, const RoundResult& result, int index) {
    const Round& round = result.round;
    if (round.retest || (round.workload && !IsWorkload(stage.pattern()))) return true;
    const Flow& flow = round.flows[index];
    const Connection& pair = round.ConnectionOf(flow);
    const Key key{round.stage, pair.src, pair.dst, flow.probe};
    if (round.attempt > 0 && unmeasured_.erase(key) == 0) return true;
    if (!WasMeasured(result.measurements[index].outcome)) unmeasured_.insert(key);
    return false;
  }

 private:
  using Key = std::tuple<int, PortId, PortId, v1::Probe>;
  absl::flat_hash_set<Key> unmeasured_;
};

}  // namespace

absl::Status WriteMeasurements(Store& store, RunNumber run, const TextSink& sink) {
  ASSIGN_OR_RETURN(const v1::RunRecord record, store.LoadRecord(run));
  ASSIGN_OR_RETURN(const v1::Report report, store.LoadReport(run));
  RETURN_IF_ERROR(CheckWhole(report));
  RETURN_IF_ERROR(sink(kHeader));
  const Fabric fabric(record.fabric());
  const std::vector<bool> slow = SlowPorts(fabric, report);
  int rounds = 0;
  RowPatterns patterns;
  return store.ForEachRound(run, record, [&](const RoundResult& result) {
    ++rounds;
    const v1::Stage& stage = record.profile().stages(result.round.stage);
    const std::string pattern = PatternName(stage.pattern());
    std::string rows;
    for (int i = 0; i < std::ssize(result.round.flows); ++i) {
      const Flow& flow = result.round.flows[i];
      const Connection& connection = result.round.ConnectionOf(flow);
      absl::StrAppend(&rows, patterns.IsRetest(stage, result, i) ? "retest" : pattern, ",",
                      ProbeName(flow.probe), ",");
      for (const PortId port : {connection.src, connection.dst}) {
        absl::StrAppend(&rows, CsvField(fabric.host(fabric.port(port).host).name), ",",
                        IsTcp(flow.probe) ? "" : absl::StrCat(fabric.port(port).rail), ",");
      }
      const bool faulty_port = slow[connection.src] || slow[connection.dst];
      if (result.round.workload) {
        AppendFigures(flow, result.measurements[i], rows);
      } else {
        AppendResult(flow, result.measurements[i], result.grades[i],
                     result.round.retest || faulty_port, rows);
      }
      absl::StrAppend(&rows, result.round.stage + 1, ",", rounds, ",", connection.src_label, ",",
                      connection.dst_label, report.simulated() ? ",true," : ",false,",
                      CsvField(result.DetailOf(i)), ",");
      if (!result.contact_ms.empty())
        absl::StrAppend(&rows, std::max(result.contact_ms[2 * flow.connection],
                                        result.contact_ms[2 * flow.connection + 1]));
      rows += "\n";
    }
    return sink(rows);
  });
}

}  // namespace railcheck
