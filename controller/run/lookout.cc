#include "controller/run/lookout.h"

#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace railcheck {

namespace {

constexpr absl::Duration kTrafficWindow = absl::Milliseconds(300);
constexpr absl::Duration kLookPatience = absl::Seconds(3);
constexpr absl::Duration kListingPatience = absl::Seconds(15);
constexpr absl::Duration kListingInterval = absl::Seconds(2);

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

v1::Guard Lookout::GuardOrder() const {
  v1::Guard guard;
  *guard.mutable_ignored_processes() = setting_.fabric.spec().upkeep().ignored_processes();
  return guard;
}

void Lookout::Begin(Outbox& outbox) {
  began_ = asked_ = setting_.clock.Now();
  for (HostId host = 0; host < std::ssize(signs_); ++host) {
    if (!setting_.fleet.IsConnected(host)) continue;
    v1::Look& look = *outbox.To(host).mutable_look();
    AddRails(
        setting_.fabric, host, [](PortId) { return true; }, *look.mutable_rails());
    *look.mutable_guard() = GuardOrder();
    look.set_window_us(absl::ToInt64Microseconds(kTrafficWindow));
    awaited_.Add(host);
  }
}

std::optional<absl::Time> Lookout::Waiting() {
  const absl::Time now = setting_.clock.Now();
  Bookings* const bookings = setting_.bookings;
  const bool listed =
      bookings == nullptr || bookings->HasAnswerSince(began_) || now >= began_ + kListingPatience;
  if (!listed) bookings->Ask();
  if (!awaited_.empty() && now < began_ + kLookPatience) return began_ + kLookPatience;
  return listed ? std::nullopt : std::optional(began_ + kListingPatience);
}

absl::Time Lookout::KeepAsking() {
  if (setting_.bookings == nullptr || setting_.fabric.spec().upkeep().busy_command().empty())
    return absl::InfiniteFuture();
  if (setting_.clock.Now() >= asked_ + kListingInterval) {
    asked_ = setting_.clock.Now();
    setting_.bookings->Ask();
  }
  return asked_ + kListingInterval;
}

void Lookout::Take(HostId host, const v1::Activity& activity) {
  if (activity.answers_look()) awaited_.Remove(host);
  Signs& signs = signs_[host];
  signs.answered = true;
  for (const v1::Activity::Rail& rail : activity.rails()) {
    if (!rail.processes().empty()) {
      // Without its pid, so that the hosts of one job are listed together.
      const std::string& process = rail.processes(0);
      signs.job =
          absl::StrCat(Printable(process.substr(0, process.rfind(" (pid"))), " holds queue pairs");
    } else if (rail.bps() > setting_.fabric.spec().upkeep().busy_bps() && signs.job.empty()) {
      signs.job = "there is RDMA traffic";
    }
    if (!rail.has_bps() && !rail.processes_unknown().empty())
      signs.blindness = Printable(rail.processes_unknown());
  }
}

std::string Lookout::JobOn(HostId host) const {
  if (!signs_[host].job.empty()) return absl::StrCat("busy, ", signs_[host].job);
  const Bookings* const bookings = setting_.bookings;
  return bookings != nullptr && bookings->IsListed(host) ? "busy, by busy_command" : "";
}

std::string Lookout::DoubtAbout(HostId host) const {
  const Bookings* const bookings = setting_.bookings;
  if (bookings != nullptr && !bookings->HasAnswerSince(began_))
    return "busy_command did not end in time";
  if (bookings != nullptr && !bookings->failure().empty())
    return absl::StrCat("busy_command failed: ", bookings->failure());
  if (std::string job = JobOn(host); !job.empty()) return job;
  if (!signs_[host].answered) {
    return setting_.fleet.IsConnected(host)
               ? "the agent did not say whether the host is idle; it may be too old"
               : "no agent was connected";
  }
  if (signs_[host].blindness.empty() || !setting_.fabric.spec().upkeep().busy_command().empty())
    return "";
  return absl::StrCat("the agent can see neither traffic nor queue pairs (", signs_[host].blindness,
                      "); add a busy_command");
}

}  // namespace railcheck
