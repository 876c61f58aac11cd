#include "controller/ops/optics_ranking.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/timestamp.h"
#include "controller/checks/optics.h"
#include "controller/model/switch_access.h"
#include "controller/results/modules.h"
#include "controller/store/run_chain.h"

namespace railcheck {

namespace {

// The newest reading of each port and switch of a fabric.
class NewestModules {
 public:
  void Expect(const Fabric& fabric) {
    expect_ = fabric.spec().expect();
    for (PortId id = 0; id < std::ssize(fabric.ports()); ++id) {
      if (!fabric.IsExcluded(fabric.port(id).host))
        times_[PartName(fabric, Part::Port(id))] = absl::InfinitePast();
    }
    for (SwitchId id = 0; id < std::ssize(fabric.switches()); ++id) {
      if (AccessOf(fabric.spec(), fabric.node(id).name) != nullptr)
        times_[PartName(fabric, Part::Switch(id))] = absl::InfinitePast();
    }
  }

  void AddWatch(const Fabric& fabric, const WatchView& watch) {
    for (PortId id = 0; id < std::min(std::ssize(watch.ports), std::ssize(fabric.ports())); ++id) {
      const PortReading& port = watch.ports[id].reading;
      if (port.facts == nullptr || port.facts->wires().empty()) continue;
      std::vector<v1::ModuleReading> modules =
          ModulesAtPort(fabric, id, *port.facts, port.raw_ber, port.effective_ber);
      for (v1::ModuleReading& reading : modules) reading.set_time(Timestamp(port.time));
      Take(PartName(fabric, Part::Port(id)), port.time, std::move(modules));
    }
  }

  // Returns whether an earlier run could add any.
  bool AddRun(const StoredRun& run) {
    if (times_.empty()) Expect(FabricOf(run.record));
    const absl::Time time = TimeOf(run.report.started());
    if (HasNewer(run.record, time)) {
      for (auto& [reader, modules] : ModulesOf(FabricOf(run.record), run))
        Take(reader, time, std::move(modules));
    }
    return std::ranges::any_of(times_, [&](const auto& known) { return known.second < time; });
  }

  const v1::Expectations& expect() const { return expect_; }
  const std::map<std::string, absl::Time>& times() const { return times_; }
  ModuleLists& lists() { return lists_; }

 private:
  bool IsNewer(const std::string& reader, absl::Time time) const {
    const auto known = times_.find(reader);
    return known != times_.end() && known->second < time;
  }

  // Saves building the fabric of a run that adds nothing.
  bool HasNewer(const v1::RunRecord& record, absl::Time time) const {
    for (const auto& [host, survey] : record.surveys()) {
      for (const v1::Surveyed::Rail& rail : survey.rails()) {
        if (rail.has_facts() && IsNewer(absl::StrCat("port:", host, "/", rail.rail()), time))
          return true;
      }
    }
    return std::ranges::any_of(record.switches().switches(), [&](const v1::SwitchFacts& facts) {
      return facts.problem().empty() && IsNewer("switch:" + facts.name(), time);
    });
  }

  void Take(const std::string& reader, absl::Time time, std::vector<v1::ModuleReading> modules) {
    if (!IsNewer(reader, time)) return;
    times_[reader] = time;
    lists_[reader] = std::move(modules);
  }

  v1::Expectations expect_;
  std::map<std::string, absl::Time> times_;
  ModuleLists lists_;
};

void SetDrift(const v1::ModuleReading& then, v1::ModuleReading& now) {
  const auto change = [](double from, double to) { return std::round(100 * (to - from)) / 100; };
  for (const v1::Module::Lane& lane : now.lanes()) {
    const auto old = std::ranges::find(then.lanes(), lane.lane(), &v1::Module::Lane::lane);
    if (old == then.lanes().end()) continue;
    const double rx = change(old->rx_dbm(), lane.rx_dbm());
    if (old->has_rx_dbm() && lane.has_rx_dbm() &&
        (!now.has_rx_drift_db() || rx < now.rx_drift_db()))
      now.set_rx_drift_db(rx);
    const double tx = change(old->tx_dbm(), lane.tx_dbm());
    if (old->has_tx_dbm() && lane.has_tx_dbm() &&
        (!now.has_tx_drift_db() || tx < now.tx_drift_db()))
      now.set_tx_drift_db(tx);
  }
  if (then.has_temperature_c() && now.has_temperature_c())
    now.set_temperature_drift_c(change(then.temperature_c(), now.temperature_c()));
  if (then.has_raw_ber()) now.set_baseline_raw_ber(then.raw_ber());
}

absl::Status AddDriftSinceBaseline(Store& store, ModuleLists& lists, v1::OpticsList& optics) {
  if (absl::IsNotFound(store.FindRun(kBaseline).status())) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<StoredRun> chain, LoadChain(store, kBaseline));
  optics.set_baseline(chain.back().report.run());
  // A retest reads all ports again, but has error rates only for those that it tested. So each run
  // replaces just the figures that it has.
  for (const StoredRun& run : chain) {
    if (!run.record.has_fabric()) continue;
    for (const auto& [reader, earlier] : ModulesOf(FabricOf(run.record), run)) {
      const auto current = lists.find(reader);
      if (current == lists.end()) continue;
      for (v1::ModuleReading& now : current->second) {
        const auto then = std::ranges::find(earlier, now.serial(), &v1::ModuleReading::serial);
        if (now.serial().empty() || then == earlier.end()) continue;
        if (!then->lanes().empty()) {
          now.clear_rx_drift_db();
          now.clear_tx_drift_db();
        }
        SetDrift(*then, now);
      }
    }
  }
  return absl::OkStatus();
}

// The least of a module's margins, in dB or their equivalent. Light that has fallen is taken to
// fall as far again. Infinite if no margin is known.
double LeastModuleMargin(const v1::ModuleReading& reading, double ber_limit) {
  constexpr double kDegreesPerDb = 3;
  constexpr double kDbPerDecadeOfErrors = 3;
  double least = std::numeric_limits<double>::infinity();
  if (reading.has_rx_margin_db())
    least = std::min(least, reading.rx_margin_db() + std::min(0.0, reading.rx_drift_db()));
  if (reading.has_tx_margin_db())
    least = std::min(least, reading.tx_margin_db() + std::min(0.0, reading.tx_drift_db()));
  if (reading.has_temperature_margin_c())
    least = std::min(least, reading.temperature_margin_c() / kDegreesPerDb);
  if (reading.raw_ber() > 0)
    least = std::min(least, kDbPerDecadeOfErrors * std::log10(ber_limit / reading.raw_ber()));
  return least;
}

void ListByRisk(const ModuleLists& lists, double ber_limit, v1::OpticsList& optics) {
  std::multimap<std::pair<int, double>, const v1::ModuleReading*> ranked;
  for (const auto& [reader, modules] : lists) {
    for (const v1::ModuleReading& reading : modules) {
      const int band = reading.status() == kModuleAlarm     ? 0
                       : reading.status() == kModuleWarning ? 1
                                                            : 2;
      ranked.emplace(std::pair(band, LeastModuleMargin(reading, ber_limit)), &reading);
    }
  }
  // A twin-port module is listed once, at its worse port. Both ends of an AOC have one serial.
  std::set<std::pair<std::string, std::string>> listed;
  for (const auto& [risk, reading] : ranked) {
    const std::string node = reading->end().substr(0, reading->end().find(' '));
    if (reading->serial().empty() || listed.emplace(node, reading->serial()).second)
      *optics.add_modules() = *reading;
  }
  const auto count = [&](const char* status) {
    return std::ranges::count_if(
        optics.modules(), [&](const v1::ModuleReading& one) { return one.status() == status; });
  };
  optics.set_total(optics.modules_size());
  optics.set_alarms(count(kModuleAlarm));
  optics.set_warnings(count(kModuleWarning));
  optics.set_unknown(count(kModuleUnknown));
}

}  // namespace

absl::StatusOr<v1::OpticsList> RankOptics(const Fabric& fabric, Store& store,
                                          const WatchView* watch) {
  NewestModules newest;
  newest.Expect(fabric);
  if (watch != nullptr) newest.AddWatch(fabric, *watch);
  ASSIGN_OR_RETURN(const std::vector<Store::ListedRun> runs, store.RunsAfter(0));
  RETURN_IF_ERROR(
      ForEachRunBackwards(store, runs, [&](const StoredRun& run) { return newest.AddRun(run); }));
  v1::OpticsList optics;
  RETURN_IF_ERROR(AddDriftSinceBaseline(store, newest.lists(), optics));
  ListByRisk(newest.lists(), RawBerLimit(newest.expect()), optics);
  for (const auto& [reader, time] : newest.times()) {
    if (time == absl::InfinitePast()) optics.add_unread(reader);
  }
  return optics;
}

}  // namespace railcheck
