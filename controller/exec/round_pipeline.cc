#include "controller/exec/round_pipeline.h"

#include <algorithm>
#include <utility>

namespace railcheck {
namespace {

constexpr absl::Duration kPause = absl::Seconds(5);
constexpr size_t kRoundsInFlight = 3;

uint32_t RoundOf(const v1::AgentMessage& message) {
  if (message.has_prepared()) return message.prepared().round();
  return message.has_connected() ? message.connected().round() : message.report().round();
}

}  // namespace

RoundPipeline::RoundPipeline(const Fabric& fabric, const Surveys& surveys, const Judge& judge,
                             const PathCache& paths, StageSequencer& sequencer, Outbox& outbox,
                             const Clock& clock, SwitchReader& switches, Listener& listener)
    : sequencer_(sequencer),
      clock_(clock),
      switches_(switches),
      listener_(listener),
      context_{fabric,
               outbox,
               [&judge](PortId port) { return judge.ObstacleOf(port); },
               [&judge](HostId host) { return judge.AgentOf(host); },
               std::vector<bool>(fabric.ports().size()),
               clock,
               [&judge] { return judge.ExpectsStalls(); },
               [&listener](PortId src, PortId dst) { return listener.IsClear(src, dst); },
               surveys,
               paths},
      reader_(fabric, surveys) {
  context_.prefers_ece = true;
}

bool RoundPipeline::waiting() const {
  if (reader_.begun()) return reader_.waiting();
  return tracer_ ? tracer_->waiting() : !rounds_.empty() && rounds_.front().waiting();
}

absl::Time RoundPipeline::Advance(absl::Time not_before) {
  if (waiting() && clock_.Now() >= deadline_) GiveUpOnStragglers();
  if (waiting()) return NextCall();
  while (!waiting()) {
    if (const absl::Time until = std::max(paused_until_, not_before); clock_.Now() < until)
      return until;
    if (reader_.begun()) {
      listener_.OnReadings(reader_.Finish(clock_.TimeOfDay()));
    } else if (switch_call_) {
      if (const std::optional<absl::Time> until = switch_call_->Advance()) return *until;
      listener_.OnSwitches(switch_call_->Take());
      switch_call_.reset();
    } else if (tracer_) {
      AdvanceTracer();
    } else if (!rounds_.empty()) {
      AdvanceRounds();
    } else if (!Admit(std::exchange(resumed_, {})) && !Admit(sequencer_.Next(/*idle=*/true))) {
      return absl::InfiniteFuture();
    }
  }
  deadline_ = clock_.Now() + (reader_.begun() ? reader_.patience()
                              : tracer_       ? tracer_->patience()
                                              : rounds_.front().patience());
  return NextCall();
}

absl::Time RoundPipeline::NextCall() {
  return rounds_.empty() ? deadline_ : std::min(deadline_, rounds_.front().StopStalledFlows());
}

void RoundPipeline::GiveUpOnStragglers() {
  // A slow optic is no reason to count a host out.
  for (const HostId host : reader_.Stragglers()) reader_.Lose(host);
  if (reader_.begun()) return;
  for (const HostId host : tracer_ ? tracer_->Stragglers() : rounds_.front().Stragglers()) {
    Lose(host, v1::OUTCOME_NO_REPORT);
    listener_.OnStraggler(host);
  }
}

void RoundPipeline::AdvanceTracer() {
  if (tracer_->Proceed(next_number_++, context_.HasAgent(), context_.outbox)) return;
  listener_.OnTraces(tracer_->Finish());
  tracer_.reset();
}

void RoundPipeline::AdvanceRounds() {
  RoundDriver& first = rounds_.front();
  if (first.done()) {
    unjudged_ = first.Finish();
    rounds_.pop_front();
    if (rounds_.empty() || !rounds_.front().is_ready_to_load()) HandOverResult();
    return;
  }
  const bool starts_turn = first.set_up();
  first.Proceed();
  if (starts_turn && !first.turn_hides_set_up()) return;
  if (starts_turn) context_.outbox.Flush();  // The agents need not wait for the rest.
  HandOverResult();
  SetUpLaterRounds();
}

void RoundPipeline::HandOverResult() {
  if (const std::optional<RoundResult> result = std::exchange(unjudged_, std::nullopt))
    listener_.OnRound(*result);
}

// Admits one more round, and takes each of the later ones one phase on.
void RoundPipeline::SetUpLaterRounds() {
  if (rounds_.size() < kRoundsInFlight) Admit(sequencer_.Next(/*idle=*/false));
  for (size_t i = 1; i < rounds_.size(); ++i) {
    RoundDriver& round = rounds_[i];
    if (!round.waiting() && !round.set_up() && !round.traces_next()) round.Proceed();
  }
}

void RoundPipeline::Resume(Step step) {
  if (step.round) {
    Admit(std::move(step));
  } else {
    resumed_ = std::move(step);
  }
}

bool RoundPipeline::Admit(Step step) {
  if (step.round) {
    rounds_.emplace_back(context_, sequencer_.stage(), next_number_++, *std::move(step.round));
  } else if (!step.traces.empty()) {
    tracer_.emplace(context_.fabric, context_.surveys, context_.paths, sequencer_.stage(),
                    step.traces);
  } else if (step.reads_switches) {
    switch_call_.emplace(switches_, clock_, *std::move(step.reads_switches));
  } else if (step.pauses) {
    paused_until_ = clock_.Now() + kPause;
  } else if (step.reads_hosts) {
    reader_.Begin(context_.HasAgent(), context_.outbox);
  } else {
    return false;
  }
  return true;
}

void RoundPipeline::Take(HostId host, v1::AgentMessage message) {
  if (message.has_reread())
    return reader_.Take(host, std::move(*message.mutable_reread()), clock_.Now());
  if (message.has_traced()) {
    if (tracer_) return tracer_->Take(host, message.traced());
    if (!rounds_.empty()) rounds_.front().Take(host, std::move(message));
    return;
  }
  for (RoundDriver& round : rounds_) {
    if (round.number() == RoundOf(message)) return round.Take(host, std::move(message));
  }
}

void RoundPipeline::Lose(HostId host, v1::Outcome outcome) {
  reader_.Lose(host);
  if (tracer_) tracer_->Lose(host);
  for (RoundDriver& round : rounds_) round.Lose(host, outcome);
}

void RoundPipeline::StopForJobs() {
  if (probing()) rounds_.front().StopForJobs();
}

void RoundPipeline::Cancel() {
  switch_call_.reset();
  tracer_.reset();
  HandOverResult();
  for (RoundDriver& round : rounds_) listener_.OnRound(round.Finish());
  rounds_.clear();
}

}  // namespace railcheck
