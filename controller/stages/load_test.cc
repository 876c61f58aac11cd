#include "controller/stages/load_test.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/text.h"
#include "controller/diagnosis/fault_isolator.h"
#include "controller/model/pattern.h"
#include "controller/model/probe.h"
#include "controller/model/schedule.h"
#include "controller/paths/pcie_load.h"
#include "controller/stages/figures.h"
#include "controller/stages/patterns.h"

namespace railcheck {
namespace {

constexpr int kMostRetests = 256;  // Rounds.
constexpr int kAlarmsToConvict = 3;
constexpr int kMostInterruptions = 2;  // Of one unit, by agents that may be back for the next try.

}  // namespace

Flow& LoadTest::AddFlow(Round& round, int unit, const Connection& connection, v1::Probe probe,
                        int turn) {
  round.connections.push_back(connection);
  return round.flows.emplace_back(Flow{.connection = static_cast<int>(round.connections.size()) - 1,
                                       .probe = probe,
                                       .turn = turn,
                                       .shared = true,
                                       .test = unit});
}

std::vector<SwitchId> LoadTest::LeavesOf(const Unit& unit) const {
  std::set<SwitchId> leaves;
  for (const PortId port : unit.ports) {
    const int hops = fabric().UplinkHops(port, unit.ports.front());
    if (hops == 0) continue;
    if (hops > 2 && unit.state == State::kFailing)
      leaves.insert(kNone);  // Other leaves' flows share the links above the spines.
    leaves.insert({fabric().port(port).leaf, fabric().port(unit.ports.front()).leaf});
  }
  return {leaves.begin(), leaves.end()};
}

std::vector<Part> LoadTest::SharedBy(int unit) const {
  std::set<SwitchId> leaves;
  std::set<Part> rails;
  for (const PortId port : units_[unit].ports) {
    leaves.insert(fabric().port(port).leaf);
    rails.insert(Part::Rail(fabric().port(port).rail));
  }
  if (leaves.size() == 1 && !leaves.contains(kNone)) return {Part::Switch(*leaves.begin())};
  return {rails.begin(), rails.end()};
}

bool LoadTest::IsExplained(int unit) const {
  const std::vector<Connection>& connections = units_[unit].connections;
  return std::ranges::any_of(
      connections, [&](const Connection& connection) { return context().Explains(connection); });
}

std::vector<int> LoadTest::Batch(State state) const {
  std::vector<int> batch;
  // A screen loads all rails, unless it overloads ports, whose queues a full PCIe link would move.
  const bool owns_pcie = state == State::kFailing || PatternOf(context().stage).causes_loss;
  PcieReservations pcie(fabric(), stage().probe().gpu_memory());
  std::set<PortId> ports;
  std::set<SwitchId> leaves;
  for (int id = 0; id < std::ssize(units_); ++id) {
    const Unit& unit = units_[id];
    if (unit.state != state || (!batch.empty() && unit.variant != units_[batch.front()].variant))
      continue;
    const std::vector<SwitchId> own =
        unit.owns_leaves || state == State::kFailing ? LeavesOf(unit) : std::vector<SwitchId>();
    if (std::ranges::any_of(unit.ports, [&](PortId port) { return ports.contains(port); }) ||
        std::ranges::any_of(own, [&](SwitchId leaf) { return leaves.contains(leaf); }))
      continue;
    if (owns_pcie && !pcie.IsFree(unit.ports)) continue;
    pcie.Claim(unit.ports);
    ports.insert(unit.ports.begin(), unit.ports.end());
    leaves.insert(own.begin(), own.end());
    batch.push_back(id);
  }
  return batch;
}

Step LoadTest::RoundOf(const std::vector<int>& batch) {
  if (reads_hosts() && !freshly_read_) return {.reads_hosts = true};
  const Unit& first = units_[batch.front()];
  retests_ += first.state == State::kFailing ? 1 : 0;
  Round round{.workload = Settings(first.variant)};
  round.workload->set_ece(PatternOf(context().stage).travels_as_jobs &&
                          fabric().spec().routing().sprays_ece());
  const uint64_t seed = Mix(context().seed, rounds_++);
  for (const int unit : batch) AddFlows(unit, seed, round);
  std::ranges::stable_sort(round.flows,
                           [](const Flow& a, const Flow& b) { return a.turn < b.turn; });
  Complete(round);
  CapAtSharedPcie(fabric(), stage().probe().gpu_memory() && !round.workload->host_memory(), round);
  return {.round = std::move(round)};
}

void LoadTest::ExplainFailures() {
  for (int id = 0; id < std::ssize(units_); ++id) {
    if (units_[id].state == State::kFailing && IsExplained(id))
      units_[id].state = State::kExplained;
  }
}

void LoadTest::QueueChecks() {
  std::vector<Connection> pairs;
  std::set<PortPair> listed;
  for (int id = 0; id < std::ssize(units_); ++id) {
    if (units_[id].state != State::kFailing || std::exchange(units_[id].checked, true)) continue;
    for (const Connection& pair : PairsToCheck(id)) {
      if (listed.emplace(pair.src, pair.dst).second) pairs.push_back(pair);
    }
  }
  for (Round& round : context().PairChecks(pairs)) checks_.push_back(std::move(round));
}

Step LoadTest::Next() {
  if (unjudged_) return {.reads_hosts = true};
  if (const std::vector<int> batch = Batch(State::kPending); !batch.empty()) return RoundOf(batch);
  ExplainFailures();
  QueueChecks();
  if (Batch(State::kFailing).empty()) return {};
  if (!checks_.empty()) return TakeRound(checks_);
  for (int id = 0, count = units_.size(); id < count; ++id) {
    if (units_[id].state == State::kFailing && units_[id].failures == 1) Refine(id);
  }
  return retests_ < kMostRetests ? RoundOf(Batch(State::kFailing)) : Step();
}

void LoadTest::Fold(const RoundResult& result) {
  freshly_read_ = false;
  if (!result.round.workload) return;
  if (reads_hosts()) {
    unjudged_ = result;
  } else {
    Judge(result);
  }
}

void LoadTest::NoteReadings(const v1::Readings& readings) {
  freshly_read_ = true;
  before_ = std::exchange(after_, {});
  for (const v1::Readings::Port& port : readings.ports()) after_[port.port()] = port;
  if (unjudged_) Judge(*unjudged_);
  unjudged_.reset();
}

std::optional<double> LoadTest::Rise(PortId port, const std::string& counter) const {
  const auto reading = after_.find(port);
  if (reading == after_.end() || !before_.contains(port) ||
      !reading->second.rises().contains(counter))
    return std::nullopt;
  return reading->second.rises().at(counter);
}

void LoadTest::Judge(const RoundResult& result) {
  std::map<int, std::vector<Seen>> by_unit;
  for (int i = 0; i < std::ssize(result.round.flows); ++i) {
    const Flow& flow = result.round.flows[i];
    by_unit[flow.test].push_back({result.round.ConnectionOf(flow), flow, result.measurements[i],
                                  result.grades[i], result.StoryOf(i), result.TroubleOf(i)});
  }
  for (const auto& [id, flows] : by_unit) {
    const auto missing = std::ranges::find_if(
        flows, [](const Seen& seen) { return !WasMeasured(seen.measurement.outcome); });
    Unit& unit = units_[id];
    if (missing != flows.end() && MayBeMadeUp(missing->measurement.outcome) &&
        ++unit.interruptions <= kMostInterruptions)
      continue;
    unit.connections.clear();
    if (missing != flows.end()) {
      unit.state = State::kUnmeasured;
      unit.obstacle = FirstTrouble(fabric(), {&*missing, 1});
    } else if (Passes(id, flows)) {
      unit.state = State::kPassed;
    } else {
      unit.has_failed = true;
      unit.alarms += IsAlarming(id, flows) ? 1 : 0;
      unit.state = ++unit.failures > kRetestsToConvict || unit.alarms == kAlarmsToConvict
                       ? State::kConvicted
                       : State::kFailing;
      for (const Seen& seen : flows) unit.connections.push_back(seen.connection);
    }
  }
}

bool LoadTest::IsAlarming(int /*unit*/, absl::Span<const Seen> flows) const {
  return std::ranges::any_of(flows, [](const Seen& seen) {
    return seen.measurement.outcome == v1::OUTCOME_CORRUPT ||
           seen.measurement.outcome == v1::OUTCOME_COMPLETION_ERROR;
  });
}

void LoadTest::Account(const char* noun, const char* plural, WorkloadOutcome& outcome) const {
  std::map<State, std::set<std::vector<PortId>>> by_state;  // Variants count once.
  std::string obstacle;
  for (const Unit& unit : units_) {
    by_state[unit.state].insert(unit.ports);
    if (obstacle.empty()) obstacle = unit.obstacle;
  }
  const auto add = [&](State state, const std::string& words) {
    if (by_state.contains(state))
      outcome.gaps.push_back(absl::StrCat(Count(by_state[state].size(), noun, plural), words));
  };
  if (units_.empty()) outcome.gaps.emplace_back("too few working ports were left for it");
  add(State::kPending, " did not run");
  add(State::kUnmeasured, absl::StrCat(" could not be measured (", obstacle, ")"));
  add(State::kFailing, " did badly, and could not be retested to the end");
  add(State::kExplained, " did badly across a faulty part; run it again after the repair");
  outcome.spoiled = by_state.contains(State::kExplained);
  const int alone = std::ranges::count_if(
      units_, [](const Unit& unit) { return unit.has_failed && unit.state == State::kPassed; });
  if (alone > 0)
    outcome.remark = absl::StrCat("; ", Count(alone, noun, plural),
                                  " passed only in a retest, which the figures are from");
}

std::string FirstTrouble(const Fabric& fabric, absl::Span<const Seen> flows) {
  for (const Seen& seen : flows) {
    if (!seen.trouble.empty())
      return absl::StrCat(Arrow(fabric, seen.connection), ": ", seen.trouble);
  }
  return "";
}

}  // namespace railcheck
