#include "controller/diagnosis/late_groups.h"

#include <algorithm>

#include "controller/diagnosis/fault_isolator.h"
#include "controller/paths/round_builder.h"

namespace railcheck {

IsolationTest TimingOfGroup(const Fabric& fabric, RouteFinder& finder, LinkId group) {
  constexpr size_t kPartnerLeaves = 2;
  const size_t probes =
      kProbesOfAGroupedLink * fabric.node(fabric.PartOf(group).index).links_out.size();
  IsolationTest test{.target = group};
  std::set<SwitchId> partners;
  for (Route& route : finder.RemoteRoutes(group, /*untraced=*/true)) {
    if (!partners.insert(fabric.port(route.connection.dst).leaf).second) continue;
    for (size_t i = 0; i < probes; ++i) {
      const uint64_t hash = Mix(route.connection.src_label, i);
      route.connection.src_label = FlowLabel(hash);
      route.connection.dst_label = FlowLabel(hash >> 32);
      test.legs.push_back({route, {v1::PROBE_WRITE_LAT}});
    }
    if (partners.size() == kPartnerLeaves) break;
  }
  return test;
}

std::vector<std::vector<Observation>> LateToEachPartner(
    const std::vector<Observation>& observations) {
  std::map<PortId, std::vector<Observation>> by_partner;
  for (const Observation& one : observations) {
    std::vector<Observation>& late = by_partner[one.route.connection.dst];
    if (one.grade.symptom == Symptom::kDelay) late.push_back(one);
  }
  std::vector<std::vector<Observation>> all;
  for (auto& [partner, late] : by_partner) {
    if (late.empty()) return {};
    all.push_back(std::move(late));
  }
  return all;
}

std::vector<IsolationTest> LateGroups::Next(const std::set<LinkId>& groups,
                                            const std::function<bool(PortId)>& usable) {
  finder_.Begin([this, usable](PortId port) {
    const SwitchId leaf = fabric_.port(port).leaf;
    const bool is_sound = usable(port) && !faults_.IsConvicted(Fabric::Sending(port)) &&
                          leaf != kNone && !faults_.IsLate(Part::UplinkGroup(leaf));
    return is_sound ? 0 : -1;
  });
  std::vector<IsolationTest> tests;
  for (const LinkId group : groups) {
    if (!Fabric::LeadsUp(group) || done_.contains(group) || faults_.IsLate(fabric_.PartOf(group)))
      continue;
    if (IsolationTest test = TimingOfGroup(fabric_, finder_, group); !test.legs.empty())
      tests.push_back(std::move(test));
  }
  return tests;
}

void LateGroups::Fold(const IsolationTest& test, const std::vector<Observation>& observations) {
  const std::vector<std::vector<Observation>> late_to = LateToEachPartner(observations);
  if (late_to.empty()) {
    done_.insert(test.target);
    return;
  }
  std::vector<Observation>& late = late_[test.target];
  late.push_back(late_to.front().back());
  if (std::ssize(late) < kRetestsToConvict) return;
  Fault fault = CableFault(fabric_.PartOf(test.target), Symptom::kDelay);
  fault.retests = std::move(late);
  faults_.Add(std::move(fault));
}

}  // namespace railcheck
