#include "controller/server/status_snapshot.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "common/host_list.h"
#include "common/text.h"
#include "common/timestamp.h"
#include "common/version.h"
#include "controller/stages/profiles.h"

namespace railcheck {

namespace {

constexpr int kMostRefusedNames = 100;
constexpr size_t kEndedRunsKept = 4;

void SetStateUnlessExcluded(v1::ControllerStatus::Agent& agent, const char* state) {
  if (agent.state() != "excluded") agent.set_state(state);
}

}  // namespace

StatusSnapshot::StatusSnapshot(const Fabric& fabric) : history_(fabric) {
  status_.set_version(std::string{Version()});
  status_.set_fabric(fabric.spec().name());
  if (fabric.hosts().empty()) return;
  for (const std::string& name : ProfileNames(fabric.spec())) status_.add_profiles(name);
  for (const v1::HostSpec& host : fabric.spec().hosts()) {
    v1::ControllerStatus::Agent& agent = *status_.add_agents();
    agent.set_host(host.name());
    agent.set_state(host.excluded() ? "excluded" : "absent");
  }
}

HostId StatusSnapshot::Enrol(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  if (const auto known = enrolled_.find(name); known != enrolled_.end()) return known->second;
  if (status_.agents_size() >= kMaxHosts) return kNone;
  v1::ControllerStatus::Agent& agent = *status_.add_agents();
  agent.set_host(name);
  agent.set_state("absent");
  return enrolled_[name] = status_.agents_size() - 1;
}

void StatusSnapshot::PostAgent(HostId host, const v1::Hello& hello, const std::string& address,
                               std::optional<absl::Time> certificate_expires) {
  const absl::MutexLock lock(&mutex_);
  v1::ControllerStatus::Agent& agent = *status_.mutable_agents(host);
  SetStateUnlessExcluded(agent, "connected");
  agent.set_version(Printable(hello.version()));
  agent.set_address(address);
  agent.set_ports(hello.ports_size());
  if (certificate_expires) agent.set_certificate_expires(Timestamp(*certificate_expires));
  auto& refusals = *status_.mutable_refusals();
  refusals.erase(
      std::remove_if(refusals.begin(), refusals.end(),
                     [&](const v1::HostMark& mark) { return mark.host() == hello.host(); }),
      refusals.end());
}

void StatusSnapshot::RemoveAgent(HostId host) {
  const absl::MutexLock lock(&mutex_);
  v1::ControllerStatus::Agent& agent = *status_.mutable_agents(host);
  SetStateUnlessExcluded(agent, "absent");
  agent.clear_version();
  agent.clear_address();
  agent.clear_ports();
  agent.clear_certificate_expires();
}

void StatusSnapshot::PostSilence(HostId host, bool silent) {
  const absl::MutexLock lock(&mutex_);
  SetStateUnlessExcluded(*status_.mutable_agents(host), silent ? "unresponsive" : "connected");
}

void StatusSnapshot::PostCertificates(absl::Time expires, absl::Time authority_expires) {
  const absl::MutexLock lock(&mutex_);
  status_.set_certificate_expires(Timestamp(expires));
  status_.set_authority_expires(Timestamp(authority_expires));
}

bool StatusSnapshot::PostRefused(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  const auto& names = status_.refused_agents();
  if (names.size() >= kMostRefusedNames || std::ranges::find(names, name) != names.end())
    return false;
  status_.add_refused_agents(name);
  return true;
}

bool StatusSnapshot::PostRefusal(const std::string& name, const absl::Status& why) {
  const absl::MutexLock lock(&mutex_);
  auto& refusals = *status_.mutable_refusals();
  auto found =
      std::ranges::find_if(refusals, [&](const v1::HostMark& mark) { return mark.host() == name; });
  const bool is_new = found == refusals.end();
  if (is_new && refusals.size() >= kMostRefusedNames) return false;
  v1::HostMark& mark = is_new ? *refusals.Add() : *found;
  mark.set_host(name);
  mark.set_reason(std::string(why.message()));
  return is_new;
}

void StatusSnapshot::PostRuns(std::vector<v1::RunProgress> runs) {
  const absl::MutexLock lock(&mutex_);
  status_.clear_runs();
  for (v1::RunProgress& run : runs) *status_.add_runs() = std::move(run);
  ++edition_;
}

void StatusSnapshot::PostEnd(v1::RunProgress last) {
  const absl::MutexLock lock(&mutex_);
  ended_.push_back(std::move(last));
  if (ended_.size() > kEndedRunsKept) ended_.pop_front();
  ++edition_;
}

void StatusSnapshot::PostDiscovery(const std::string& activity) {
  const absl::MutexLock lock(&mutex_);
  status_.set_discovery(activity);
}

void StatusSnapshot::PostUpkeep(v1::ControllerStatus upkeep) {
  const absl::MutexLock lock(&mutex_);
  upkeep_ = std::move(upkeep);
}

void StatusSnapshot::PostHealth(std::shared_ptr<const FabricHealth> fabric_health) {
  const absl::MutexLock lock(&mutex_);
  health_ = std::move(fabric_health);
}

void StatusSnapshot::PostWatch(std::shared_ptr<const WatchView> view) {
  if (view != nullptr) history_.Add(*view, fabric_health(), absl::Now());
  const absl::MutexLock lock(&mutex_);
  watch_ = std::move(view);
  counter_periods_ = history_.periods();
}

std::shared_ptr<const FabricHealth> StatusSnapshot::fabric_health() const {
  const absl::MutexLock lock(&mutex_);
  return health_;
}

std::shared_ptr<const WatchView> StatusSnapshot::watch() const {
  const absl::MutexLock lock(&mutex_);
  return watch_;
}

CounterPeriods StatusSnapshot::counter_periods() const {
  const absl::MutexLock lock(&mutex_);
  return counter_periods_;
}

v1::ControllerStatus StatusSnapshot::Status() const {
  const absl::MutexLock lock(&mutex_);
  v1::ControllerStatus status = status_;
  status.MergeFrom(upkeep_);
  return status;
}

std::optional<v1::RunProgress> StatusSnapshot::AwaitProgress(const std::string& run, uint64_t& seen,
                                                             absl::Duration timeout) const {
  const absl::MutexLock lock(&mutex_);
  const auto changed = [&] { return edition_ != seen; };
  mutex_.AwaitWithTimeout(absl::Condition(&changed), timeout);
  seen = edition_;
  for (const v1::RunProgress& last : ended_) {
    if (last.run() == run) return last;
  }
  for (const v1::RunProgress& progress : status_.runs()) {
    if (progress.run() == run) return progress;
  }
  return std::nullopt;
}

}  // namespace railcheck
