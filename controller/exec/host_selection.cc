#include "controller/exec/host_selection.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "controller/stages/partners.h"
#include "controller/stages/rotation.h"
#include "controller/store/latest_results.h"

namespace railcheck {

namespace {

std::string HeldFor(const std::string& reason) {
  return reason.empty() ? "held" : absl::StrCat("held, ", reason);
}

}  // namespace

int HostSelection::AbsentHosts() const {
  const std::vector<HostId>& hosts = scope_.subject_hosts();
  return std::ranges::count_if(hosts,
                               [&](HostId host) { return !setting_.fleet.IsConnected(host); });
}

bool HostSelection::HasAllAgents(const v1::Profile& profile) {
  if (AbsentHosts() > 0) return false;
  if (scope_.has_parts()) {
    const Fabric& fabric = setting_.fabric;
    const auto has_agent = [&](PortId port) {
      return setting_.fleet.IsConnected(fabric.port(port).host);
    };
    return ChoosePartners(fabric, scope_, profile, SharedLeaves(fabric), has_agent).lacking.empty();
  }
  return idle_only_ || scope_.BorrowPartners(setting_.fabric, [&](HostId host) {
    return setting_.fleet.IsConnected(host);
  });
}

std::set<std::string> HostSelection::SwitchesBelowHolds() const {
  if (holds() == nullptr) return {};
  return holds()->SwitchesBelowHolds(scope_.parts());
}

std::string HostSelection::HoldOn(HostId host) const {
  const v1::HostMark* hold = holds() == nullptr ? nullptr : holds()->HoldOf(host);
  if (hold == nullptr) return "";
  const auto is_named = [&](const Part& part) {
    return scope_.parts().contains(PartName(setting_.fabric, part));
  };
  const bool is_lifted = is_named(Part::Host(host)) ||
                         std::ranges::any_of(setting_.fabric.host(host).ports,
                                             [&](PortId id) { return is_named(Part::Port(id)); });
  return is_lifted ? "" : HeldFor(hold->reason());
}

std::string HostSelection::HoldWithin(HostId host) const {
  if (holds() == nullptr || holds()->held().parts().empty()) return HoldOn(host);
  for (const PortId port : setting_.fabric.host(host).ports) {
    const v1::PartHold* hold = holds()->HoldOnPort(port, scope_.parts());
    if (hold != nullptr && scope_.Includes(port))
      return absl::StrCat(hold->part(), " is ", HeldFor(hold->reason()));
  }
  return HoldOn(host);
}

void HostSelection::Skip(const std::function<std::string(HostId)>& reason) {
  scope_.Drop(setting_.fabric, [&](HostId host) {
    std::string why = reason(host);
    return !why.empty() && skipped_.insert_or_assign(host, std::move(why)).second;
  });
}

void HostSelection::SkipHeld() {
  if (holds() == nullptr) return;
  Skip([&](HostId host) { return HoldOn(host); });
  for (PortId port = 0; port < std::ssize(setting_.fabric.ports()); ++port) {
    const v1::PartHold* hold = holds()->HoldOnPort(port, scope_.parts());
    if (hold == nullptr) continue;
    held_ports_.insert(port);
    if (scope_.IsSubject(port)) held_parts_[hold->part()] = HeldFor(hold->reason());
  }
  Skip([&](HostId host) {
    const bool has_more = std::ranges::any_of(setting_.fabric.host(host).ports, [&](PortId port) {
      return scope_.IsSubject(port) && !held_ports_.contains(port);
    });
    return has_more ? "" : HoldWithin(host);
  });
  scope_.LeaveOut(setting_.fabric, held_ports_);
}

bool HostSelection::IsIdle(HostId host) const {
  return setting_.fleet.IsConnected(host) &&
         (setting_.reservations == nullptr || setting_.reservations->HoldOf(host) == nullptr) &&
         job_detector_.DoubtAbout(host).empty();
}

bool HostSelection::IsFreePartner(HostId host) const {
  const bool has_port = std::ranges::any_of(setting_.fabric.host(host).ports, [&](PortId port) {
    return !held_ports_.contains(port) &&
           std::ranges::binary_search(scope_.rails(), setting_.fabric.port(port).rail);
  });
  return has_port && IsIdle(host);
}

void HostSelection::BorrowForParts(const v1::Profile& profile) {
  const Fabric& fabric = setting_.fabric;
  SharedLeaves avoided = AvoidedIn(fabric);
  for (const HostId host : jobs_) {
    if (include_busy_) avoided.AddJob(host);  // As long as it can do without.
  }
  Partners partners = ChoosePartners(fabric, scope_, profile, avoided, [&](PortId port) {
    return !held_ports_.contains(port) && IsIdle(fabric.port(port).host);
  });
  if (include_busy_ && !partners.lacking.empty()) {
    partners = ChoosePartners(fabric, scope_, profile, SharedLeaves(fabric), [&](PortId port) {
      return setting_.fleet.IsConnected(fabric.port(port).host);
    });
  }
  scope_.BorrowPorts(fabric, partners.ports);
  lacking_partners_ = std::move(partners.lacking);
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
  for (HostId host = 0; host < std::ssize(setting_.fabric.hosts()); ++host) {
    TakeNewJob(host);
    if (!idle_only_ && !include_busy_ && !job_detector_.DoubtAbout(host).empty())
      jobs_.insert(host);
  }
  TakeNewHeldUplinks();
  SkipHeld();
  if (!include_busy_) Skip([&](HostId host) { return job_detector_.DoubtAbout(host); });
  if (scope_.has_parts()) {
    BorrowForParts(profile);
    return absl::OkStatus();
  }
  if (!idle_only_) {
    if (is_probe_ && scope_.subject_hosts().size() < 2)
      Skip([](HostId) { return "the probe's other end was skipped"; });
    scope_.BorrowPartners(setting_.fabric, is_free);
    if (include_busy_ && scope_.borrowed_hosts().empty())
      scope_.BorrowPartners(setting_.fabric,
                            [&](HostId host) { return setting_.fleet.IsConnected(host); });
    return absl::OkStatus();
  }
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

SharedLeaves HostSelection::AvoidedIn(const Fabric& fabric) const {
  SharedLeaves avoided(fabric);
  for (const HostId host : jobs_) {
    if (!shares_uplinks_) avoided.AddJob(host);
  }
  for (const std::string& node : below_holds_) avoided.AddHeldUplinkOf(node);
  return avoided;
}

bool HostSelection::IsSplitBy(const Fabric& islands) const {
  std::map<int, int> island_of_plane;
  for (const PortId port : scope_.AllPorts()) {
    const int island = islands.port(port).plane;  // Negative, if it is one.
    if (island < 0 &&
        island_of_plane.emplace(setting_.fabric.port(port).plane, island).first->second != island)
      return true;
  }
  return false;
}

void HostSelection::SkipProbeIfSplit(const Fabric& islands) {
  if (is_probe_ && IsSplitBy(islands))
    Skip([](HostId) { return "the uplinks between them are held, or a job may be using them"; });
}

std::set<PortId> HostSelection::SkippedPorts() const {
  std::set<PortId> ports;
  for (const PortId port : asked_.AllPorts()) {
    if (asked_.IsSubject(port) && !scope_.IsSubject(port)) ports.insert(port);
  }
  return ports;
}

void HostSelection::Save(v1::Resumption& resumption) const {
  resumption.clear_skipped();
  resumption.clear_left();
  for (const auto& [host, reason] : skipped_)
    (*(left_.contains(host) ? resumption.mutable_left() : resumption.mutable_skipped()))[host] =
        reason;
  resumption.mutable_jobs()->Assign(jobs_.begin(), jobs_.end());
  resumption.mutable_held_ports()->Assign(held_ports_.begin(), held_ports_.end());
  for (const auto& [part, reason] : held_parts_) (*resumption.mutable_held_parts())[part] = reason;
  resumption.mutable_below_holds()->Assign(below_holds_.begin(), below_holds_.end());
  resumption.mutable_lacking_partners()->Assign(lacking_partners_.begin(), lacking_partners_.end());
}

void HostSelection::Restore(const v1::Resumption& resumption, const v1::RunRecord& record) {
  const auto& skipped = resumption.skipped();
  Skip([&](HostId host) { return skipped.contains(host) ? skipped.at(host) : ""; });
  held_ports_.insert(resumption.held_ports().begin(), resumption.held_ports().end());
  scope_.LeaveOut(setting_.fabric, held_ports_);
  if (scope_.has_parts()) {
    scope_.BorrowPorts(setting_.fabric, std::set<PortId>(record.borrowed_ports().begin(),
                                                         record.borrowed_ports().end()));
  } else {
    scope_.BorrowPartners(setting_.fabric, [&](HostId host) {
      return std::ranges::count(record.borrowed_hosts(), static_cast<uint32_t>(host)) > 0;
    });
  }
  lacking_partners_.insert(resumption.lacking_partners().begin(),
                           resumption.lacking_partners().end());
  for (const auto& entry : resumption.left()) {
    left_.insert(static_cast<HostId>(entry.first));
    skipped_[static_cast<HostId>(entry.first)] = entry.second;
  }
  jobs_.insert(resumption.jobs().begin(), resumption.jobs().end());
  for (const auto& entry : resumption.held_parts()) held_parts_[entry.first] = entry.second;
  below_holds_.insert(resumption.below_holds().begin(), resumption.below_holds().end());
}

bool HostSelection::GiveUpIfTaken(HostId host) {
  if (include_busy_) return false;
  std::string reason = job_detector_.ReasonToLeave(host);
  if (reason.empty()) reason = HoldWithin(host);
  if (reason.empty()) return false;
  skipped_[host] = absl::StrCat("left during the run; ", reason);
  left_.insert(host);
  return true;
}

bool HostSelection::TakeNewHeldUplinks() {
  const size_t before = below_holds_.size();
  below_holds_.merge(SwitchesBelowHolds());
  return below_holds_.size() > before;
}

bool HostSelection::HasNewJobOrHold() const {
  if (include_busy_) return false;
  for (HostId host = 0; host < std::ssize(setting_.fabric.hosts()); ++host) {
    if (!jobs_.contains(host) && job_detector_.MayHaveJob(host)) return true;
  }
  if (!std::ranges::includes(below_holds_, SwitchesBelowHolds())) return true;
  const std::vector<HostId> hosts = scope_.AllHosts();
  return std::ranges::any_of(hosts, [&](HostId host) { return !HoldWithin(host).empty(); });
}

}  // namespace railcheck
