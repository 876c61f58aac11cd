#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_FABRIC_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_FABRIC_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "common/host_finder.h"
#include "controller/model/ids.h"
#include "controller/model/part.h"
#include "controller/topology/pcie_links.h"
#include "railcheck/v1/agent.pb.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

struct Host {
  std::string name;
  std::string rack;
  std::string rack_unit;
  std::vector<PortId> ports;  // By rising rail.
  // All that it is cabled to, even where the cables cannot be matched to its rails.
  std::vector<SwitchId> leaves;
};

struct Port {
  HostId host = kNone;
  int rail = 0;
  // Ports of one plane reach each other. Each tenant has planes of its own, and each island is one.
  int plane = 0;
  int tenant = 0;
  std::string selector;
  double link_bps = 0;
  double rate_bps = 0;
  int members = 1;          // More for a bond.
  bool keeps_label = true;  // The flow label that it is given decides a flow's path.
  bool halves = false;      // Socket Direct: a load goes half through each of two PCI functions.
  std::vector<int> cables;  // Indexes into the spec's cables; one for each member.
  SwitchId leaf = kNone;    // Unknown without cabling.
  PortId peer = kNone;      // Cabled back to back.
  std::vector<int> shared_pcie;  // Indexes into the fabric's.
  // Only without `cables`: the far end of each member by LLDP, or "".
  std::vector<std::string> neighbours;
};

struct Switch {
  std::string name;
  std::string rack;
  std::string rack_unit;
  int tier = 0;  // Leaves are 0.
  std::vector<PortId> ports;
  std::vector<LinkId> links_out;  // Towards other switches.
  double uplink_capacity_bps = 0;
};

struct Uplink {
  SwitchId lower = kNone;
  SwitchId upper = kNone;
  std::string lower_port;
  std::string upper_port;
  int cable = kNone;
};

// What answers from an address when a path is traced.
struct Responder {
  SwitchId node = kNone;
  LinkId inbound = kNone;  // Unknown for a loopback address.
};

enum class LinkKind : uint8_t {
  kPort,
  kUplink,
  kGroup,   // Whichever uplink of one leaf the packets take.
  kOpaque,  // Switches that cannot be named. Never blamed, and never shared by two retests.
};

// The hosts' own accounts of their ports, by host name. They are large, so this is the type that a
// run's record has them in. Their order differs from process to process.
using Surveys = google::protobuf::Map<std::string, v1::Surveyed>;

// The hosts, switches and links of a fabric, indexed for planning and judging. Immutable.
//
// Links come in pairs, one for each direction: the even one leads away from the hosts.
class Fabric {
 public:
  // `surveys` lets cables that name a netdev find their rail. It may be empty.
  explicit Fabric(v1::FabricSpec spec, const Surveys& surveys = {});

  const v1::FabricSpec& spec() const { return spec_; }
  const std::vector<Host>& hosts() const { return hosts_; }
  const std::vector<Port>& ports() const { return ports_; }
  const std::vector<Switch>& switches() const { return switches_; }
  const std::vector<Uplink>& uplinks() const { return uplinks_; }
  const std::vector<SharedPcie>& shared_pcie() const { return shared_pcie_; }
  const Host& host(HostId id) const { return hosts_[id]; }
  const Port& port(PortId id) const { return ports_[id]; }
  const Switch& node(SwitchId id) const { return switches_[id]; }
  int rail_count() const { return spec_.plane_of_rail_size(); }
  bool IsExcluded(HostId id) const { return spec_.hosts(id).excluded(); }

  // Each gives kNone if there is no such thing.
  HostId FindHost(absl::string_view name) const;
  HostId MatchHost(absl::string_view written) const;  // In any case, with or without its domain.
  PortId FindPort(HostId host, int rail) const;
  SwitchId FindSwitch(absl::string_view name) const;
  Responder FindResponder(absl::string_view address) const;

  // What the cabling file says that could not be matched to a rail.
  const std::vector<std::string>& cabling_notes() const { return cabling_notes_; }

  // The other ports with which this one shares a PCIe link that cannot carry them all.
  std::set<PortId> PcieSiblings(PortId port) const;

  // Whether a probe between the two is expected to work.
  bool CanReach(PortId a, PortId b) const;

  // The switch-to-switch links between two ports, or kNone if that is not known.
  int UplinkHops(PortId a, PortId b) const;

  // The same between any switch and a leaf.
  int Distance(SwitchId from, SwitchId leaf) const;

  // The links out of `from` on shortest paths to `leaf`, among which ECMP chooses.
  std::vector<LinkId> NextLinks(SwitchId from, SwitchId leaf) const;

  // Whether a shortest path between two leaves crosses an uplink's `link`.
  bool LiesBetween(LinkId link, SwitchId from, SwitchId to) const;

  // Calls `visit` with each two of `leaves` that have a shortest path over an uplink's `link`,
  // until it returns false.
  void ForEachLeafPairAcross(LinkId link, const std::vector<SwitchId>& leaves,
                             absl::FunctionRef<bool(SwitchId from, SwitchId to)> visit) const;

  // What one flow from `src` to `dst` can reach: the rate of its slowest planned link.
  double FlowRate(PortId src, PortId dst) const;

  // The path of a flow that has not been traced: through groups and opaque links.
  Path UntracedPath(PortId src, PortId dst) const;

  int link_count() const {
    return first_opaque_ + 2 * (rail_count() * (spec_.tenants_size() + 1) + 1);
  }
  static LinkId Sending(PortId port) { return 2 * port; }
  static LinkId Receiving(PortId port) { return 2 * port + 1; }
  LinkId Upward(UplinkId uplink) const { return first_uplink_ + 2 * uplink; }
  LinkId GroupUpward(SwitchId leaf) const { return first_group_ + 2 * leaf; }
  static LinkId Opposite(LinkId link) { return link ^ 1; }
  static bool LeadsUp(LinkId link) { return link % 2 == 0; }

  LinkKind KindOf(LinkId link) const;
  double RateOf(LinkId link) const;
  Part PartOf(LinkId link) const;         // Not for opaque links.
  LinkId LinkOf(const Part& part) const;  // The upward one; for ports, uplinks and groups.

  // For uplinks only.
  SwitchId From(LinkId link) const;
  SwitchId To(LinkId link) const;
  LinkId Enclosing(LinkId link) const;  // The group or opaque link that stands for it if untraced.

  // Whether flows that start or end at this leaf keep to no one path.
  bool RoutesAdaptively(SwitchId leaf) const {
    return spec_.adaptive_routing() || adaptive_leaves_.contains(leaf);
  }
  bool RoutesAdaptively(PortId src, PortId dst) const {
    return RoutesAdaptively(port(src).leaf) || RoutesAdaptively(port(dst).leaf);
  }

 private:
  int CabledPlane(int rail, int tenant) const {
    return static_cast<int>(spec_.plane_of_rail(rail)) + tenant * rail_count();
  }
  void AddHosts(const Surveys& surveys);
  void AddSharedPcie(const Surveys& surveys);
  void AddCables(const Surveys& surveys);
  void AddNeighbours(const Surveys& surveys);
  void AddHostCable(int cable, PortId port, PortId far_port);
  SwitchId AddSwitch(const v1::CableSpec::End& end);
  void AssignTiers();
  void IndexLinks();
  std::vector<int8_t> DistancesFrom(const std::vector<SwitchId>& starts) const;

  v1::FabricSpec spec_;
  std::vector<Host> hosts_;
  std::vector<Port> ports_;
  std::vector<Switch> switches_;
  std::vector<Uplink> uplinks_;
  std::vector<SharedPcie> shared_pcie_;
  std::vector<std::string> cabling_notes_;
  absl::flat_hash_map<std::string, HostId> host_ids_;
  HostFinder host_finder_;
  absl::flat_hash_map<std::string, SwitchId> switch_ids_;
  absl::flat_hash_map<std::string, Responder> responders_;
  std::set<SwitchId> adaptive_leaves_;
  std::vector<std::vector<SwitchId>> neighbours_;
  std::vector<SwitchId> twins_;  // For each leaf, the first that has the same neighbours.
  std::vector<std::vector<int8_t>> distances_;  // [twin][switch]
  std::vector<SwitchId> uplink_ends_;  // Lower, upper, lower...: small enough for the CPU's cache.
  LinkId first_uplink_ = 0;
  LinkId first_group_ = 0;
  LinkId first_opaque_ = 0;  // The tiers above the spines; then each plane, where it is unknown.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_FABRIC_H_
