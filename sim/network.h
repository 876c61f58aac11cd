#ifndef RAILCHECK_SIM_NETWORK_H_
#define RAILCHECK_SIM_NETWORK_H_

#include <cstdint>
#include <limits>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "controller/fabric/fabric.h"
#include "sim/fault.h"

namespace railcheck::sim {

using WireId = int;

// One direction of one cable, as it really is.
struct Wire {
  double rate_bps = 0;
  double loss = 0;
  double delay_seconds = 0;
  uint32_t mtu = std::numeric_limits<uint32_t>::max();
  bool down = false;
  PortId port = kNone;  // For a host's cable.
  SwitchId to = kNone;  // Unless it ends at a host, or at a switch that no cabling file names.
  std::string
      answers_from;  // The address that `to` gives when a packet from here runs out of hops.

  double LossOf(uint32_t packet_bytes) const { return down || packet_bytes > mtu ? 1 : loss; }
};

// The wires that a stream of packets crosses, in order, with the share of it that each carries.
// Every share is 1 unless routing is adaptive. Empty if there is no route.
struct Crossing {
  WireId wire = kNone;
  float share = 1;
};
using Course = absl::InlinedVector<Crossing, 6>;

// A fabric as it was built, with its faults, and its switches' routing.
class Network {
 public:
  Network(const Fabric& fabric, const std::vector<Fault>& faults, uint64_t seed);

  const Fabric& fabric() const { return fabric_; }
  const std::vector<Wire>& wires() const { return wires_; }
  const Wire& wire(WireId id) const { return wires_[id]; }
  // The opposite direction of any wire is `id ^ 1`.
  WireId SendingWire(PortId port, int member) const { return first_wires_[port] + 2 * member; }
  WireId UpwardWire(UplinkId uplink) const { return first_wires_.back() + 2 * uplink; }
  std::vector<WireId> WiresOf(const Part& part) const;

  bool IsUp(HostId host) const { return !hosts_down_[host]; }
  // For the faults that show in facts. A host's are on each of its ports.
  bool Has(PortId port, Fault::Kind kind) const { return defects_.contains({port, kind}); }
  std::vector<int> LiveMembers(PortId port) const;

  // The way of one packet. Each switch hashes the addresses and the label with a salt of its own.
  Course PacketCourse(PortId src, PortId dst, uint32_t label) const;
  // The way of a switch's own packet to a port.
  Course AnswerCourse(SwitchId from, PortId dst) const;
  // The way of a queue pair's packets: one path, or with adaptive routing all of them.
  Course FlowCourse(PortId src, PortId dst, uint32_t label) const;

 private:
  void AddUplink(UplinkId id);
  void Apply(const Fault& fault);
  // The live wires out of `from` on the shortest ways to `leaf`. Routing knows nothing of faults
  // that leave a link up.
  const std::vector<WireId>& NextWires(SwitchId from, SwitchId leaf) const;
  WireId HashMember(PortId port, uint64_t hash) const;
  bool Forward(SwitchId from, PortId dst, uint64_t hash, Course& course) const;

  const Fabric& fabric_;
  const uint64_t seed_;
  std::vector<Wire> wires_;
  std::vector<WireId> first_wires_;             // For each port, and then for the uplinks.
  std::vector<std::vector<WireId>> wires_out_;  // By switch, towards other switches.
  std::vector<bool> hosts_down_;
  std::set<std::pair<PortId, Fault::Kind>> defects_;
  mutable std::vector<std::vector<std::vector<WireId>>>
      routes_;  // [leaf][switch], when first used.
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_NETWORK_H_
