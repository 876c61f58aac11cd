#include "controller/exec/host_reservations.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/timestamp.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr char kHeldState[] = "held";
constexpr size_t kLongestReason = 200;

}  // namespace

absl::Status HostReservations::Load() {
  RETURN_IF_ERROR(store_.LoadState(kHeldState, held_));
  Index();
  return absl::OkStatus();
}

void HostReservations::Index() {
  holds_.assign(holds_.size(), nullptr);
  for (const v1::HostMark& mark : held_.hosts()) {
    if (const HostId host = fabric_.FindHost(mark.host()); host != kNone) holds_[host] = &mark;
  }
}

// A hold outlives its host's place in the fabric file, and can still be released.
absl::StatusOr<std::vector<std::string>> HostReservations::NamesIn(const std::string& hosts,
                                                                   bool must_exist) const {
  ASSIGN_OR_RETURN(std::vector<std::string> names, ExpandHostList(hosts));
  if (names.empty()) return absl::InvalidArgumentError("name some hosts, as gpu[017-020]");
  for (std::string& name : names) {
    const auto is_it = [&](const v1::HostMark& mark) { return mark.host() == name; };
    if (const HostId host = fabric_.MatchHost(name); host != kNone) {
      name = fabric_.host(host).name;
    } else if (must_exist || std::ranges::none_of(held_.hosts(), is_it)) {
      return NoSuchHost(fabric_, name);
    }
  }
  return names;
}

absl::Status HostReservations::Replace(v1::HostMarks held) {
  RETURN_IF_ERROR(store_.SaveState(kHeldState, held));
  held_ = std::move(held);
  Index();
  return absl::OkStatus();
}

absl::Status HostReservations::Hold(const std::string& hosts, const std::string& reason) {
  if (reason.size() > kLongestReason)
    return absl::InvalidArgumentError(
        absl::StrCat("--reason: keep it within ", kLongestReason, " bytes"));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(hosts, /*must_exist=*/true));
  std::set<std::string> added(names.begin(), names.end());
  v1::HostMarks held = held_;
  for (v1::HostMark& mark : *held.mutable_hosts()) {
    if (added.erase(mark.host()) > 0 && !reason.empty()) mark.set_reason(Printable(reason));
  }
  for (const std::string& name : added) {
    v1::HostMark& mark = *held.add_hosts();
    mark.set_host(name);
    mark.set_reason(Printable(reason));
    mark.set_since(Timestamp(clock_.TimeOfDay()));
  }
  return Replace(std::move(held));
}

absl::Status HostReservations::Release(const std::string& hosts) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(hosts, /*must_exist=*/false));
  const std::set<std::string> released(names.begin(), names.end());
  v1::HostMarks held;
  for (const v1::HostMark& mark : held_.hosts()) {
    if (!released.contains(mark.host())) *held.add_hosts() = mark;
  }
  return Replace(std::move(held));
}

void HostReservations::Ask() {
  const auto& command = fabric_.spec().upkeep().busy_command();
  if (command.empty() || std::exchange(asking_, true)) return;
  asked_ = clock_.Now();
  commands_.Start({command.begin(), command.end()},
                  [this](const absl::StatusOr<std::string>& output) {
                    asking_ = false;
                    answer_began_ = asked_;
                    const std::string failure{TakeListing(output).message()};
                    if (std::exchange(failure_, failure) != failure && !failure.empty())
                      LogWarning(absl::StrCat("busy_command: ", failure));
                  });
}

absl::Time HostReservations::AskEvery(absl::Duration interval) {
  if (clock_.Now() >= asked_ + interval) Ask();
  return asking_ ? absl::InfiniteFuture() : asked_ + interval;
}

// A scheduler also knows hosts that the fabric file does not.
absl::Status HostReservations::TakeListing(const absl::StatusOr<std::string>& output) {
  RETURN_IF_ERROR(output.status());
  std::vector<bool> listed(listed_.size());
  const std::vector<absl::string_view> lists = SplitOutsideBrackets(*output, " \t\r\n");
  if (lists.size() > kMaxHosts)
    return absl::OutOfRangeError("it printed too much; have it print each host once");
  for (const absl::string_view list : lists) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(list));
    for (const std::string& name : names) {
      if (const HostId host = fabric_.MatchHost(name); host != kNone) listed[host] = true;
    }
  }
  listed_ = std::move(listed);
  listed_at_ = clock_.Now();
  return absl::OkStatus();
}

bool HostReservations::HasAnswerSince(absl::Time time) const {
  return fabric_.spec().upkeep().busy_command().empty() || answer_began_ >= time;
}

}  // namespace railcheck
