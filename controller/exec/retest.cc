#include "controller/exec/retest.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "controller/exec/debts.h"
#include "controller/model/pattern.h"
#include "controller/report/hardware.h"
#include "controller/report/tested_parts.h"
#include "controller/stages/estimate.h"
#include "controller/stages/patterns.h"
#include "controller/stages/timing.h"
#include "controller/stages/uplink_planner.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr uint64_t kSoakMicros = 60'000'000;
constexpr int kMostRunsCombined = 64;  // The pair matrices have six bits for the run.

bool MeasureAlike(v1::Profile a, v1::Profile b) {
  for (v1::Profile* profile : {&a, &b}) {
    profile->clear_waivers();
    for (v1::Stage& stage : *profile->mutable_stages()) stage.clear_length_us();
    // A retest keeps the slice of the run before, whatever today's would be.
    if (profile->stages().rbegin()->most_rounds() > 0) profile->mutable_stages()->RemoveLast();
  }
  return a.SerializeAsString() == b.SerializeAsString();
}

// First fit, in order, so it never takes more rounds than the schedule that the pairs came from.
Schedule Packed(const Fabric& fabric, const Pairs& pairs) {
  std::vector<std::vector<bool>> busy(fabric.link_count());  // By link and round.
  std::vector<size_t> first_free(fabric.link_count());
  const auto is_busy = [&](LinkId link, size_t round) {
    return round < busy[link].size() && busy[link][round];
  };
  std::vector<Pairs> rounds;
  for (const auto& [src, dst] : pairs) {
    const LinkId out = Fabric::Sending(src);
    const LinkId in = Fabric::Receiving(dst);
    size_t round = std::max(first_free[out], first_free[in]);
    while (is_busy(out, round) || is_busy(in, round)) ++round;
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].emplace_back(src, dst);
    for (const LinkId link : {out, in}) {
      busy[link].resize(rounds.size());
      busy[link][round] = true;
      while (is_busy(link, first_free[link])) ++first_free[link];
    }
  }
  return Schedule::Of(std::move(rounds));
}

bool IsForEveryPort(v1::Pattern pattern) {
  return pattern == v1::PATTERN_ALLREDUCE || pattern == v1::PATTERN_ALL_TO_ALL ||
         pattern == v1::PATTERN_ISOLATION;
}

class RetestPlanner {
 public:
  RetestPlanner(const Fabric& fabric, const Scope& scope, const StoredRun& last,
                v1::Profile& profile)
      : fabric_(fabric),
        scope_(scope),
        last_(last),
        profile_(profile),
        own_stages_(profile.stages_size()) {}

  // Returns the parts to soak.
  std::set<std::string> FindRepairs(const std::vector<v1::HardwareChange>& changes) {
    std::set<std::string> parts;
    for (const v1::ReportFinding& finding : last_.report.findings()) {
      for (const std::string& suspect : finding.suspects()) {
        if (IsFault(finding)) parts.insert(suspect);
        // Its counters were not seen to the end.
        if (absl::StartsWith(finding.kind(), "agent_")) due_.Add(fabric_, suspect);
      }
    }
    for (const v1::CheckSummary& check : last_.report.checks()) {
      if (!profile_.needs_every_check() || !NeedsLoad(check.check())) continue;
      for (const std::string& part : check.unknown_parts()) due_.Add(fabric_, part);
    }
    for (const std::string& part : parts) failed_.Add(fabric_, part);
    for (const v1::HardwareChange& change : changes) parts.insert(change.part());
    if (!SoakedItsRepairs())
      parts.insert(last_.record.repaired().begin(), last_.record.repaired().end());
    for (const std::string& part : parts) due_.Add(fabric_, part);
    return parts;
  }

  Focus Narrow(const Debts& debts) {
    for (int i = 0; i < own_stages_; ++i) {
      v1::Stage& stage = *profile_.mutable_stages(i);
      if (IsWorkload(stage.pattern())) continue;
      if (stage.pattern() == v1::PATTERN_UPLINKS) {
        AddUntestedUplinks();
      } else if (InfoOf(stage.pattern()).about_ports) {
        AddUntestedPorts(debts, i);
      } else {
        AddOwedPairs(debts, i);
      }
      stage.set_extent(v1::Stage::EXTENT_FOCUSED);
    }
    std::erase_if(due_.ports, [&](PortId port) { return !scope_.IsSubject(port); });
    Focus focus{.ports = due_.ports};
    for (const UplinkId uplink : UplinksInScope(fabric_, scope_)) {
      if (due_.uplinks.contains(uplink)) focus.uplinks.insert(uplink);
    }
    for (const auto& [pattern, pairs] : owed_) focus.pairs[pattern] = Packed(fabric_, pairs);
    for (int i = 0; i < own_stages_; ++i) {
      if (IsWorkload(profile_.stages(i).pattern()) && !MustRepeat(i))
        profile_.mutable_stages(i)->set_extent(v1::Stage::EXTENT_CARRIED);
    }
    if (!focus.ports.empty() && !Has(v1::PATTERN_LINE_RATE)) Append(v1::PATTERN_LINE_RATE);
    if (!focus.uplinks.empty() && !Has(v1::PATTERN_UPLINKS)) Append(v1::PATTERN_UPLINKS);
    return focus;
  }

  // As long as the profile's own soak, unless that runs again anyway.
  void AppendSoak(uint64_t length_us) {
    for (const v1::Stage& stage : profile_.stages()) {
      if (stage.pattern() != v1::PATTERN_SOAK) continue;
      if (stage.extent() == v1::Stage::EXTENT_WHOLE) return;
      if (length_us == 0) length_us = LengthMicros(stage);
    }
    Append(v1::PATTERN_SOAK).set_length_us(length_us == 0 ? kSoakMicros : length_us);
  }

 private:
  bool SoakedItsRepairs() const {
    const v1::Report& report = last_.report;
    return report.state() == kFinished &&
           std::none_of(report.workloads().begin(), report.workloads().end(),
                        [](const v1::WorkloadResult& workload) {
                          return workload.pattern() == PatternName(v1::PATTERN_SOAK) &&
                                 !workload.gaps().empty();
                        });
  }

  void AddUntestedPorts(const Debts& debts, int stage) {
    for (const PortId port : scope_.AllPorts()) {
      if (debts.OwesPort(stage, port)) due_.ports.insert(port);
    }
    AddUndecidedPorts();
  }

  void AddUndecidedPorts() {
    for (const v1::PortSummary& port : last_.report.ports()) {
      if (port.verdict() == "untested") due_.Add(fabric_, PartOf(port));
    }
  }

  void AddUntestedUplinks() {
    Cables tested;
    for (const v1::UplinkSummary& uplink : last_.report.uplinks()) {
      if (uplink.verdict() == "pass" || uplink.verdict() == "warn")
        tested.Add(fabric_, uplink.part());
    }
    const bool same_speed = last_.record.fabric().uplink_bps() == fabric_.spec().uplink_bps();
    for (UplinkId uplink = 0; uplink < std::ssize(fabric_.uplinks()); ++uplink) {
      if (!same_speed || !tested.uplinks.contains(uplink)) due_.uplinks.insert(uplink);
    }
  }

  void AddOwedPairs(const Debts& debts, int index) {
    const v1::Stage& stage = profile_.stages(index);
    Pairs& owed = owed_[stage.pattern()];
    const std::set<PortPair> listed(owed.begin(), owed.end());  // By another stage of the pattern.
    const Schedule whole = ScheduleStage(fabric_, scope_, stage, [](PortId) { return true; });
    for (int round = 0; round < whole.rounds; ++round) {
      for (const PortPair& pair : whole.pairs(round)) {
        if (debts.OwesPair(index, pair,
                           failed_.ports.count(pair.first) + failed_.ports.count(pair.second)) &&
            !listed.contains(pair))
          owed.push_back(pair);
      }
    }
    AddUndecidedPorts();
  }

  // A soak's faults are those of parts, which are soaked again by themselves. A port that was
  // faulty was left out of the rings.
  bool MustRepeat(int index) const {
    const v1::Pattern pattern = profile_.stages(index).pattern();
    for (const v1::WorkloadResult& result : last_.report.workloads()) {
      if (static_cast<int>(result.stage()) != index + 1) continue;
      return !result.gaps().empty() || result.status() == "incomplete" ||
             result.status() == "not_applicable" ||
             (result.status() == "fail" && pattern != v1::PATTERN_SOAK) ||
             (IsForEveryPort(pattern) && !due_.ports.empty());
    }
    return true;
  }

  bool Has(v1::Pattern pattern) const {
    return std::any_of(profile_.stages().begin(), profile_.stages().end(),
                       [&](const v1::Stage& stage) { return stage.pattern() == pattern; });
  }

  // With the settings and limits that the parts were first held to.
  v1::Stage& Append(v1::Pattern pattern) {
    v1::Stage stage = DefaultStage(fabric_.spec(), pattern);
    if (pattern != v1::PATTERN_SOAK) {
      *stage.mutable_probe() = profile_.stages(0).probe();
      *stage.mutable_limits() = profile_.stages(0).limits();
    }
    stage.set_extent(v1::Stage::EXTENT_FOCUSED);
    return *profile_.add_stages() = stage;
  }

  const Fabric& fabric_;
  const Scope& scope_;
  const StoredRun& last_;
  v1::Profile& profile_;
  const int own_stages_;
  Cables failed_;
  Cables due_;
  std::map<v1::Pattern, Pairs> owed_;
};

bool BlamesSwitches(const v1::Report& report) {
  for (const v1::ReportFinding& finding : report.findings()) {
    for (const std::string& suspect : finding.suspects()) {
      if (IsFault(finding) &&
          (absl::StartsWith(suspect, "uplink:") || absl::StartsWith(suspect, "switch:")))
        return true;
    }
  }
  return false;
}

absl::Status CannotRetest(const v1::Report& report, absl::string_view why) {
  return absl::InvalidArgumentError(
      absl::StrCat("run ", report.run(), " cannot be retested: ", why));
}

}  // namespace

absl::StatusOr<v1::RunRequest> ResolveRetest(Store& store, const Fabric& fabric,
                                             const v1::RunRequest& request) {
  ASSIGN_OR_RETURN(std::vector<StoredRun> chain, LoadChain(store, request.retest_of()));
  const v1::Report named = chain.back().report;
  RETURN_IF_ERROR(CheckWhole(named));
  if (named.state() == kQueued || named.state() == kRunning)
    return CannotRetest(named, "it has not ended; wait, or cancel it");
  if (!chain.back().record.has_fabric() ||
      (named.has_retest_of() && named.earlier_runs().empty())) {
    if (!named.has_retest_of())
      return CannotRetest(named, "it measured nothing; use `railcheck run`");
    ASSIGN_OR_RETURN(chain, LoadChain(store, named.retest_of()));
  }
  const v1::RunRecord& first = chain.front().record;
  if (first.profile().stages(0).pattern() == v1::PATTERN_PROBE)
    return CannotRetest(named, "it is a probe of one pair; name another, from `railcheck runs`");
  if (first.idle_only())
    return CannotRetest(
        named,
        absl::StrCat("it left jobs alone, which a retest does not; use `railcheck run ",
                     first.profile().name(), " --idle-only`, or `railcheck health HOST --test`"));
  if (named.hosts().selected() == 1 && BlamesSwitches(chain.back().report))
    return CannotRetest(named,
                        "it blames an uplink or a switch, which a run on one host cannot clear; "
                        "use `railcheck run`");
  if (chain.size() == kMostRunsCombined)
    return CannotRetest(named, "its report combines 64 runs already; use `railcheck run`");
  const absl::StatusOr<v1::Profile> profile = FindProfile(fabric.spec(), first.profile().name());
  if (!profile.ok() || !MeasureAlike(*profile, first.profile()))
    return CannotRetest(
        named,
        "its profile's stages, settings or limits have changed in the fabric file, so the results "
        "could not be combined; change them back, or use `railcheck run`");
  v1::RunRequest resolved = request;
  resolved.set_retest_of(chain.back().report.run());
  resolved.set_profile(first.profile().name());
  resolved.set_hosts(first.hosts());
  resolved.set_rails(first.rails());
  resolved.clear_probe_src();
  resolved.clear_probe_dst();
  for (const v1::Waiver& waiver : chain.back().record.profile().waivers()) {
    if (!request.has_waivers() && FindPart(fabric, waiver.part()))
      *resolved.mutable_waivers()->add_waivers() = waiver;
  }
  return resolved;
}

absl::StatusOr<PriorRun> PlanRetest(Store& store, const std::string& earlier, uint64_t soak_us,
                                    v1::RunRecord& record, Scope& scope) {
  ASSIGN_OR_RETURN(const std::vector<StoredRun> chain, LoadChain(store, earlier));
  const Fabric fabric = FabricOf(record);
  const v1::Profile& whole = chain.front().record.profile();
  Debts debts(fabric, whole);
  for (const StoredRun& run : chain) RETURN_IF_ERROR(debts.Fold(store, run));
  PriorRun prior{chain.back().report, ChangesBetween(HardwareOf(chain), HardwareOf(record)),
                 CountPairs(fabric, scope, whole)};

  v1::Profile& profile = *record.mutable_profile();
  *profile.mutable_stages() = whole.stages();  // With the lengths that the first run was given.
  RetestPlanner planner(fabric, scope, chain.back(), profile);
  const std::set<std::string> repaired = planner.FindRepairs(prior.changes);
  Focus focus = planner.Narrow(debts);
  record.mutable_repaired()->Add(repaired.begin(), repaired.end());
  if (!repaired.empty()) planner.AppendSoak(soak_us);
  scope.SetFocus(std::move(focus));
  return prior;
}

}  // namespace railcheck
