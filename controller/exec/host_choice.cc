#include "controller/exec/host_choice.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "controller/report/latest_results.h"
#include "controller/report/stored_run.h"
#include "controller/stages/rotation.h"

namespace railcheck {

namespace {

constexpr char kPairAgesState[] = "pair_ages";
constexpr double kPlannedShare = 0.75;  // Of a budget. The rest is for retests.

}  // namespace

std::string HoldOn(const RunSetting& setting, HostId host) {
  const v1::HostMark* hold =
      setting.reservations == nullptr ? nullptr : setting.reservations->HoldOf(host);
  if (hold == nullptr) return "";
  return hold->reason().empty() ? "held" : absl::StrCat("held, ", hold->reason());
}

void SkipHosts(const Fabric& fabric, const std::function<std::string(HostId)>& reason, Scope& scope,
               SkippedHosts& skipped) {
  scope.Drop(fabric, [&](HostId host) {
    std::string why = reason(host);
    return !why.empty() && skipped.insert_or_assign(host, std::move(why)).second;
  });
}

absl::Status KeepToBudget(const RunSetting& setting, absl::Duration time, v1::Profile& profile,
                          Scope& scope, SkippedHosts& skipped) {
  const Fabric& fabric = setting.fabric;
  ASSIGN_OR_RETURN(const LatestResults results, LatestResults::Load(fabric, setting.store));
  std::vector<int64_t> by_host(fabric.hosts().size(), INT64_MAX);
  for (PortId port = 0; port < std::ssize(fabric.ports()); ++port) {
    int64_t& oldest = by_host[fabric.port(port).host];
    oldest = std::min(oldest, results.TestedAt(port));
  }
  std::vector<bool> left_out(by_host.size());
  for (const HostId host :
       FitBudget(fabric, scope, by_host, kPlannedShare * absl::ToDoubleSeconds(time), profile))
    left_out[host] = true;
  SkipHosts(
      fabric, [&](HostId host) { return left_out[host] ? "beyond the time budget" : ""; }, scope,
      skipped);
  return absl::OkStatus();
}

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
