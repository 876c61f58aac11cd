#include "controller/diagnosis/late_spines.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "controller/diagnosis/fault_isolator.h"
#include "controller/diagnosis/late_groups.h"

namespace railcheck {
namespace {

// Fewer could all be late by their own links.
constexpr size_t kFewestLateLeaves = 4;

double DelayOf(const Observation& late) { return late.grade.figure; }
double LeastDelay(const std::vector<Observation>& late) {
  return DelayOf(std::ranges::min(late, {}, DelayOf));
}
double MostDelay(const std::vector<Observation>& late) {
  return DelayOf(std::ranges::max(late, {}, DelayOf));
}

}  // namespace

LateSpines::Spines LateSpines::SpinesOf(SwitchId leaf) const {
  Spines spines;
  for (const LinkId link : fabric_.node(leaf).links_out)
    spines.insert(Part::Switch(fabric_.To(link)));
  return spines;
}

std::vector<IsolationTest> LateSpines::TestsBelow(const Spines& spines, std::vector<LinkId> groups,
                                                  const std::function<bool(PortId)>& usable) {
  std::set<SwitchId> leaves;
  for (const LinkId group : groups) leaves.insert(fabric_.PartOf(group).index);
  finder_.Begin([this, usable, leaves](PortId port) {
    const bool is_sound = usable(port) && !faults_.IsConvicted(Fabric::Sending(port));
    return is_sound && leaves.contains(fabric_.port(port).leaf) ? 0 : -1;
  });
  // One group that is on time clears the spines, so the likeliest is first timed alone.
  std::ranges::stable_partition(
      groups, [&](LinkId group) { return !faults_.IsLate(fabric_.PartOf(group)); });
  const std::map<Part, Timings>& timings = timings_[spines];
  std::vector<IsolationTest> tests;
  for (const LinkId group : groups) {
    const auto timed = timings.find(fabric_.PartOf(group));
    if (timed != timings.end() && timed->second.tests == kRetestsToConvict) continue;
    if (IsolationTest test = TimingOfGroup(fabric_, finder_, group); !test.legs.empty())
      tests.push_back(std::move(test));
    if (timings.empty() && !tests.empty()) break;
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
    if (done_.contains(spines) || own.size() < kFewestLateLeaves ||
        std::ranges::none_of(own, is_late))
      continue;
    if (std::vector<IsolationTest> tests = TestsBelow(spines, own, usable); !tests.empty())
      return tests;
    done_.insert(spines);
    if (timings_[spines].size() >= kFewestLateLeaves) Convict(spines);
  }
  return {};
}

void LateSpines::Fold(const IsolationTest& test, const std::vector<Observation>& observations) {
  const Part group = fabric_.PartOf(test.target);
  const Spines spines = SpinesOf(group.index);
  const std::vector<std::vector<Observation>> late = LateToEachPartner(observations);
  if (late.empty()) {
    done_.insert(spines);
    return;
  }
  Timings& timings = timings_[spines][group];
  ++timings.tests;
  for (const std::vector<Observation>& flows : late) {
    timings.least.push_back(std::ranges::min(flows, {}, DelayOf));
    timings.most.push_back(std::ranges::max(flows, {}, DelayOf));
  }
}

// A group also has a late link of its own if it always shows a delay that most never do.
void LateSpines::Convict(const Spines& spines) {
  const std::map<Part, Timings>& groups = timings_.at(spines);
  std::vector<double> least;
  std::vector<double> most;
  for (const auto& [group, timings] : groups) {
    least.push_back(LeastDelay(timings.least));
    most.push_back(MostDelay(timings.most));
    faults_.WithdrawDelay(group);
  }
  std::ranges::sort(least);
  std::ranges::sort(most);
  Fault fault{.suspects = {spines.begin(), spines.end()},
              .symptom = Symptom::kDelay,
              .facts = {absl::StrCat("some flows of each of ", groups.size(),
                                     " leaves are late, and no leaf is without such flows")}};
  for (const auto& [group, timings] : groups) {
    fault.members.push_back(group);
    Fault own = CableFault(group, Symptom::kDelay);
    if (IsMuchWorse(Symptom::kDelay, LeastDelay(timings.most), most[most.size() / 2])) {
      own.retests = timings.most;
    } else if (IsMuchWorse(Symptom::kDelay, least[least.size() / 2], MostDelay(timings.least))) {
      own.retests = timings.least;
    } else {
      fault.retests.push_back(timings.least.front());
      continue;
    }
    faults_.Add(std::move(own));
  }
  faults_.Add(std::move(fault));
}

}  // namespace railcheck
