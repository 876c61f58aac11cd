#include "sim/port_facts.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "controller/config/rail_name.h"
#include "sim/host_facts.h"
#include "sim/servers/cable_end.h"

namespace railcheck::sim {

namespace {

uint32_t LinkDowns(const Network& network, PortId id, int member, const PortUse& use) {
  const WireId wire = network.SendingWire(id, member);
  uint32_t downs = network.Has(id, Fault::Kind::kFlap) ? std::ceil(use.seconds / 10) : 0;
  for (const Episode& episode : network.episodes()) {
    if (episode.kind == Fault::Kind::kOutage && !episode.of_a_switch &&
        episode.begin < use.run_seconds && (episode.IsOn(wire) || episode.IsOn(wire ^ 1)))
      ++downs;
  }
  return downs;
}

// What has really happened at a port, or at one of its cables.
class PortEvents {
 public:
  // `member` is kNone for the whole port.
  PortEvents(const Network& network, PortId id, int member, const PortUse& use)
      : network_(network),
        id_(id),
        member_(member),
        use_(use),
        share_(member == kNone ? 1 : 1.0 / network.fabric().port(id).members) {}

  double Of(Counted counted) const {
    constexpr double kFrameBytes = 4096;
    const PortCounters& counters = use_.counters;
    const double bits = share_ * use_.seconds * network_.fabric().port(id_).link_bps;
    switch (counted) {
      case Counted::kNothing:
        return 0;
      case Counted::kSentBytes:
        return share_ * counters.sent_bytes;
      case Counted::kReceivedBytes:
        return share_ * counters.received_bytes;
      case Counted::kSentWords:
        return share_ * counters.sent_bytes / 4;
      case Counted::kReceivedWords:
        return share_ * counters.received_bytes / 4;
      case Counted::kSentFrames:
        return share_ * counters.sent_bytes / kFrameBytes;
      case Counted::kReceivedFrameBits:
        return share_ * counters.received_bytes * 8;
      case Counted::kSequenceErrors:
        return counters.sequence_errors;
      case Counted::kTimeouts:
        return counters.timeouts;
      case Counted::kOutOfSequence:
        return counters.out_of_sequence;
      case Counted::kEcnMarks:
        return counters.ecn_marked;
      case Counted::kCnpsSent:
        return counters.cnp_sent;
      case Counted::kCnpsHandled:
        return counters.cnp_handled;
      case Counted::kDiscards:
        return share_ * counters.discards;
      case Counted::kPausesReceived:
        return share_ * counters.pause_received;
      case Counted::kPausesSent:
        return Has(Fault::Kind::kPauseStorm) ? 1e4 * use_.seconds : 0;
      case Counted::kPauseStorms:
        return Has(Fault::Kind::kPauseStorm) ? use_.seconds : 0;
      case Counted::kDamagedFrames:
        return damaged_share() * share_ * counters.received_bytes / kFrameBytes;
      case Counted::kUncorrectedBlocks:  // An idle link goes on making them.
        return damaged_share() * bits / 8 / kFrameBytes;
      case Counted::kCorrectedBits:
        return bits * (Has(Fault::Kind::kHighBer) || Has(Fault::Kind::kDimOptic) ? 8e-5 : 1e-9);
      case Counted::kLinkDowns:
        return LinkDowns(network_, id_, std::max(member_, 0), use_);
    }
    return 0;
  }

 private:
  bool Has(Fault::Kind kind) const { return network_.Has(id_, kind); }
  double damaged_share() const { return Has(Fault::Kind::kCrcErrors) ? kDamagedShare : 0; }

  const Network& network_;
  const PortId id_;
  const int member_;
  const PortUse& use_;
  const double share_;
};

// Several PCI functions each count their part. The source of a later one is as "NAME of DEVICE".
void FillCounters(const ServerFacts& server, const PortEvents& events, uint64_t functions,
                  google::protobuf::RepeatedPtrField<v1::Counter>& counters) {
  for (v1::Counter& counter : counters) {
    if (counter.value() == 0) continue;
    const absl::string_view source = counter.source();
    const size_t end = source.find(" of ");
    const DriverCounter& real = server.counters.at(source.substr(0, end));
    uint64_t count = static_cast<uint64_t>(events.Of(real.counts));
    count = (end == absl::string_view::npos ? count + functions - 1 : count) / functions;
    if (real.bits < 64) count %= uint64_t{1} << real.bits;
    counter.set_value(counter.value() * count);
    // The agent sees from such a value that the counter is wider than it thought.
    if (counter.bits() < 64 && counter.value() >> counter.bits() != 0) counter.set_bits(64);
  }
}

// The last three bytes of its addresses count ports. The first tells its functions apart.
void FillAddresses(PortId id, v1::PortFacts& function) {
  for (v1::Gid& gid : *function.mutable_gids()) {
    for (int i = 0; i < 3; ++i)
      gid.mutable_address()->at(15 - i) = static_cast<char>(id >> (8 * i));
  }
  if (!function.has_ip()) return;
  for (std::string& address : *function.mutable_ip()->mutable_addresses())
    address = absl::StrFormat("%s.%d.%d.%d/8", address.substr(0, address.find('.')), id >> 16,
                              id >> 8 & 0xff, id & 0xff);
}

// A cabling file may call a port by its netdev.
void FillNetdev(const Fabric& fabric, const Port& port, v1::PortFacts& facts) {
  if (port.members > 1 || port.cables.empty()) return;
  const v1::CableSpec& cable = fabric.spec().cables(port.cables.front());
  const std::string& name =
      (cable.z().node() == fabric.host(port.host).name ? cable.z() : cable.a()).port();
  if (absl::EqualsIgnoreCase(name, port.selector) || ParseRailName(name).has_value()) return;
  facts.set_netdev(name);
  if (facts.has_ip()) facts.mutable_ip()->set_netdev(name);
  for (v1::WireFacts& wire : *facts.mutable_wires()) wire.set_netdev(name);
}

void FillNeighbour(const Fabric& fabric, PortId id, int member, v1::WireFacts& wire) {
  const Port& port = fabric.port(id);
  if (wire.neighbour().system_name() != kAnySwitch) return;
  if (port.peer != kNone) return wire.clear_neighbour();
  v1::Neighbour& neighbour = *wire.mutable_neighbour();
  neighbour.clear_chassis_id();  // The simulated switches go by their names.
  if (member >= std::ssize(port.cables)) return neighbour.set_port_id(absl::StrCat("swp", id + 1));
  const v1::CableSpec::End& end = fabric.spec().cables(port.cables[member]).z();
  neighbour.set_system_name(end.node());
  neighbour.set_port_id(end.port());
}

// `read` has the facts of each of its host's ports.
v1::Surveyed::Rail NamedRail(const Network& network, PortId id,
                             const std::vector<v1::PortFacts>& read) {
  const Fabric& fabric = network.fabric();
  const Port& port = fabric.port(id);
  v1::Surveyed::Rail rail;
  rail.set_rail(port.rail);
  v1::PortFacts& facts = *rail.mutable_facts() = read[id - fabric.host(port.host).ports.front()];
  facts.set_device(port.selector);
  FillAddresses(id, facts);
  FillNetdev(fabric, port, facts);
  for (v1::PortFacts& function : *facts.mutable_other_functions()) {
    function.set_device(port.selector + "b");
    FillAddresses(id, function);
  }
  if (facts.state() != "active") {
    rail.mutable_problem()->set_outcome(v1::OUTCOME_PORT_DOWN);
    rail.mutable_problem()->set_detail(absl::StrCat(port.selector, " is down"));
  }
  return rail;
}

}  // namespace

v1::Surveyed::Rail SurveyPort(const Network& network, PortId id) {
  return NamedRail(network, id, ServerFactsOf(network, network.fabric().port(id).host)->listed);
}

v1::Surveyed::Rail AuditPort(const Network& network, PortId id, const PortUse& use) {
  const std::shared_ptr<const ServerFacts> server =
      ServerFactsOf(network, network.fabric().port(id).host, use.run_seconds);
  v1::Surveyed::Rail rail = NamedRail(network, id, server->audited);
  v1::PortFacts& facts = *rail.mutable_facts();
  if (facts.pcie().aer_uncorrectable() > 0)
    facts.mutable_pcie()->set_aer_uncorrectable(std::ceil(use.seconds));
  FillCounters(*server, PortEvents(network, id, kNone, use), 1 + facts.other_functions_size(),
               *facts.mutable_counters());
  for (int member = 0; member < facts.wires_size(); ++member) {
    v1::WireFacts& wire = *facts.mutable_wires(member);
    FillCounters(*server, PortEvents(network, id, member, use), /*functions=*/1,
                 *wire.mutable_counters());
    if (wire.has_link_downs()) wire.set_link_downs(LinkDowns(network, id, member, use));
    if (wire.has_module())
      wire.mutable_module()->set_serial(absl::StrFormat("SIM%06d", id + 1'000'000 * member));
    FillNeighbour(network.fabric(), id, member, wire);
  }
  return rail;
}

PortId PortOfGid(const v1::Gid& gid) {
  const auto byte = [&](int i) { return static_cast<uint8_t>(gid.address().at(i)); };
  return byte(13) << 16 | byte(14) << 8 | byte(15);
}

}  // namespace railcheck::sim
