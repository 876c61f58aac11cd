#ifndef RAILCHECK_SIM_ROUTING_H_
#define RAILCHECK_SIM_ROUTING_H_

#include <cstdint>
#include <set>
#include <vector>

#include "controller/model/ids.h"

namespace railcheck::sim {

using WireId = int;  // One direction of a cable. The opposite one is `id ^ 1`.

// The shortest ways from every switch to every leaf.
//
// Leaves with the same neighbours share one table, so a fabric needs one for each pod and not one
// for each leaf.
class Routing {
 public:
  struct Hop {
    WireId wire = kNone;
    SwitchId to = kNone;

    friend auto operator<=>(const Hop&, const Hop&) = default;
  };

  Routing() = default;
  // `hops` has, for each switch, its live wires to other switches.
  explicit Routing(std::vector<std::vector<Hop>> hops);
  Routing(Routing&&) = default;
  Routing& operator=(Routing&&) = default;

  // How many wires lead on from `from`, which is not `leaf`; and one of them.
  size_t Choices(SwitchId from, SwitchId leaf) const { return OfTwin(from, leaf).size(); }
  Hop Choice(SwitchId from, SwitchId leaf, size_t index) const;

 private:
  using Table = std::vector<std::vector<Hop>>;  // By switch.

  // The choices as they would be if `leaf` changed places with its twin.
  const std::vector<Hop>& OfTwin(SwitchId from, SwitchId leaf) const;
  Table TableTo(SwitchId leaf) const;

  Table hops_;
  std::vector<SwitchId> twins_;   // For each switch, the first that has the same neighbours.
  std::vector<uint32_t> places_;  // For each wire, its index among its switch's hops.
  // A switch's choices are the same towards most pods. Held once, they stay in the CPU's cache.
  mutable std::set<std::vector<Hop>> choices_;
  mutable std::vector<std::vector<const std::vector<Hop>*>> tables_;  // By twin, when first used.
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_ROUTING_H_
