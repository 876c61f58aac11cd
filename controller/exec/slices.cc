#include "controller/exec/slices.h"

#include "common/status_macros.h"
#include "controller/results/stored_run.h"
#include "controller/stages/rotation.h"

namespace railcheck {

namespace {

constexpr char kPairAgesState[] = "pair_ages";
}  // namespace

absl::Status ChooseSlices(Store& store, const Scope& scope, v1::RunRecord& record) {
  if (!IsSliced(record.profile())) return absl::OkStatus();
  v1::PairAges stored;
  RETURN_IF_ERROR(store.LoadState(kPairAgesState, stored));
  const Fabric fabric = FabricOf(record);
  PairAges(fabric, stored).ChooseSlices(scope, *record.mutable_profile());
  return absl::OkStatus();
}

absl::Status RememberSlices(Store& store, const Fabric& fabric, const Scope& scope,
                            const v1::Profile& profile, const v1::Report& report,
                            const std::function<bool(HostId, HostId)>& reached) {
  if (!IsSliced(profile) || report.has_retest_of()) return absl::OkStatus();
  std::vector<bool> tested(fabric.ports().size());
  for (const v1::PortSummary& port : report.ports())
    tested[FindPort(fabric, port)] = port.verdict() != "untested";
  v1::PairAges stored;
  RETURN_IF_ERROR(store.LoadState(kPairAgesState, stored));
  PairAges ages(fabric, stored);
  ages.NoteRun(scope, profile, [&](PortId src, PortId dst) {
    return tested[src] && tested[dst] && reached(fabric.port(src).host, fabric.port(dst).host);
  });
  return store.SaveState(kPairAgesState, ages.Stored());
}

}  // namespace railcheck
