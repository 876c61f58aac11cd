#include "controller/exec/round_pipeline.h"

#include <algorithm>
#include <tuple>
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
    : surveys_(surveys),
      judge_(judge),
      paths_(paths),
      sequencer_(sequencer),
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
      reader_(fabric, surveys) {}

bool RoundPipeline::waiting() const {
  if (reader_.begun()) return reader_.waiting();
  return tracer_ ? tracer_->waiting() : !rounds_.empty() && rounds_.front().second.waiting();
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
  deadline_ = clock_.Now() + (reader_.begun() ? HostReader::kPatience
                              : tracer_       ? tracer_->patience()
                                              : rounds_.front().second.patience());
  return NextCall();
}

absl::Time RoundPipeline::NextCall() {
  return rounds_.empty() ? deadline_
                         : std::min(deadline_, rounds_.front().second.StopStalledFlows());
}

void RoundPipeline::GiveUpOnStragglers() {
  // A slow optic is no reason to count a host out.
  for (const HostId host : reader_.Stragglers()) reader_.Lose(host);
  if (reader_.begun()) return;
  for (const HostId host : tracer_ ? tracer_->Stragglers() : rounds_.front().second.Stragglers()) {
    Lose(host, v1::OUTCOME_NO_REPORT);
    listener_.OnStraggler(host);
  }
}

void RoundPipeline::AdvanceTracer() {
  const auto ready = [this](HostId host) { return judge_.AgentOf(host) == v1::OUTCOME_OK; };
  if (tracer_->Proceed(next_number_++, ready, context_.outbox)) return;
  listener_.OnTraces(tracer_->Finish());
  tracer_.reset();
}

void RoundPipeline::AdvanceRounds() {
  RoundDriver& first = rounds_.front().second;
  if (first.done()) {
    unjudged_ = first.Finish();
    rounds_.pop_front();
    if (rounds_.empty() || !rounds_.front().second.is_ready_to_load()) HandOverResult();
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
    RoundDriver& round = rounds_[i].second;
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
    const uint32_t number = next_number_++;
    rounds_.emplace_back(
        std::piecewise_construct, std::tuple(number),
        std::forward_as_tuple(context_, sequencer_.stage(), number, *std::move(step.round)));
  } else if (!step.traces.empty()) {
    tracer_.emplace(context_.fabric, surveys_, paths_, sequencer_.stage(), step.traces);
  } else if (step.reads_switches) {
    switch_call_.emplace(switches_, clock_, *std::move(step.reads_switches));
  } else if (step.pauses) {
    paused_until_ = clock_.Now() + kPause;
  } else if (step.reads_hosts) {
    reader_.Begin([this](HostId host) { return judge_.AgentOf(host) == v1::OUTCOME_OK; },
                  context_.outbox);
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
    if (!rounds_.empty()) rounds_.front().second.Take(host, std::move(message));
    return;
  }
  for (auto& [number, round] : rounds_) {
    if (number == RoundOf(message)) return round.Take(host, std::move(message));
  }
}

void RoundPipeline::Lose(HostId host, v1::Outcome outcome) {
  reader_.Lose(host);
  if (tracer_) tracer_->Lose(host);
  for (auto& [number, round] : rounds_) round.Lose(host, outcome);
}

void RoundPipeline::StopForJobs() {
  if (probing()) rounds_.front().second.StopForJobs();
}

void RoundPipeline::Cancel() {
  switch_call_.reset();
  tracer_.reset();
  HandOverResult();
  for (auto& [number, round] : rounds_) listener_.OnRound(round.Finish());
  rounds_.clear();
}

}  // namespace railcheck
