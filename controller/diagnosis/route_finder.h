#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_ROUTE_FINDER_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_ROUTE_FINDER_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/paths/path_cache.h"

namespace railcheck {

// Finds routes whose payload crosses a given link, and says what to trace to find more.
class RouteFinder {
 public:
  // Ranks the ports that may be the ends of a route: lower is better, and negative is not at all.
  using PortRank = std::function<int(PortId)>;

  // Why no route crosses an uplink, once Explore has given up.
  struct Absence {
    enum class Kind {
      kNoEnds,      // No two usable ports have a path over it.
      kUnpinnable,  // Tracing cannot show whether a path crosses it.
      kAvoided,     // Traces that should have crossed it many times never did.
    };
    Kind kind = Kind::kNoEnds;
    int traces = 0;
    int died = 0;
    int expected = 0;
  };

  RouteFinder(const Fabric& fabric, PathCache& paths, uint64_t seed)
      : fabric_(fabric), paths_(paths), seed_(seed) {}

  // Drops what was worked out from the ranks. Call it before each round of planning.
  void Begin(PortRank rank);

  // Routes that stay on the leaf of a port's link. They need no tracing.
  std::vector<Route> LocalRoutes(LinkId link);

  // Routes that are known to cross `link`, other than the local ones. With `untraced`, a port's
  // routes include those by unknown uplinks even where tracing should have worked.
  std::vector<Route> RemoteRoutes(LinkId link, bool untraced);

  // Adds keys that may reveal more routes across `link`. Returns false when that is exhausted.
  bool Explore(LinkId link, std::vector<FlowKey>& keys);

  Absence AbsenceOf(LinkId link) const;

 private:
  using LeafPair = std::pair<SwitchId, SwitchId>;
  struct Batch {
    double share = 0;  // Of its keys, those that should cross the link.
    std::shared_ptr<const std::vector<FlowKey>> keys;
  };
  struct Search {
    int attempts = 0;
    bool has_ends = false;
    std::vector<Batch> batches;
    std::map<LeafPair, int> tried;
  };

  const std::vector<PortId>& UsablePorts(SwitchId leaf);
  std::vector<PortId> RemotePartners(PortId port, size_t count);
  std::vector<LeafPair> LeafPairsAcross(LinkId link, const Search& search);
  std::shared_ptr<const std::vector<FlowKey>> Request(LeafPair leaves, double labels,
                                                      Search& search, std::vector<FlowKey>& keys);
  Absence AbsenceAmongAllTraces(LinkId link) const;
  Connection NewConnection(LinkId link, PortId port, PortId partner);
  void AddTracedRoutes(const FlowKey& out, std::vector<Route>& routes) const;
  std::vector<Route> GroupRoutes(LinkId link);
  bool IsWorthExploring(LinkId link, int attempts) const;
  bool IsDark(SwitchId upper) const;
  bool ExplorePort(LinkId link, std::vector<FlowKey>& keys);
  bool ExploreUplink(LinkId link, Search& search, std::vector<FlowKey>& keys);

  const Fabric& fabric_;
  PathCache& paths_;
  uint64_t seed_;
  PortRank rank_;
  std::map<SwitchId, std::vector<PortId>> usable_;
  std::map<LeafPair, std::shared_ptr<const std::vector<FlowKey>>> requested_;
  std::map<SwitchId, int> asked_;  // How many of those end at each leaf.
  absl::flat_hash_map<LinkId, Search> searches_;
};

// For an absence that is kAvoided.
Fault AvoidedLink(const Fabric& fabric, LinkId link, const RouteFinder::Absence& absence);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_ROUTE_FINDER_H_
