#include "controller/stages/patterns.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/units.h"
#include "controller/stages/figures.h"

namespace railcheck {

namespace {

using PatternRow = std::pair<v1::Pattern, const Pattern*>;
constexpr PatternRow kPatterns[] = {
    {v1::PATTERN_LINE_RATE, &kLineRatePattern},  {v1::PATTERN_UPLINKS, &kUplinksPattern},
    {v1::PATTERN_PER_RAIL, &kPerRailPattern},    {v1::PATTERN_CROSS_RAIL, &kCrossRailPattern},
    {v1::PATTERN_ALL_PAIRS, &kAllPairsPattern},  {v1::PATTERN_ALLREDUCE, &kAllReducePattern},
    {v1::PATTERN_ALL_TO_ALL, &kAllToAllPattern}, {v1::PATTERN_BISECTION, &kBisectionPattern},
    {v1::PATTERN_INCAST, &kIncastPattern},       {v1::PATTERN_SOAK, &kSoakPattern},
    {v1::PATTERN_FAILOVER, &kFailoverPattern},   {v1::PATTERN_ISOLATION, &kIsolationPattern},
    {v1::PATTERN_FRONTEND, &kFrontendPattern},   {v1::PATTERN_PROBE, &kProbePattern},
    {v1::PATTERN_HOST_COPY, &kHostCopyPattern},  {v1::PATTERN_NVLINK, &kNvlinkPattern},
    {v1::PATTERN_NCCL, &kNcclPattern},           {v1::PATTERN_STORAGE, &kStoragePattern},
};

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

const Pattern& PatternOf(const v1::Stage& stage) {
  return *std::ranges::find(kPatterns, stage.pattern(), &PatternRow::first)->second;
}

bool HasPattern(const v1::Profile& profile, bool Pattern::*trait) {
  return std::ranges::any_of(profile.stages(),
                             [&](const v1::Stage& stage) { return PatternOf(stage).*trait; });
}

bool HasPattern(const v1::Profile& profile, Subject subject) {
  return std::ranges::any_of(profile.stages(), [&](const v1::Stage& stage) {
    return PatternOf(stage).subject == subject;
  });
}

bool NeedsRails(const v1::Profile& profile) {
  return !std::ranges::all_of(
      profile.stages(), [](const v1::Stage& stage) { return PatternOf(stage).needs_no_rails; });
}

bool IsHostTestName(const std::string& pattern) {
  return std::ranges::any_of(kPatterns, [&](const PatternRow& row) {
    return IsHostTest(row.first) && PatternName(row.first) == pattern;
  });
}

std::string PairLimitsText(const v1::Stage& stage) {
  const v1::Limits& limits = stage.limits();
  const v1::ProbeSettings& probe = stage.probe();
  return absl::StrCat(
      ExactPercent(limits.bandwidth()), " of the payload ceiling, or ",
      ExactPercent(limits.duplex_bandwidth()), " both ways at once; writes within ",
      FormatDuration(absl::Nanoseconds(limits.write_latency_ns())), ", reads within ",
      FormatDuration(absl::Nanoseconds(limits.read_latency_ns())),
      PatternOf(stage).subject == Subject::kPairs && probe.short_screens() ? ". Measured for up to "
                                                                           : ". Measured for ",
      FormatDuration(absl::Microseconds(probe.duration_us())), " with ",
      FormatSize(probe.message_size()), " messages, MTU ", probe.mtu(), ", from ",
      probe.gpu_memory() ? "GPU" : "host", " memory",
      stage.gpu_hosts() == v1::Stage::GPU_HOSTS_ALL ? "" : ", where there is any");
}

uint64_t LengthMicros(const v1::Stage& stage) {
  return stage.length_us() > 0 ? stage.length_us() : PatternOf(stage).default_length_us;
}

const char* WhyNotApplicable(const Fabric& fabric, const Scope& scope, const v1::Stage& stage) {
  const Pattern& pattern = PatternOf(stage);
  if (scope.has_parts() && scope.subject_hosts().empty() && IsWorkload(stage.pattern()) &&
      !IsLong(stage.pattern()))
    return "it tests ports, and this run is of uplinks alone";
  return pattern.why_not == nullptr ? nullptr : pattern.why_not(fabric, scope, stage);
}

v1::Stage DefaultStage(const v1::FabricSpec& spec, v1::Pattern pattern) {
  v1::Stage stage;
  stage.set_pattern(pattern);
  *stage.mutable_probe() = spec.probe();
  *stage.mutable_limits() = spec.limits();
  if (pattern == v1::PATTERN_STORAGE) *stage.mutable_storage() = spec.storage();
  return stage;
}

bool PinsPaths(const v1::Stage& stage, const Round& round) {
  const Pattern& pattern = PatternOf(stage);
  return round.retest || pattern.schedule == nullptr ||
         (round.workload && round.attempt >= kCarefulAttempt);
}

ProbeSet ProbesOf(const v1::Stage& stage) {
  if (stage.probes().empty()) return PatternOf(stage).default_probes;
  ProbeSet probes;
  for (const int probe : stage.probes()) probes.Add(static_cast<v1::Probe>(probe));
  return probes;
}

Schedule ScheduleStage(const Fabric& fabric, const Scope& scope, const v1::Stage& stage,
                       const std::function<bool(PortId)>& usable) {
  const Pattern& info = PatternOf(stage);
  if (info.schedule == nullptr || stage.extent() == v1::Stage::EXTENT_CARRIED) return {};
  const bool focused = stage.extent() == v1::Stage::EXTENT_FOCUSED;
  if (focused && info.subject == Subject::kPairs) return scope.focus()->pairs.at(stage.pattern());
  std::vector<PortId> ports = scope.AllPorts();
  if (usable && info.subject == Subject::kPorts)
    std::erase_if(ports, [&](PortId port) { return !usable(port); });
  Schedule schedule = Sliced(stage, info.schedule(fabric, ports));
  if (scope.borrowed_hosts().empty() && !scope.has_parts() && !focused) return schedule;
  // The partners of parts try each other too, so that a bad one is known before it is relied on.
  const bool tries_partners = scope.has_parts() && info.subject == Subject::kPorts &&
                              stage.gpu_hosts() == v1::Stage::GPU_HOSTS_ALL;
  return {schedule.rounds,
          [&scope, focused, tries_partners, all = std::move(schedule.pairs)](int round) {
            Pairs pairs = all(round);
            std::erase_if(pairs, [&](const PortPair& pair) {
              if (!scope.IsSubject(pair.first) && !scope.IsSubject(pair.second))
                return !tries_partners;
              return focused && !scope.IsDue(pair.first) && !scope.IsDue(pair.second);
            });
            return pairs;
          }};
}

}  // namespace railcheck
