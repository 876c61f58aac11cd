#include "controller/stages/workload_stages.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/text.h"
#include "controller/model/pattern.h"
#include "controller/stages/figures.h"
#include "controller/stages/timing.h"
#include "controller/stages/uplink_planner.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr struct {
  v1::Pattern pattern;
  std::unique_ptr<Workload> (*make)(const WorkloadContext&);
} kWorkloads[] = {
    {v1::PATTERN_ALLREDUCE, MakeAllReduce}, {v1::PATTERN_ALL_TO_ALL, MakeAllToAll},
    {v1::PATTERN_BISECTION, MakeBisection}, {v1::PATTERN_INCAST, MakeIncast},
    {v1::PATTERN_SOAK, MakeSoak},           {v1::PATTERN_FAILOVER, MakeFailover},
    {v1::PATTERN_ISOLATION, MakeIsolation}, {v1::PATTERN_FRONTEND, MakeFrontend},
    {v1::PATTERN_PROBE, MakePairProbe},
};

bool HasSoundDuePart(const WorkloadContext& context) {
  const Focus& focus = *context.scope.focus();
  return std::any_of(focus.ports.begin(), focus.ports.end(),
                     [&](PortId port) { return context.sound(Fabric::Sending(port)); }) ||
         std::any_of(focus.uplinks.begin(), focus.uplinks.end(),
                     [&](UplinkId uplink) { return context.sound(context.fabric.Upward(uplink)); });
}

const char* StatusOf(const WorkloadOutcome& outcome) {
  if (outcome.spoiled || std::any_of(outcome.findings.begin(), outcome.findings.end(),
                                     [](const Finding& finding) { return finding.fails; }))
    return "fail";
  if (!outcome.gaps.empty()) return "incomplete";
  return outcome.findings.empty() ? "pass" : "warn";
}

}  // namespace

void WorkloadStages::Begin(int stage, const WorkloadContext& context) {
  stage_ = stage;
  if (context.stage.extent() == v1::Stage::EXTENT_CARRIED) return;
  if (context.stage.extent() == v1::Stage::EXTENT_FOCUSED && !HasSoundDuePart(context)) {
    ended_[stage].result.set_summary("no repaired part was fit to be soaked");
    ended_[stage].result.set_status("not_applicable");
    return;
  }
  if (const char* reason = WhyNotApplicable(fabric_, scope_, context.stage)) {
    WorkloadOutcome& outcome = ended_[stage];
    outcome.result.set_summary(reason);
    // Uplinks that are there, and unknown, have not been tested.
    if (context.stage.pattern() == v1::PATTERN_BISECTION && HasUnknownUplinks(fabric_, scope_) &&
        !profile_.tolerates_unknowns()) {
      outcome.gaps.emplace_back(reason);
    } else {
      outcome.result.set_status("not_applicable");
    }
    return;
  }
  left_out_ = scope_.AllPorts();
  std::erase_if(left_out_, [&](PortId port) {
    return context.stage.pattern() == v1::PATTERN_FRONTEND || !context.scope.IsDue(port) ||
           context.sound(Fabric::Sending(port)) ||
           context.faults.IsConvicted(Fabric::Sending(port));
  });
  const v1::Pattern pattern = context.stage.pattern();
  unused_.clear();
  if (IsLong(pattern) || pattern == v1::PATTERN_ALLREDUCE || pattern == v1::PATTERN_ALL_TO_ALL) {
    for (const PortId port : context.SoundPorts()) {
      if (context.scope.IsDue(port)) unused_.insert(port);
    }
  }
  for (const auto& row : kWorkloads) {
    if (row.pattern == pattern) current_ = row.make(context);
  }
}

void WorkloadStages::End() {
  if (current_ == nullptr) return;
  WorkloadOutcome& outcome = ended_[stage_] = std::exchange(current_, nullptr)->Assess();
  if (!left_out_.empty())
    outcome.gaps.push_back(absl::StrCat(Count(left_out_.size(), "port"),
                                        " could not take part, such as ",
                                        PortName(fabric_, left_out_.front())));
  if (unused_.empty()) return;
  const std::string words = absl::StrCat(Count(unused_.size(), "port"), " had no partner, such as ",
                                         PortName(fabric_, *unused_.begin()));
  if (IsLong(profile_.stages(stage_).pattern())) {
    outcome.gaps.push_back(words);
  } else {
    absl::StrAppend(&outcome.remark, "; ", words);
  }
}

void WorkloadStages::Fold(const RoundResult& result) {
  for (const Connection& connection : result.round.connections) {
    unused_.erase(connection.src);
    unused_.erase(connection.dst);
  }
  current_->Fold(result);
}

WorkloadOutcome WorkloadStages::OutcomeOf(int stage) const {
  if (const auto ended = ended_.find(stage); ended != ended_.end()) return ended->second;
  WorkloadOutcome outcome = stage == stage_ ? current_->Assess() : WorkloadOutcome();
  outcome.gaps = {stage == stage_ ? "it was not finished" : "it was not begun"};
  return outcome;
}

WorkloadStages::Summary WorkloadStages::Summarise() const {
  Summary summary;
  for (int stage = 0; stage < profile_.stages_size(); ++stage) {
    const v1::Pattern pattern = profile_.stages(stage).pattern();
    if (!IsWorkload(pattern) || profile_.stages(stage).extent() == v1::Stage::EXTENT_CARRIED)
      continue;
    WorkloadOutcome outcome = OutcomeOf(stage);
    v1::WorkloadResult& result = summary.results.emplace_back(std::move(outcome.result));
    result.set_pattern(PatternName(pattern));
    result.set_stage(stage + 1);
    if (result.status().empty()) result.set_status(StatusOf(outcome));
    if (result.summary().empty() && !outcome.gaps.empty()) result.set_summary(outcome.gaps.front());
    absl::StrAppend(result.mutable_summary(), outcome.remark);
    for (const std::string& gap : outcome.gaps) {
      result.add_gaps(gap);
      summary.gaps.push_back(absl::StrCat(result.pattern(), ": ", gap));
    }
    for (Finding& finding : outcome.findings) finding.stage = stage;
    summary.findings.insert(summary.findings.end(), outcome.findings.begin(),
                            outcome.findings.end());
  }
  return summary;
}

}  // namespace railcheck
