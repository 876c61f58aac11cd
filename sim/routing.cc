#include "sim/routing.h"

#include <algorithm>
#include <map>
#include <utility>

namespace railcheck::sim {

Routing::Routing(std::vector<std::vector<Hop>> hops)
    : hops_(std::move(hops)), tables_(hops_.size()) {
  std::map<std::vector<SwitchId>, SwitchId> first_with;
  for (const std::vector<Hop>& own : hops_) {
    std::vector<SwitchId> neighbours;
    for (const Hop& hop : own) {
      places_.resize(std::max<size_t>(places_.size(), hop.wire + 1));
      places_[hop.wire] = neighbours.size();
      neighbours.push_back(hop.to);
    }
    twins_.push_back(first_with.try_emplace(std::move(neighbours), twins_.size()).first->second);
  }
}

Routing::Table Routing::TableTo(SwitchId leaf) const {
  Table table(hops_.size());
  std::vector<int> distances(hops_.size(), kNone);
  distances[leaf] = 0;
  std::vector<SwitchId> queue = {leaf};
  for (size_t i = 0; i < queue.size(); ++i) {
    const int distance = distances[queue[i]] + 1;
    for (const Hop& hop : hops_[queue[i]]) {
      if (distances[hop.to] == kNone) {
        distances[hop.to] = distance;
        queue.push_back(hop.to);
      }
      if (distances[hop.to] == distance) table[hop.to].push_back({hop.wire ^ 1, queue[i]});
    }
  }
  return table;
}

const std::vector<Routing::Hop>& Routing::OfTwin(SwitchId from, SwitchId leaf) const {
  const SwitchId twin = twins_[leaf];
  if (tables_[twin].empty()) {
    for (std::vector<Hop>& choices : TableTo(twin))
      tables_[twin].push_back(&*choices_.insert(std::move(choices)).first);
  }
  return *tables_[twin][from == twin ? leaf : from];
}

Routing::Hop Routing::Choice(SwitchId from, SwitchId leaf, size_t index) const {
  const Hop hop = OfTwin(from, leaf)[index];
  if (hop.to == twins_[leaf]) return {hops_[leaf][places_[hop.wire ^ 1]].wire ^ 1, leaf};
  return from == twins_[leaf] ? hops_[from][places_[hop.wire]] : hop;
}

}  // namespace railcheck::sim
