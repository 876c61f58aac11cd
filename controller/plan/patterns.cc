#include "controller/plan/patterns.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"

namespace railcheck {
namespace {

constexpr ProbeSet kAllProbes = {v1::PROBE_WRITE_BW, v1::PROBE_READ_BW, v1::PROBE_WRITE_LAT,
                                 v1::PROBE_READ_LAT};
constexpr ProbeSet kWriteProbes = {v1::PROBE_WRITE_BW, v1::PROBE_WRITE_LAT};

constexpr PatternInfo kPatterns[] = {
    {v1::PATTERN_LINE_RATE, kAllProbes, LineRateSchedule, true},
    {v1::PATTERN_PER_RAIL, kAllProbes, PerRailSchedule, false},
    {v1::PATTERN_CROSS_RAIL, kWriteProbes, CrossRailSchedule, false},
    {v1::PATTERN_ALL_PAIRS, kWriteProbes, AllPairsSchedule, false},
    {v1::PATTERN_UPLINKS, kWriteProbes, nullptr, false},
};

struct BuiltInProfile {
  const char* name;
  bool tolerates_unknowns;
  std::vector<v1::Pattern> after_quick;
};

std::vector<BuiltInProfile> BuiltInProfiles() {
  return {
      {"quick", true, {}},
      {"acceptance", false, {v1::PATTERN_PER_RAIL, v1::PATTERN_CROSS_RAIL}},
      {"handover", false, {v1::PATTERN_PER_RAIL, v1::PATTERN_CROSS_RAIL}},
      {"nightly", true, {}},
      {"all-pairs", true, {v1::PATTERN_ALL_PAIRS}},
  };
}

v1::Profile Expand(const v1::FabricSpec& spec, const BuiltInProfile& built_in) {
  std::vector<v1::Pattern> patterns = {v1::PATTERN_LINE_RATE, v1::PATTERN_UPLINKS};
  patterns.insert(patterns.end(), built_in.after_quick.begin(), built_in.after_quick.end());
  v1::Profile profile;
  profile.set_name(built_in.name);
  profile.set_tolerates_unknowns(built_in.tolerates_unknowns);
  profile.set_needs_every_check(!built_in.tolerates_unknowns);
  for (const v1::Pattern pattern : patterns) {
    v1::Stage& stage = *profile.add_stages();
    stage.set_pattern(pattern);
    *stage.mutable_probe() = spec.probe();
    *stage.mutable_limits() = spec.limits();
  }
  return profile;
}

}  // namespace

const PatternInfo& InfoOf(v1::Pattern pattern) {
  return *std::find_if(std::begin(kPatterns), std::end(kPatterns),
                       [&](const PatternInfo& info) { return info.pattern == pattern; });
}

ProbeSet ProbesOf(const v1::Stage& stage) {
  if (stage.probes().empty()) return InfoOf(stage.pattern()).default_probes;
  ProbeSet probes;
  for (const int probe : stage.probes()) probes.Add(static_cast<v1::Probe>(probe));
  return probes;
}

Schedule ScheduleStage(const Fabric& fabric, const Scope& scope, const v1::Stage& stage,
                       const std::function<bool(PortId)>& usable) {
  const PatternInfo& info = InfoOf(stage.pattern());
  if (info.schedule == nullptr) return {};
  std::vector<PortId> ports = scope.AllPorts();
  if (info.about_ports) std::erase_if(ports, [&](PortId port) { return !usable(port); });
  Schedule schedule = info.schedule(fabric, ports);
  if (scope.borrowed_hosts().empty()) return schedule;
  return {schedule.rounds, [&scope, all = std::move(schedule.pairs)](int round) {
            Pairs pairs = all(round);
            std::erase_if(pairs, [&](const PortPair& pair) {
              return !scope.IsSubject(pair.first) && !scope.IsSubject(pair.second);
            });
            return pairs;
          }};
}

absl::StatusOr<v1::Profile> FindProfile(const v1::FabricSpec& spec, const std::string& name) {
  for (const v1::Profile& profile : spec.profiles()) {
    if (profile.name() == name) return profile;
  }
  for (const BuiltInProfile& built_in : BuiltInProfiles()) {
    if (built_in.name == name) return Expand(spec, built_in);
  }
  const std::vector<std::string> names = ProfileNames(spec);
  return absl::InvalidArgumentError(absl::StrCat("there is no profile '", Printable(name),
                                                 "' (there are ", absl::StrJoin(names, ", "), ")",
                                                 DidYouMean(name, names)));
}

std::vector<std::string> ProfileNames(const v1::FabricSpec& spec) {
  std::vector<std::string> names;
  for (const BuiltInProfile& built_in : BuiltInProfiles()) names.emplace_back(built_in.name);
  for (const v1::Profile& profile : spec.profiles()) names.push_back(profile.name());
  return names;
}

}  // namespace railcheck
