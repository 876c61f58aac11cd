#include "controller/monitor/switch_watch.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "controller/diagnosis/switch_readings.h"
#include "controller/monitor/port_reading.h"

namespace railcheck {

namespace {

void AddIfKnown(bool is_known, double value, std::optional<double>& sum) {
  if (is_known) sum = sum.value_or(0) + value;
}

void AddCounts(const v1::SwitchPort& port, SwitchView::Counts& counts) {
  AddIfKnown(port.counters().has_fcs_errors(), port.counters().fcs_errors(), counts.errors);
  AddIfKnown(port.counters().has_pause_sent(), port.counters().pause_sent(), counts.pauses);
}

void AddToSwitch(const v1::SwitchPort& port, SwitchView::Node& node) {
  AddCounts(port, node);
  AddIfKnown(port.has_up(), port.up() ? 0 : 1, node.ports_down);
  AddIfKnown(port.counters().has_out_discards(), port.counters().out_discards(), node.discards);
  for (const v1::SwitchPort::Queue& queue : port.queues()) {
    AddIfKnown(queue.has_ecn_marked(), queue.ecn_marked(), node.marks);
    AddIfKnown(queue.has_watchdog_events(), queue.watchdog_events(), node.watchdog_events);
  }
  if (port.module().has_temperature_c())
    node.hottest_optic_c =
        std::max(node.hottest_optic_c, std::optional(port.module().temperature_c()));
}

void AddToUplink(const v1::SwitchPort& port, SwitchView::Link& link) {
  AddCounts(port, link);
  if (port.has_up()) link.up = link.up.value_or(true) && port.up();
  for (const v1::Module::Lane& lane : port.module().lanes()) {
    if (lane.has_rx_dbm()) KeepWeakestLit(lane.rx_dbm(), link.receive_watts);
  }
}

}  // namespace

SwitchWatch::SwitchWatch(const RunSetting& setting) : setting_(setting) {
  for (const Switch& node : setting.fabric.switches()) {
    if (AccessOf(setting.fabric.spec(), node.name) != nullptr) order_.switches.push_back(node.name);
  }
}

absl::Time SwitchWatch::Advance(bool paused) {
  if (order_.switches.empty() || (paused && !call_)) return absl::InfiniteFuture();
  if (setting_.clock.Now() < due_) return due_;
  if (!call_) call_.emplace(setting_.switches, setting_.clock, order_);
  if (const std::optional<absl::Time> until = call_->Advance()) return *until;
  Take(call_->Take());
  call_.reset();
  // Half as often as the hosts, since a switch's CPU is weak.
  return due_ = setting_.clock.Now() +
                2 * absl::Microseconds(setting_.fabric.spec().upkeep().watch().reading_us());
}

void SwitchWatch::Take(v1::SwitchReading reading) {
  const Fabric& fabric = setting_.fabric;
  const SwitchReadings switches(fabric, std::move(reading));
  SwitchView view{std::vector<SwitchView::Node>(fabric.switches().size()),
                  std::vector<SwitchView::Link>(fabric.uplinks().size())};
  for (const v1::SwitchFacts& facts : switches.first().reading().switches()) {
    const SwitchId id = fabric.FindSwitch(facts.name());
    if (id == kNone) continue;
    SwitchView::Node& node = view.switches[id];
    node.readable = facts.problem().empty();
    node.version = facts.version();
    if (!facts.problem().empty() && (view_.switches.empty() || view_.switches[id].readable == true))
      LogWarning(absl::StrCat("switch ", facts.name(), " could not be read: ", facts.problem()));
    for (const SwitchEnd& end : switches.EndsAt(id)) {
      if (const v1::SwitchPort* port = switches.first().Find(end)) AddToSwitch(*port, node);
    }
  }
  for (UplinkId id = 0; id < std::ssize(fabric.uplinks()); ++id) {
    const Uplink& uplink = fabric.uplinks()[id];
    SwitchView::Link& link = view.uplinks[id];
    for (const SwitchEnd& end :
         {SwitchEnd{uplink.lower, uplink.lower_port}, SwitchEnd{uplink.upper, uplink.upper_port}}) {
      if (const v1::SwitchPort* port = switches.first().Find(end)) AddToUplink(*port, link);
    }
    // A sum that lacks one end would look like a counter that was reset.
    if (view.switches[uplink.lower].readable == false ||
        view.switches[uplink.upper].readable == false)
      link.errors = link.pauses = std::nullopt;
  }
  view_ = std::move(view);
}

}  // namespace railcheck
