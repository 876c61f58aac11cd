#include "controller/monitor/watch.h"

#include <algorithm>

#include "common/text.h"
#include "controller/checks/inventory.h"
#include "controller/exec/job_detector.h"
#include "controller/exec/orders.h"
#include "controller/results/stored_run.h"
#include "controller/stages/patterns.h"
#include "controller/topology/as_built.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr absl::Duration kTick = absl::Seconds(1);
constexpr absl::Duration kAfterLoad = absl::Seconds(3);  // Until what a run cost has been reported.
constexpr absl::Duration kLongestHiccup = absl::Seconds(10);  // In an agent's reports.

bool IsDown(v1::Outcome outcome) {
  return outcome == v1::OUTCOME_PORT_DOWN || outcome == v1::OUTCOME_NO_DEVICE;
}

// The leaves of the dead probe paths whose paths are unknown, and whose ports do well on others.
std::set<SwitchId> LeavesLosingUntraced(const ProbeEvidence& evidence,
                                        const std::vector<const ProbePath*>& probes) {
  const Fabric& fabric = evidence.fabric;
  std::vector<bool> sends(fabric.ports().size());
  std::vector<bool> hears(fabric.ports().size());
  for (const ProbePath* probe : probes) {
    if (evidence.IsHeard(*probe)) sends[probe->key.src] = hears[probe->key.dst] = true;
  }
  std::set<SwitchId> leaves;
  for (const ProbePath* probe : probes) {
    const FlowKey& key = probe->key;
    if (probe->dead && sends[key.src] && hears[key.dst] &&
        probe->path == fabric.UntracedPath(key.src, key.dst))
      leaves.insert({fabric.port(key.src).leaf, fabric.port(key.dst).leaf});
  }
  return leaves;
}

// A link that is down hears no neighbour, and still leads where it did. Returns whether one is new.
bool CarryNeighbours(const v1::PortFacts& before, v1::PortFacts& facts) {
  bool is_news = false;
  for (int i = 0; i < std::min(before.wires_size(), facts.wires_size()); ++i) {
    const v1::Neighbour& known = before.wires(i).neighbour();
    v1::WireFacts& wire = *facts.mutable_wires(i);
    if (!wire.has_neighbour() && before.wires(i).has_neighbour()) *wire.mutable_neighbour() = known;
    const v1::Neighbour& heard = wire.neighbour();
    is_news |= heard.system_name() != known.system_name() ||
               heard.chassis_id() != known.chassis_id() || heard.port_id() != known.port_id();
  }
  return is_news;
}

}  // namespace

Watch::Watch(const RunSetting& setting, const std::vector<v1::ReportFinding>& open_findings)
    : setting_(setting),
      interval_(absl::Seconds(kPairsOfAPort /
                              setting.fabric.spec().upkeep().watch().packets_per_second())),
      read_at_(setting.fabric.hosts().size()),
      fabric_(setting.fabric.spec()),
      ports_(fabric_.ports().size()),
      planner_(fabric_, setting.epoch),
      mesh_(fabric_, planner_),
      refresher_(fabric_, surveys_, planner_, setting.fleet, setting.epoch),
      judge_(fabric_),
      reading_judge_(fabric_),
      held_(fabric_.ports().size()),
      ticked_(setting.clock.Now()) {
  for (const v1::ReportFinding& finding : open_findings) {
    judge_.Restore(finding, time_);
    reading_judge_.Restore(finding);
  }
  for (PortId port = 0; port < std::ssize(held_); ++port) held_[port] = IsHeld(Part::Port(port));
}

SwitchId Watch::PlannedSwitch(SwitchId id) const {
  return id == kNone ? kNone : setting_.fabric.FindSwitch(fabric_.node(id).name);
}

bool Watch::IsHeld(const Part& part) const {
  const HostReservations* const reservations = setting_.reservations;
  if (reservations == nullptr) return false;
  switch (part.kind) {
    case Part::Kind::kPort: {
      const SwitchId leaf = PlannedSwitch(fabric_.port(part.index).leaf);
      return reservations->IsHeld(part) ||
             (leaf != kNone && reservations->IsHeld(Part::Switch(leaf)));
    }
    case Part::Kind::kUplinkGroup:  // Its packets may have taken any of them.
      return std::ranges::any_of(fabric_.node(part.index).links_out, [&](LinkId link) {
        return reservations->IsHeld(fabric_.PartOf(link));
      });
    case Part::Kind::kSwitch:
      return reservations->IsHeld(Part::Switch(PlannedSwitch(part.index)));
    default:
      return reservations->IsHeld(part);
  }
}

void Watch::OnHoldsChanged() {
  for (PortId port = 0; port < std::ssize(held_); ++port) {
    const bool held = IsHeld(Part::Port(port));
    if (held == held_[port]) continue;
    held_[port] = held;
    judge_.ExpectRepair(port);
    if (!held) reading_judge_.ExpectRepair(port);
  }
  replan_ = restate_ = true;
}

void Watch::SendOrder(HostId host) {
  if (fabric_.IsExcluded(host) || !setting_.fleet.IsConnected(host)) return;
  v1::ControllerMessage message;
  message.set_epoch(setting_.epoch);
  v1::WatchOrder& order = *message.mutable_watch();
  AddRails(
      fabric_, host, [](PortId) { return true; }, *order.mutable_rails());
  *order.mutable_settings() =
      BlankPrepare(fabric_, DefaultStage(fabric_.spec(), v1::PATTERN_UPLINKS), /*round=*/0);
  order.set_beat_us(absl::ToInt64Microseconds(interval_));
  order.set_report_us(absl::ToInt64Microseconds(kTick));
  order.set_reading_us(fabric_.spec().upkeep().watch().reading_us());
  mesh_.AddSessions(host, paused_, order);
  setting_.fleet.Send(host, std::move(message));
}

void Watch::OnAttach(HostId host) {
  // Its old paths may have been judged once more after it left.
  for (const PortId port : fabric_.host(host).ports) judge_.ExpectRepair(port);
  SendOrder(host);
}

void Watch::OnDetach(HostId host) {
  refresher_.Lose(host);
  for (const PortId port : fabric_.host(host).ports) {
    ports_[port] = {};
    judge_.ExpectRepair(port);
    reading_judge_.ExpectRepair(port);
  }
  read_at_[host] = absl::UnixEpoch();
  mesh_.Abandon(host);
  replan_ = true;
}

void Watch::TakeRails(HostId host, const v1::WatchReport& report) {
  for (const v1::WatchReport::Rail& rail : report.rails()) {
    const PortId port = fabric_.FindPort(host, static_cast<int>(rail.rail()));
    if (port == kNone) continue;
    const v1::Outcome outcome = rail.has_problem() ? rail.problem().outcome() : v1::OUTCOME_OK;
    if (std::exchange(ports_[port].outcome, outcome) == outcome) continue;
    ports_[port].cause = Printable(rail.problem().detail());
    replan_ = true;
  }
}

void Watch::TakeReading(HostId host, v1::Surveyed reading) {
  const absl::Time now = setting_.clock.Now();
  const absl::Time then = std::exchange(read_at_[host], now);
  v1::Surveyed& last = surveys_[fabric_.host(host).name];
  for (const PortId port : fabric_.host(host).ports) {
    const v1::PortFacts* facts = FactsOfRail(reading, fabric_.port(port).rail);
    const v1::PortFacts* before = FactsOfRail(last, fabric_.port(port).rail);
    rebind_ |= facts != nullptr && (before == nullptr || before->netdev() != facts->netdev());
    PortState& state = ports_[port];
    state.reading = facts == nullptr
                        ? PortReading()
                        : ReadingOf(*facts, then == absl::UnixEpoch() ? nullptr : before,
                                    absl::ToDoubleSeconds(now - then));
    state.reading.time = setting_.clock.TimeOfDay();
    const bool usable =
        facts != nullptr && (!facts->default_route() || fabric_.spec().allow_default_route());
    replan_ |= std::exchange(state.is_read, usable) != usable;
  }
  if (then != absl::UnixEpoch() && !paused_)
    reading_judge_.Take(host, last, reading, absl::ToDoubleSeconds(now - then));
  for (v1::Surveyed::Rail& rail : *reading.mutable_rails()) {
    const v1::PortFacts* before = FactsOfRail(last, static_cast<int>(rail.rail()));
    if (before != nullptr && rail.has_facts() && CarryNeighbours(*before, *rail.mutable_facts()))
      rebind_ = replan_ = true;
  }
  last = std::move(reading);
}

void Watch::OnMessage(HostId host, v1::AgentMessage message) {
  if (message.epoch() != setting_.epoch) return;
  if (message.has_watch_traced()) return refresher_.Take(host, message.watch_traced());
  v1::WatchReport& report = *message.mutable_watch();
  TakeRails(host, report);
  if (report.has_reading()) TakeReading(host, std::move(*report.mutable_reading()));
  mesh_.Take(
      host, report, [&](PortId port) { return !paused_ && time_ >= ports_[port].quiet_from; },
      time_);
}

void Watch::SetRun(bool paused, const Scope* loaded) {
  loaded_ = loaded;
  if (std::exchange(paused_, paused) == paused) return;
  for (HostId host = 0; host < std::ssize(fabric_.hosts()); ++host) SendOrder(host);
}

void Watch::SetLabelsPin(bool labels_pin) {
  if (std::exchange(labels_pin_, labels_pin) != labels_pin) rebind_ = replan_ = true;
}

// Returns the ports whose paths no longer hold. Hosts, ports and uplinks keep their numbers.
std::set<PortId> Watch::Rebind() {
  v1::RunRecord record;
  *record.mutable_fabric() = setting_.fabric.spec();
  v1::FabricSpec spec = AsBuilt(record.fabric(), LldpNeighborsOf(record, surveys_));
  if (!labels_pin_) spec.set_adaptive_routing(true);
  const Fabric before = std::exchange(fabric_, Fabric(std::move(spec), surveys_));
  const bool renumbered =
      !std::ranges::equal(before.switches(), fabric_.switches(), {}, &Switch::name, &Switch::name);
  std::set<PortId> moved;
  for (PortId port = 0; port < std::ssize(ports_); ++port) {
    if (renumbered || before.port(port).leaf != fabric_.port(port).leaf) moved.insert(port);
  }
  if (moved.empty()) return moved;
  if (renumbered) planner_.ForgetSwitches();
  judge_.Rebind(before);
  avoided_.clear();
  review_ = true;
  for (const PortId port : moved) held_[port] = IsHeld(Part::Port(port));
  return moved;
}

void Watch::Replan() {
  const std::set<PortId> moved = std::exchange(rebind_, false) ? Rebind() : std::set<PortId>();
  std::vector<bool> live(ports_.size());
  for (PortId port = 0; port < std::ssize(ports_); ++port)
    live[port] = ports_[port].outcome == v1::OUTCOME_OK && ports_[port].is_read && !held_[port] &&
                 !fabric_.IsExcluded(fabric_.port(port).host);
  if (!moved.empty()) {
    std::vector<bool> unmoved = live;
    for (const PortId port : moved) unmoved[port] = false;
    planner_.SetLive(std::move(unmoved));
  }
  planner_.SetLive(std::move(live));
  mesh_.Follow(time_);
  refresher_.Unsettle();
}

void Watch::Judge() {
  WatchJudge::Facts facts{.probes = mesh_.Probes(),
                          .up = std::vector<bool>(ports_.size()),
                          .settled = refresher_.settled()};
  for (PortId port = 0; port < std::ssize(ports_); ++port) {
    const std::optional<v1::Outcome> outcome = ports_[port].outcome;
    facts.up[port] = outcome == v1::OUTCOME_OK;
    if (outcome && IsDown(*outcome) && !fabric_.IsExcluded(fabric_.port(port).host))
      facts.direct.push_back({.parts = {Part::Port(port)},
                              .problem = ports_[port].cause,
                              .grade = {Symptom::kLinkDown}});
  }
  const ProbeEvidence evidence{fabric_, time_, interval_};
  const std::set<SwitchId> losing = LeavesLosingUntraced(evidence, facts.probes);
  review_ |= std::exchange(losing_, losing) != losing;
  if (facts.settled && std::exchange(review_, false)) {
    avoided_ = AvoidedUplinks(fabric_, planner_.paths(), losing);
    Cables missing;
    for (const Observation& avoided : avoided_) {
      for (const Part& part : avoided.parts) missing.Add(fabric_, PartName(fabric_, part));
    }
    missing_ = std::move(missing.uplinks);
  }
  facts.direct.insert(facts.direct.end(), avoided_.begin(), avoided_.end());
  restate_ |= judge_.Judge(evidence, facts);
  restate_ |= reading_judge_.TakeChanged();
  if (std::exchange(restate_, false))
    findings_ = reading_judge_.FindingsWith(
        judge_.Findings(evidence, facts, [this](const Part& part) { return IsHeld(part); }));
  mesh_.ForgetLosses(judge_.TakeAcquitted(), time_);
}

absl::Time Watch::Advance() {
  const absl::Time now = setting_.clock.Now();
  const bool ticks = now >= ticked_ + kTick;
  if (ticks) {
    // A controller that was itself held up has seen nothing of that time.
    if (!paused_) time_ += std::min(now - ticked_, 2 * kTick);
    ticked_ = now;
    for (PortId port = 0; port < std::ssize(ports_) && loaded_ != nullptr; ++port) {
      if (loaded_->Includes(port)) ports_[port].quiet_from = time_ + kAfterLoad;
    }
  }
  if (ticks && !paused_ && replan_ && !refresher_.tracing()) {
    replan_ = false;
    Replan();
  }
  const bool learnt = refresher_.Advance(now, !paused_ && !replan_, missing_);
  if (learnt) mesh_.Follow(time_);
  review_ |= learnt;
  if (ticks && !paused_) mesh_.Tick(time_);
  if (!paused_ && (ticks || (learnt && refresher_.settled()))) Judge();
  for (const HostId host : mesh_.TakeChanged()) SendOrder(host);
  return refresher_.next() > now ? std::min(refresher_.next(), ticked_ + kTick) : ticked_ + kTick;
}

WatchView Watch::View() const {
  WatchView view{.ports = std::vector<WatchView::Port>(ports_.size()),
                 .uplinks = mesh_.uplink_packets()};

  std::set<int> crossed[2];                   // Ports, and uplinks.
  std::vector<bool> dead(2 * ports_.size());  // By the link of a port: some path over it is.
  std::vector<bool> alive(2 * ports_.size());
  for (const ProbePath* probe : mesh_.Probes()) {
    // The way back of a dead path is silent and not dead, since nothing is sent on it.
    const bool is_heard = time_ - probe->heard <= 3 * interval_ + kLongestHiccup;
    for (const LinkId link : {Fabric::Sending(probe->key.src), Fabric::Receiving(probe->key.dst)}) {
      if (probe->dead || is_heard) (probe->dead ? dead : alive)[link] = true;
    }
    if (!probe->running) continue;
    view.status.set_paths(view.status.paths() + 1);
    for (const LinkId link : probe->path) {
      const LinkKind kind = fabric_.KindOf(link);
      if (kind == LinkKind::kPort || kind == LinkKind::kUplink)
        crossed[kind == LinkKind::kUplink ? 1 : 0].insert(fabric_.PartOf(link).index);
    }
    if (probe->round_trip_ns == 0) continue;
    // A port's own delay is on all its paths, and a partner's only on some.
    for (const PortId port : {probe->key.src, probe->key.dst}) {
      double& shortest = view.ports[port].round_trip_seconds;
      if (shortest == 0 || probe->round_trip_ns / 1e9 < shortest)
        shortest = probe->round_trip_ns / 1e9;
    }
  }
  view.status.set_state(paused_ ? "paused" : "watching");
  view.status.set_ports(crossed[0].size());
  view.status.set_uplinks(crossed[1].size());
  view.leaves.reserve(ports_.size());
  for (PortId id = 0; id < std::ssize(ports_); ++id) {
    const std::optional<v1::Outcome> outcome = ports_[id].outcome;
    WatchView::Port& port = view.ports[id];
    if (outcome && (*outcome == v1::OUTCOME_OK || IsDown(*outcome)))
      port.up = *outcome == v1::OUTCOME_OK;
    port.packets = mesh_.port_packets()[id];

    port.reading = ports_[id].reading;
    view.leaves.push_back(PlannedSwitch(fabric_.port(id).leaf));
    const auto is_dead = [&](LinkId link) { return dead[link] && !alive[link]; };
    view.cut_off.push_back((outcome && IsDown(*outcome)) || is_dead(Fabric::Sending(id)) ||
                           is_dead(Fabric::Receiving(id)));
  }
  judge_.Describe(view.seen_again);
  reading_judge_.Describe(view.seen_again);
  return view;
}

}  // namespace railcheck
