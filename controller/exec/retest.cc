#include "controller/exec/retest.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "controller/model/pattern.h"
#include "controller/model/skipped_checks.h"
#include "controller/paths/round_builder.h"
#include "controller/results/coverage.h"
#include "controller/results/hardware.h"
#include "controller/results/pair_coverage.h"
#include "controller/stages/estimate.h"
#include "controller/stages/patterns.h"
#include "controller/stages/profiles.h"
#include "controller/store/run_chain.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr uint64_t kSoakMicros = 60'000'000;
constexpr int kMostRunsCombined = 64;  // The pair matrices have six bits for the run.

Schedule Packed(const Fabric& fabric, const Pairs& pairs) {
  const std::vector<int> places = FirstFreeRounds(fabric, pairs);
  std::vector<Pairs> rounds;
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (places[i] == std::ssize(rounds)) rounds.emplace_back();
    rounds[places[i]].push_back(pairs[i]);
  }
  return Schedule::Of(std::move(rounds));
}

bool UsesGpuMemory(const v1::Profile& profile, int stage) {
  return stage < profile.stages_size() && profile.stages(stage).probe().gpu_memory();
}

// In an earlier release, `handover`'s stage from GPU memory took every host.
void AdoptGpuStage(const v1::FabricSpec& spec, v1::Profile& profile) {
  const absl::StatusOr<v1::Profile> today = FindProfile(spec, profile.name());
  for (int i = 0; today.ok() && i < today->stages_size(); ++i) {
    const v1::Stage& stage = today->stages(i);
    if (stage.gpu_hosts() == v1::Stage::GPU_HOSTS_ALL) continue;

    if (UsesGpuMemory(profile, i)) profile.mutable_stages(i)->set_gpu_hosts(stage.gpu_hosts());
  }
}

class RetestPlanner {
 public:
  RetestPlanner(const Fabric& fabric, const Scope& scope, const StoredRun& last,
                v1::Profile& profile)
      : fabric_(fabric),
        scope_(scope),
        last_(last),
        profile_(profile),
        own_stages_(profile.stages_size()),
        proved_(Coverage::Of(fabric, last.report)) {
    // Another device, or one that is held to another rate, has proved nothing.
    const std::vector<PortId> same = PortsIn(fabric, last.record.fabric());
    const std::set<PortId> kept(same.begin(), same.end());
    const bool same_uplinks = last.record.fabric().uplink_bps() == fabric.spec().uplink_bps();
    std::erase_if(proved_.parts(), [&](const auto& entry) {
      return entry.first.kind == Part::Kind::kPort ? !kept.contains(entry.first.index)
                                                   : !same_uplinks;
    });
  }

  // Returns the parts to soak.
  std::set<std::string> FindRepairs(const std::vector<v1::HardwareChange>& changes) {
    std::set<std::string> parts;
    if (!NeedsRails(profile_)) return parts;
    for (const v1::ReportFinding& finding : last_.report.findings()) {
      // Mending a mount touches no cable.
      if (FindingFrom(fabric_, finding, last_.report).pattern == PatternName(v1::PATTERN_STORAGE))
        continue;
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
    for (const std::string& part : parts) {
      due_.Add(fabric_, part);
      if (!IsLearnedName(part) || FindPart(fabric_, part)) continue;
      for (const Part& uplink : UplinksNamedBy(fabric_, part)) due_.Add(fabric_, uplink);
    }
    return parts;
  }

  Focus Narrow(const ProvedPairs& pairs) {
    for (int i = 0; i < own_stages_; ++i) {
      v1::Stage& stage = *profile_.mutable_stages(i);
      if (IsWorkload(stage.pattern())) continue;
      const Subject subject = PatternOf(stage).subject;
      for (const Part& part : PartsOf(subject)) {
        if (!IsProved(part) || (subject != Subject::kPairs && !proved_.HasBeenThrough(part, i)))
          due_.Add(fabric_, part);
      }
      if (subject == Subject::kPairs) AddOwedPairs(pairs, i);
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
    if (!focus.ports.empty() && !HasPattern(profile_, Subject::kPorts))
      Append(v1::PATTERN_LINE_RATE);
    if (!focus.uplinks.empty() && !HasPattern(profile_, Subject::kUplinks))
      Append(v1::PATTERN_UPLINKS);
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
           std::ranges::none_of(report.workloads(), [](const v1::WorkloadResult& workload) {
             return workload.pattern() == PatternName(v1::PATTERN_SOAK) && !workload.gaps().empty();
           });
  }

  std::vector<Part> PartsOf(Subject subject) const {
    Cables cables;
    for (const PortId port : scope_.AllPorts()) {
      if (subject != Subject::kUplinks && scope_.IsSubject(port)) cables.ports.insert(port);
    }
    if (subject == Subject::kUplinks ||
        (subject == Subject::kWhole && HasPattern(profile_, Subject::kUplinks))) {
      for (const UplinkId uplink : UplinksInScope(fabric_, scope_)) cables.uplinks.insert(uplink);
    }
    return cables.Parts();
  }

  bool IsProved(const Part& part) const {
    return proved_.IsDecided(part) &&
           (!proved_.parts().at(part).group_only || IsSkipped(fabric_.spec(), kEachUplink));
  }

  void AddOwedPairs(const ProvedPairs& pairs, int index) {
    const v1::Stage& stage = profile_.stages(index);
    Pairs& owed = owed_[stage.pattern()];
    const std::set<PortPair> listed(owed.begin(), owed.end());  // By another stage of the pattern.
    const Schedule whole = ScheduleStage(fabric_, scope_, stage, [](PortId) { return true; });
    for (int round = 0; round < whole.rounds; ++round) {
      for (const PortPair& pair : whole.pairs(round)) {
        if (!pairs.IsProved(index, pair,
                            failed_.ports.count(pair.first) + failed_.ports.count(pair.second)) &&
            !listed.contains(pair))
          owed.push_back(pair);
      }
    }
  }

  // New parts get every stage. A soak's faults are those of parts, which are soaked again by
  // themselves. A port that was faulty was left out of the rings.
  bool MustRepeat(int index) const {
    const v1::Stage& stage = profile_.stages(index);
    const std::vector<Part> parts = PartsOf(Subject::kWhole);
    if (std::ranges::any_of(parts,
                            [&](const Part& part) { return !proved_.HasBeenThrough(part, index); }))
      return true;
    // The hosts are audited anew, and only an incast settles an ECN setting that they do not show.
    for (const v1::CheckSummary& check : last_.report.checks()) {
      if (stage.pattern() == v1::PATTERN_INCAST && check.check() == "qos.ecn" &&
          check.beyond_hardware() + check.unknown() > 0)
        return true;
    }
    // A retest that skipped the parts of a workload's fault keeps that result beside its own.
    bool has_result = false;
    for (const v1::WorkloadResult& result : last_.report.workloads()) {
      if (static_cast<int>(result.stage()) != index + 1) continue;
      if (!result.gaps().empty() || result.status() == "incomplete" ||
          result.status() == "not_applicable" ||
          (result.status() == "fail" && stage.pattern() != v1::PATTERN_SOAK))
        return true;
      has_result = true;
    }
    return !has_result || (PatternOf(stage).uses_every_port && !due_.ports.empty());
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
  Coverage proved_;
  Cables failed_;
  Cables due_;
  std::map<v1::Pattern, Pairs> owed_;
};

bool BlamesSwitches(const v1::Report& report) {
  const auto is_switch_part = [](const std::string& suspect) {
    return absl::StartsWith(suspect, "uplink:") || absl::StartsWith(suspect, "switch:");
  };
  return std::ranges::any_of(report.findings(), [&](const v1::ReportFinding& finding) {
    return IsFault(finding) && std::ranges::any_of(finding.suspects(), is_switch_part);
  });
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
  if (HasPattern(first.profile(), &Pattern::checks_count))
    return CannotRetest(named, "it is a probe of one pair; name another, from `railcheck runs`");
  if (first.idle_only())
    return CannotRetest(
        named,
        absl::StrCat("it took only the hosts that were idle then; use `railcheck run ",
                     first.profile().name(), " --idle-only`, or `railcheck health HOST --test`"));
  if (first.parts().empty() && named.hosts().selected() == 1 && named.hosts().skipped().empty() &&
      BlamesSwitches(chain.back().report))
    return CannotRetest(named,
                        "it blames an uplink or a switch, which a run on one host cannot clear; "
                        "use `railcheck run`");
  if (chain.size() == kMostRunsCombined)
    return CannotRetest(named, "its report combines 64 runs already; use `railcheck run`");
  // Today's code reads both fabric files, so that only the operator's changes count.
  const absl::StatusOr<v1::Profile> profile = FindProfile(fabric.spec(), first.profile().name());
  const absl::StatusOr<v1::Profile> then = FindProfile(first.fabric(), first.profile().name());
  if (!profile.ok() || !then.ok() || !MeasureAlike(*then, *profile))
    return CannotRetest(
        named,
        "its profile's stages, settings or limits have changed in the fabric file, so the results "
        "could not be combined; change them back, or use `railcheck run`");
  v1::RunRequest resolved = request;
  resolved.set_retest_of(chain.back().report.run());
  resolved.set_profile(first.profile().name());
  resolved.set_hosts(first.hosts());
  resolved.set_rails(first.rails());
  resolved.set_parts(first.parts());
  resolved.clear_probe_src();
  resolved.clear_probe_dst();
  for (const v1::Waiver& waiver : chain.back().record.profile().waivers()) {
    if (!request.has_waivers() && (FindPart(fabric, waiver.part()) || IsLearnedName(waiver.part())))
      *resolved.mutable_waivers()->add_waivers() = waiver;
  }
  return resolved;
}

absl::StatusOr<PriorRun> PlanRetest(Store& store, const std::string& earlier, uint64_t soak_us,
                                    v1::RunRecord& record, Scope& scope) {
  ASSIGN_OR_RETURN(const std::vector<StoredRun> chain, LoadChain(store, earlier));
  const Fabric fabric = FabricOf(record);
  const v1::Profile& whole = chain.front().record.profile();
  PriorRun prior{chain.back().report, ChangesBetween(HardwareOf(chain), HardwareOf(record)),
                 CountPairs(fabric, scope, whole)};
  ProvedPairs pairs(whole);
  for (const StoredRun& run : chain) {
    prior.fabrics[run.report.run()] = run.record.fabric();
    if (!HasPattern(whole, Subject::kPairs)) continue;
    const std::vector<PortId> today = PortsIn(fabric, run.record.fabric());
    RETURN_IF_ERROR(store.ForEachRound(run.number, run.record, [&](const RoundResult& result) {
      pairs.Fold(result, today);
      return absl::OkStatus();
    }));
  }

  v1::Profile& profile = *record.mutable_profile();
  *profile.mutable_stages() = whole.stages();  // With the lengths that the first run was given.
  AdoptGpuStage(record.fabric(), profile);
  RetestPlanner planner(fabric, scope, chain.back(), profile);
  const std::set<std::string> repaired = planner.FindRepairs(prior.changes);
  Focus focus = planner.Narrow(pairs);
  record.mutable_repaired()->Add(repaired.begin(), repaired.end());
  if (!repaired.empty()) planner.AppendSoak(soak_us);
  scope.SetFocus(std::move(focus));
  return prior;
}

}  // namespace railcheck
