#include "controller/report/history.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/results/coverage.h"
#include "controller/results/hardware.h"
#include "controller/store/run_chain.h"

namespace railcheck {

namespace {

std::optional<Part> FindWritten(const Fabric& fabric, const std::string& written) {
  for (const char* prefix : {"", "port:", "host:", "uplink:", "switch:"}) {
    if (const std::optional<Part> part = FindPart(fabric, prefix + written)) return part;
  }
  return std::nullopt;
}

void KeepGravest(const std::string& verdict, v1::PartHistory::Entry& entry) {
  const std::vector<std::string> gravity = {"", "pass", "untested", "warn", "fail"};
  if (std::ranges::find(gravity, verdict) > std::ranges::find(gravity, entry.verdict()))
    entry.set_verdict(verdict);
}

void KeepSlowest(double one_way, double other_way, v1::PartHistory::Entry& entry) {
  for (const double gbps : {one_way, other_way}) {
    if (gbps > 0 && (!entry.has_write_gbps() || gbps < entry.write_gbps()))
      entry.set_write_gbps(gbps);
  }
}

// Without a verdict if the run did not test the part.
v1::PartHistory::Entry EntryOf(const Fabric& fabric, const Cables& cables,
                               const v1::Report& report) {
  v1::PartHistory::Entry entry;
  entry.set_run(report.run());
  entry.set_started(report.started());
  entry.set_profile(report.profile());
  // A result that a retest carried over is its own run's.
  const auto is_own = [&](const auto& result) {
    return !result.has_run() || result.run() == report.run();
  };
  for (const v1::PortSummary& port : report.ports()) {
    if (!is_own(port) || !cables.ports.contains(FindPort(fabric, port))) continue;
    KeepGravest(port.verdict(), entry);
    KeepSlowest(port.write_send_gbps(), port.write_receive_gbps(), entry);
    if (port.write_latency_us() > entry.write_latency_us())
      entry.set_write_latency_us(port.write_latency_us());
  }
  for (int i = 0; i < report.uplinks_size() && !cables.uplinks.empty(); ++i) {
    const v1::UplinkSummary& uplink = report.uplinks(i);
    const std::optional<Part> part = FindPart(fabric, uplink.part());
    if (!is_own(uplink) || !part || !cables.uplinks.contains(part->index)) continue;
    KeepGravest(uplink.verdict(), entry);
    if (cables.ports.empty()) KeepSlowest(uplink.up_gbps(), uplink.down_gbps(), entry);
  }
  std::set<std::string> kinds;
  for (const v1::ReportFinding& finding : report.findings()) {
    if (!is_own(finding) ||
        !cables.Overlaps(CablesOf(fabric, FindingFrom(fabric, finding, "").suspects)))
      continue;
    KeepGravest(finding.severity(), entry);
    kinds.insert(finding.kind());
  }
  entry.mutable_findings()->Add(kinds.begin(), kinds.end());
  return entry;
}

}  // namespace

absl::StatusOr<v1::PartHistory> HistoryOf(Store& store, const std::string& part, int limit) {
  ASSIGN_OR_RETURN(const std::vector<v1::RunSummary> runs, store.ListRuns(limit));
  v1::PartHistory history;
  HardwareList known;
  for (auto summary = runs.rbegin(); summary != runs.rend(); ++summary) {
    ASSIGN_OR_RETURN(const StoredRun run, LoadRun(store, summary->run()));
    if (!run.record.has_fabric()) continue;
    const Fabric fabric = FabricOf(run.record);
    const std::optional<Part> found = FindWritten(fabric, part);
    if (!found) continue;
    history.set_part(PartName(fabric, *found));
    Cables cables;
    cables.Add(fabric, history.part());
    v1::PartHistory::Entry entry = EntryOf(fabric, cables, run.report);
    if (entry.verdict().empty()) continue;
    HardwareList hardware = HardwareOf(run.record);
    std::erase_if(hardware, [&](const auto& port) {
      const std::optional<Part> own = FindPart(fabric, port.first);
      return !own || !cables.ports.contains(own->index);
    });
    for (v1::HardwareChange& change : ChangesBetween(known, hardware))
      *entry.add_changes() = std::move(change);
    Update(known, hardware);
    *history.add_entries() = std::move(entry);
  }
  if (!history.part().empty()) return history;
  return absl::NotFoundError(absl::StrCat(
      "none of the last ", Count(runs.size(), "run"), " knows a part ", Quoted(part),
      "; write it as port:gpu017/3, uplink:leaf005/swp40, host:gpu017, switch:spine07 or rail:3"));
}

}  // namespace railcheck
