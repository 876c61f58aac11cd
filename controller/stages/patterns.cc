#include "controller/stages/patterns.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "controller/model/profile_names.h"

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
    {v1::PATTERN_ALLREDUCE, {v1::PROBE_WRITE_BW}},
    {v1::PATTERN_ALL_TO_ALL, {v1::PROBE_WRITE_BW}},
    {v1::PATTERN_BISECTION, {v1::PROBE_WRITE_BW}},
    {v1::PATTERN_INCAST, {v1::PROBE_WRITE_BW}},
    {v1::PATTERN_SOAK, {v1::PROBE_WRITE_BW}},
    {v1::PATTERN_FAILOVER, {v1::PROBE_WRITE_BW}},
    {v1::PATTERN_ISOLATION, kWriteProbes},
    {v1::PATTERN_FRONTEND},
    {v1::PATTERN_PROBE, kAllProbes},
};

void AddStages(const v1::FabricSpec& spec, std::initializer_list<v1::Pattern> patterns,
               v1::Profile& profile) {
  for (const v1::Pattern pattern : patterns) *profile.add_stages() = DefaultStage(spec, pattern);
}

void Quick(const v1::FabricSpec& spec, v1::Profile& profile) {
  AddStages(spec, {v1::PATTERN_LINE_RATE, v1::PATTERN_UPLINKS}, profile);
}

void Acceptance(const v1::FabricSpec& spec, v1::Profile& profile) {
  Quick(spec, profile);
  AddStages(spec,
            {v1::PATTERN_PER_RAIL, v1::PATTERN_CROSS_RAIL, v1::PATTERN_ALLREDUCE,
             v1::PATTERN_BISECTION, v1::PATTERN_INCAST},
            profile);
  if (!spec.tenants().empty()) AddStages(spec, {v1::PATTERN_ISOLATION}, profile);
  if (spec.has_frontend()) AddStages(spec, {v1::PATTERN_FRONTEND}, profile);
  profile.set_tolerates_unknowns(false);
  profile.set_needs_every_check(true);
}

void Handover(const v1::FabricSpec& spec, v1::Profile& profile) {
  Acceptance(spec, profile);
  if (!spec.probe().gpu_memory()) {
    v1::Stage& stage = *profile.add_stages() = DefaultStage(spec, v1::PATTERN_LINE_RATE);
    stage.mutable_probe()->set_gpu_memory(true);
    stage.add_probes(v1::PROBE_WRITE_BW);
    stage.add_probes(v1::PROBE_READ_BW);
  }
  AddStages(spec, {v1::PATTERN_SOAK}, profile);
  profile.set_fails_intermittent(true);
  profile.set_needs_firmware(true);
}

// A week of nights goes through the whole matrix.
void Nightly(const v1::FabricSpec& spec, v1::Profile& profile) {
  Quick(spec, profile);
  v1::Stage& stage = *profile.add_stages() = DefaultStage(spec, v1::PATTERN_PER_RAIL);
  stage.set_most_rounds(std::max(1, (spec.hosts_size() + 5) / 7));
}

void AllPairs(const v1::FabricSpec& spec, v1::Profile& profile) {
  Quick(spec, profile);
  AddStages(spec, {v1::PATTERN_ALL_PAIRS}, profile);
}

template <v1::Pattern kPattern>
void Only(const v1::FabricSpec& spec, v1::Profile& profile) {
  AddStages(spec, {kPattern}, profile);
}

// In the order of kBuiltInProfileNames.
constexpr void (*kBuiltInProfiles[])(const v1::FabricSpec&, v1::Profile&) = {
    Quick,
    Acceptance,
    Handover,
    Nightly,
    AllPairs,
    Only<v1::PATTERN_SOAK>,
    Only<v1::PATTERN_FAILOVER>,
    Only<v1::PATTERN_LINE_RATE>};
static_assert(std::size(kBuiltInProfiles) == kBuiltInProfileNames.size());

v1::Profile BuiltInProfile(const v1::FabricSpec& spec, size_t index) {
  v1::Profile profile;
  profile.set_name(kBuiltInProfileNames[index]);
  profile.set_tolerates_unknowns(true);
  kBuiltInProfiles[index](spec, profile);
  return profile;
}

Schedule Sliced(const v1::Stage& stage, Schedule whole) {
  if (stage.slice().empty()) {
    if (stage.most_rounds() > 0) whole.rounds = std::min<int>(whole.rounds, stage.most_rounds());
    return whole;
  }
  return {stage.slice_size(), [slice = stage.slice(), whole = std::move(whole)](int round) {
            return static_cast<int>(slice[round]) < whole.rounds ? whole.pairs(slice[round])
                                                                 : Pairs();
          }};
}

}  // namespace

const PatternInfo& InfoOf(v1::Pattern pattern) {
  return *std::find_if(std::begin(kPatterns), std::end(kPatterns),
                       [&](const PatternInfo& info) { return info.pattern == pattern; });
}

v1::Stage DefaultStage(const v1::FabricSpec& spec, v1::Pattern pattern) {
  v1::Stage stage;
  stage.set_pattern(pattern);
  *stage.mutable_probe() = spec.probe();
  *stage.mutable_limits() = spec.limits();
  return stage;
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
  if (info.schedule == nullptr || stage.extent() == v1::Stage::EXTENT_CARRIED) return {};
  const bool focused = stage.extent() == v1::Stage::EXTENT_FOCUSED;
  if (focused && !info.about_ports) return scope.focus()->pairs.at(stage.pattern());
  std::vector<PortId> ports = scope.AllPorts();
  if (info.about_ports) std::erase_if(ports, [&](PortId port) { return !usable(port); });
  Schedule schedule = Sliced(stage, info.schedule(fabric, ports));
  if (scope.borrowed_hosts().empty() && !focused) return schedule;
  return {schedule.rounds, [&scope, focused, all = std::move(schedule.pairs)](int round) {
            Pairs pairs = all(round);
            std::erase_if(pairs, [&](const PortPair& pair) {
              if (focused) return !scope.IsDue(pair.first) && !scope.IsDue(pair.second);
              return !scope.IsSubject(pair.first) && !scope.IsSubject(pair.second);
            });
            return pairs;
          }};
}

absl::StatusOr<v1::Profile> FindProfile(const v1::FabricSpec& spec, const std::string& name) {
  for (const v1::Profile& profile : spec.profiles()) {
    if (profile.name() == name) return profile;
  }
  for (size_t i = 0; i < kBuiltInProfileNames.size(); ++i) {
    if (kBuiltInProfileNames[i] == name) return BuiltInProfile(spec, i);
  }
  const std::vector<std::string> names = ProfileNames(spec);
  return absl::InvalidArgumentError(absl::StrCat("there is no profile '", Printable(name),
                                                 "' (there are ", absl::StrJoin(names, ", "), ")",
                                                 DidYouMean(name, names)));
}

std::vector<std::string> ProfileNames(const v1::FabricSpec& spec) {
  std::vector<std::string> names(kBuiltInProfileNames.begin(), kBuiltInProfileNames.end());
  for (const v1::Profile& profile : spec.profiles()) {
    if (std::find(names.begin(), names.end(), profile.name()) == names.end())
      names.push_back(profile.name());
  }
  return names;
}

}  // namespace railcheck
