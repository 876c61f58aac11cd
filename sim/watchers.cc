#include "sim/watchers.h"

#include <string>

#include "absl/strings/numbers.h"
#include "sim/port_facts.h"

namespace railcheck::sim {

namespace {

constexpr uint32_t kSmallPacket = 100;
constexpr uint32_t kFullPacket = 4096 + 60;
constexpr double kWakeSeconds = 20e-6;  // Of a sleeping agent, at each end.
constexpr double kHopSeconds = 0.6e-6;

}  // namespace

void Watchers::Receive(HostId id, uint64_t epoch, const v1::WatchOrder& order, absl::Time now) {
  Host& host = hosts_[id];
  if (host.epoch != epoch) {
    Disconnect(id);
    host.epoch = epoch;
    reports_.emplace(now + absl::Microseconds(order.report_us()) * chance_.Between(0, 1), id);
  }
  host.order = order;
  host.order.clear_beats();
  std::map<uint32_t, End> ends;
  for (const v1::WatchOrder::Beat& beat : order.beats()) {
    End& end = ends[beat.id()] = host.ends[beat.id()];
    end.port = network_.fabric().FindPort(id, static_cast<int>(beat.rail()));
    end.label = beat.flow_label();
    end.initiator = beat.initiator();
    end.said.set_id(beat.id());
    end.said.set_endpoint(std::to_string(end.port));
    end.said.set_connected(!beat.peer().empty() && absl::SimpleAtoi(beat.peer(), &end.peer));
    const absl::Time first = now + absl::Microseconds(order.beat_us()) * chance_.Between(0, 1);
    end.due =
        beat.running() && beat.initiator() ? std::min(end.due, first) : absl::InfiniteFuture();
  }
  host.ends = std::move(ends);
}

void Watchers::Disconnect(HostId host) {
  hosts_[host] = {};
  std::erase_if(reports_, [&](const auto& report) { return report.second == host; });
}

Watchers::End* Watchers::FarEnd(const End& end) {
  std::map<uint32_t, End>& ends = hosts_[network_.fabric().port(end.peer).host].ends;
  const auto found = ends.find(end.said.id());
  return found == ends.end() || !found->second.said.connected() ? nullptr : &found->second;
}

// Sends one packet. Gives the time that it took, if it arrived.
std::optional<double> Watchers::Carry(End& from, End* to) {
  const uint64_t number = from.said.sent();
  from.said.set_sent(number + 1);
  ++packets_;
  const uint32_t queue_pair = 1 + from.said.id();
  const Course course = network_.PacketCourse(
      from.port, from.peer,
      network_.IsAdaptive(network_.fabric().port(from.port).leaf) ? chance_.Below(1 << 20)
                                                                  : from.label,
      queue_pair);
  if (to == nullptr || course.empty()) return std::nullopt;
  double seconds = kWakeSeconds;
  for (const Crossing& crossing : course) {
    const Wire& wire = network_.wire(crossing.wire);
    if (chance_.Happens(wire.LossOf(number % 2 == 1 ? kFullPacket : kSmallPacket)))
      return std::nullopt;
    seconds += kHopSeconds + wire.delay_seconds;
  }
  v1::WatchReport::Beat& said = to->said;
  said.set_lost(said.lost() + number - said.heard_up_to());
  said.set_lost_full(said.lost_full() + number / 2 - said.heard_up_to() / 2);
  said.set_heard_up_to(number + 1);
  return seconds;
}

void Watchers::SendDue(Host& host, absl::Time now) {
  for (auto& [id, end] : host.ends) {
    for (; end.due <= now; end.due += absl::Microseconds(host.order.beat_us())) {
      End* const far = FarEnd(end);
      const std::optional<double> there = Carry(end, far);
      const std::optional<double> back = there ? Carry(*far, &end) : std::nullopt;
      if (there && back) end.said.set_round_trip_ns((*there + *back) * 1e9);
    }
  }
}

std::vector<Watchers::Due> Watchers::TakeReports(absl::Time now) {
  std::vector<Due> all;
  while (NextEvent() <= now) {
    const HostId id = reports_.extract(reports_.begin()).mapped();
    Host& host = hosts_[id];
    reports_.emplace(now + absl::Microseconds(host.order.report_us()), id);
    SendDue(host, now);
    Due& due = all.emplace_back(Due{id, host.epoch});
    for (auto& [beat, end] : host.ends) {
      *due.report.add_beats() = end.said;
      end.said.clear_round_trip_ns();
    }
    for (const v1::Survey::Rail& wanted : host.order.rails()) {
      v1::WatchReport::Rail& rail = *due.report.add_rails();
      rail.set_rail(wanted.rail());
      const PortId port = network_.fabric().FindPort(id, static_cast<int>(wanted.rail()));
      if (network_.LiveMembers(port).empty())
        *rail.mutable_problem() = SurveyPort(network_, port).problem();
    }
    if (now < host.reading_due) continue;
    host.reading_due = now + absl::Microseconds(host.order.reading_us());
    *due.reading.emplace().mutable_rails() = host.order.rails();
  }
  return all;
}

}  // namespace railcheck::sim
