#include "controller/diagnosis/counter_window.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace railcheck {

namespace {

// Packets by which a port's two counters drift apart while it is idle.
constexpr double kRounding = 2;
constexpr double kLeastMarkedShare = 1e-3;  // A burst leaves fewer.
constexpr double kHeavyLoss = 0.01;
constexpr char kNotCounted[] = "its counters could not be read, or were cleared";

double SecondsOf(const QuietPoint& point) {
  return std::max(0.1, point.later->seconds() - point.earlier->seconds());
}

SwitchRises IdleRises(const QuietPoint& point, const SwitchEnd& end) {
  return {point.earlier->Find(end), point.later->Find(end)};
}

bool IsIdle(const Fabric& fabric, const QuietPoint& point, const SwitchRises& idle) {
  constexpr double kPacketBits = 8 * 4096;
  const double most_per_second =
      std::clamp(0.02 * fabric.spec().uplink_bps() / kPacketBits, 50.0, 1000.0);
  return std::max(idle.in_packets.value_or(0), idle.out_packets.value_or(0)) <=
         most_per_second * SecondsOf(point);
}

// What some ports' idle traffic can make of the sum of what they sent minus what they received.
struct Background {
  const char* obstacle = nullptr;
  double noise = 0;
  double per_reading = 0;  // The most packets on one port, as the next is.
  double per_second = 0;
};

Background BackgroundOf(const Fabric& fabric, const std::array<const QuietPoint*, 2>& points,
                        const std::vector<SwitchEnd>& ends, double seconds) {
  const double rounding = kRounding * static_cast<double>(ends.size());
  Background background{.noise = rounding};
  double drift = 0;
  for (const QuietPoint* point : points) {
    double residue = 0;
    for (const SwitchEnd& end : ends) {
      const SwitchRises idle = IdleRises(*point, end);
      if (!idle.has_packets()) return {kNotCounted};
      if (!IsIdle(fabric, *point, idle)) return {kNotQuiet};
      const double in = idle.in_packets.value_or(0);
      const double out = idle.out_packets.value_or(0);
      residue += out - in;
      background.noise += std::max(0.0, std::abs(out - in) - kRounding);
      background.per_reading = std::max({background.per_reading, in, out});
      background.per_second =
          std::max(background.per_second, std::max(in, out) / SecondsOf(*point));
    }
    // Some chips do not count what their own CPU sends.
    drift = std::max(drift, (std::abs(residue) - rounding) / SecondsOf(*point));
  }
  background.noise += 2 * drift * seconds;
  return background;
}

// By definition what a port discards counts as sent, but chips differ, and so may the two ends.
void TakeOffDiscards(const std::array<double, 2>& discards, Balance& balance) {
  if (balance.lost <= balance.noise) return;
  const double both = discards[0] + discards[1];
  if (std::ranges::any_of(std::array{discards[0], discards[1], both}, [&](double counted) {
        return std::abs(balance.lost - counted) <= balance.noise;
      })) {
    balance.lost = 0;
  } else if (balance.lost > both) {
    balance.lost -= both;
  } else {
    balance.obstacle = "its ports' discards hide what else it lost";
  }
}

}  // namespace

bool IsQuiet(const Fabric& fabric, const SwitchReadings& switches, const QuietPoint& point,
             UplinkId uplink) {
  const UplinkEnds& ends = switches.EndsOf(uplink);
  return IsIdle(fabric, point, IdleRises(point, ends.lower)) &&
         IsIdle(fabric, point, IdleRises(point, ends.upper));
}

CounterWindow::CounterWindow(const Fabric& fabric, const SwitchReadings& switches,
                             QuietPoint before, QuietPoint after, bool may_be_stale)
    : fabric_(fabric),
      switches_(switches),
      before_(std::move(before)),
      after_(std::move(after)),
      packets_at_(fabric.switches().size()),
      fcs_errors_at_(fabric.switches().size()) {
  for (SwitchId node = 0; node < std::ssize(fabric.switches()); ++node) {
    for (const SwitchEnd& end : switches.EndsAt(node)) {
      const SwitchRises rises = RisesAt(end);
      packets_at_[node] += rises.in_packets.value_or(0) + rises.out_packets.value_or(0);
      fcs_errors_at_[node] += rises.fcs_errors.value_or(0);
    }
  }
  uplinks_.reserve(fabric.uplinks().size());
  for (UplinkId uplink = 0; uplink < std::ssize(fabric.uplinks()); ++uplink)
    uplinks_.push_back(Count(uplink));
  VoidStaleSwitches(may_be_stale);
}

double CounterWindow::seconds() const {
  return std::max(0.0, after_.later->seconds() - before_.later->seconds());
}

// A switch that cuts through sends a damaged frame on, and the next one drops it.
bool CounterWindow::MayBePassedOn(const SwitchEnd& sender, const SwitchRises& receiver) const {
  const double elsewhere = fcs_errors_at_[sender.node] - RisesAt(sender).fcs_errors.value_or(0);
  return receiver.fcs_errors > 0 && receiver.fcs_errors <= elsewhere &&
         receiver.uncorrected_blocks.value_or(0) == 0;
}

UplinkWindow CounterWindow::Count(UplinkId uplink) const {
  const std::vector<SwitchEnd> ends = {switches_.EndsOf(uplink).lower,
                                       switches_.EndsOf(uplink).upper};
  const std::array<SwitchRises, 2> rises = {RisesAt(ends[0]), RisesAt(ends[1])};
  UplinkWindow window;
  // A leaf's whole load is needed to judge its other uplinks, even where this one cannot be.
  window.ways[0].octets = rises[0].out_octets;
  window.ways[1].octets = rises[0].in_octets;
  const Background background = BackgroundOf(fabric_, {&before_, &after_}, ends, seconds());
  window.noise = background.noise;
  window.obstacle = background.obstacle;
  if (!rises[0].has_packets() || !rises[1].has_packets()) {
    window.obstacle = kNotCounted;
  } else if (packets_at_[ends[0].node] == 0 || packets_at_[ends[1].node] == 0) {
    window.obstacle = "the counters of one of its switches did not move";
  }
  if (window.obstacle != nullptr) return window;
  std::array<double, 2> discards{};
  double passed_on = 0;
  for (const int way : {0, 1}) {
    const SwitchRises& sender = rises[way];
    const SwitchRises& receiver = rises[1 - way];
    const double sent = sender.out_packets.value_or(0);
    window.ways[way] = {.sent = sent,
                        .received = receiver.in_packets.value_or(0),
                        .background = 2 * background.per_second * seconds() + background.noise,
                        .skew = 3 * background.per_reading + 2 * background.noise,
                        .sent_octets = sender.out_octets,
                        .received_octets = receiver.in_octets,
                        .octets = window.ways[way].octets,
                        .marked = sender.marks > kLeastMarkedShare * sent,
                        .paused = sender.pause_received > 0};
    window.lost += sent - window.ways[way].received;
    // A port that discards most of what it has to send is not merely congested.
    if (sender.discards < sent / 2) discards[way] = sender.discards.value_or(0);
    if (MayBePassedOn(ends[way], receiver)) passed_on += receiver.fcs_errors.value_or(0);
  }
  TakeOffDiscards(discards, window);
  if (window.lost > window.noise && window.lost <= window.noise + passed_on)
    window.obstacle = "it was handed frames that another link had damaged";
  return window;
}

// A switch whose counters are behind seems to send less than its neighbours receive, and to receive
// less than they send.
void CounterWindow::VoidStaleSwitches(bool may_be_stale) {
  std::vector<bool> stale(fabric_.switches().size());
  std::vector<int> counted(stale.size());
  std::vector<int> heavy(stale.size());
  for (UplinkId uplink = 0; uplink < std::ssize(uplinks_); ++uplink) {
    if (uplinks_[uplink].obstacle != nullptr) continue;
    const std::array nodes = {switches_.EndsOf(uplink).lower.node,
                              switches_.EndsOf(uplink).upper.node};
    for (const int way : {0, 1}) {
      const UplinkWindow::Way& counts = uplinks_[uplink].ways[way];
      if (counts.received > counts.sent + counts.skew) stale[nodes[way]] = true;
      ++counted[nodes[1 - way]];
      heavy[nodes[1 - way]] +=
          counts.sent - counts.received > counts.skew + kHeavyLoss * counts.sent ? 1 : 0;
    }
  }
  for (size_t node = 0; may_be_stale && node < stale.size(); ++node) {
    if (2 * heavy[node] > counted[node]) stale[node] = true;
  }
  for (UplinkId uplink = 0; uplink < std::ssize(uplinks_); ++uplink) {
    const UplinkEnds& ends = switches_.EndsOf(uplink);
    if (uplinks_[uplink].obstacle != nullptr ||
        (!stale[ends.lower.node] && !stale[ends.upper.node]))
      continue;
    uplinks_[uplink].obstacle =
        "its switches' counters disagree as if they lagged; raise `counter_lag`, and check the "
        "cabling file";
    seems_stale_ = true;
  }
}

Balance CounterWindow::Inside(SwitchId node) const {
  const std::vector<SwitchEnd>& ends = switches_.EndsAt(node);
  const Background background = BackgroundOf(fabric_, {&before_, &after_}, ends, seconds());
  // Its CPU may take a packet a second from each port, and send none back.
  Balance balance{.obstacle = background.obstacle,
                  .noise = background.noise + seconds() * static_cast<double>(ends.size())};
  for (const SwitchEnd& end : ends) {
    const SwitchRises rises = RisesAt(end);
    if (!rises.has_packets()) return {kNotCounted};
    balance.lost +=
        rises.in_packets.value_or(0) - rises.out_packets.value_or(0) - rises.discards.value_or(0);
  }
  if (balance.lost <= balance.noise) return balance;
  // It may have sent them on by a port that the cabling file lacks.
  std::set<const v1::SwitchPort*> cabled;
  for (const SwitchEnd& end : ends) cabled.insert(after_.later->Find(end));
  for (const v1::SwitchPort& port : after_.later->FactsOf(node)->ports()) {
    if (cabled.contains(&port)) continue;
    const SwitchRises rises = RisesAt({node, port.name()});
    balance.noise += std::max(0.0, rises.out_packets.value_or(0) - rises.in_packets.value_or(0));
  }
  return balance;
}

}  // namespace railcheck
