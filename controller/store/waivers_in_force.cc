#include "controller/store/waivers_in_force.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "common/status_macros.h"
#include "controller/store/run_chain.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr char kWaiversState[] = "waivers";

// Returns whether any waiver gained one.
bool TakeFiguresOf(const v1::Report& report, Waivers& waivers) {
  bool changed = false;
  for (v1::Waiver& waiver : waivers) {
    const v1::Waiver* used = FindSameWaiver(report.waivers(), waiver);
    if (used == nullptr || used->reason() != waiver.reason()) continue;
    Measures figures = MeasuresIn(waiver.at_worst());
    const size_t before = figures.size();
    figures.merge(MeasuresIn(used->at_worst()));
    changed |= figures.size() > before;
    WriteMeasures(figures, *waiver.mutable_at_worst());
  }
  return changed;
}

// A run that cannot be read is told of when it is asked for, and binds nothing.
void BindByRun(Store& store, const Fabric& fabric, const std::string& name, Waivers& waivers,
               const Waivers& given) {
  if (waivers.empty()) return;
  const absl::StatusOr<StoredRun> run = LoadRun(store, name);
  if (!run.ok()) return;
  TakeFiguresOf(run->report, waivers);
  BindWaivers(fabric, MeasuredFindings(run->report, run->record), waivers, given);
}

bool BindByOpenFindings(const Fabric& fabric, const v1::OpenFindings& open, Waivers& waivers,
                        const Waivers& given) {
  if (waivers.empty()) return false;
  ReportFindings findings;
  for (const v1::OpenFinding& entry : open.findings()) *findings.Add() = entry.finding();
  return BindWaivers(fabric, findings, waivers, given);
}

// The open findings of an earlier release have no measures, but their runs have figures.
void BindByRunsOf(Store& store, const Fabric& fabric, const v1::OpenFindings& open,
                  Waivers& waivers, const Waivers& given) {
  std::set<std::string> runs;
  for (const v1::OpenFinding& entry : open.findings()) {
    const auto is_unbound = [&](const v1::Waiver& waiver) {
      return waiver.at_worst().empty() && waiver.kind() == entry.finding().kind();
    };
    if (!entry.run().empty() && entry.finding().measures().empty() &&
        std::ranges::any_of(waivers, is_unbound) && runs.insert(entry.run()).second)
      BindByRun(store, fabric, entry.run(), waivers, given);
  }
}

absl::StatusOr<v1::WaiversInForce> LoadWaiverState(Store& store, const Fabric& fabric,
                                                   absl::Time now) {
  v1::WaiversInForce state;
  RETURN_IF_ERROR(store.LoadState(kWaiversState, state));
  Waivers& waivers = *state.mutable_waivers();
  MarkExpiredWaivers(now, waivers);
  if (state.agreed()) return state;

  if (const absl::StatusOr<RunNumber> baseline = store.FindRun(kBaseline); baseline.ok())
    waivers = store.LoadReport(*baseline).value_or(v1::Report()).waivers();
  v1::OpenFindings open;
  RETURN_IF_ERROR(store.LoadState(kOpenFindingsState, open));
  for (const v1::OpenFinding& entry : open.findings()) {
    if (entry.finding().has_waiver() &&
        FindSameWaiver(waivers, entry.finding().waiver()) == nullptr)
      *waivers.Add() = entry.finding().waiver();
  }
  if (waivers.empty()) return state;
  const Waivers given = waivers;
  BindByRun(store, fabric, kBaseline, waivers, given);
  BindByRunsOf(store, fabric, open, waivers, given);
  BindByOpenFindings(fabric, open, waivers, given);
  MarkExpiredWaivers(now, waivers);
  state.set_agreed(true);
  store.SaveState(kWaiversState, state).IgnoreError();  // The next call then tries again.
  return state;
}

bool IsTestedWhole(const Fabric& fabric, const Scope& scope, const v1::RunRequest& request,
                   const std::string& part) {
  if (request.hosts().empty() && request.rails().empty() && request.parts().empty()) return true;
  Cables cables;
  cables.Add(fabric, part);
  return !cables.ports.empty() &&
         std::ranges::all_of(cables.ports, [&](PortId port) { return scope.IsSubject(port); });
}

// A waiver that is given again keeps its figures, but for those that the file states. After it has
// ended, another reason makes it a new one.
void KeepAgreedFigures(const v1::WaiversInForce& state, v1::Waiver& waiver) {
  const v1::Waiver* old = FindSameWaiver(state.waivers(), waiver);
  const bool has_ended = old == nullptr || old->expired();
  if (old == nullptr) old = FindSameWaiver(state.withdrawn(), waiver);
  if (old == nullptr || (has_ended && old->reason() != waiver.reason())) return;
  Measures figures = MeasuresIn(waiver.at_worst());
  figures.merge(MeasuresIn(old->at_worst()));
  WriteMeasures(figures, *waiver.mutable_at_worst());
}

}  // namespace

absl::Status AgreeWaivers(Store& store, const Fabric& fabric, const Scope& scope,
                          const v1::RunRequest& request, bool from_file, Waivers waivers,
                          absl::Time now) {
  if (!from_file && request.retest_of().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::WaiversInForce before, LoadWaiverState(store, fabric, now));
  v1::WaiversInForce after = before;
  if (from_file || !before.agreed()) {
    if (!from_file && waivers.empty()) return absl::OkStatus();
    after.Clear();
    for (v1::Waiver& waiver : waivers) KeepAgreedFigures(before, waiver);
    *after.mutable_waivers() = waivers;
    for (const v1::Waiver& old : before.waivers()) {
      if (FindSameWaiver(waivers, old) != nullptr) continue;
      const bool is_withdrawn = IsTestedWhole(fabric, scope, request, old.part());
      *(is_withdrawn ? after.add_withdrawn() : after.add_waivers()) = old;
    }
    for (const v1::Waiver& old : before.withdrawn()) {
      if (FindSameWaiver(waivers, old) == nullptr) *after.add_withdrawn() = old;
    }
    after.set_agreed(true);
  } else {
    waivers.Clear();  // A retest only takes them over, and agrees to nothing.
  }
  Waivers& in_force = *after.mutable_waivers();
  MarkExpiredWaivers(now, in_force);
  if (!request.retest_of().empty())
    BindByRun(store, fabric, request.retest_of(), in_force, waivers);
  v1::OpenFindings open;
  RETURN_IF_ERROR(store.LoadState(kOpenFindingsState, open));
  BindByRunsOf(store, fabric, open, in_force, waivers);
  BindByOpenFindings(fabric, open, in_force, waivers);
  return store.SaveState(kWaiversState, after);
}

absl::StatusOr<Waivers> LoadWaiversInForce(Store& store, const Fabric& fabric, absl::Time now) {
  ASSIGN_OR_RETURN(const v1::WaiversInForce state, LoadWaiverState(store, fabric, now));
  return state.waivers();
}

absl::Status KeepFiguresOfRun(Store& store, const Fabric& fabric, const v1::Report& report,
                              absl::Time now) {
  if (report.waivers().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(v1::WaiversInForce state, LoadWaiverState(store, fabric, now));
  return TakeFiguresOf(report, *state.mutable_waivers()) ? store.SaveState(kWaiversState, state)
                                                         : absl::OkStatus();
}

absl::Status WaiveOpenFindings(Store& store, const Fabric& fabric, absl::Time now,
                               v1::OpenFindings& open) {
  ASSIGN_OR_RETURN(v1::WaiversInForce state, LoadWaiverState(store, fabric, now));
  const bool has_bound =
      BindByOpenFindings(fabric, open, *state.mutable_waivers(), /*given=*/Waivers());
  auto& entries = *open.mutable_findings();
  for (v1::OpenFinding& entry : entries)
    ApplyWaivers(fabric, state.waivers(), *entry.mutable_finding());
  std::stable_partition(
      entries.pointer_begin(), entries.pointer_end(),
      [](const v1::OpenFinding* entry) { return entry->finding().severity() == "fail"; });
  return has_bound ? store.SaveState(kWaiversState, state) : absl::OkStatus();
}

}  // namespace railcheck
