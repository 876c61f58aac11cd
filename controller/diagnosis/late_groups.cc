#include "controller/diagnosis/late_groups.h"

#include <algorithm>

#include "controller/diagnosis/fault_isolator.h"
#include "controller/paths/round_builder.h"

namespace railcheck {

// With two other leaves, so that a late link of one of them is not taken for this leaf's.
IsolationTest LateGroups::TestOf(LinkId group) {
  constexpr size_t kPartnerLeaves = 2;
  const size_t probes =
      kProbesOfAGroupedLink * fabric_.node(fabric_.PartOf(group).index).links_out.size();
  IsolationTest test{.target = group};
  std::set<SwitchId> partners;
  for (Route& route : finder_.RemoteRoutes(group, /*untraced=*/true)) {
    if (!partners.insert(fabric_.port(route.connection.dst).leaf).second) continue;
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
    if (IsolationTest test = TestOf(group); !test.legs.empty()) tests.push_back(std::move(test));
  }
  return tests;
}

void LateGroups::Fold(const IsolationTest& test, const std::vector<Observation>& observations) {
  std::map<PortId, const Observation*> late_to;
  for (const Observation& one : observations) {
    const Observation*& late = late_to[one.route.connection.dst];
    if (one.grade.symptom == Symptom::kDelay) late = &one;
  }
  if (late_to.empty() ||
      std::ranges::any_of(late_to, [](const auto& to) { return to.second == nullptr; })) {
    done_.insert(test.target);
    return;
  }
  std::vector<Observation>& late = late_[test.target];
  late.push_back(*late_to.begin()->second);
  if (std::ssize(late) < kRetestsToConvict) return;
  Fault fault = CableFault(fabric_.PartOf(test.target), Symptom::kDelay);
  fault.retests = std::move(late);
  faults_.Add(std::move(fault));
}

}  // namespace railcheck
