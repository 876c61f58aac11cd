#include "controller/stages/counter_test.h"

#include <algorithm>

#include "controller/paths/round_builder.h"

namespace railcheck {

namespace {

// Losing one in a million, a link loses 24 of these.
constexpr double kPacketsOfARound = 24e6;
constexpr double kLongestCountedRound = 10;  // Seconds, as the next is.
constexpr double kShortestCountedRound = 0.5;
constexpr int kWindowsWithoutASign = 3;
constexpr int kMostWindows = 12;
constexpr int kSingleWindowsWithoutASign = 10;  // A flow meets a given link in one of three.
constexpr int kMostWindowsOfBothKinds = 48;
constexpr int kMostReadings = 4;  // Of one quiet point.
constexpr int kMostLagFactor = 4;

double PacketsPerSecond(const Fabric& fabric, const v1::ProbeSettings& probe) {
  return fabric.spec().uplink_bps() / 8 / std::min(probe.mtu(), probe.message_size());
}

double ShortSeconds(const v1::ProbeSettings& probe) {
  return std::max(kShortestCountedRound, probe.duration_us() / 1e6);
}

double LongSeconds(const Fabric& fabric, const v1::ProbeSettings& probe) {
  return std::max(
      ShortSeconds(probe),
      std::min(kLongestCountedRound, kPacketsOfARound / PacketsPerSecond(fabric, probe)));
}

}  // namespace

double CountingSeconds(const Fabric& fabric, const v1::Stage& stage,
                       const std::vector<UplinkId>& uplinks, int rounds) {
  constexpr int kReadingsOfAWindow = 4;
  if (fabric.spec().switch_access().empty()) return 0;
  std::map<SwitchId, const v1::SwitchAccess*> accesses;
  const auto access_of = [&](SwitchId node) {
    if (!accesses.contains(node)) accesses[node] = AccessOf(fabric.spec(), fabric.node(node).name);
    return accesses[node];
  };
  absl::Duration lag;
  for (const UplinkId id : uplinks) {
    const v1::SwitchAccess* lower = access_of(fabric.uplinks()[id].lower);
    const v1::SwitchAccess* upper = access_of(fabric.uplinks()[id].upper);
    if (lower != nullptr && upper != nullptr)
      lag = std::max({lag, CounterLag(*lower), CounterLag(*upper)});
  }
  if (lag == absl::ZeroDuration()) return 0;
  return kReadingsOfAWindow * absl::ToDoubleSeconds(lag) +
         rounds * LongSeconds(fabric, stage.probe());
}

CounterTest::CounterTest(Context context, std::set<UplinkId> unpinned)
    : context_(std::move(context)),
      unpinned_(std::move(unpinned)),
      stage_(context_.stage),
      long_seconds_(LongSeconds(context_.fabric, stage_.probe())),
      losses_(context_.fabric, context_.faults,
              long_seconds_ * PacketsPerSecond(context_.fabric, stage_.probe()) / 2),
      rates_(context_.fabric, context_.switches, context_.faults, stage_.limits().bandwidth()),
      scope_(context_.scope) {
  stage_.clear_probes();
  stage_.add_probes(v1::PROBE_WRITE_BW);
  for (const UplinkId uplink : UplinksInScope(context_.fabric, context_.scope)) {
    if (!context_.switches.CanCount(uplink)) {
      left_out_[uplink] = "the packets of both its ends cannot be read";
    } else if (!context_.faults.IsConvicted(context_.fabric.Upward(uplink))) {
      due_.insert(uplink);
    }
  }
}

const char* CounterTest::WhyUnproved(UplinkId uplink) const {
  if (const auto found = left_out_.find(uplink); found != left_out_.end()) return found->second;
  if (const char* why = losses_.WhyUnproved(uplink)) return why;
  return !unpinned_.contains(uplink) || rates_.IsProved(uplink)
             ? nullptr
             : "it was never seen to carry its rate";
}

bool CounterTest::IsInDoubt(UplinkId uplink) const {
  if (context_.faults.IsConvicted(context_.fabric.Upward(uplink)) || WhyUnproved(uplink) == nullptr)
    return false;
  if (single_flows_)
    return !rates_.IsProved(uplink) && windows_ < kMostWindowsOfBothKinds &&
           windows_since_a_sign_ < kSingleWindowsWithoutASign;
  return windows_ < (losses_.IsSuspect(uplink) || rates_.IsSuspect(uplink) || lag_factor_ > 1
                         ? kMostWindows
                         : kWindowsWithoutASign);
}

// Queues tell where a slow link is, and are many, so they are read only once there is a doubt.
Step CounterTest::Read() const {
  SwitchOrder order = context_.switches.Order();
  order.after *= lag_factor_;
  order.queues = windows_ > 0 && readings_ > 0 && !unpinned_.empty();
  return {.reads_switches = std::move(order)};
}

void CounterTest::NoteSwitches(v1::SwitchReading reading) {
  after_.earlier = std::exchange(
      after_.later, std::make_shared<const SwitchIndex>(context_.fabric, std::move(reading)));
  ++readings_;
}

bool CounterTest::IsSettled() const {
  if (readings_ < 2) return false;
  return readings_ >= kMostReadings || std::ranges::all_of(due_, [&](UplinkId uplink) {
           return IsQuiet(context_.fabric, context_.switches, after_, uplink);
         });
}

void CounterTest::EndWindow() {
  const Fabric& fabric = context_.fabric;
  // One end is enough to tell that a link is down.
  ConvictByState(fabric, context_.switches, *after_.later, UplinksInScope(fabric, context_.scope),
                 stage_.probe().mtu(), context_.faults);
  std::erase_if(
      due_, [&](UplinkId uplink) { return context_.faults.IsConvicted(fabric.Upward(uplink)); });
  if (!before_) {
    if (context_.nics_count_no_loss) {
      // No later window loads a convicted link, so this one reaches back to the run's start.
      const auto start =
          std::make_shared<const SwitchIndex>(fabric, context_.switches.first().reading());
      losses_.ExplainFaults(
          CounterWindow(fabric, context_.switches, {start, start}, after_, /*may_be_stale=*/false));
    }
    std::erase_if(due_, [&](UplinkId uplink) {
      return !IsQuiet(fabric, context_.switches, after_, uplink) &&
             left_out_.emplace(uplink, kNotQuiet).second;
    });
    return;
  }
  const CounterWindow window(fabric, context_.switches, *before_, after_,
                             /*may_be_stale=*/lag_factor_ < kMostLagFactor);
  if (window.seems_stale()) lag_factor_ = std::min(2 * lag_factor_, kMostLagFactor);
  losses_.Take(window, due_, seconds_ >= long_seconds_);
  std::set<UplinkId> unpinned = due_;
  std::erase_if(unpinned, [&](UplinkId uplink) { return !unpinned_.contains(uplink); });
  const int signs = rates_.signs();
  rates_.Take(window, load_, seconds_, unpinned);
  windows_since_a_sign_ = rates_.signs() > signs ? 0 : windows_since_a_sign_ + 1;
  for (const auto& [key, leaf] : load_.leaves()) ++meetings_[std::minmax(key.first, leaf.partner)];
  ++windows_;
  std::erase_if(due_, [&](UplinkId uplink) { return !IsInDoubt(uplink); });
  if (due_.empty() && !single_flows_) TurnToSingleFlows();
}

void CounterTest::TurnToSingleFlows() {
  const Fabric& fabric = context_.fabric;
  single_flows_ = true;
  windows_since_a_sign_ = 0;
  for (const UplinkId uplink : unpinned_) {
    const SwitchId lower = fabric.uplinks()[uplink].lower;
    if (fabric.node(lower).tier == 0 && !fabric.RoutesAdaptively(lower) &&
        !left_out_.contains(uplink) && IsInDoubt(uplink))
      due_.insert(uplink);
  }
}

void CounterTest::BeginWindow() {
  before_ = after_;
  readings_ = 0;
  load_ = {};
  const bool needs_packets = !single_flows_ && std::ranges::any_of(due_, [&](UplinkId uplink) {
    return losses_.WhyUnproved(uplink) != nullptr;
  });
  seconds_ = needs_packets ? long_seconds_ : ShortSeconds(stage_.probe());
  if (std::ranges::any_of(due_, [&](UplinkId uplink) { return rates_.IsSuspect(uplink); }))
    seconds_ = std::max(seconds_, kSettledLoadMicros / 1e6);
  // Load is planned from the leaves, so a link of a higher tier needs the links below it.
  std::set<SwitchId> lowers;
  for (const UplinkId uplink : due_) lowers.insert(context_.fabric.uplinks()[uplink].lower);
  std::set<UplinkId> to_load = due_;
  for (const UplinkId uplink : UplinksInScope(context_.fabric, context_.scope)) {
    if (lowers.contains(context_.fabric.uplinks()[uplink].upper)) to_load.insert(uplink);
  }
  scope_.SetFocus({.uplinks = std::move(to_load)});
  planner_.emplace(context_.fabric, scope_, context_.paths, stage_, context_.sound,
                   Mix(context_.seed, windows_), UplinkPlanner::Partner::kSame, windows_);
  planner_->PreferNewPartners(meetings_);
}

Step CounterTest::NextLoad() {
  Step step = planner_->Next();
  if (!step.round) return step;
  step.round->workload.emplace().set_duration_us(seconds_ * 1e6);
  step.round->least_duration_us = 0;  // Only a suspect needs a settled rate.
  // Pacing would keep a flow's other queue pairs from filling the links that hashing gave few.
  for (Flow& flow : step.round->flows) flow.paced &= !step.round->ConnectionOf(flow).spread;
  if (!single_flows_) return step;
  for (Flow& flow : step.round->flows) {
    Connection& connection = step.round->connections[flow.connection];
    if (!std::exchange(connection.spread, false)) continue;
    connection.queue_pairs = 1;
    flow.offered_bps = RouteRate(context_.fabric, connection);
  }
  return step;
}

// An uneven hash holds some flows back in a group whose every link carries its rate.
void CounterTest::ClearProvedGroups() {
  std::set<Part> groups;
  for (const UplinkId uplink : unpinned_)
    groups.insert(Part::UplinkGroup(context_.fabric.uplinks()[uplink].lower));
  std::erase_if(groups, [&](const Part& group) {
    return std::ranges::any_of(context_.fabric.node(group.index).links_out, [&](LinkId link) {
      const UplinkId uplink = context_.fabric.PartOf(link).index;
      return Fabric::LeadsUp(link) && (!rates_.IsProved(uplink) || WhyUnproved(uplink) != nullptr);
    });
  });
  if (!groups.empty()) context_.faults.Withdraw(groups, Symptom::kSlow);
}

Step CounterTest::Next() {
  while (!due_.empty() && !context_.switches.Order().switches.empty()) {
    if (planner_) {
      if (Step step = NextLoad(); !step.finished()) return step;
      planner_.reset();
      if (load_.empty()) break;
    }
    if (!IsSettled()) return Read();
    EndWindow();
    BeginWindow();
  }
  ClearProvedGroups();
  due_.clear();
  planner_.reset();
  before_.reset();
  after_ = {};
  return {};
}

}  // namespace railcheck
