#include "controller/exec/host_reservations.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/host_list.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/timestamp.h"

namespace railcheck {

namespace {

constexpr char kHeldState[] = "held";
constexpr size_t kLongestReason = 200;
constexpr absl::Duration kLongestHold = absl::Hours(24 * 3650);

// squeue leaves out hidden partitions, and under PrivateData=jobs the jobs of other users. The
// states of the nodes show both.
std::vector<std::string> NodeStatesCommand(const std::string& folder) {
  return {folder + "sinfo", "--all", "--noheader", "--states=allocated,mixed", "--format=%N"};
}

// The fabric file's, unless that is the squeue line that the documents once gave.
std::vector<std::string> BusyCommandOf(const v1::Upkeep& upkeep) {
  std::vector<std::string> words(upkeep.busy_command().begin(), upkeep.busy_command().end());
  if (words.empty()) return words;
  const std::string folder = words[0].substr(0, words[0].rfind('/') + 1);
  const std::vector<std::string> outdated = {
      folder + "squeue", "--noheader", "--states=running,configuring,suspended", "--format=%N"};
  if (words == outdated) return NodeStatesCommand(folder);
  return words;
}

void WarnOfHiddenJobs(const v1::Upkeep& upkeep) {
  if (upkeep.busy_command().empty()) return;
  const std::string& path = upkeep.busy_command(0);
  const std::string program = path.substr(path.rfind('/') + 1);
  const bool shows_all = std::ranges::any_of(upkeep.busy_command(), [](const std::string& word) {
    return word == "--all" || word == "-a";
  });
  if (program != "squeue" && (program != "sinfo" || shows_all)) return;
  LogWarning(absl::StrCat(
      "busy_command: this ", program,
      " line misses jobs that Slurm hides, so a busy host can look idle; ",
      BusyCommandOf(upkeep)[0] == path ? "replace it with: " : "the controller runs in its place: ",
      absl::StrJoin(NodeStatesCommand(""), " ")));
}

std::string HeldName(const v1::HostMark& mark) { return absl::StrCat("host:", mark.host()); }
std::string HeldName(const v1::PartHold& mark) { return mark.part(); }

template <typename Mark>
absl::Time EndOfHold(const Mark& mark) {
  return mark.has_until() ? TimeOf(mark.until()) : absl::InfiniteFuture();
}

// Those that `keep` admits. It takes a mark of either kind.
template <typename Keep>
v1::HostMarks KeptHolds(const v1::HostMarks& held, const Keep& keep) {
  v1::HostMarks kept;
  for (const v1::HostMark& mark : held.hosts()) {
    if (keep(mark)) *kept.add_hosts() = mark;
  }
  for (const v1::PartHold& mark : held.parts()) {
    if (keep(mark)) *kept.add_parts() = mark;
  }
  return kept;
}

}  // namespace

absl::Status HostReservations::Load() {
  WarnOfHiddenJobs(fabric_.spec().upkeep());
  RETURN_IF_ERROR(store_.LoadState(kHeldState, held_));
  Index();
  Expire();
  return absl::OkStatus();
}

void HostReservations::Index() {
  holds_.assign(holds_.size(), nullptr);
  for (std::vector<const v1::PartHold*>& holds : port_holds_) holds.clear();
  held_parts_.clear();
  below_holds_.clear();
  next_expiry_ = absl::InfiniteFuture();
  for (const v1::HostMark& mark : held_.hosts()) {
    next_expiry_ = std::min(next_expiry_, EndOfHold(mark));
    const HostId host = fabric_.FindHost(mark.host());
    if (host == kNone) continue;
    holds_[host] = &mark;
    held_parts_.insert(Part::Host(host));
    for (const PortId port : fabric_.host(host).ports) held_parts_.insert(Part::Port(port));
  }
  for (const v1::PartHold& hold : held_.parts()) {
    next_expiry_ = std::min(next_expiry_, EndOfHold(hold));
    IndexPart(hold);
  }
}

void HostReservations::IndexPart(const v1::PartHold& hold) {
  const std::optional<Part> part = FindPart(fabric_, hold.part());
  if (!part) return;
  held_parts_.insert(*part);
  Cables cables = CablesOf(fabric_, {*part});
  for (const Part& cable : cables.Parts()) held_parts_.insert(cable);
  if (part->kind == Part::Kind::kSwitch) {
    for (const PortId port : PortsAt(fabric_, part->index)) cables.ports.insert(port);
  }
  for (const PortId port : cables.ports) port_holds_[port].push_back(&hold);
  for (const UplinkId uplink : cables.uplinks) {
    const SwitchId lower = fabric_.uplinks()[uplink].lower;
    if (Part::Switch(lower) != *part) below_holds_[hold.part()].insert(fabric_.node(lower).name);
  }
}

const v1::PartHold* HostReservations::HoldOnPort(PortId port,
                                                 const std::set<std::string>& lifted) const {
  for (const v1::PartHold* hold : port_holds_[port]) {
    if (!lifted.contains(hold->part())) return hold;
  }
  return nullptr;
}

std::set<std::string> HostReservations::SwitchesBelowHolds(
    const std::set<std::string>& lifted) const {
  std::set<std::string> all;
  for (const auto& [part, nodes] : below_holds_) {
    if (!lifted.contains(part)) all.insert(nodes.begin(), nodes.end());
  }
  return all;
}

bool HostReservations::IsHeld(const Part& part) const {
  const bool is_group = part.kind == Part::Kind::kUplinkGroup;
  return held_parts_.contains(Part{is_group ? Part::Kind::kSwitch : part.kind, part.index});
}

absl::Status HostReservations::Replace(v1::HostMarks held) {
  RETURN_IF_ERROR(store_.SaveState(kHeldState, held));
  held_ = std::move(held);
  Index();
  return absl::OkStatus();
}

absl::Status HostReservations::Hold(const v1::HoldRequest& request) {
  if (request.reason().size() > kLongestReason)
    return absl::InvalidArgumentError(
        absl::StrCat("--reason: keep it within ", kLongestReason, " bytes"));
  if (request.has_seconds() && (!std::isfinite(request.seconds()) || request.seconds() < 1 ||
                                absl::Seconds(request.seconds()) > kLongestHold))
    return absl::InvalidArgumentError(
        "--for: give from a second to ten years, or leave it out to hold until `release`");
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandPartList(fabric_, request.hosts()));
  const absl::Time now = clock_.TimeOfDay();
  std::set<std::string> added(names.begin(), names.end());
  // A second hold keeps the first one's start, and its reason unless it has its own.
  const auto renew = [&](auto& mark) {
    if (added.erase(HeldName(mark)) == 0) return;
    if (mark.since().empty()) mark.set_since(Timestamp(now));
    if (!request.reason().empty()) mark.set_reason(Printable(request.reason()));
    mark.clear_until();
    if (request.has_seconds()) mark.set_until(Timestamp(now + absl::Seconds(request.seconds())));
  };
  v1::HostMarks held = held_;
  for (v1::HostMark& mark : *held.mutable_hosts()) renew(mark);
  for (v1::PartHold& mark : *held.mutable_parts()) renew(mark);
  for (const std::string& name : names) {
    if (!added.contains(name)) continue;
    const std::optional<Part> part = FindPart(fabric_, name);
    if (!part) return NoSuchPart(fabric_, name);
    if (part->kind == Part::Kind::kHost) {
      v1::HostMark& mark = *held.add_hosts();
      mark.set_host(fabric_.host(part->index).name);
      renew(mark);
    } else {
      v1::PartHold& mark = *held.add_parts();
      mark.set_part(name);
      renew(mark);
    }
  }
  return Replace(std::move(held));
}

// A hold outlives its part's place in the fabric file, and can still be released.
absl::Status HostReservations::Release(const std::string& parts) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandPartList(fabric_, parts));
  std::set<std::string> not_held(names.begin(), names.end());
  v1::HostMarks held =
      KeptHolds(held_, [&](const auto& mark) { return not_held.erase(HeldName(mark)) == 0; });
  for (const std::string& name : not_held) {
    if (!FindPart(fabric_, name)) return NoSuchPart(fabric_, name);
  }
  return Replace(std::move(held));
}

bool HostReservations::Expire() {
  const absl::Time now = clock_.TimeOfDay();
  if (now < next_expiry_) return false;
  held_ = KeptHolds(held_, [&](const auto& mark) { return now < EndOfHold(mark); });
  Index();
  store_.SaveState(kHeldState, held_).IgnoreError();  // The next controller would drop them too.
  return true;
}

void HostReservations::Ask() {
  if (fabric_.spec().upkeep().busy_command().empty() || std::exchange(asking_, true)) return;
  asked_ = clock_.Now();
  commands_.Start(BusyCommandOf(fabric_.spec().upkeep()),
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
