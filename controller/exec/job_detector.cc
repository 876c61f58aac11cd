#include "controller/exec/job_detector.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/text.h"

namespace railcheck {

namespace {

constexpr absl::Duration kTrafficWindow = absl::Milliseconds(300);
constexpr absl::Duration kLookPatience = absl::Seconds(3);
constexpr absl::Duration kListingPatience = absl::Seconds(15);
constexpr absl::Duration kAskingInterval = absl::Seconds(2);
constexpr char kListingIsLate[] = "busy_command did not end in time";
constexpr char kListingFailed[] = "busy_command failed: ";

}  // namespace

void AddRails(const Fabric& fabric, HostId host, const std::function<bool(PortId)>& wanted,
              google::protobuf::RepeatedPtrField<v1::Survey::Rail>& rails) {
  for (const PortId id : fabric.host(host).ports) {
    if (!wanted(id)) continue;
    v1::Survey::Rail& rail = *rails.Add();
    rail.set_rail(fabric.port(id).rail);
    rail.set_selector(fabric.port(id).selector);
  }
}

JobDetector::JobDetector(const RunSetting& setting, const v1::RunRequest& request)
    : setting_(setting),
      idle_only_(request.idle_only()),
      include_busy_(request.include_busy()),
      awaited_(setting.fabric.hosts().size()),
      signs_(setting.fabric.hosts().size()) {
  const absl::StatusOr<std::vector<std::string>> own = ExpandHostList(request.own_hosts());
  if (!own.ok()) return;
  for (const std::string& name : *own) {
    if (const HostId host = setting.fabric.MatchHost(name); host != kNone)
      signs_[host].is_own = true;
  }
}

v1::Guard JobDetector::GuardOrder() const {
  v1::Guard guard;
  *guard.mutable_ignored_processes() = setting_.fabric.spec().upkeep().ignored_processes();
  return guard;
}

bool JobDetector::HasCommand() const {
  return setting_.reservations != nullptr &&
         !setting_.fabric.spec().upkeep().busy_command().empty();
}

void JobDetector::Ask(HostId host, Outbox& outbox) {
  if (!setting_.fleet.IsConnected(host)) return;
  v1::Look& look = *outbox.To(host).mutable_look();
  look.Clear();
  AddRails(
      setting_.fabric, host, [](PortId) { return true; }, *look.mutable_rails());
  *look.mutable_guard() = GuardOrder();
  look.set_window_us(absl::ToInt64Microseconds(kTrafficWindow));
  signs_[host].asked = setting_.clock.Now();
  awaited_.Add(host);
}

void JobDetector::Begin(Outbox& outbox) {
  began_ = setting_.clock.Now();
  first_began_ = std::min(first_began_, began_);
  next_look_ = began_ + kAskingInterval;
  for (HostId host = 0; host < std::ssize(signs_); ++host) Ask(host, outbox);
}

std::optional<absl::Time> JobDetector::Waiting(absl::Time limit, Outbox& outbox) {
  const absl::Time now = setting_.clock.Now();
  const absl::Time answers_due = std::min(limit, began_ + kLookPatience);
  const absl::Time listing_due = std::min(limit, began_ + kListingPatience);
  const bool awaits_listing = HasCommand() && lost_listing_.empty() && now < listing_due &&
                              !setting_.reservations->HasAnswerSince(began_);
  if (awaits_listing) setting_.reservations->Ask();
  for (HostId host = 0; now < answers_due && host < std::ssize(signs_); ++host) {
    if (signs_[host].needs_second_look && !awaited_.contains(host)) Ask(host, outbox);
  }
  if (!awaited_.empty() && now < answers_due) return answers_due;
  if (awaits_listing) return listing_due;
  if (!idle_only_ && missed_listing_.empty()) missed_listing_ = DoubtOfListing();
  if (now >= began_ + kLookPatience) {
    for (const HostId host : awaited_.List()) outbox.fleet().NoteSilent(host);
  }
  for (HostId host = 0; host < std::ssize(signs_); ++host) {
    signs_[host].has_traffic |= signs_[host].needs_second_look;  // It was not seen to end.
    signs_[host].silent |=
        awaited_.contains(host) || (setting_.fleet.IsConnected(host) && !signs_[host].answered);
  }
  return std::nullopt;
}

absl::Time JobDetector::KeepListing() {
  if (!HasCommand()) return absl::InfiniteFuture();
  HostReservations& reservations = *setting_.reservations;
  if (!idle_only_) return reservations.AskEvery(kAskingInterval);
  const absl::Time stale = reservations.listed_at() + kListingPatience;
  if (setting_.clock.Now() >= stale && lost_listing_.empty()) {
    lost_listing_ = reservations.failure().empty()
                        ? kListingIsLate
                        : absl::StrCat(kListingFailed, reservations.failure());
  }
  return lost_listing_.empty() ? std::min(stale, reservations.AskEvery(kAskingInterval))
                               : absl::InfiniteFuture();
}

absl::Time JobDetector::KeepAsking(const std::function<bool(HostId)>& unguarded, Outbox& outbox) {
  const absl::Time now = setting_.clock.Now();
  if (now >= next_look_) {
    next_look_ = now + kAskingInterval;
    for (HostId host = 0; host < std::ssize(signs_); ++host) {
      if (awaited_.contains(host)) {
        signs_[host].silent |= now >= signs_[host].asked + kLookPatience;
      } else if (unguarded(host)) {
        Ask(host, outbox);
      }
    }
  }
  return std::min(next_look_, KeepListing());
}

void JobDetector::Lose(HostId host) {
  awaited_.Remove(host);
  signs_[host].lost = true;
}

void JobDetector::Take(HostId host, const v1::Activity& activity) {
  if (activity.answers_look()) awaited_.Remove(host);
  Signs& signs = signs_[host];
  signs.answered = true;
  signs.lost = false;
  bool has_traffic = false;
  for (const v1::Activity::Rail& rail : activity.rails()) {
    if (!rail.processes().empty()) {
      // Without its pid, so that the hosts of one job are listed together.
      const std::string& process = rail.processes(0);
      signs.process =
          absl::StrCat(Printable(process.substr(0, process.rfind(" (pid"))), " holds queue pairs");
    }
    has_traffic |= rail.bps() > setting_.fabric.spec().upkeep().busy_bps();
    if (!rail.has_bps() && !rail.processes_unknown().empty())
      signs.blindness = Printable(rail.processes_unknown());
  }
  if (!activity.answers_look()) return;
  // Traffic that no process accounts for may be the end of a run that was cancelled just now.
  signs.has_traffic |=
      has_traffic && (idle_only_ || signs.needs_second_look || !signs.process.empty());
  signs.needs_second_look = has_traffic && !signs.has_traffic;
}

std::string JobDetector::JobOn(HostId host) const {
  const Signs& signs = signs_[host];
  if (!signs.process.empty()) return absl::StrCat("busy, ", signs.process);
  if (signs.has_traffic) return "busy, there is RDMA traffic";
  const HostReservations* const reservations = setting_.reservations;
  // A listing from before this run may be days old.
  const bool is_listed = reservations != nullptr && reservations->IsListed(host) &&
                         reservations->listed_at() >= first_began_;
  return is_listed && !signs.is_own ? "busy, by busy_command" : "";
}

std::string JobDetector::DoubtOfListing() const {
  if (!HasCommand()) return "";
  if (!setting_.reservations->HasAnswerSince(began_)) return kListingIsLate;
  const std::string& failure = setting_.reservations->failure();
  return failure.empty() ? "" : absl::StrCat(kListingFailed, failure);
}

std::string JobDetector::ReasonToLeave(HostId host) const {
  std::string job = JobOn(host);
  return job.empty() && !signs_[host].blindness.empty() ? lost_listing_ : job;
}

bool JobDetector::MayHaveJob(HostId host) const {
  const Signs& signs = signs_[host];
  if (include_busy_) return signs.has_traffic;
  if (!idle_only_) return !JobOn(host).empty();
  if (signs.silent || !JobOn(host).empty()) return true;
  if (HasCommand() && lost_listing_.empty()) return false;
  if (setting_.fleet.IsConnected(host) && !signs.lost) return !signs.blindness.empty();
  // A host without an agent may still run jobs, unless somebody can say that it does not.
  return !setting_.fabric.IsExcluded(host) &&
         (setting_.reservations == nullptr || setting_.reservations->HoldOf(host) == nullptr);
}

std::string JobDetector::DoubtAbout(HostId host) const {
  if (!idle_only_) {
    if (std::string job = JobOn(host); !job.empty()) return job;
    // The fabric must be testable while the scheduler is down, as far as the agents can see.
    const Signs& signs = signs_[host];
    const bool is_unseen = setting_.fleet.IsConnected(host) && !signs.is_own &&
                           (!signs.answered || !signs.blindness.empty());
    return is_unseen ? DoubtOfListing() : "";
  }
  if (std::string doubt = DoubtOfListing(); !doubt.empty()) return doubt;
  if (std::string job = JobOn(host); !job.empty()) return job;
  if (!signs_[host].answered) {
    return setting_.fleet.IsConnected(host)
               ? "the agent did not say whether the host is idle; it may be too old"
               : "no agent was connected";
  }
  if (signs_[host].blindness.empty() || HasCommand()) return "";
  return absl::StrCat("the agent can see neither traffic nor queue pairs (", signs_[host].blindness,
                      "); add a busy_command");
}

}  // namespace railcheck
