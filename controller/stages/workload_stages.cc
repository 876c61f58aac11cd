#include "controller/stages/workload_stages.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/text.h"
#include "controller/model/pattern.h"
#include "controller/stages/patterns.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

bool HasSoundDuePart(const WorkloadContext& context) {
  const Focus& focus = *context.scope.focus();
  return std::ranges::any_of(focus.ports,
                             [&](PortId port) { return context.sound(Fabric::Sending(port)); }) ||
         std::ranges::any_of(focus.uplinks, [&](UplinkId uplink) {
           return context.sound(context.fabric.Upward(uplink));
         });
}

const char* StatusOf(const WorkloadOutcome& outcome) {
  if (outcome.spoiled || std::ranges::any_of(outcome.findings, &Finding::fails)) return "fail";
  if (!outcome.gaps.empty()) return "incomplete";
  return outcome.findings.empty() ? "pass" : "warn";
}

}  // namespace

void WorkloadStages::Begin(int stage, WorkloadContext context) {
  stage_ = stage;
  const Pattern& pattern = PatternOf(context.stage);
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
    if (pattern.needs_uplinks && HasUnknownUplinks(fabric_, scope_) &&
        !profile_.tolerates_unknowns()) {
      outcome.gaps.emplace_back(reason);
    } else {
      outcome.result.set_status("not_applicable");
    }
    return;
  }
  left_out_.clear();
  lossy_.clear();
  unused_.clear();
  if (IsHostTest(context.stage.pattern())) {
    for (const auto& [earlier, outcome] : ended_) {
      if (!PatternOf(profile_.stages(earlier)).needs_no_rails &&
          IsHostTest(profile_.stages(earlier).pattern()))
        context.earlier.insert(context.earlier.end(), outcome.findings.begin(),
                               outcome.findings.end());
    }
    current_ = pattern.make(context);
    return;
  }
  left_out_ = scope_.AllPorts();
  std::erase_if(left_out_, [&](PortId port) {
    return pattern.tests_frontend || !context.scope.IsDue(port) ||
           context.sound(Fabric::Sending(port)) ||
           context.faults.IsConvicted(Fabric::Sending(port));
  });
  if (IsLong(context.stage.pattern()) || (pattern.uses_every_port && !pattern.expects_silence)) {
    for (const PortId port : context.SoundPorts()) {
      if (context.scope.IsDue(port)) unused_.insert(port);
    }
  }
  current_ = pattern.make(context);
}

Step WorkloadStages::Next() {
  if (!checks_.empty()) return TakeRound(checks_);
  Step step = current_->Next();
  if (step.finished()) End();
  return step;
}

void WorkloadStages::End() {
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

  // Whatever a workload makes of its rates, a pair that loses packets gets the ordinary retests.
  const WorkloadContext& context = current_->context();
  if (!result.round.workload || PatternOf(context.stage).causes_loss ||
      !fabric_.spec().qos().lossless())
    return;
  std::vector<Connection> pairs;
  for (size_t i = 0; i < result.grades.size(); ++i) {
    const Connection& pair = result.round.ConnectionOf(result.round.flows[i]);
    if (result.grades[i].gaps > 0 && !context.Explains(pair) &&
        lossy_.emplace(pair.src, pair.dst).second)
      pairs.push_back(pair);
  }
  for (Round& round : context.PairChecks(pairs)) checks_.push_back(std::move(round));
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
    for (const Finding& finding : outcome.findings)
      summary.findings.emplace_back(finding).stage = stage;
  }
  return summary;
}

void NoteLoss(int64_t packets, bool is_fault, v1::WorkloadResult& result) {
  (*result.mutable_figures())["lost_packets"] = packets;
  absl::StrAppend(result.mutable_summary(), "; it lost ", Count(packets, "packet"));
  if (is_fault || result.status() == "pass") result.set_status(is_fault ? "fail" : "warn");
}

}  // namespace railcheck
