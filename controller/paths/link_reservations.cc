#include "controller/paths/link_reservations.h"

namespace railcheck {

template <typename Use>
bool LinkReservations::ForEachUse(const Route& route, bool loads, Use use) const {
  for (const PortId port : {route.connection.src, route.connection.dst}) {
    if (!loads || fabric_.shared_pcie().empty()) break;
    for (const int index : fabric_.port(port).shared_pcie) {
      if (!use(fabric_.link_count() + index, true)) return false;
    }
  }
  for (const Path* path : {&route.out, &route.back}) {
    for (const LinkId link : *path) {
      const LinkKind kind = fabric_.KindOf(link);
      if (kind != LinkKind::kPort && !loads) continue;
      if (!use(link, kind != LinkKind::kUplink || path == &route.out)) return false;
      // An untraced flow may take any link of a group, so it must stay out of this one's.
      if (kind == LinkKind::kUplink && !use(fabric_.Enclosing(link), false)) return false;
    }
  }
  return true;
}

bool LinkReservations::IsFree(const Route& route, int experiment, bool loads) const {
  const auto mine_or_nobodys = [&](int holder) { return holder == kNone || holder == experiment; };
  return ForEachUse(route, loads, [&](LinkId link, bool owned) {
    return mine_or_nobodys(owner_[link]) && (!owned || mine_or_nobodys(visitor_[link]));
  });
}

void LinkReservations::Claim(const Route& route, int experiment, bool loads) {
  ForEachUse(route, loads, [&](LinkId link, bool owned) {
    if (owned) {
      owner_[link] = experiment;
    } else {
      visitor_[link] =
          visitor_[link] == kNone || visitor_[link] == experiment ? experiment : kSeveral;
    }
    return true;
  });
}

}  // namespace railcheck
