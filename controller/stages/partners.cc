#include "controller/stages/partners.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <tuple>
#include <vector>

#include "absl/types/span.h"
#include "controller/model/skipped_checks.h"
#include "controller/stages/patterns.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

// With two, a bad partner can be told from a bad part, and a port can be given an incast.
constexpr int kFewestPartners = 2;
constexpr int kPartnersOfAPort = 3;  // One is a spare.
// The experiments on routing must overfill a link, even if one of these is bad.
constexpr int kHostsOfAPartnerLeaf = 4;

class PartnerChooser {
 public:
  PartnerChooser(const Fabric& fabric, const Scope& scope, const v1::Profile& profile,
                 const SharedLeaves& avoided, const std::function<bool(PortId)>& available)
      : fabric_(fabric),
        scope_(scope),
        avoided_(avoided),
        tests_only_ports_(std::ranges::all_of(
            profile.stages(),
            [](const v1::Stage& stage) { return PatternOf(stage).subject == Subject::kPorts; })),
        is_free_(fabric.ports().size()),
        takes_part_(fabric.hosts().size()) {
    for (PortId port = 0; port < std::ssize(fabric.ports()); ++port)
      is_free_[port] =
          !scope.IsSubject(port) && !fabric.IsExcluded(fabric.port(port).host) && available(port);
    for (const HostId host : scope.subject_hosts()) takes_part_[host] = true;
    for (SwitchId id = 0; id < std::ssize(fabric.switches()); ++id) {
      if (fabric.node(id).tier == 0) ports_at_[id] = PortsAt(fabric, id);
    }
    if (!tests_only_ports_) ServeUplinks();
    ServePorts();
  }

  const std::set<PortId>& borrowed() const { return borrowed_; }
  // How many partners each port or switch got, up to those that it cannot do without.
  const std::map<Part, int>& served() const { return served_; }

 private:
  using PortsByHost = std::map<HostId, std::vector<PortId>>;

  bool Has(PortId port) const { return scope_.IsSubject(port) || borrowed_.contains(port); }

  bool HasAny(const std::vector<PortId>& ports) const {
    return std::ranges::any_of(ports, [&](PortId port) { return Has(port); });
  }

  void Take(PortId port) {
    if (is_free_[port]) borrowed_.insert(port);
    takes_part_[fabric_.port(port).host] = true;
  }

  // Those that it is, or may be, on.
  absl::Span<const SwitchId> LeavesOf(PortId id) const {
    const Port& port = fabric_.port(id);
    if (port.leaf != kNone) return absl::MakeConstSpan(&port.leaf, 1);
    return absl::MakeConstSpan(fabric_.host(port.host).leaves);
  }

  // Of the leaf's subjects; or, if it has none, of its first free port.
  std::set<int> PlanesAt(SwitchId leaf) const {
    std::set<int> planes;
    for (const PortId port : ports_at_.at(leaf)) {
      if (scope_.IsSubject(port)) planes.insert(fabric_.port(port).plane);
    }
    const bool has_subject = !planes.empty();
    for (const PortId id : ports_at_.at(leaf)) {
      const Port& port = fabric_.port(id);
      // Any port whose leaf is unknown may be the one that is there.
      if (!has_subject && is_free_[id] && (planes.empty() || port.leaf == kNone))
        planes.insert(port.plane);
    }
    return planes;
  }

  PortsByHost UsableAt(SwitchId leaf, const std::set<int>& planes) const {
    PortsByHost usable;
    for (const PortId id : ports_at_.at(leaf)) {
      const Port& port = fabric_.port(id);
      if ((is_free_[id] || scope_.IsSubject(id)) && planes.contains(port.plane))
        usable[port.host].push_back(id);
    }
    return usable;
  }

  // Returns how many it got. Hosts that take part already come first.
  int TakeHosts(const PortsByHost& usable, int wanted) {
    std::vector<std::tuple<bool, bool, HostId>> ranked;
    ranked.reserve(usable.size());
    for (const auto& [host, ports] : usable)
      ranked.emplace_back(!HasAny(ports), !takes_part_[host], host);
    std::ranges::sort(ranked);
    const int count = std::min(wanted, static_cast<int>(ranked.size()));
    for (int i = 0; i < count; ++i) {
      for (const PortId port : usable.at(std::get<2>(ranked[i]))) Take(port);
    }
    return count;
  }

  // Takes ports on `leaf`, and for each uplink on two leaves across it: enough to fill it on the
  // first, and a few on the second, which tell whether a fault is the first one's. `partners` is by
  // uplink. Returns whether any leaf lies across.
  bool ServeFrom(SwitchId leaf, std::map<UplinkId, int>& partners) {
    const std::set<int> planes = PlanesAt(leaf);
    const PortsByHost own = UsableAt(leaf, planes);
    if (own.empty()) return false;
    const v1::FabricSpec& spec = fabric_.spec();
    const Port& first = fabric_.port(own.begin()->second.front());
    const auto hosts_to_fill = [&](size_t links) {
      return static_cast<int>(std::ceil(links * spec.uplink_bps() / first.rate_bps));
    };
    // Where no flow can be pinned, counters or the whole group stand in, and the group must be
    // full.
    const bool may_fill_group = !spec.switch_access().empty() || IsSkipped(spec, kEachUplink);
    const int few = std::max(kHostsOfAPartnerLeaf, 2 * hosts_to_fill(1));
    const int enough = std::max(
        few, hosts_to_fill(may_fill_group ? fabric_.node(leaf).links_out.size() : partners.size()));

    std::vector<std::tuple<int, bool, int, bool, SwitchId>> ranked;
    for (const auto& [other, ports] : ports_at_) {
      const int hops = fabric_.Distance(leaf, other);
      if (hops <= 0 || !avoided_.IsClearBetweenLeaves(leaf, other)) continue;
      const int hosts = std::min(static_cast<int>(UsableAt(other, planes).size()),
                                 std::min(enough, static_cast<int>(own.size())));
      if (hosts > 0)
        ranked.emplace_back(-hosts, !HasAny(ports), hops,
                            fabric_.port(ports.front()).rail != first.rail, other);
    }
    std::ranges::sort(ranked);

    std::map<UplinkId, int> leaves_across;
    for (const auto& entry : ranked) {
      const SwitchId other = std::get<4>(entry);
      std::vector<UplinkId> crossed;
      int fewest = kFewestPartners;
      for (const auto& uplink : partners) {
        if (!fabric_.LiesBetween(fabric_.Upward(uplink.first), leaf, other)) continue;
        crossed.push_back(uplink.first);
        fewest = std::min(fewest, leaves_across[uplink.first]++);
      }
      if (fewest == kFewestPartners) continue;
      const int here = TakeHosts(own, enough);
      const int there = TakeHosts(UsableAt(other, planes), fewest == 0 ? std::max(here, few) : few);
      for (const UplinkId uplink : crossed)
        partners[uplink] = std::max(partners[uplink], std::min({here, there, kFewestPartners}));
    }
    return !leaves_across.empty();
  }

  void ServeUplinks() {
    std::map<SwitchId, std::map<UplinkId, int>> by_switch;
    for (const UplinkId uplink : scope_.NamedUplinks(fabric_))
      by_switch[fabric_.uplinks()[uplink].lower][uplink] = 0;
    for (auto& [lower, partners] : by_switch) {
      int leaves = 0;  // Below the switch; or the switch itself, if it is one.
      for (const auto& entry : ports_at_) {
        if (leaves < kFewestPartners &&
            fabric_.Distance(lower, entry.first) == fabric_.node(lower).tier &&
            ServeFrom(entry.first, partners))
          ++leaves;
      }
      int& served = served_[Part::Switch(lower)];
      for (const auto& uplink : partners) served += uplink.second;
    }
  }

  // Partners from outside the parts, so that new ports meet old ones.
  void ServePort(PortId id) {
    const Port& port = fabric_.port(id);
    std::vector<std::tuple<bool, bool, bool, bool, bool, int, PortId>> ranked;
    for (PortId other = 0; other < std::ssize(fabric_.ports()); ++other) {
      if (!(is_free_[other] || (tests_only_ports_ && scope_.IsSubject(other))) ||
          !fabric_.CanReach(id, other))
        continue;
      bool is_mate = false;
      bool is_clear = LeavesOf(id).empty() || LeavesOf(other).empty();  // The islands decide.
      for (const SwitchId from : LeavesOf(id)) {
        for (const SwitchId to : LeavesOf(other)) {
          is_mate |= from == to;
          is_clear |= avoided_.IsClearBetweenLeaves(from, to);
        }
      }
      if (!is_clear) continue;
      // Without cabling, neighbours in the host list are the likeliest to share a leaf.
      const Port& partner = fabric_.port(other);
      ranked.emplace_back(!is_mate, partner.rail != port.rail, partner.rate_bps < port.rate_bps,
                          !Has(other), !takes_part_[partner.host],
                          std::abs(partner.host - port.host), other);
    }
    std::ranges::sort(ranked);
    std::set<HostId> hosts;
    for (const auto& entry : ranked) {
      // Leaf-mates that suffice leave the uplinks alone.
      const bool has_mates = !std::get<0>(ranked.front()) && std::get<0>(entry) &&
                             std::ssize(hosts) >= kFewestPartners;
      if (std::ssize(hosts) == kPartnersOfAPort || has_mates) break;
      const PortId other = std::get<6>(entry);
      if (hosts.insert(fabric_.port(other).host).second) Take(other);
    }
    served_[Part::Port(id)] = std::min(static_cast<int>(hosts.size()), kFewestPartners);
  }

  // Ports that lie alike share their partners.
  void ServePorts() {
    std::set<std::tuple<std::vector<SwitchId>, int, int, PortId>> places;
    for (PortId id = 0; id < std::ssize(fabric_.ports()); ++id) {
      if (!scope_.IsSubject(id)) continue;
      const Port& port = fabric_.port(id);
      const absl::Span<const SwitchId> leaves = LeavesOf(id);
      if (places
              .emplace(std::vector<SwitchId>(leaves.begin(), leaves.end()), port.plane, port.rail,
                       port.peer)
              .second)
        ServePort(id);
    }
  }

  const Fabric& fabric_;
  const Scope& scope_;
  const SharedLeaves& avoided_;
  const bool tests_only_ports_;
  std::vector<bool> is_free_;                         // By port.
  std::vector<bool> takes_part_;                      // By host.
  std::map<SwitchId, std::vector<PortId>> ports_at_;  // By leaf.
  std::set<PortId> borrowed_;
  std::map<Part, int> served_;
};

}  // namespace

Partners ChoosePartners(const Fabric& fabric, const Scope& scope, const v1::Profile& profile,
                        const SharedLeaves& avoided, const std::function<bool(PortId)>& available) {
  const SharedLeaves no_jobs(fabric);
  const PartnerChooser if_idle(fabric, scope, profile, no_jobs, [](PortId) { return true; });
  const PartnerChooser now(fabric, scope, profile, avoided, available);
  Partners partners{.ports = now.borrowed()};
  for (const auto& [part, served] : now.served()) {
    if (served < if_idle.served().at(part)) partners.lacking.insert(PartName(fabric, part));
  }
  return partners;
}

void BorrowFrom(const Fabric& fabric, const v1::Profile& profile,
                const std::function<bool(HostId)>& available, Scope& scope) {
  if (!scope.has_parts()) {
    scope.BorrowPartners(fabric, available);
    return;
  }
  const Partners partners =
      ChoosePartners(fabric, scope, profile, SharedLeaves(fabric),
                     [&](PortId port) { return available(fabric.port(port).host); });
  scope.BorrowPorts(fabric, partners.ports);
}

}  // namespace railcheck
