// How the simulated agents run turns, and report on them.

#include <algorithm>
#include <utility>

#include "controller/model/probe.h"
#include "sim/agents.h"
#include "sim/traffic.h"

namespace railcheck::sim {
namespace {

constexpr absl::Duration kReportTime = absl::Milliseconds(15);  // Counters, and the way back.
// How much of a turn without a duration is worked out.
constexpr absl::Duration kLongestTurn = absl::Hours(24);

}  // namespace

// All hosts have the same clock.
void Agents::Follow(HostId host, v1::Timetable timetable, absl::Time now) {
  const auto round = hosts_[host].rounds.find(timetable.round());
  if (round == hosts_[host].rounds.end()) return;
  WarnOfAJob(host, now);
  round->second.turns_left = timetable.turns_size();
  round->second.report.set_round(timetable.round());
  for (v1::Start& turn : *timetable.mutable_turns()) {
    const absl::Time at = absl::FromUnixMicros(turn.at_us()) + ahead_;
    if (now <= at + absl::Microseconds(turn.most_late_us())) {
      timetable_[at].emplace_back(host, std::move(turn));
    } else {
      AddToTimetableReport(host, MissedReport(turn), now + kReportTime);
    }
  }
}

// Another run, or another controller, uses the same numbers for its rounds.
void Agents::DropTimetables(HostId host) {
  for (auto& [at, starts] : timetable_)
    std::erase_if(starts, [host](const auto& start) { return start.first == host; });
}

// A timetable reports less often than a real guard looks.
void Agents::WarnOfAJob(HostId host, absl::Time now) {
  if (hosts_[host].survey.has_guard() && IsBusy(host))
    *Reply(host, now).mutable_activity() = ActivityOf(host);
}

void Agents::AddToTimetableReport(HostId host, v1::TurnReport report, absl::Time due) {
  Round& round = hosts_[host].rounds[report.round()];
  *round.report.add_turns() = std::move(report);
  if (--round.turns_left == 0) *Reply(host, due).mutable_timetable() = std::move(round.report);
}

// The controller runs one turn at a time, so the orders that have settled are all of one turn.
void Agents::RunStarts(Starts starts, absl::Time now) {
  std::erase_if(starts, [this](const auto& start) {
    return !hosts_[start.first].rounds.contains(start.second.round());
  });
  if (starts.empty()) return;
  for (const HostId host : play_.hosts) Leave(host, now);
  const auto& [first_host, first] = starts.front();
  const bool endless = first.duration_us() == 0;
  const absl::Duration interim = absl::Microseconds(first.interim_us());
  play_ = {.probe = hosts_[first_host].rounds[first.round()].settings,
           .start = now,
           .seconds = endless ? absl::ToDoubleSeconds(kLongestTurn) : first.duration_us() / 1e6,
           .grace_seconds = first.grace_us() / 1e6,
           .interim = interim,
           .next_interim = first.interim_us() > 0 ? now + interim : absl::InfiniteFuture(),
           .is_timed = first.at_us() != 0};
  play_.result = RunTurn(network_, PlaySettings(), CastTurn(starts), chance_);
  switch_counters_.AddTurn(now, play_.seconds, std::move(play_.result.wires));
  for (const HostId host : play_.hosts) {
    hosts_[host].report_due = absl::InfiniteFuture();
    if (!endless) Report(host);
  }
}

// Gives each host that has been started its roles. Returns the flows that their initiators begin.
std::vector<Attempt> Agents::CastTurn(const Starts& starts) {
  std::vector<Attempt> attempts;
  std::vector<int> attempt_of_flow;
  for (const auto& [host, order] : starts) {
    play_.hosts.push_back(host);
    const Round& round = hosts_[host].rounds[order.round()];
    Cast& cast = hosts_[host].cast = {
        .round = order.round(), .turn = order.turn(), .seconds = play_.seconds};
    cast.roles.reserve(order.flows_size());
    for (const v1::Start::Flow& flow : order.flows()) {
      const End& end = round.ends.at(flow.connection());
      cast.roles.push_back(
          {.flow = flow.id(), .connection = flow.connection(), .initiator = end.initiator});
      const auto place =
          std::lower_bound(cast.ports.begin(), cast.ports.end(), end.attempt.initiator);
      const bool counts = !end.frontend && !(play_.is_timed && IsLatency(flow.probe()));
      if (counts && (place == cast.ports.end() || *place != end.attempt.initiator))
        cast.ports.insert(place, end.attempt.initiator);
      attempt_of_flow.resize(std::max<size_t>(attempt_of_flow.size(), flow.id() + 1), kNone);
      if (!end.initiator || !end.usable) continue;
      attempt_of_flow[flow.id()] = attempts.size();
      Attempt& attempt = attempts.emplace_back(end.attempt);
      if (round.steered)
        attempt.target_labels = LabelsAt(attempt.target, order.round(), flow.connection());
      attempt.probe = flow.probe();
      attempt.pace_bps = flow.pace_bps();
      attempt.margin_seconds = flow.margin_us() / 1e6;
      attempt.interval_us = flow.interval_us();
    }
  }
  for (const HostId host : play_.hosts) {
    for (Cast::Role& role : hosts_[host].cast.roles) role.attempt = attempt_of_flow[role.flow];
  }
  return attempts;
}

std::vector<uint32_t> Agents::LabelsAt(PortId port, uint32_t round, uint32_t connection) const {
  const std::map<uint32_t, Round>& rounds = hosts_[network_.fabric().port(port).host].rounds;
  if (!rounds.contains(round)) return {};
  return rounds.at(round).ends.at(connection).attempt.initiator_labels;
}

TurnSettings Agents::PlaySettings() const {
  return {.probe = play_.probe,
          .seconds = play_.seconds,
          .grace_seconds = play_.grace_seconds,
          .begins = absl::ToDoubleSeconds(play_.start - run_began_),
          .sampled = play_.interim > absl::ZeroDuration(),
          .nics = network_.server().nics};
}

// They are made as they fall due, so that a long turn holds few of them.
void Agents::SendInterims() {
  const absl::Time due = std::exchange(play_.next_interim, absl::InfiniteFuture());
  const Interval interval{.from = absl::ToDoubleSeconds(due - play_.interim - play_.start),
                          .to = absl::ToDoubleSeconds(due - play_.start),
                          .turn_seconds = play_.seconds};
  for (const HostId host : play_.hosts) {
    const Cast& cast = hosts_[host].cast;
    if (interval.to > cast.seconds + 1e-9 || due >= hosts_[host].report_due ||
        !hosts_[host].rounds.contains(cast.round))
      continue;
    *Reply(host, due).mutable_report() =
        InterimReport(network_, cast, interval, play_.result, chance_);
    play_.next_interim = due + play_.interim;
  }
}

// Takes the host's report back, and makes another.
void Agents::Stop(HostId host, uint32_t round, absl::Time now) {
  Cast& cast = hosts_[host].cast;
  if (cast.roles.empty() || cast.round != round || !hosts_[host].rounds.contains(round)) return;
  if (hosts_[host].report_due != absl::InfiniteFuture()) {
    const auto [first, last] = answers_.equal_range(hosts_[host].report_due);
    const auto report = std::find_if(first, last, [&](const auto& answer) {
      return answer.second.first == host && answer.second.second.has_report();
    });
    if (report == last) return;
    answers_.erase(report);
  }
  while (play_.next_interim <= now) SendInterims();
  const double seconds = absl::ToDoubleSeconds(now - play_.start);
  cast.seconds = std::min(cast.seconds, seconds);
  for (const Cast::Role& role : cast.roles) {
    if (role.attempt != kNone) StopEarly(seconds, PlaySettings(), role.attempt, play_.result);
  }
  Report(host);
}

void Agents::Report(HostId host) {
  const Cast& cast = hosts_[host].cast;
  Round& round = hosts_[host].rounds[cast.round];
  double seconds = 0;
  for (const Cast::Role& role : cast.roles) {
    if (role.attempt == kNone) continue;
    round.ends.at(role.connection).usable = play_.result.attempts[role.attempt].drained;
    seconds = std::max(seconds, play_.result.attempts[role.attempt].seconds);
  }
  hosts_[host].report_due = play_.start + RoundedUp(seconds) + kReportTime;
  v1::TurnReport report = FinalReport(network_, cast, play_.result, cast.seconds / play_.seconds);
  if (!play_.is_timed) {
    *Reply(host, hosts_[host].report_due).mutable_report() = std::move(report);
    return;
  }
  WarnOfAJob(host, hosts_[host].report_due);
  AddToTimetableReport(host, std::move(report), hosts_[host].report_due);
}

}  // namespace railcheck::sim
