#include "controller/ops/fabric_manager.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/timestamp.h"
#include "controller/exec/routing_survey.h"
#include "controller/ops/open_findings.h"
#include "controller/ops/retention.h"
#include "controller/store/run_chain.h"
#include "controller/store/waivers_in_force.h"
#include "controller/topology/as_built.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr double kSweepWaitSeconds = 10;
constexpr absl::Duration kLongestSleep =
    absl::Seconds(30);  // The time of day may be set meanwhile.
constexpr absl::Duration kOldestView = absl::Seconds(4);
constexpr absl::Duration kPruningInterval = absl::Hours(1);
constexpr absl::Duration kRecoveryInterval = absl::Seconds(5);

RunSetting With(RunSetting setting, HostReservations& reservations) {
  setting.reservations = &reservations;
  return setting;
}

bool LabelsPin(const v1::Routing& routing) {
  return routing.balancing() != v1::Routing::BALANCING_UNPINNED && !routing.hashes_queue_pair();
}

void LogWatchChanges(const std::vector<v1::ReportFinding>& before,
                     const std::vector<v1::ReportFinding>& after) {
  const auto is_among = [](const v1::ReportFinding& finding,
                           const std::vector<v1::ReportFinding>& all) {
    return std::ranges::any_of(all, [&](const v1::ReportFinding& other) {
      return other.kind() == finding.kind() && IsFault(other) == IsFault(finding) &&
             std::ranges::equal(other.checks(), finding.checks()) &&
             (std::ranges::equal(other.suspects(), finding.suspects()) ||
              SummaryWithoutWaiver(other) == SummaryWithoutWaiver(finding));
    });
  };
  for (const v1::ReportFinding& finding : after) {
    if (!is_among(finding, before))
      LogWarning(absl::StrCat("the watch finds that ", finding.summary()));
  }
  for (const v1::ReportFinding& finding : before) {
    if (!is_among(finding, after))
      LogInfo(absl::StrCat("the watch no longer finds that ", finding.summary()));
  }
}

}  // namespace

FabricManager::FabricManager(const RunSetting& setting, Commands& commands, Listener& listener,
                             uint64_t seed)
    : reservations_(setting.fabric, setting.store, commands, setting.clock),
      setting_(With(setting, reservations_)),
      listener_(listener),
      seed_(seed),
      runs_(setting_, [this](v1::RunProgress last) { OnRunEnd(std::move(last)); }),
      scheduler_(setting.fabric.spec().upkeep(), setting.store),
      drainer_(setting_, commands),
      switch_watch_(setting_) {}

absl::Status FabricManager::Load() {
  RETURN_IF_ERROR(reservations_.Load());
  RETURN_IF_ERROR(scheduler_.Load(setting_.clock.TimeOfDay()));
  RETURN_IF_ERROR(drainer_.Load());
  RETURN_IF_ERROR(runs_.Load());
  RETURN_IF_ERROR(setting_.store.LoadState(kRoutingState, routing_));
  RETURN_IF_ERROR(LoadFindings());
  ASSIGN_OR_RETURN(LatestResults results, LatestResults::Load(setting_.fabric, setting_.store));
  results_ = std::make_shared<const LatestResults>(std::move(results));
  if (setting_.fabric.spec().upkeep().has_watch()) {
    watch_.emplace(setting_, OfTheWatch(findings_));
    watch_->SetLabelsPin(LabelsPin(routing_));
  } else {
    EnterWatch({}, setting_.clock.TimeOfDay(), findings_);  // Nothing would ever clear them.
  }
  PublishHealth();
  return absl::OkStatus();
}

// A controller that crashed has not entered its last runs. Entering them again changes nothing.
absl::Status FabricManager::LoadFindings() {
  RETURN_IF_ERROR(setting_.store.LoadState(kOpenFindingsState, findings_));
  ASSIGN_OR_RETURN(const std::vector<Store::ListedRun> runs, setting_.store.RunsFromLastFinished());
  for (const Store::ListedRun& run : runs) {
    if (!HasEnded(run.summary)) continue;
    // A damaged report is told of when it is asked for, and must not keep the controller down.
    if (const absl::StatusOr<v1::Report> report = setting_.store.LoadReport(run.number);
        report.ok())
      Enter(*report, TimeOf(report->started()));
  }
  WaiveAndSaveFindings();
  return absl::OkStatus();
}

absl::StatusOr<v1::RunSummary> FabricManager::Submit(const v1::RunRequest& request) {
  absl::StatusOr<v1::RunSummary> run = runs_.Submit(request, Mix(seed_, ++runs_begun_));
  if (request.has_waivers() || !request.retest_of().empty()) SyncWithStore();
  return run;
}

absl::StatusOr<v1::HostMarks> FabricManager::SetHold(const v1::HoldRequest& request, bool held) {
  RETURN_IF_ERROR(held ? reservations_.Hold(request) : reservations_.Release(request.hosts()));
  OnHoldsChanged();
  return reservations_.held();
}

void FabricManager::OnHoldsChanged() {
  if (watch_) watch_->OnHoldsChanged();
  PublishHealth();
}

void FabricManager::OnAttach(HostId host) {
  runs_.OnAttach(host);
  if (watch_) watch_->OnAttach(host);
  drain_due_ = absl::InfinitePast();
}

void FabricManager::OnDetach(HostId host) {
  runs_.OnDetach(host);
  if (watch_) watch_->OnDetach(host);
  drain_due_ = absl::InfinitePast();
}

void FabricManager::OnMessage(HostId host, v1::AgentMessage&& message) {
  if (!IsForTheWatch(message)) return runs_.OnMessage(host, std::move(message));
  if (watch_) watch_->OnMessage(host, std::move(message));
}

void FabricManager::StartSweeps() {
  const absl::Time planned = scheduler_.next();
  for (const auto& [sweep, budget] : scheduler_.TakeDue(setting_.clock.TimeOfDay())) {
    v1::RunRequest request;
    request.set_profile(sweep->profile());
    request.set_wait_for_agents_seconds(
        std::min(kSweepWaitSeconds, absl::ToDoubleSeconds(budget) / 4));
    request.set_idle_only(true);
    request.set_load_uplinks(sweep->loads_uplinks());
    const absl::StatusOr<v1::RunSummary> run = runs_.Submit(
        request, Mix(seed_, ++runs_begun_), {sweep->name(), setting_.clock.Now() + budget});
    if (run.ok()) {
      LogInfo(absl::StrCat("sweep ", sweep->name(), " is run ", run->run()));
    } else {
      LogError(absl::StrCat("sweep ", sweep->name(), " cannot start: ", run.status().message()));
    }
  }
  if (scheduler_.next() != planned) PublishUpkeep();
}

// Saves the findings, loads the latest results, and publishes the health that they give.
void FabricManager::SyncWithStore() {
  WaiveAndSaveFindings();
  if (absl::StatusOr<LatestResults> results = LatestResults::Load(setting_.fabric, setting_.store);
      results.ok()) {
    results_ = std::make_shared<const LatestResults>(*std::move(results));
  } else {
    LogError(absl::StrCat("health and metrics are stale: ", results.status().message()));
  }
  PublishHealth();
}

void FabricManager::NoteRouting(const v1::Report& report) {
  if (!report.has_load_balancing()) return;
  const bool pinned = LabelsPin(routing_);
  const bool adapts = report.load_balancing() == "adaptive" || report.load_balancing() == "mixed";
  routing_.set_balancing(adapts ? v1::Routing::BALANCING_UNPINNED : v1::Routing::BALANCING_HASHED);
  routing_.set_hashes_queue_pair(report.load_balancing() == "queue_pair");
  if (watch_ && pinned != LabelsPin(routing_)) watch_->SetLabelsPin(!pinned);
  if (const absl::Status stored = setting_.store.SaveState(kRoutingState, routing_); !stored.ok())
    LogError(absl::StrCat("a restart would lose how the switches route: ", stored.message()));
}

void FabricManager::Enter(const v1::Report& report, absl::Time when) {
  NoteRouting(report);
  if (const absl::Status kept =
          KeepFiguresOfRun(setting_.store, setting_.fabric, report, setting_.clock.TimeOfDay());
      !kept.ok())
    LogError(absl::StrCat("the figures of the waivers could not be stored: ", kept.message()));
  // Only a run's own fabric has the names that it learned.
  const absl::StatusOr<RunNumber> run = setting_.store.FindRun(report.run());
  if (run.ok() && std::ranges::any_of(report.uplinks(), [](const v1::UplinkSummary& uplink) {
        return IsLearnedName(uplink.part());
      })) {
    const absl::StatusOr<v1::RunRecord> record = setting_.store.LoadRecord(*run);
    const auto& cables = setting_.fabric.spec().cables();
    if (record.ok() && std::equal(cables.begin(), cables.end(), record->fabric().cables().begin(),
                                  record->fabric().cables().end(),
                                  [](const v1::CableSpec& a, const v1::CableSpec& b) {
                                    return a.SerializeAsString() == b.SerializeAsString();
                                  }))
      return EnterRun(Fabric(AsRouted(setting_.fabric.spec(), record->routing())), report, when,
                      findings_);
  }
  EnterRun(setting_.fabric, report, when, findings_);
}

void FabricManager::OnRunEnd(v1::RunProgress last) {
  Enter(last.report(), setting_.clock.TimeOfDay());
  SyncWithStore();
  if (last.report().has_sweep()) pruning_due_ = absl::InfinitePast();
  listener_.OnRunEnd(std::move(last));
}

void FabricManager::WaiveAndSaveFindings() {
  const absl::Time now = setting_.clock.TimeOfDay();
  waived_on_ = absl::ToCivilDay(now, absl::UTCTimeZone());
  if (const absl::Status waived =
          WaiveOpenFindings(setting_.store, setting_.fabric, now, findings_);
      !waived.ok())
    LogError(absl::StrCat("the waivers in force could not be read or stored: ", waived.message()));
  if (const absl::Status stored = setting_.store.SaveState(kOpenFindingsState, findings_);
      !stored.ok())
    LogError(absl::StrCat("a restart would lose the latest findings: ", stored.message()));
}

absl::Time FabricManager::AdvanceWatch() {
  if (!watch_) return absl::InfiniteFuture();
  const Run* const run = runs_.current();
  if (run == nullptr || !run->loads_ports()) {
    watch_->SetRun(/*paused=*/false, nullptr);
  } else {
    watch_->SetRun(run->is_wide(), &run->scope());
  }
  const absl::Time next =
      std::min(watch_->Advance(), switch_watch_.Advance(run != nullptr && run->is_wide()));
  const std::optional<std::vector<v1::ReportFinding>> found = watch_->TakeFindings();
  if (found) {
    LogWatchChanges(OfTheWatch(findings_), *found);
    EnterWatch(*found, setting_.clock.TimeOfDay(), findings_);
    WaiveAndSaveFindings();
  }
  if (found || setting_.clock.Now() >= view_due_) {
    view_due_ = setting_.clock.Now() +
                std::min(kOldestView,
                         absl::Microseconds(setting_.fabric.spec().upkeep().watch().reading_us()));
    WatchView view = watch_->View();
    view.switches = switch_watch_.view();
    const bool alters_health = found || view_ == nullptr || view.leaves != view_->leaves ||
                               view.cut_off != view_->cut_off ||
                               view.seen_again != view_->seen_again;
    view_ = std::make_shared<const WatchView>(std::move(view));
    listener_.OnWatch(view_);
    if (alters_health) PublishHealth();
    PublishUpkeep();
  }
  return std::min(next, view_due_);
}

absl::Time FabricManager::Prune() {
  const absl::Time now = setting_.clock.Now();
  if (now < pruning_due_) return pruning_due_;
  const absl::StatusOr<bool> more = PruneOldRuns(setting_.fabric.spec().upkeep().retention(),
                                                 setting_.clock.TimeOfDay(), setting_.store);
  if (!more.ok())
    LogError(absl::StrCat("old runs could not be thinned: ", more.status().message()));
  return pruning_due_ = now + (more.value_or(false) ? absl::Seconds(1) : kPruningInterval);
}

absl::Time FabricManager::TendStore() {
  if (setting_.clock.Now() >= recovery_due_) {
    setting_.store.Recover();
    recovery_due_ = absl::InfiniteFuture();
  }
  const absl::Status before = std::exchange(store_problem_, setting_.store.Problem());
  if (store_problem_ != before && store_problem_.ok()) {
    LogInfo("the database can be written again");
    SyncWithStore();
  } else if (store_problem_ != before) {
    LogError(store_problem_.message());
    PublishUpkeep();
  }
  // Damage does not heal.
  if (!store_problem_.ok() && !absl::IsDataLoss(store_problem_))
    recovery_due_ = std::min(recovery_due_, setting_.clock.Now() + kRecoveryInterval);
  return recovery_due_;
}

absl::Time FabricManager::Advance(bool runs_may_go) {
  if (reservations_.Expire()) OnHoldsChanged();
  if (absl::ToCivilDay(setting_.clock.TimeOfDay(), absl::UTCTimeZone()) != waived_on_)
    SyncWithStore();
  StartSweeps();
  absl::Time next = runs_may_go ? runs_.Advance() : absl::InfiniteFuture();
  next = std::min(next, AdvanceWatch());
  if (drainer_.TakeChanged()) PublishHealth();
  while (setting_.clock.Now() >= drain_due_) {
    drain_due_ = drainer_.Advance(*health_);
    if (drainer_.TakeChanged()) PublishHealth();
  }
  const absl::Time time_of_day = setting_.clock.TimeOfDay();
  // A hold that is over stays due for as long as the store cannot drop it.
  const absl::Duration sleep =
      std::min({kLongestSleep, scheduler_.next() - time_of_day,
                std::max(reservations_.next_expiry() - time_of_day, absl::Seconds(1))});
  return std::min({next, drain_due_, Prune(), TendStore(), setting_.clock.Now() + sleep});
}

void FabricManager::PublishHealth() {
  health_ = std::make_shared<const FabricHealth>(HealthOf(
      setting_.fabric, results_, findings_, reservations_, drainer_.drained(), view_.get()));
  drain_due_ = absl::InfinitePast();
  PublishUpkeep();
  listener_.OnHealth(health_);
}

void FabricManager::PublishUpkeep() {
  v1::ControllerStatus status;
  scheduler_.Describe(setting_.clock.TimeOfDay(), status);
  if (view_ != nullptr) *status.mutable_watch() = view_->status;
  *status.mutable_held() = reservations_.held().hosts();
  *status.mutable_held_parts() = reservations_.held().parts();
  *status.mutable_drained() = drainer_.drained().hosts();
  for (const auto& [host, reason] : drainer_.blocked()) {
    v1::HostMark& mark = *status.add_not_drained();
    mark.set_host(setting_.fabric.host(host).name);
    mark.set_reason(reason);
  }
  if (!store_problem_.ok()) status.set_store_problem(std::string{store_problem_.message()});
  listener_.OnUpkeep(std::move(status));
}

}  // namespace railcheck
