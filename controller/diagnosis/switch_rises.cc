#include "controller/diagnosis/switch_rises.h"

#include <algorithm>

namespace railcheck {

SwitchRises::SwitchRises(const v1::SwitchPort* before, const v1::SwitchPort* after) {
  if (before == nullptr || after == nullptr) return;
  using Counters = v1::SwitchPort::Counters;
  const Counters& first = before->counters();
  const Counters& last = after->counters();
  if (last.in_unicast() < first.in_unicast() || last.out_unicast() < first.out_unicast()) return;
  const auto rise = [&](bool (Counters::*has)() const, uint64_t (Counters::*value)() const) {
    const bool is_known = (first.*has)() && (last.*has)() && (last.*value)() >= (first.*value)();
    return is_known ? std::optional<double>((last.*value)() - (first.*value)()) : std::nullopt;
  };
  in_packets = rise(&Counters::has_in_unicast, &Counters::in_unicast);
  out_packets = rise(&Counters::has_out_unicast, &Counters::out_unicast);
  in_octets = rise(&Counters::has_in_octets, &Counters::in_octets);
  out_octets = rise(&Counters::has_out_octets, &Counters::out_octets);
  discards = rise(&Counters::has_out_discards, &Counters::out_discards);
  fcs_errors = rise(&Counters::has_fcs_errors, &Counters::fcs_errors);
  uncorrected_blocks = rise(&Counters::has_uncorrected_blocks, &Counters::uncorrected_blocks);
  link_changes = rise(&Counters::has_link_changes, &Counters::link_changes);
  pause_sent = rise(&Counters::has_pause_sent, &Counters::pause_sent);
  pause_received = rise(&Counters::has_pause_received, &Counters::pause_received);
  if (before->queues().empty()) return;
  const auto gain = [](uint64_t from, uint64_t to) {
    return static_cast<double>(to - std::min(from, to));
  };
  for (const v1::SwitchPort::Queue& queue : after->queues()) {
    const auto found = std::ranges::find_if(
        before->queues(),
        [&](const v1::SwitchPort::Queue& other) { return other.name() == queue.name(); });
    const v1::SwitchPort::Queue& earlier =
        found == before->queues().end() ? v1::SwitchPort::Queue::default_instance() : *found;
    queues.push_back({queue.name(), gain(earlier.ecn_marked(), queue.ecn_marked()),
                      gain(earlier.dropped(), queue.dropped()),
                      gain(earlier.watchdog_events(), queue.watchdog_events())});
    if (queue.has_ecn_marked()) marks = marks.value_or(0) + queues.back().marks;
  }
}

}  // namespace railcheck
