#include "sim/switch_facts.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace railcheck::sim {

namespace {

constexpr double kLongestRefresh = 150;
constexpr double kBfdSeconds = 0.3;
constexpr double kKeepaliveSeconds = 3;

double UnixSeconds(absl::Time time) { return absl::ToDoubleSeconds(time - absl::UnixEpoch()); }

double Fraction(uint64_t hash) { return static_cast<double>(hash % 1000) / 1000; }

// What all the switches' modules have in common.
void DescribeOptic(v1::Module& module) {
  const auto limits = [](v1::Module::Thresholds& to, const std::array<double, 4>& values) {
    to.set_low_alarm(values[0]);
    to.set_low_warning(values[1]);
    to.set_high_warning(values[2]);
    to.set_high_alarm(values[3]);
  };
  module.set_standard("CMIS");
  module.set_vendor("simulated");
  module.set_part("DR4");
  limits(*module.mutable_temperature_limits(), {-5, 0, 70, 75});
  limits(*module.mutable_rx_limits(), {-9, -6, 4, 6});
  limits(*module.mutable_tx_limits(), {-6, -3, 4, 6});
}

// The end of the cable that `out` leaves by, and the far one.
std::pair<const v1::CableSpec::End*, const v1::CableSpec::End*> CableEnds(const Network& network,
                                                                          WireId out) {
  const Fabric& fabric = network.fabric();
  const PortId port = network.wire(out).port;
  const v1::CableSpec& cable = fabric.spec().cables(
      port == kNone ? fabric.uplinks()[(out - network.UpwardWire(0)) / 2].cable
                    : fabric.port(port).cables[(out - network.SendingWire(port, 0)) / 2]);
  const bool is_a = port == kNone && cable.a().node() == fabric.node(network.wire(out ^ 1).to).name;
  return is_a ? std::pair(&cable.a(), &cable.z()) : std::pair(&cable.z(), &cable.a());
}

std::vector<WireId> WiresOut(const Network& network, SwitchId node) {
  const Fabric& fabric = network.fabric();
  std::vector<WireId> wires;
  for (const PortId port : fabric.node(node).ports) {
    for (int member = 0;
         member < std::min<int>(fabric.port(port).members, fabric.port(port).cables.size());
         ++member)
      wires.push_back(network.SendingWire(port, member) ^ 1);
  }
  for (const LinkId link : fabric.node(node).links_out)
    wires.push_back(network.UpwardWire(fabric.PartOf(link).index) +
                    (Fabric::LeadsUp(link) ? 0 : 1));
  return wires;
}

}  // namespace

void SwitchCounters::AddTurn(absl::Time start, double seconds,
                             absl::flat_hash_map<WireId, WireCounts> wires) {
  const double now = UnixSeconds(start);
  const double longest = std::min(kLongestRefresh, 2 * network_.refresh_seconds().value_or(6));
  for (; !recent_.empty() && recent_.front().start + recent_.front().seconds < now - longest;
       recent_.pop_front()) {
    for (const auto& [wire, counts] : recent_.front().wires) old_[wire].Add(counts, 1);
  }
  if (!wires.empty()) recent_.push_back({now, seconds, std::move(wires)});
}

WireCounts SwitchCounters::CountsAt(WireId wire, double time) const {
  constexpr double kControlOctets = 70;
  WireCounts counts = old_.contains(wire) ? old_.at(wire) : WireCounts();
  for (const CountedTurn& turn : recent_) {
    if (const auto found = turn.wires.find(wire); found != turn.wires.end())
      counts.Add(found->second, std::clamp((time - turn.start) / turn.seconds, 0.0, 1.0));
  }
  if (network_.wire(wire).port != kNone || network_.wire(wire).down) return counts;
  // They pass a black hole, or routing would avoid it.
  const double phase = Fraction(Mix(seed_, wire));
  const double control =
      std::floor(time / kBfdSeconds + phase) + std::floor(time / kKeepaliveSeconds + phase);
  counts.Add(
      {.sent = 1, .received = 1, .sent_octets = kControlOctets, .received_octets = kControlOctets},
      control);
  return counts;
}

void SwitchCounters::AddCounters(WireId out, double time, const std::string& platform, bool queues,
                                 v1::SwitchPort& port) const {
  const WireCounts sent = CountsAt(out, time);
  const WireCounts received = CountsAt(out ^ 1, time);
  const PortId host_port = network_.wire(out).port;
  v1::SwitchPort::Counters& counters = *port.mutable_counters();
  counters.set_out_unicast(sent.sent);
  counters.set_out_octets(sent.sent_octets);
  counters.set_out_discards(sent.dropped);
  counters.set_in_unicast(received.received);
  counters.set_in_octets(received.received_octets);
  counters.set_fcs_errors(received.damaged);
  counters.set_pause_received(sent.pauses);
  counters.set_pause_sent(received.pauses);
  if (platform == kSnmp) return;
  counters.set_uncorrected_blocks(received.damaged);
  counters.set_link_changes(network_.UplinkHas(out, Fault::Kind::kFlap) ? time : 0);
  if (!queues) return;
  v1::SwitchPort::Queue& queue = *port.add_queues();
  queue.set_name(absl::StrCat(network_.fabric().spec().qos().priority()));
  queue.set_dropped(sent.dropped);
  if (platform != "sonic") queue.set_ecn_marked(sent.marked);
  if (platform == "sonic" || platform == "eos")
    queue.set_watchdog_events(network_.Has(host_port, Fault::Kind::kPauseStorm) ? time : 0);
}

// An uplink's bad module is at its upper end.
void SwitchCounters::AddInventory(WireId out, v1::SwitchPort& port) const {
  constexpr int kLanesOfAModule = 4;
  const bool is_upper = out % 2 == 1;
  if (port.up() && network_.wire(out).port == kNone) {
    const v1::CableSpec::End& far = *CableEnds(network_, out).second;
    port.mutable_neighbour()->set_system_name(far.node());
    port.mutable_neighbour()->set_port_id(far.port());
    port.mutable_neighbour()->set_port_id_is_name(true);
  }
  v1::Module& module = *port.mutable_module();
  DescribeOptic(module);
  module.set_serial(absl::StrFormat("SW%07d", out));
  module.set_temperature_c(is_upper && network_.UplinkHas(out, Fault::Kind::kHotOptic) ? 82 : 52);
  const bool is_dim = network_.UplinkHas(out, Fault::Kind::kDimOptic);
  for (int number = 1; number <= kLanesOfAModule; ++number) {
    v1::Module::Lane& lane = *module.add_lanes();
    lane.set_lane(number);
    lane.set_tx_dbm(is_dim && is_upper && number == 2 ? -10.5 : 1.5);
    lane.set_rx_dbm(!port.up() ? -40 : is_dim && !is_upper && number == 2 ? -11.5 : 0.5);
  }
}

v1::SwitchFacts SwitchCounters::Read(const std::string& name, const SwitchOrder& order,
                                     absl::Time now) const {
  const Fabric& fabric = network_.fabric();
  const SwitchId node = fabric.FindSwitch(name);
  const v1::SwitchAccess* access = AccessOf(fabric.spec(), name);
  v1::SwitchFacts facts;
  facts.set_name(name);
  if (node == kNone || access == nullptr || network_.SwitchHas(node, Fault::Kind::kUnreadable)) {
    facts.set_problem("nothing answers at its address");
    return facts;
  }
  const std::string& platform = access->platform();
  const double refresh =
      network_.refresh_seconds().value_or(platform == kSnmp || platform == "openconfig" ? 5
                                          : platform == "sonic"                         ? 1
                                                                                        : 2);
  const double phase = Fraction(Mix(~seed_, node));
  const double time = refresh * (std::floor(UnixSeconds(now) / refresh - phase) + phase);
  if (order.inventory) {
    facts.set_system_name(name);
    facts.set_system(platform);
    facts.set_version(network_.SwitchHas(node, Fault::Kind::kOldFirmware) ? "5.9.2" : "5.15.0");
  }
  for (const WireId out : WiresOut(network_, node)) {
    constexpr uint32_t kJumboMtu = 9216;
    const Wire& wire = network_.wire(out);
    v1::SwitchPort& port = *facts.add_ports();
    port.set_name(CableEnds(network_, out).first->port());
    port.set_up(!wire.down);
    // A slow link is one that has its speed and does not carry it.
    port.set_speed_gbps((wire.port == kNone
                             ? fabric.spec().uplink_bps()
                             : fabric.port(wire.port).link_bps / fabric.port(wire.port).members) /
                        1e9);
    if (platform != "eos") port.set_mtu(std::min(kJumboMtu, wire.mtu));
    AddCounters(out, time, platform, order.queues, port);
    if (order.inventory) AddInventory(out, port);
  }
  return facts;
}

std::future<v1::SwitchReading> SwitchCounters::Read(const SwitchOrder& order,
                                                    absl::Time now) const {
  v1::SwitchReading reading;
  for (const std::string& name : order.switches) *reading.add_switches() = Read(name, order, now);
  std::promise<v1::SwitchReading> promise;
  promise.set_value(std::move(reading));
  return promise.get_future();
}

}  // namespace railcheck::sim
