#include "controller/exec/round_driver.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "common/units.h"
#include "controller/exec/orders.h"
#include "controller/model/probe.h"
#include "controller/model/wire.h"

namespace railcheck {
namespace {

constexpr absl::Duration kReportPatience = absl::Seconds(5);
// A turn that ends this soon is not stopped for a job, which would cost all its other results.
constexpr absl::Duration kSoonOver = absl::Seconds(1);

constexpr uint64_t kRecheckUs = 1000;

// A recheck's counters cover no traffic, and a target that could not look again clears nothing.
void KeepWhatWasSeen(v1::TurnReport& recheck) {
  recheck.clear_counters();
  auto& flows = *recheck.mutable_flows();
  const auto did_not_look = [](const v1::FlowResult& flow) {
    return flow.has_problem() && flow.problem().outcome() != v1::OUTCOME_CORRUPT;
  };
  flows.erase(std::remove_if(flows.begin(), flows.end(), did_not_look), flows.end());
}

}  // namespace

RoundDriver::RoundDriver(Context& context, const v1::Stage& stage, uint32_t number, Round round)
    : context_(context),
      whole_stage_(stage),
      stage_(StageOfRound(stage, round)),
      number_(number),
      result_{.round = std::move(round)},
      connector_(context, stage_, number, result_),
      awaited_(context.fabric.hosts().size()) {
  result_.measurements.resize(result_.round.flows.size(), {.outcome = v1::OUTCOME_CANCELLED});
}

absl::Duration RoundDriver::patience() const {
  if (turn_end_ == 0) return connector_.patience();
  if (!has_timetable() || rechecked_) return patience_;
  return std::max(turn_over_ - context_.clock.Now(), absl::ZeroDuration()) + kReportPatience;
}

void RoundDriver::Proceed() {
  if (!set_up()) return connector_.Proceed();
  if (!to_recheck_.empty()) {
    SendRecheck();
  } else if (takes_timetable()) {
    SendTimetable();
  } else {
    StartTurn();
  }
  if (!waiting()) CloseTurn();
}

size_t RoundDriver::EndOfTurn(size_t first) const {
  const std::vector<Flow>& flows = result_.round.flows;
  size_t end = first;
  while (end < flows.size() && flows[end].turn == flows[first].turn) ++end;
  return end;
}

void RoundDriver::OrderFlow(size_t id, absl::Duration margin,
                            absl::FunctionRef<v1::Start&(HostId)> start_at) {
  const Flow& flow = result_.round.flows[id];
  started_.push_back(flow.connection);
  const RoundConnector::Link& link = connector_.link(flow.connection);
  const v1::ProbeSettings& settings = stage_.probe();
  // A spread flow's queue pairs would each be held to an equal part, which hashing does not give
  // them.
  const double share =
      result_.round.ConnectionOf(flow).spread ? 0 : result_.round.Settings().pace_share();
  const double payload_bps =
      (share > 0 ? share : 1) * flow.offered_bps *
      PayloadShare({settings.mtu(), settings.message_size(), link.ipv6, link.vlan});
  for (const int side : {0, 1}) {
    if (side == 1 && NeedsNoTarget(flow)) continue;
    v1::Start::Flow& order = *start_at(connector_.HostAt(flow.connection, side)).add_flows();
    order.set_id(id);
    order.set_connection(flow.connection);
    order.set_probe(flow.probe);
    order.set_interval_us(result_.round.Settings().heartbeat_us());
    if (IsLatency(flow.probe)) order.set_margin_us(absl::ToInt64Microseconds(margin));
    if (flow.paced || share > 0) order.set_pace_bps(payload_bps);
    if (IsBandwidth(flow.probe)) order.set_expected_bps(payload_bps);
  }
}

void RoundDriver::SendTimetable() {
  const std::vector<Flow>& flows = result_.round.flows;
  Timetable& timetable = context_.timetable;
  slack_ = timetable.BeginRound(context_.clock.Now());
  LogDebug(absl::StrCat("round ", number_, " begins in ",
                        FormatDuration(timetable.end() - context_.clock.Now()), ", with a lead of ",
                        FormatDuration(slack_->lead), " and margins of ",
                        FormatDuration(slack_->margin)));
  const absl::Duration grace = TimetableGrace(stage_.probe(), result_.round);
  std::vector<bool> alive(result_.round.connections.size());
  for (int i = 0; i < std::ssize(alive); ++i) alive[i] = connector_.IsAlive(i);
  while (turn_end_ < flows.size()) {
    const Flow& first = flows[turn_end_];
    const Timetable::Slot slot =
        IsLatency(first.probe)
            ? timetable.AddLatency(whole_stage_, first.probe)
            : timetable.AddBandwidth(absl::Microseconds(stage_.probe().duration_us()), grace);
    v1::Start blank;
    blank.set_round(number_);
    blank.set_turn(first.turn);
    blank.set_at_us(absl::ToUnixMicros(slot.at));
    blank.set_duration_us(absl::ToInt64Microseconds(slot.duration));
    blank.set_grace_us(absl::ToInt64Microseconds(slot.grace));
    blank.set_most_late_us(absl::ToInt64Microseconds(slot.most_late));
    const auto start_at = [&](HostId host) -> v1::Start& {
      if (awaited_.Add(host)) {
        context_.outbox.ToWithout(host, &v1::ControllerMessage::has_timetable)
            .mutable_timetable()
            ->set_round(number_);
      }
      auto& turns = *context_.outbox.To(host).mutable_timetable()->mutable_turns();
      if (turns.empty() || turns.rbegin()->turn() != blank.turn()) {
        *turns.Add() = blank;
        turns.rbegin()->mutable_flows()->Reserve(2 * context_.fabric.rail_count());
      }
      return *turns.rbegin();
    };
    for (const size_t end = EndOfTurn(turn_end_); turn_end_ < end; ++turn_end_) {
      if (alive[flows[turn_end_].connection]) OrderFlow(turn_end_, slot.margin, start_at);
    }
  }
  hides_set_up_ = true;
  turn_over_ = timetable.end();
}

void RoundDriver::StartTurn() {
  const std::vector<Flow>& flows = result_.round.flows;
  turn_begin_ = turn_end_;
  const Flow& first = flows[turn_begin_];
  turn_end_ = EndOfTurn(turn_begin_);
  hides_set_up_ = !has_hidden_set_up_ && (IsBandwidth(first.probe) || turn_end_ == flows.size());
  has_hidden_set_up_ |= hides_set_up_;

  const v1::ProbeSettings& settings = stage_.probe();
  const bool needs_all_samples = IsLatency(first.probe) && result_.round.screen_us > 0;
  const absl::Duration duration =
      absl::Microseconds((needs_all_samples ? whole_stage_ : stage_).probe().duration_us());
  patience_ = duration + Grace(duration) + kReportPatience;
  turn_over_ = context_.clock.Now() + duration;
  stopped_for_jobs_ = rechecked_ = false;
  started_.clear();
  v1::Start blank;
  blank.set_round(number_);
  blank.set_turn(first.turn);
  blank.set_duration_us(absl::ToInt64Microseconds(duration));
  blank.set_interim_us(result_.round.Settings().interim_us());
  if (result_.round.workload)
    result_.began_unix_ms = absl::ToUnixMillis(context_.clock.TimeOfDay());

  // A retest's few flows answer sooner than a whole fabric's would.
  is_timed_ = IsLatency(first.probe) && !is_retest() && !result_.round.workload;
  hurries_ = is_timed_ && context_.expects_stalls();
  if (is_timed_)
    context_.timer.Begin(first.probe, settings.latency_samples(), context_.clock.Now());
  blank.set_grace_us(absl::ToInt64Microseconds(hurries_ ? HurriedGrace(stage_) : Grace(duration)));
  // Latency under load is taken in the middle of the load, as the rates are.
  const absl::Duration margin = IsBandwidth(first.probe) ? duration / 4 : absl::ZeroDuration();
  for (size_t id = turn_begin_; id < turn_end_; ++id) {
    if (!connector_.IsAlive(flows[id].connection)) continue;
    OrderFlow(id, margin, [&](HostId host) -> v1::Start& {
      v1::Start& start = *context_.outbox.To(host).mutable_start();
      if (awaited_.Add(host)) start = blank;
      return start;
    });
  }
}

// A target looks at its buffer when its own time is up, which may be before the first write of an
// initiator that started late. Now the initiator has reported, so what is missing is really lost.
void RoundDriver::SendRecheck() {
  rechecked_ = true;
  hides_set_up_ = false;
  patience_ = kReportPatience;
  for (const int id : std::exchange(to_recheck_, {})) {
    const Flow& flow = result_.round.flows[id];
    if (!connector_.IsAlive(flow.connection)) continue;
    const HostId host = connector_.HostAt(flow.connection, 1);
    awaited_.Add(host);
    v1::Start& start = *context_.outbox.To(host).mutable_start();
    start.set_round(number_);
    start.set_turn(result_.round.flows[turn_begin_].turn);
    start.set_duration_us(kRecheckUs);
    v1::Start::Flow& order = *start.add_flows();
    order.set_id(id);
    order.set_connection(flow.connection);
    order.set_probe(flow.probe);
  }
}

void RoundDriver::SendStop() {
  for (const HostId host : Stragglers())
    context_.outbox.ToWithout(host, &v1::ControllerMessage::has_start)
        .mutable_stop()
        ->set_round(number_);
}

void RoundDriver::StopForJobs() {
  if (stopped_for_jobs_ || context_.clock.Now() + kSoonOver >= turn_over_) return;
  stopped_for_jobs_ = std::ranges::any_of(started_, [&](int connection) {
    connector_.YieldToJobs(connection);
    return connector_.link(connection).setback.outcome == v1::OUTCOME_BUSY;
  });
  if (!stopped_for_jobs_) return;
  if (!has_timetable()) return SendStop();
  connector_.Release();
  for (const HostId host : awaited_.List()) awaited_.Remove(host);
  CloseTurn();
}

absl::Time RoundDriver::StopStalledFlows() {
  if (!hurries_ || !waiting()) return absl::InfiniteFuture();
  if (context_.clock.Now() < context_.timer.due()) return context_.timer.due();
  hurries_ = false;
  SendStop();
  for (size_t id = turn_begin_; id < turn_end_; ++id) {
    Flow& flow = result_.round.flows[id];
    flow.hurried = awaited_.contains(connector_.HostAt(flow.connection, 0)) ||
                   awaited_.contains(connector_.HostAt(flow.connection, 1));
  }
  return absl::InfiniteFuture();
}

void RoundDriver::Take(HostId host, v1::AgentMessage&& message) {
  if (!set_up()) return connector_.Take(host, std::move(message));
  if (!awaited_.contains(host)) return;
  if (has_timetable() && !rechecked_) {
    if (message.has_timetable()) TakeTimetable(host, message.timetable());
    return;
  }
  if (!message.has_report()) return;
  v1::TurnReport& report = *message.mutable_report();
  if (result_.round.workload) TakeStories(host, report);
  if (report.interim() || report.round() != number_ ||
      static_cast<int>(report.turn()) != result_.round.flows[turn_begin_].turn)
    return;
  awaited_.Remove(host);
  if (is_timed_) context_.timer.Note(report, context_.clock.Now());
  if (rechecked_) KeepWhatWasSeen(report);
  TakeReport(host, report);
  if (!waiting()) CloseTurn();
}

void RoundDriver::TakeTimetable(HostId host, const v1::TimetableReport& report) {
  const auto is_late = [](const v1::FlowResult& flow) {
    return flow.problem().outcome() == v1::OUTCOME_MISSED_TURN;
  };
  const bool missed_first =
      !report.turns().empty() && std::ranges::all_of(report.turns(0).flows(), is_late);
  for (const v1::TurnReport& turn : report.turns()) {
    late_[missed_first] += std::ranges::count_if(turn.flows(), is_late);
    TakeReport(host, turn);
  }
  awaited_.Remove(host);
  if (!waiting()) CloseTurn();
}

void RoundDriver::TakeStories(HostId host, const v1::TurnReport& report) {
  for (const v1::FlowResult& said : report.flows()) {
    if (said.id() < turn_begin_ || said.id() >= turn_end_) continue;
    const Flow& flow = result_.round.flows[said.id()];
    const int side = connector_.SideOf(host, flow.connection);
    if (side != kNone)
      AddToStory(flow.probe, said, EndOfSide(side), report.interim(), result_.stories[said.id()]);
  }
}

void RoundDriver::Lose(HostId host, v1::Outcome outcome) {
  connector_.Lose(host, outcome);
  if (awaited_.Remove(host) && !waiting()) CloseTurn();
}

void RoundDriver::TakeReport(HostId host, const v1::TurnReport& report) {
  ends_.resize(turn_end_ - turn_begin_);
  for (const v1::FlowResult& result : report.flows()) {
    if (result.id() < turn_begin_ || result.id() >= turn_end_) continue;
    const int connection = result_.round.flows[result.id()].connection;
    const int side = connector_.SideOf(host, connection);
    if (side == kNone) continue;
    EndReport& end = ends_[result.id() - turn_begin_][side];
    end.Take(result);
    const uint32_t rail = context_.fabric.port(connector_.PortAt(connection, side)).rail;
    for (const v1::CounterDeltas& counters : report.counters()) {
      if (counters.rail() == rail) end.Take(counters);
    }
  }
}

void RoundDriver::CloseTurn() {
  const std::vector<Flow>& flows = result_.round.flows;
  ends_.resize(turn_end_ - turn_begin_);
  for (size_t id = turn_begin_; id < turn_end_ && !rechecked_ && !stopped_for_jobs_; ++id) {
    const auto& [src, dst] = ends_[id - turn_begin_];
    if (LacksPayload(src, dst)) to_recheck_.push_back(id);
  }
  if (!to_recheck_.empty()) return;
  const std::vector<std::array<EndReport, 2>> ends = std::exchange(ends_, {});
  for (size_t id = turn_begin_; id < turn_end_; ++id) {
    const auto& [src, dst] = ends[id - turn_begin_];
    connector_.YieldToJobs(flows[id].connection);
    // An agent that went away during the turn spoils even a result that was reported.
    Setback setback = connector_.link(flows[id].connection).setback;
    if (stopped_for_jobs_)
      setback.Add(has_timetable() ? v1::OUTCOME_MISSED_TURN : v1::OUTCOME_BUSY, End::kBoth);
    if (setback.outcome == v1::OUTCOME_BUSY) result_.stories.erase(id);
    if (setback.ok() && (!src.has_result || !(dst.has_result || NeedsNoTarget(flows[id])))) {
      setback.Add(v1::OUTCOME_NO_REPORT, EndOfSide(src.has_result ? 1 : 0));
    }
    const Measurement measurement =
        setback.ok() ? JoinReports(flows[id].probe, src, dst, setback) : Measurement();
    Record(id, measurement, setback);
    RecordMemberLoads(id, ends[id - turn_begin_]);
  }
  if (!slack_ || started_.empty()) return;
  const double all_ends = 2.0 * started_.size();
  context_.timetable.NoteLateness(*slack_, late_[1] / all_ends, late_[0] / all_ends);
  context_.timetable.NoteLatencies(result_);
}

void RoundDriver::Record(int flow, Measurement measurement, const Setback& setback) {
  if (!WasMeasured(setback.outcome)) measurement = {};
  const RoundConnector::Link& link = connector_.link(result_.round.flows[flow].connection);
  measurement.outcome = setback.outcome;
  measurement.end = setback.end;
  measurement.ipv6 = link.ipv6;
  measurement.vlan = link.vlan;
  result_.measurements[flow] = measurement;
  if (!setback.detail.empty()) result_.details[flow] = setback.detail;
}

void RoundDriver::RecordMemberLoads(int id, const std::array<EndReport, 2>& ends) {
  const Flow& flow = result_.round.flows[id];
  if (!is_retest() || !IsBandwidth(flow.probe)) return;
  for (const int side : {0, 1}) {
    if (ends[side].members.empty()) continue;
    const bool sends = (side == 0) != PayloadReturns(flow.probe);
    MemberLoad& load =
        result_.member_loads.emplace_back(MemberLoad{id, connector_.PortAt(flow.connection, side)});
    for (const v1::CounterDeltas::Member& member : ends[side].members) {
      load.bytes.push_back(sends ? member.sent_bytes() : member.received_bytes());
    }
  }
}

RoundResult RoundDriver::Finish() {
  connector_.Release();
  std::erase_if(result_.stories, [](const auto& story) { return TellsNothing(story.second); });
  return std::move(result_);
}

}  // namespace railcheck
