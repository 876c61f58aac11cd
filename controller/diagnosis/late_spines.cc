#include "controller/diagnosis/late_spines.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "controller/diagnosis/fault_isolator.h"
#include "controller/diagnosis/late_groups.h"

namespace railcheck {
namespace {

// Fewer could all be late by their own links.
constexpr size_t kFewestLateLeaves = 4;
constexpr size_t kFewestAlikeLeaves = 3;

double DelayOf(const Observation& late) { return late.grade.figure; }
double LeastDelay(const std::vector<Observation>& late) {
  return DelayOf(std::ranges::min(late, {}, DelayOf));
}
double MostDelay(const std::vector<Observation>& late) {
  return DelayOf(std::ranges::max(late, {}, DelayOf));
}

// Others at each repeat, or two late leaves could be the partners of all.
std::set<SwitchId> PartnersInTurn(const std::vector<SwitchId>& leaves, SwitchId own,
                                  size_t repeat) {
  const size_t place = std::ranges::find(leaves, own) - leaves.begin();
  const auto other = [&](size_t step) {
    return leaves[(place + 1 + step % (leaves.size() - 1)) % leaves.size()];
  };
  return {other(2 * repeat), other(2 * repeat + 1)};
}

}  // namespace

LateSpines::Spines LateSpines::SpinesOf(SwitchId leaf) const {
  Spines spines;
  for (const LinkId link : fabric_.node(leaf).links_out)
    spines.insert(Part::Switch(fabric_.To(link)));
  return spines;
}

bool LateSpines::Usual::IsMuchLess(double delay_ns) const {
  return IsMuchWorse(Symptom::kDelay, least_ns, delay_ns);
}

// Now and then a flow crosses the worst spine both ways.
bool LateSpines::Usual::IsMuchMore(double delay_ns) const {
  return IsMuchWorse(Symptom::kDelay, delay_ns, 2 * most_ns);
}

std::vector<IsolationTest> LateSpines::Tests(const Inquiry& inquiry, std::vector<LinkId> groups,
                                             const std::function<bool(PortId)>& usable) {
  std::vector<SwitchId> leaves;
  leaves.reserve(groups.size());
  for (const LinkId group : groups) leaves.push_back(fabric_.PartOf(group).index);
  const auto test_with = [&](LinkId group, std::set<SwitchId> allowed) {
    allowed.insert(fabric_.PartOf(group).index);
    finder_.Begin([this, usable, allowed](PortId port) {
      const bool is_sound = usable(port) && !faults_.IsConvicted(Fabric::Sending(port));
      return is_sound && allowed.contains(fabric_.port(port).leaf) ? 0 : -1;
    });
    return TimingOfGroup(fabric_, finder_, group);
  };
  // One group that is on time clears the spines, so the likeliest is first timed alone.
  std::ranges::stable_partition(
      groups, [&](LinkId group) { return !faults_.IsLate(fabric_.PartOf(group)); });
  std::vector<IsolationTest> tests;
  for (const LinkId group : groups) {
    const SwitchId own = fabric_.PartOf(group).index;
    const auto timed = inquiry.timings.find(own);
    const int repeat = timed == inquiry.timings.end() ? 0 : timed->second.tests;
    if (repeat == kRetestsToConvict || (inquiry.usual && inquiry.usual->leaves.contains(own)))
      continue;
    IsolationTest test = test_with(
        group, inquiry.usual ? inquiry.usual->leaves : PartnersInTurn(leaves, own, repeat));
    if (test.legs.empty() && !inquiry.usual)
      test = test_with(group, {leaves.begin(), leaves.end()});
    if (!test.legs.empty()) tests.push_back(std::move(test));
    if (inquiry.timings.empty() && !tests.empty()) break;
  }
  return tests;
}

std::vector<IsolationTest> LateSpines::Next(const std::set<LinkId>& groups,
                                            const std::function<bool(PortId)>& usable) {
  std::map<Spines, std::vector<LinkId>> below;
  for (const LinkId group : groups) {
    if (Fabric::LeadsUp(group)) below[SpinesOf(fabric_.PartOf(group).index)].push_back(group);
  }
  for (const auto& [spines, own] : below) {
    const auto is_late = [&](LinkId group) { return faults_.IsLate(fabric_.PartOf(group)); };
    if (own.size() < kFewestLateLeaves || std::ranges::none_of(own, is_late)) continue;
    for (Inquiry& inquiry = inquiries_[spines]; !inquiry.done;) {
      if (std::vector<IsolationTest> tests = Tests(inquiry, own, usable); !tests.empty())
        return tests;
      if (inquiry.usual) Convict(spines, own, *inquiry.usual, inquiry.timings);
      inquiry.done = inquiry.usual || inquiry.timings.size() < kFewestLateLeaves;
      if (inquiry.done) break;
      inquiry.usual = UsualOf(std::exchange(inquiry.timings, {}));
      // Leaves that share no delay are each late by their own links.
      inquiry.done = inquiry.usual->leaves.size() < kFewestAlikeLeaves;
    }
  }
  return {};
}

void LateSpines::Fold(const IsolationTest& test, const std::vector<Observation>& observations) {
  const SwitchId leaf = fabric_.PartOf(test.target).index;
  Inquiry& inquiry = inquiries_[SpinesOf(leaf)];
  inquiry.done |= observations.empty();
  Timings& timings = inquiry.timings[leaf];
  ++timings.tests;
  for (const auto& [partner, flows] : LateByPartner(observations)) {
    inquiry.done |= flows.empty();
    if (flows.empty()) continue;
    timings.least.push_back(std::ranges::min(flows, {}, DelayOf));
    timings.most.push_back(std::ranges::max(flows, {}, DelayOf));
  }
}

// A late link only widens the range of its leaf's pairs, so the narrowest range is the spines'.
LateSpines::Usual LateSpines::UsualOf(const std::map<SwitchId, Timings>& timings) const {
  std::map<std::pair<SwitchId, SwitchId>, Timings> pairs;
  for (const auto& [leaf, own] : timings) {
    for (size_t i = 0; i < own.least.size(); ++i) {
      Timings& pair = pairs[{leaf, fabric_.port(own.least[i].route.connection.dst).leaf}];
      pair.least.push_back(own.least[i]);
      pair.most.push_back(own.most[i]);
    }
  }
  Usual usual{.most_ns = std::numeric_limits<double>::infinity()};
  for (const auto& [leaves, pair] : pairs) {
    usual.least_ns = std::max(usual.least_ns, LeastDelay(pair.least));
    usual.most_ns = std::min(usual.most_ns, MostDelay(pair.most));
  }
  for (const auto& [leaves, pair] : pairs) {
    if (usual.IsMuchLess(LeastDelay(pair.least)) || usual.IsMuchMore(MostDelay(pair.most)))
      continue;
    usual.leaves.insert({leaves.first, leaves.second});
    usual.flows.push_back(pair.least.front());
  }
  return usual;
}

void LateSpines::Convict(const Spines& spines, const std::vector<LinkId>& groups,
                         const Usual& usual, const std::map<SwitchId, Timings>& others) {
  Fault fault{.suspects = {spines.begin(), spines.end()},
              .symptom = Symptom::kDelay,
              .retests = usual.flows,
              .facts = {"every leaf that was timed has some late flows"}};
  for (const LinkId group : groups) fault.members.push_back(fabric_.PartOf(group));
  faults_.Withdraw({fault.members.begin(), fault.members.end()}, Symptom::kDelay);
  faults_.Add(std::move(fault));
  for (const auto& [leaf, timings] : others) {
    Fault own = CableFault(Part::UplinkGroup(leaf), Symptom::kDelay);
    if (usual.IsMuchLess(MostDelay(timings.least))) own.retests = timings.least;
    if (usual.IsMuchMore(LeastDelay(timings.most))) own.retests = timings.most;
    if (!own.retests.empty()) faults_.Add(std::move(own));
  }
}

}  // namespace railcheck
