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

std::map<PortId, std::vector<Observation>> LateByPartner(
    const std::vector<Observation>& observations) {
  std::map<PortId, std::vector<Observation>> by_partner;
  for (const Observation& one : observations) {
    std::vector<Observation>& late = by_partner[one.route.connection.dst];
    if (one.grade.symptom == Symptom::kDelay) late.push_back(one);
  }
  return by_partner;
}

// As late by this timing, or as a part of a late switch.
bool LateGroups::IsSettled(LinkId group) {
  const Part part = fabric_.PartOf(group);
  return records_[group].is_late || std::ranges::any_of(faults_.all(), [&](const Fault& fault) {
           return fault.symptom == Symptom::kDelay && fault.suspects != std::vector{part} &&
                  std::ranges::count(fault.members, part) > 0;
         });
}

std::vector<Uplink> LateGroups::Untimed(SwitchId leaf) const {
  std::vector<Uplink> untimed;
  for (const LinkId link : fabric_.node(leaf).links_out) {
    const Uplink& uplink = fabric_.uplinks()[fabric_.PartOf(link).index];
    if (!faults_.IsConvicted(link) && faults_.IsUntimed(uplink)) untimed.push_back(uplink);
  }
  return untimed;
}

// First the least tried, and of those the ones that reach the most links.
int LateGroups::RankOf(SwitchId partner, const std::vector<Uplink>& untimed,
                       const Record& record) const {
  const size_t unreached = std::ranges::count_if(
      untimed, [&](const Uplink& uplink) { return !faults_.Reaches(uplink, partner); });
  return unreached == untimed.size()
             ? -1
             : static_cast<int>(unreached + record.late_to.count(partner) * untimed.size());
}

std::vector<IsolationTest> LateGroups::Next(const std::set<LinkId>& groups,
                                            const std::function<bool(PortId)>& usable) {
  constexpr int kMostTimings = 12;
  std::vector<IsolationTest> tests;
  for (const LinkId group : groups) {
    const SwitchId own = fabric_.PartOf(group).index;
    if (!Fabric::LeadsUp(group) || IsSettled(group)) continue;
    const Record& record = records_[group];
    faults_.SetPromptPartners(own, record.prompt_partners);
    const std::vector<Uplink> untimed = Untimed(own);
    if (untimed.empty() || record.tests == kMostTimings) continue;
    std::map<SwitchId, int> ranks;
    for (SwitchId leaf = 0; leaf < std::ssize(fabric_.switches()); ++leaf) {
      if (fabric_.node(leaf).tier == 0 && (leaf == own || !faults_.IsLate(Part::UplinkGroup(leaf))))
        ranks[leaf] = leaf == own ? 0 : RankOf(leaf, untimed, record);
    }
    finder_.Begin([this, usable, ranks](PortId port) {
      const auto rank = ranks.find(fabric_.port(port).leaf);
      const bool is_sound = usable(port) && !faults_.IsConvicted(Fabric::Sending(port));
      return is_sound && rank != ranks.end() ? rank->second : -1;
    });
    if (IsolationTest test = TimingOfGroup(fabric_, finder_, group); !test.legs.empty())
      tests.push_back(std::move(test));
  }
  return tests;
}

// A partner without late flows clears only the links to the spines that it reaches.
void LateGroups::Fold(const IsolationTest& test, const std::vector<Observation>& observations) {
  Record& record = records_.at(test.target);
  ++record.tests;
  bool all_late = !observations.empty();
  for (const auto& [partner, late] : LateByPartner(observations)) {
    const SwitchId leaf = fabric_.port(partner).leaf;
    if (!late.empty()) {
      record.late_to.insert(leaf);
      record.late.push_back(late.back());
      continue;
    }
    all_late = false;
    record.prompt_partners.insert(leaf);
  }
  record.late_tests += all_late ? 1 : 0;
  const SwitchId own = fabric_.PartOf(test.target).index;
  faults_.SetPromptPartners(own, record.prompt_partners);
  const bool is_prompt = Untimed(own).empty();
  if (!is_prompt && record.late_tests < kRetestsToConvict) return;
  faults_.Withdraw({fabric_.PartOf(test.target)}, Symptom::kDelay);
  if (is_prompt) return;
  record.is_late = true;
  Fault fault = CableFault(fabric_.PartOf(test.target), Symptom::kDelay);
  fault.retests = std::move(record.late);
  faults_.Add(std::move(fault));
}

}  // namespace railcheck
