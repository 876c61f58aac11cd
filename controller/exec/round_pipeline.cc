#include "controller/exec/round_pipeline.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace railcheck {
namespace {

constexpr absl::Duration kPause = absl::Seconds(5);
constexpr size_t kRoundsToSetUp = 2;

constexpr size_t kMostTimetabled = 12;  // Enough to get ahead while a long turn runs.

bool LimitsLockedMemory(const Surveys& surveys) {
  return std::ranges::any_of(
      surveys, [](const auto& survey) { return survey.second.host().has_memlock_bytes(); });
}

uint32_t RoundOf(const v1::AgentMessage& message) {
  if (message.has_prepared()) return message.prepared().round();
  if (message.has_timetable()) return message.timetable().round();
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
      limits_locked_memory_(LimitsLockedMemory(surveys)),
      reader_(fabric, surveys) {
  context_.prefers_ece = true;
}

bool RoundPipeline::waiting() const {
  if (reader_.begun()) return reader_.waiting();
  return tracer_ ? tracer_->waiting() : !rounds_.empty() && rounds_.front().waiting();
}

absl::Time RoundPipeline::Advance(const Absentees& absentees) {
  if (waiting() && clock_.Now() >= deadline_) GiveUpOnStragglers();
  const absl::Time not_before = absentees.awaited_until();  // Stragglers are among them.
  if (waiting()) return NextCall(not_before);
  while (!waiting()) {
    if (const absl::Time until = std::max(paused_until_, not_before); clock_.Now() < until)
      return until;
    if (reader_.begun()) {
      listener_.OnReadings(reader_.Finish(clock_.TimeOfDay()));
    } else if (switch_call_) {
      if (const std::optional<absl::Time> until = switch_call_->Advance()) return *until;
      listener_.OnSwitches(switch_call_->Take());
      switch_call_.reset();
    } else if (host_tests_) {
      if (const std::optional<absl::Time> until = host_tests_->Advance()) return *until;
      listener_.OnHostTests(host_tests_->results());
      for (const HostId host : host_tests_->stragglers()) listener_.OnStraggler(host);
      host_tests_.reset();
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
  return NextCall(not_before);
}

absl::Time RoundPipeline::NextCall(absl::Time not_before) {
  if (rounds_.empty()) return deadline_;
  const absl::Time next = std::min(deadline_, rounds_.front().StopStalledFlows());
  if (clock_.Now() < not_before) return std::min(next, not_before);
  OrderAhead();
  return next;
}

// Every round in flight has buffers of its own.
size_t RoundPipeline::MostTimetabled() const {
  constexpr uint64_t kLargeBuffer = 4 << 20;
  const v1::ProbeSettings& settings = sequencer_.stage().probe();
  const bool is_large = uint64_t{settings.message_size()} * settings.queue_pairs() > kLargeBuffer;
  return limits_locked_memory_ || is_large ? 1 : kMostTimetabled;
}

// They come first.
size_t RoundPipeline::CountTimetabled() const {
  return std::ranges::find_if_not(rounds_, &RoundDriver::has_timetable) - rounds_.begin();
}

// Orders the next round to follow the timetable's last, in one message with the set-up of those
// after it.
void RoundPipeline::OrderAhead() {
  const size_t next = CountTimetabled();
  if (next == 0 || next == rounds_.size() || next >= MostTimetabled() ||
      std::any_of(rounds_.begin() + next, rounds_.end(), std::mem_fn(&RoundDriver::waiting)))
    return;
  if (rounds_[next].set_up()) {
    if (!rounds_[next].takes_timetable()) return;
    rounds_[next].Proceed();
  }
  SetUpLaterRounds();
  context_.outbox.Flush();  // Its first turn may be soon.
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
    HandOverResult();
    unjudged_ = first.Finish();
    rounds_.pop_front();
    if (rounds_.empty() || !rounds_.front().is_ready_to_load() || rounds_.front().has_timetable())
      HandOverResult();
    return;
  }
  const bool starts_turn = first.set_up();
  first.Proceed();
  if (starts_turn && !first.turn_hides_set_up()) return;
  if (starts_turn && !first.has_timetable())
    context_.outbox.Flush();  // The agents need not wait for the rest.
  if (!first.has_timetable()) HandOverResult();
  SetUpLaterRounds();
  if (!first.has_timetable()) return;
  context_.outbox.Flush();
  HandOverResult();
}

void RoundPipeline::HandOverResult() {
  if (std::optional<RoundResult> result = std::exchange(unjudged_, std::nullopt))
    listener_.OnRound(*std::move(result));
}

// Admits one more round, and takes each of the later ones one phase on.
void RoundPipeline::SetUpLaterRounds() {
  if (rounds_.size() < std::max<size_t>(CountTimetabled(), 1) + kRoundsToSetUp)
    Admit(sequencer_.Next(/*idle=*/false));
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
    tracer_->AskFarLeafFirst();
  } else if (step.reads_switches) {
    switch_call_.emplace(switches_, clock_, *std::move(step.reads_switches));
  } else if (!step.host_tests.empty()) {
    host_tests_.emplace(context_, next_number_++, std::move(step.host_tests));
  } else if (step.pauses) {
    paused_until_ = clock_.Now() + kPause;
  } else if (step.reads_hosts) {
    reader_.Begin(context_.HasAgent(), context_.outbox);
  } else {
    return false;
  }
  return true;
}

void RoundPipeline::Take(HostId host, v1::AgentMessage&& message) {
  if (message.has_host_test()) {
    if (host_tests_) host_tests_->Take(host, message.host_test());
    return;
  }
  if (message.has_reread())
    return reader_.Take(host, std::move(*message.mutable_reread()), clock_.Now());
  if (message.has_connected() && message.has_prepared()) {
    v1::AgentMessage first;
    first.set_allocated_connected(message.release_connected());
    Take(host, std::move(first));
  }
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
  if (host_tests_) host_tests_->Lose(host, outcome);
  for (RoundDriver& round : rounds_) round.Lose(host, outcome);
}

void RoundPipeline::StopForJobs() {
  if (host_tests_) host_tests_->StopForJobs();
  for (RoundDriver& round : rounds_) {
    if (round.is_probing()) round.StopForJobs();
  }
}

void RoundPipeline::Cancel() {
  switch_call_.reset();
  if (host_tests_) host_tests_->StopAll();
  host_tests_.reset();
  tracer_.reset();
  HandOverResult();
  for (RoundDriver& round : rounds_) listener_.OnRound(round.Finish());
  rounds_.clear();
}

}  // namespace railcheck
