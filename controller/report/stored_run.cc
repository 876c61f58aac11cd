#include "controller/report/stored_run.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "controller/checks/audit.h"
#include "controller/model/wire.h"

namespace railcheck {

absl::StatusOr<StoredRun> LoadRun(Store& store, const std::string& name) {
  StoredRun run;
  ASSIGN_OR_RETURN(run.number, store.FindRun(name));
  ASSIGN_OR_RETURN(run.report, store.LoadReport(run.number));
  ASSIGN_OR_RETURN(run.record, store.LoadRecord(run.number));
  return run;
}

absl::StatusOr<std::vector<StoredRun>> LoadChain(Store& store, const std::string& name) {
  ASSIGN_OR_RETURN(StoredRun last, LoadRun(store, name));
  std::vector<StoredRun> chain;
  for (const v1::EarlierRun& earlier : last.report.earlier_runs()) {
    ASSIGN_OR_RETURN(chain.emplace_back(), LoadRun(store, earlier.run()));
  }
  chain.push_back(std::move(last));
  return chain;
}

absl::Status AdoptBaselineWaivers(Store& store, v1::Profile& profile) {
  const absl::StatusOr<RunNumber> baseline = store.FindRun(kBaseline);
  if (absl::IsNotFound(baseline.status())) return absl::OkStatus();
  RETURN_IF_ERROR(baseline.status());
  ASSIGN_OR_RETURN(const v1::Report report, store.LoadReport(*baseline));
  *profile.mutable_waivers() = report.waivers();
  return absl::OkStatus();
}

absl::Status CheckWhole(const v1::Report& report) {
  if (!report.thinned()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "only the summary and findings of run ", report.run(),
      " are kept; name a later run, and to keep more, raise `retention` in the fabric file"));
}

std::vector<LldpNeighbor> LldpNeighborsOf(const v1::FabricSpec& plan, const Surveys& surveys) {
  if (plan.cables().empty() || IsSkipped(plan, "cabling.neighbour")) return {};
  return MatchLldpNeighbors(Fabric(plan, surveys), surveys);
}

Fabric FabricOf(const v1::RunRecord& record) {
  const Surveys surveys(record.surveys().begin(), record.surveys().end());
  return Fabric(AsBuilt(record.fabric(), LldpNeighborsOf(record.fabric(), surveys)), surveys);
}

std::vector<PortId> PortsIn(const Fabric& fabric, const v1::FabricSpec& earlier) {
  std::vector<PortId> ids;
  for (const v1::HostSpec& host : earlier.hosts()) {
    const HostId id = fabric.FindHost(host.name());
    for (const v1::PortSpec& port : host.ports()) {
      const PortId now = id == kNone ? kNone : fabric.FindPort(id, port.rail());
      const bool same = now != kNone && fabric.port(now).rate_bps == port.rate_bps() &&
                        fabric.port(now).selector == port.selector();
      ids.push_back(same ? now : kNone);
    }
  }
  return ids;
}

std::vector<bool> SlowPorts(const Fabric& fabric, const v1::Report& report) {
  std::vector<bool> slow(fabric.ports().size());
  for (const v1::PortSummary& port : report.ports()) {
    const PortId id = FindPort(fabric, port);
    if (id == kNone || port.verdict() != "fail") continue;
    // A port that failed for its firmware, say, is no slower for it.
    const double gbps = std::min(std::max(port.write_send_gbps(), port.read_send_gbps()),
                                 std::max(port.write_receive_gbps(), port.read_receive_gbps()));
    slow[id] = gbps * 1e9 < fabric.spec().limits().bandwidth() * fabric.port(id).rate_bps *
                                PayloadShare({fabric.spec().probe().mtu()});
  }
  return slow;
}

std::string PartOf(const v1::PortSummary& port) {
  return absl::StrCat("port:", port.host(), "/", port.rail());
}

PortId FindPort(const Fabric& fabric, const v1::PortSummary& port) {
  const HostId host = fabric.FindHost(port.host());
  return host == kNone ? kNone : fabric.FindPort(host, port.rail());
}

}  // namespace railcheck
