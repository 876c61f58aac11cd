#include "controller/exec/host_selection.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "controller/stages/rotation.h"
#include "controller/store/latest_results.h"

namespace railcheck {

int HostSelection::AbsentHosts() const {
  const std::vector<HostId>& hosts = scope_.subject_hosts();
  return std::ranges::count_if(hosts,
                               [&](HostId host) { return !setting_.fleet.IsConnected(host); });
}

bool HostSelection::HasAllAgents() {
  if (AbsentHosts() > 0) return false;
  return idle_only_ || scope_.BorrowPartners(setting_.fabric, [&](HostId host) {
    return setting_.fleet.IsConnected(host);
  });
}

std::string HostSelection::HoldOn(HostId host) const {
  const v1::HostMark* hold =
      setting_.reservations == nullptr ? nullptr : setting_.reservations->HoldOf(host);
  if (hold == nullptr) return "";
  return hold->reason().empty() ? "held" : absl::StrCat("held, ", hold->reason());
}

void HostSelection::Skip(const std::function<std::string(HostId)>& reason) {
  scope_.Drop(setting_.fabric, [&](HostId host) {
    std::string why = reason(host);
    return !why.empty() && skipped_.insert_or_assign(host, std::move(why)).second;
  });
}

void HostSelection::SkipHeld() {
  Skip([&](HostId host) { return HoldOn(host); });
}

bool HostSelection::IsFreePartner(HostId host) const {
  if (!setting_.fleet.IsConnected(host) || !HoldOn(host).empty()) return false;
  return (idle_only_ ? job_detector_.DoubtAbout(host) : job_detector_.JobOn(host)).empty();
}

absl::Status HostSelection::KeepToBudget(absl::Duration time, v1::Profile& profile) {
  constexpr double kPlannedShare = 0.75;  // The rest is for retests.
  const Fabric& fabric = setting_.fabric;
  ASSIGN_OR_RETURN(const LatestResults results, LatestResults::Load(fabric, setting_.store));
  std::vector<int64_t> by_host(fabric.hosts().size(), INT64_MAX);
  for (PortId port = 0; port < std::ssize(fabric.ports()); ++port) {
    int64_t& oldest = by_host[fabric.port(port).host];
    oldest = std::min(oldest, results.TestedAt(port));
  }
  std::vector<bool> left_out(by_host.size());
  for (const HostId host :
       FitBudget(fabric, scope_, by_host, kPlannedShare * absl::ToDoubleSeconds(time), profile))
    left_out[host] = true;
  Skip([&](HostId host) { return left_out[host] ? "beyond the time budget" : ""; });
  return absl::OkStatus();
}

absl::Status HostSelection::Choose(absl::Duration time, v1::Profile& profile) {
  const auto is_free = [&](HostId host) { return IsFreePartner(host); };
  if (!idle_only_) {
    scope_.BorrowPartners(setting_.fabric, is_free);
    return absl::OkStatus();
  }
  for (HostId host = 0; host < std::ssize(setting_.fabric.hosts()); ++host) TakeNewJob(host);
  SkipHeld();
  Skip([&](HostId host) { return job_detector_.DoubtAbout(host); });
  if (time != absl::InfiniteDuration() && !scope_.subject_hosts().empty())
    RETURN_IF_ERROR(KeepToBudget(time, profile));
  scope_.BorrowLeafMates(setting_.fabric, is_free);
  return absl::OkStatus();
}

bool HostSelection::SkippedAJob() const {
  return idle_only_ && std::ranges::any_of(skipped_, [&](const auto& host) {
           return job_detector_.IsKnownBusy(host.first);
         });
}

void HostSelection::Restore(const v1::Resumption& resumption, const v1::RunRecord& record) {
  const auto& skipped = resumption.skipped();
  Skip([&](HostId host) { return skipped.contains(host) ? skipped.at(host) : ""; });
  scope_.BorrowPartners(setting_.fabric, [&](HostId host) {
    return std::ranges::count(record.borrowed_hosts(), static_cast<uint32_t>(host)) > 0;
  });
}

bool HostSelection::GiveUpIfTaken(HostId host) {
  std::string reason = job_detector_.ReasonToLeave(host);
  if (reason.empty()) reason = HoldOn(host);
  if (!reason.empty()) skipped_[host] = absl::StrCat("left during the run; ", reason);
  return !reason.empty();
}

bool HostSelection::HasNewJobOrHold() const {
  for (HostId host = 0; host < std::ssize(setting_.fabric.hosts()); ++host) {
    if (!jobs_.contains(host) && job_detector_.MayHaveJob(host)) return true;
  }
  const std::vector<HostId> hosts = scope_.AllHosts();
  return std::ranges::any_of(hosts, [&](HostId host) { return !HoldOn(host).empty(); });
}

}  // namespace railcheck
