#include "controller/upkeep/drainer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/log.h"
#include "common/timestamp.h"
#include "controller/fabric/part_names.h"
#include "controller/upkeep/ledger.h"

namespace railcheck {

namespace {

constexpr char kDrainedState[] = "drained";
// A link that is down for a moment, or good for a moment, must not move a node in and out.
constexpr absl::Duration kSteadyFor = absl::Minutes(1);
constexpr absl::Duration kRetryPause = absl::Minutes(1);

// A run's before the watch's, or null.
const v1::OpenFinding* OwnFault(const Fabric& fabric, HostId host, const v1::HostHealth& health) {
  const v1::OpenFinding* found = nullptr;
  for (const v1::OpenFinding& open : health.findings()) {
    if (IsConfirmed(open) && HostOf(fabric, *FindWholePart(fabric, open.part())) == host &&
        (found == nullptr || found->source() == kFromWatch))
      found = &open;
  }
  return found;
}

bool IsSound(const v1::HostHealth& health) {
  return health.status() != "critical" &&
         std::none_of(
             health.findings().begin(), health.findings().end(),
             [](const v1::OpenFinding& open) { return open.finding().severity() == "fail"; });
}

}  // namespace

absl::Status Drainer::Load() { return setting_.store.LoadState(kDrainedState, drained_); }

absl::Time Drainer::Advance(const Standing& standing) {
  const Fabric& fabric = setting_.fabric;
  const v1::Upkeep& upkeep = fabric.spec().upkeep();
  if (upkeep.drain_command().empty() || running_) return absl::InfiniteFuture();
  const absl::Time now = setting_.clock.Now();
  absl::Time next = absl::InfiniteFuture();
  std::map<HostId, std::string> blocked;
  const uint32_t drained =
      std::count_if(standing.hosts.begin(), standing.hosts.end(),
                    [](const v1::HostHealth& health) { return health.drained(); });
  for (HostId host = 0; host < std::ssize(standing.hosts); ++host) {
    const v1::HostHealth& health = standing.hosts[host];
    const v1::OpenFinding* fault = OwnFault(fabric, host, health);
    if (health.held() || fabric.IsExcluded(host) ||
        (health.drained() ? !IsSound(health) : fault == nullptr)) {
      due_since_.erase(host);
      failures_.erase(host);
      continue;
    }
    absl::Time due = due_since_.emplace(host, now).first->second;
    if (health.drained() || fault->source() == kFromWatch) due += kSteadyFor;
    if (const auto failure = failures_.find(host); failure != failures_.end()) {
      blocked[host] = failure->second.cause;
      due = failure->second.retry;
    }
    if (now < due) {
      next = std::min(next, due);
    } else if (!health.drained() && drained >= upkeep.drain_limit()) {
      blocked[host] = absl::StrCat("not drained: drain_limit is ", upkeep.drain_limit());
    } else if (!running_ && !changed_) {
      Run(host, !health.drained(),
          health.drained() ? "" : absl::StrCat(fault->finding().kind(), " on ", fault->part()));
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
  commands_.Start(std::move(arguments), [=, this](const absl::StatusOr<std::string>& output) {
    running_ = false;
    changed_ = true;
    if (output.ok()) return Record(host, drains, reason);
    const std::string cause = absl::StrCat(drains ? "drain_command" : "resume_command",
                                           " failed: ", output.status().message());
    if (failures_[host].cause != cause) LogError(absl::StrCat(name, ": ", cause));
    failures_[host] = {cause, setting_.clock.Now() + kRetryPause};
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
  due_since_.erase(host);
  failures_.erase(host);
  changed_ = true;
  if (const absl::Status stored = setting_.store.SaveState(kDrainedState, drained_); !stored.ok())
    LogError(
        absl::StrCat("a restart would forget what happened to ", name, ": ", stored.message()));
}

}  // namespace railcheck
