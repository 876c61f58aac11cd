#include "controller/ops/drainer.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/timestamp.h"
#include "controller/ops/open_findings.h"

namespace railcheck {

namespace {

constexpr char kDrainedState[] = "drained";
constexpr char kUnsureState[] = "maybe_drained";
// A link that is down for a moment, or good for a moment, must not move a node in and out.
constexpr absl::Duration kSteadyFor = absl::Minutes(1);
constexpr absl::Duration kRetryPause = absl::Minutes(1);

bool IsSound(const v1::HostHealth& health) {
  return health.status() != "critical" &&
         std::ranges::none_of(health.findings(), [](const v1::OpenFinding& open) {
           return open.finding().severity() == "fail";
         });
}

// Of equals, first those whose own fault it is: they are still bad when a switch has been mended.
std::vector<HostId> WorstHostsFirst(const FabricHealth& fabric_health) {
  std::vector<HostId> hosts(fabric_health.hosts.size());
  std::iota(hosts.begin(), hosts.end(), 0);
  std::ranges::stable_sort(hosts, std::greater<>(), [&](HostId host) {
    return std::pair(fabric_health.causes[host].harm, fabric_health.causes[host].is_own);
  });
  return hosts;
}

}  // namespace

absl::Status Drainer::Load() {
  v1::HostMarks unsure;
  RETURN_IF_ERROR(setting_.store.LoadState(kUnsureState, unsure));
  for (const v1::HostMark& mark : unsure.hosts()) {
    if (const HostId host = setting_.fabric.FindHost(mark.host()); host != kNone)
      unsure_.insert(host);
  }
  return setting_.store.LoadState(kDrainedState, drained_);
}

absl::Time Drainer::Advance(const FabricHealth& fabric_health) {
  const Fabric& fabric = setting_.fabric;
  const v1::Upkeep& upkeep = fabric.spec().upkeep();
  if (upkeep.drain_command().empty() || running_) return absl::InfiniteFuture();
  const absl::Time now = setting_.clock.Now();
  absl::Time next = absl::InfiniteFuture();
  std::map<HostId, std::string> blocked;
  const auto is_ours = [&](HostId host) {
    return fabric_health.hosts[host].drained() || unsure_.contains(host);
  };
  uint32_t drained = 0;
  for (HostId host = 0; host < std::ssize(fabric_health.hosts); ++host)
    drained += is_ours(host) ? 1 : 0;
  for (const HostId host : WorstHostsFirst(fabric_health)) {
    const v1::HostHealth& health = fabric_health.hosts[host];
    const int cause = fabric_health.causes[host].finding;
    // Without an agent, nothing says that the fault is still there.
    const v1::OpenFinding* fault =
        cause != kNone && setting_.fleet.IsConnected(host) ? &health.findings(cause) : nullptr;
    const bool drains = fault != nullptr && (!health.drained() || unsure_.contains(host));
    if (health.held() || fabric.IsExcluded(host) ||
        !(drains || (is_ours(host) && IsSound(health)))) {
      tasks_.erase(host);
      continue;
    }
    const absl::Time due = drains && fault->source() != kFromWatch ? now : now + kSteadyFor;
    Task& task = tasks_.try_emplace(host, Task{drains, due}).first->second;
    if (task.drains != drains) task = {drains, due};
    if (task.failure.empty()) {
      task.due = std::min(task.due, due);  // A run may confirm what the watch found.
    } else {
      blocked[host] = task.failure;
    }
    if (now < task.due) {
      next = std::min(next, task.due);
      // A host that is better off must not take its place meanwhile.
      if (drains && !is_ours(host) && task.failure.empty()) ++drained;
    } else if (!is_ours(host) && drained >= upkeep.drain_limit()) {
      blocked[host] = absl::StrCat("not drained: drain_limit is ", upkeep.drain_limit());
    } else if (!running_ && !changed_) {
      Run(host, drains, drains ? absl::StrCat(fault->finding().kind(), " on ", fault->part()) : "");
    }
  }
  changed_ |= std::exchange(blocked_, blocked) != blocked;
  return next;
}

void Drainer::Run(HostId host, bool drains, const std::string& reason) {
  const v1::Upkeep& upkeep = setting_.fabric.spec().upkeep();
  const std::string& name = setting_.fabric.host(host).name;
  std::vector<std::string> arguments;
  for (const std::string& word : drains ? upkeep.drain_command() : upkeep.resume_command())
    arguments.push_back(absl::StrReplaceAll(word, {{"{host}", name}, {"{reason}", reason}}));
  if (arguments.empty()) return Record(host, drains, reason);  // The operators resume by hand.
  running_ = true;
  const bool was_unsure = unsure_.contains(host);
  SetUnsure(host, true);  // The controller may stop before the command does.
  commands_.Start(std::move(arguments), [=, this](const absl::StatusOr<std::string>& output) {
    running_ = false;
    changed_ = true;
    if (output.ok()) return Record(host, drains, reason);
    const std::string cause = absl::StrCat(drains ? "drain_command" : "resume_command",
                                           " failed: ", output.status().message());
    if (tasks_[host].failure != cause) LogError(absl::StrCat(name, ": ", cause));
    tasks_[host] = {drains, setting_.clock.Now() + kRetryPause, cause};
    SetUnsure(host, was_unsure || WasKilled(output.status()));
  });
}

void Drainer::Record(HostId host, bool drains, const std::string& reason) {
  const std::string& name = setting_.fabric.host(host).name;
  LogInfo(drains ? absl::StrCat("drained ", name, " for ", reason)
                 : absl::StrCat(name, " is sound again, and no longer drained by railcheck"));
  auto& marks = *drained_.mutable_hosts();
  marks.erase(std::remove_if(marks.begin(), marks.end(),
                             [&](const v1::HostMark& mark) { return mark.host() == name; }),
              marks.end());
  if (drains) {
    v1::HostMark& mark = *marks.Add();
    mark.set_host(name);
    mark.set_reason(reason);
    mark.set_since(Timestamp(setting_.clock.TimeOfDay()));
  }
  tasks_.erase(host);
  changed_ = true;
  Save(kDrainedState, drained_, host);
  SetUnsure(host, false);
}

void Drainer::SetUnsure(HostId host, bool unsure) {
  if (unsure ? !unsure_.insert(host).second : unsure_.erase(host) == 0) return;
  v1::HostMarks marks;
  for (const HostId id : unsure_) marks.add_hosts()->set_host(setting_.fabric.host(id).name);
  Save(kUnsureState, marks, host);
}

void Drainer::Save(const char* name, const v1::HostMarks& marks, HostId changed) {
  if (const absl::Status stored = setting_.store.SaveState(name, marks); !stored.ok())
    LogError(absl::StrCat("a restart would forget what happened to ",
                          setting_.fabric.host(changed).name, ": ", stored.message()));
}

}  // namespace railcheck
