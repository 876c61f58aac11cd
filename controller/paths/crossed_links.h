#ifndef RAILCHECK_CONTROLLER_PATHS_CROSSED_LINKS_H_
#define RAILCHECK_CONTROLLER_PATHS_CROSSED_LINKS_H_

#include <vector>

#include "absl/types/span.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Finds the uplinks whose addresses answer packets that came from another switch than is planned.
class CrossedLinks {
 public:
  struct Arrival {
    LinkId link = kNone;  // Whose address answered.
    SwitchId from = kNone;
    int traces = 0;
  };

  // `fabric` must outlive this.
  explicit CrossedLinks(const Fabric& fabric)
      : fabric_(fabric), addresses_(fabric.link_count()), switches_(fabric.switches().size()) {}

  void Note(PortId src, absl::Span<const Responder> hops);

  // Whether the link's address has answered packets from its planned switch, and from no other.
  bool Confirms(LinkId link) const {
    return addresses_[link].from == fabric_.From(link) && !addresses_[link].from_several;
  }

  // The wrong arrivals, gathered by the cables that have changed places.
  std::vector<std::vector<Arrival>> Find() const;

 private:
  struct Address {
    SwitchId from = kNone;
    int traces = 0;
    bool from_several = false;
  };
  // Some switches answer from the port by which the answer leaves, which says nothing of the way
  // in. That port is always the same for one asker, and it answers packets from any neighbour.
  struct Answerer {
    PortId last_asker = kNone;
    LinkId last_link = kNone;
    int traces = 0;
    bool varies = false;
    bool contradicts = false;
  };

  const Fabric& fabric_;
  std::vector<Address> addresses_;  // By link.
  std::vector<Answerer> switches_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_PATHS_CROSSED_LINKS_H_
