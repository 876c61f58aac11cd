#include "controller/paths/crossed_links.h"

#include <algorithm>
#include <map>

#include "common/disjoint_sets.h"

namespace railcheck {

void CrossedLinks::Note(PortId src, absl::Span<const Responder> hops) {
  SwitchId from = fabric_.port(src).leaf;
  for (const Responder& hop : hops) {
    if (hop.inbound != kNone && from != kNone) {
      Address& address = addresses_[hop.inbound];
      Answerer& answerer = switches_[hop.node];
      address.from_several |= address.traces++ > 0 && address.from != from;
      address.from = from;
      ++answerer.traces;
      answerer.contradicts |= address.from_several;
      answerer.varies |= answerer.last_asker == src && answerer.last_link != hop.inbound;
      answerer.last_asker = src;
      answerer.last_link = hop.inbound;
    }
    from = hop.node;
  }
}

std::vector<std::vector<CrossedLinks::Arrival>> CrossedLinks::Find() const {
  constexpr int kFewestTraces = 8;
  const auto count = [&](bool Answerer::*trait) {
    return std::ranges::count_if(switches_,
                                 [&](const Answerer& answerer) { return answerer.*trait; });
  };
  // Where many answer so, one that seems not to has only been lucky.
  if (4 * count(&Answerer::contradicts) >= count(&Answerer::varies)) return {};
  std::vector<Arrival> wrong;
  for (LinkId link = 0; link < std::ssize(addresses_); ++link) {
    const Address& address = addresses_[link];
    if (address.traces == 0 || address.from == fabric_.From(link)) continue;
    const Answerer& answerer = switches_[fabric_.To(link)];
    if (answerer.varies && !answerer.contradicts && answerer.traces >= kFewestTraces)
      wrong.push_back({link, address.from, address.traces});
  }
  DisjointSets sets(wrong.size());
  for (int a = 0; a < std::ssize(wrong); ++a) {
    for (int b = 0; b < a; ++b) {
      if (wrong[a].link == Fabric::Opposite(wrong[b].link) ||
          (wrong[a].from == fabric_.From(wrong[b].link) &&
           wrong[b].from == fabric_.From(wrong[a].link)))
        sets.Join(a, b);
    }
  }
  std::map<int, std::vector<Arrival>> by_set;
  for (int i = 0; i < std::ssize(wrong); ++i) by_set[sets.Find(i)].push_back(wrong[i]);
  std::vector<std::vector<Arrival>> found;
  found.reserve(by_set.size());
  for (auto& [set, arrivals] : by_set) found.push_back(std::move(arrivals));
  return found;
}

}  // namespace railcheck
