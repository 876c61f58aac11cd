#ifndef RAILCHECK_SIM_NETWORK_H_
#define RAILCHECK_SIM_NETWORK_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/time/time.h"
#include "controller/topology/fabric.h"
#include "sim/fault.h"
#include "sim/routing.h"
#include "sim/servers/server_kind.h"
#include "sim/switch_kind.h"

namespace railcheck::sim {

// One direction of one cable, as it really is.
struct Wire {
  double rate_bps = 0;
  double loss = 0;
  double delay_seconds = 0;
  uint32_t mtu = std::numeric_limits<uint32_t>::max();
  uint32_t tunnel_bytes = 0;  // What VXLAN adds to each packet here.
  double gpu_factor = 1;      // The share of its host's rate that GPU memory reaches.
  bool down = false;
  PortId port = kNone;  // For a host's cable.
  SwitchId to = kNone;  // Unless it ends at a host, or at a switch that no cabling file names.

  double LossOf(uint32_t packet_bytes) const {
    return down || packet_bytes + tunnel_bytes > mtu ? 1 : loss;
  }
};

// A fault that comes and goes. Routing takes no notice of it.
struct Episode {
  Fault::Kind kind = Fault::Kind::kOutage;
  double begin = 0;  // In seconds from the run's survey.
  double end = 0;
  double factor = 1;          // The share of its wires' rates that is left.
  std::vector<WireId> wires;  // In order.
  bool of_a_switch = false;

  bool Covers(double seconds) const { return begin <= seconds && seconds < end; }
  bool IsOn(WireId wire) const { return std::binary_search(wires.begin(), wires.end(), wire); }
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
  Network(const Fabric& fabric, const std::vector<Fault>& faults, uint64_t seed,
          const SwitchKind& kind = {}, const ServerKind& server = {});

  const Fabric& fabric() const { return fabric_; }
  const std::vector<Wire>& wires() const { return wires_; }
  const Wire& wire(WireId id) const { return wires_[id]; }
  const ServerKind& server() const { return server_; }
  SwitchKind::Routing routing() const { return balancing_; }
  std::optional<double> refresh_seconds() const { return refresh_seconds_; }
  bool IsAdaptive(SwitchId node) const {
    return (balancing_ == SwitchKind::Routing::kFlowlet ||
            balancing_ == SwitchKind::Routing::kSpray) &&
           (only_adaptive_.empty() ||
            (node != kNone && only_adaptive_.contains(fabric_.node(node).name)));
  }
  bool SpraysFrom(PortId port) const {
    return balancing_ == SwitchKind::Routing::kSpray && IsAdaptive(fabric_.port(port).leaf);
  }
  // The address that a switch gives when a packet from this wire runs out of hops, or "".
  const std::string& AnswersFrom(WireId id) const { return answers_from_[id]; }
  bool answers_as_linux() const { return answers_as_linux_; }
  WireId SendingWire(PortId port, int member) const { return first_wires_[port] + 2 * member; }
  WireId UpwardWire(UplinkId uplink) const { return first_wires_.back() + 2 * uplink; }
  std::vector<WireId> WiresOf(const Part& part) const;

  bool IsUp(HostId host) const { return !hosts_down_[host]; }
  // No wire loses or delays a packet, so the way back is as good as the way there.
  bool passes_all() const { return passes_all_; }
  // For the faults of NICs and hosts. A host's are on each of its ports.
  bool Has(PortId port, Fault::Kind kind) const { return defects_.contains({port, kind}); }
  bool SwitchHas(SwitchId node, Fault::Kind kind) const {
    return switch_defects_.contains({node, kind});
  }
  // For those of an uplink's cable and modules.
  bool UplinkHas(WireId wire, Fault::Kind kind) const {
    return uplink_defects_.contains({wire, kind});
  }
  // For the faults that only host tests meet: the share of its rate that is left, if it has one.
  std::optional<double> HostTestFault(const Part& part, Fault::Kind kind) const {
    const auto found = host_test_faults_.find({part, kind});
    return found == host_test_faults_.end() ? std::nullopt : std::optional(found->second);
  }
  std::vector<int> LiveMembers(PortId port) const;
  const std::vector<Episode>& episodes() const { return episodes_; }
  double FrontendFactor(HostId host) const { return frontend_factors_[host]; }
  absl::Duration ArpDelay(PortId port) const;
  // The share of their rate that a policer leaves to all that passes between two ports.
  double PairFactor(PortId a, PortId b) const {
    const auto found = pair_factors_.find(std::minmax(a, b));
    return found == pair_factors_.end() ? 1 : found->second;
  }
  // A fabric with tenants carries all packets between its leaves in VXLAN.
  bool is_tunnelled() const { return fabric_.spec().tenants_size() > 0; }
  bool IsTunnelledFrom(PortId port) const {
    return is_tunnelled() || tunnelled_planes_.contains(fabric_.port(port).plane);
  }

  // The way of one packet. Each switch hashes the addresses and the label with a salt of its own.
  Course PacketCourse(PortId src, PortId dst, uint32_t label, uint32_t queue_pair = 0) const;
  // The way of a switch's own packet to a port.
  Course AnswerCourse(SwitchId from, PortId dst) const;
  // The way of a queue pair's packets: one path, or with adaptive routing all of them.
  Course FlowCourse(PortId src, PortId dst, uint32_t label, uint32_t queue_pair, bool ece) const;

 private:
  void AddUplink(UplinkId id);
  void SetReplies(std::optional<SwitchKind::Replies> replies);
  void Apply(const Fault& fault);
  void Apply(const Fault& fault, WireId id);
  bool Admits(PortId src, PortId dst) const;
  WireId HashMember(PortId port, uint64_t hash) const;
  bool Forward(SwitchId from, PortId dst, uint64_t hash, Course& course) const;

  const Fabric& fabric_;
  const uint64_t seed_;
  const ServerKind server_;
  const SwitchKind::Routing balancing_;
  const std::set<std::string> only_adaptive_;
  const std::set<int> tunnelled_planes_;
  const std::optional<double> refresh_seconds_;
  std::vector<Wire> wires_;
  std::vector<std::string> answers_from_;
  bool answers_as_linux_ = false;
  bool passes_all_ = false;
  std::vector<WireId> first_wires_;             // For each port, and then for the uplinks.
  std::vector<std::vector<WireId>> wires_out_;  // By switch, towards other switches.
  std::vector<bool> hosts_down_;
  std::set<std::pair<PortId, Fault::Kind>> defects_;
  std::set<std::pair<SwitchId, Fault::Kind>> switch_defects_;
  std::set<std::pair<WireId, Fault::Kind>> uplink_defects_;
  std::map<std::pair<Part, Fault::Kind>, double> host_test_faults_;
  std::vector<Episode> episodes_;
  std::vector<double> frontend_factors_;  // By host.
  std::map<PortId, absl::Duration> arp_delays_;
  std::map<std::pair<PortId, PortId>, double> pair_factors_;
  Routing routing_;  // It knows nothing of faults that leave a link up.
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_NETWORK_H_
