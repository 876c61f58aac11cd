#include "sim/agents.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "sim/frontend.h"
#include "sim/servers/drivers.h"

namespace railcheck::sim {

namespace {

constexpr absl::Duration kSurveyTime = absl::Milliseconds(50);
constexpr absl::Duration kSetUpTime = absl::Milliseconds(10);   // Of each of its two steps.
constexpr absl::Duration kReportTime = absl::Milliseconds(15);  // Counters, and the way back.

constexpr uint32_t kMostQueuePairs = 1 << 23;
constexpr double kJobShare = 0.3;  // Of a busy host's link rate.
constexpr double kJobMarksPerSecond = 500;
// How much of a turn without a duration is worked out.
constexpr absl::Duration kLongestTurn = absl::Hours(24);

// What the controller passes, unread, from one end to the other.
struct Endpoint {
  PortId port = kNone;
  uint32_t label = 0;
  uint32_t queue_pair = 0;
};

// Answers that fall due close together reach the controller together, as they would in a batch.
absl::Duration RoundedUp(double seconds) {
  return absl::Ceil(absl::Seconds(seconds), absl::Milliseconds(1));
}

std::optional<v1::Problem> SetUpProblem(const Network& network, PortId port,
                                        const v1::ProbeSettings& settings) {
  if (network.wire(network.SendingWire(port, 0)).down && network.LiveMembers(port).empty())
    return SurveyPort(network, port).problem();
  if (!settings.gpu_memory()) return std::nullopt;
  v1::Problem problem;
  problem.set_outcome(v1::OUTCOME_NO_GPU_MEMORY);
  problem.set_detail(GpuMemoryObstacle(network, port));
  return problem.detail().empty() ? std::nullopt : std::optional(problem);
}

}  // namespace

Agents::Agents(const Network& network, uint64_t seed, absl::Duration settle)
    : network_(network),
      settle_(settle),
      chance_(seed),
      switches_(network),
      switch_counters_(network, seed),
      neighbours_(network, seed),
      hosts_(network.fabric().hosts().size()),
      counters_(network.fabric().ports().size()),
      watchers_(network, Mix(seed, 1)) {}

void Agents::Receive(HostId host, v1::ControllerMessage message, absl::Time now) {
  if (message.has_watch()) {
    watched_since_ = watched_since_.value_or(now);
    return watchers_.Receive(host, message.epoch(), message.watch(), now);
  }
  if (message.has_watch_trace()) {
    settled_ = std::min(settled_, now + settle_);
    traces_.emplace_back(host, std::move(message));
    return;
  }
  if (message.has_look()) {
    // The agent looks for a little longer than its counters can be stale.
    const absl::Duration window = absl::Microseconds(message.look().window_us());
    v1::AgentMessage& answer = Reply(host, now + std::max(window, WaitOf(host) * 11 / 10));
    answer.set_epoch(message.epoch());
    answer.set_run(message.run());
    *answer.mutable_activity() = ActivityOf(host);
    answer.mutable_activity()->set_answers_look(true);
  }
  if (message.has_survey()) Open(host, message, now);
  if (message.epoch() != hosts_[host].epoch || message.run() != hosts_[host].run) return;
  for (const uint32_t round : message.release()) hosts_[host].rounds.erase(round);
  if (message.has_stop()) Stop(host, message.stop().round(), now);
  if (message.has_start()) starts_.emplace_back(host, std::move(*message.mutable_start()));
  if (message.has_trace()) traces_.emplace_back(host, message);
  if (message.has_start() || message.has_trace()) settled_ = std::min(settled_, now + settle_);
  if (message.has_connect()) Connect(host, message.connect(), now);
  if (message.has_prepare()) Prepare(host, message.prepare(), now);
  if (message.reread()) {
    const absl::Time read = now + WaitOf(host);
    *Reply(host, read + kSurveyTime).mutable_reread() = Survey(host, read);
  }
  if (message.end_run()) {
    Leave(host, now);
    hosts_[host] = {};
  }
}

absl::Time Agents::NextEvent() const {
  const absl::Time next = std::min({settled_, play_.next_interim, watchers_.NextEvent()});
  return answers_.empty() ? next : std::min(next, answers_.begin()->first);
}

std::vector<Agents::Answer> Agents::TakeAnswers(absl::Time now) {
  if (settled_ <= now) {
    while (play_.next_interim <= settled_) SendInterims();
    RunStarts(settled_);
    RunTraces(settled_);
    settled_ = absl::InfiniteFuture();
  }
  while (play_.next_interim <= now) SendInterims();
  std::vector<Answer> due;
  while (!answers_.empty() && answers_.begin()->first <= now) {
    Answer answer = std::move(answers_.extract(answers_.begin()).mapped());
    if (answer.second.has_report() && hosts_[answer.first].survey.has_guard() &&
        IsBusy(answer.first)) {
      v1::AgentMessage& warning = due.emplace_back(answer).second;
      warning.clear_report();
      *warning.mutable_activity() = ActivityOf(answer.first);
    }
    due.push_back(std::move(answer));
  }
  for (Watchers::Due& report : watchers_.TakeReports(now)) {
    v1::AgentMessage& message = due.emplace_back(report.host, v1::AgentMessage()).second;
    message.set_epoch(report.epoch);
    *message.mutable_watch() = std::move(report.report);
    if (report.reading)
      *message.mutable_watch()->mutable_reading() =
          Read(report.host, *report.reading, watched_since_.value_or(now), now);
  }
  return due;
}

void Agents::Disconnect(HostId host, absl::Time now) {
  Leave(host, now);
  hosts_[host] = {};
  watchers_.Disconnect(host);
  std::erase_if(answers_, [&](const auto& answer) { return answer.second.first == host; });
}

bool Agents::IsBusy(HostId host) const {
  return network_.Has(network_.fabric().host(host).ports.front(), Fault::Kind::kBusy);
}

v1::Activity Agents::ActivityOf(HostId host) const {
  v1::Activity activity;
  for (const PortId port : network_.fabric().host(host).ports) {
    v1::Activity::Rail& rail = *activity.add_rails();
    rail.set_rail(network_.fabric().port(port).rail);
    rail.set_bps(IsBusy(host) ? kJobShare * network_.fabric().port(port).rate_bps : 0);
    if (IsBusy(host)) rail.add_processes("train (pid 4242)");
  }
  return activity;
}

v1::AgentMessage& Agents::Reply(HostId host, absl::Time when) {
  v1::AgentMessage& message = answers_.emplace(when, Answer(host, {}))->second.second;
  message.set_epoch(hosts_[host].epoch);
  message.set_run(hosts_[host].run);
  return message;
}

void Agents::Open(HostId host, const v1::ControllerMessage& message, absl::Time now) {
  const std::pair run(message.epoch(), message.run());
  if (std::exchange(run_, run) != run) {
    run_began_ = now;
    switches_.BeginRun(now);
    neighbours_.Forget();
  }
  Leave(host, now);
  const absl::Time read = now + WaitOf(host);
  hosts_[host] = {
      .epoch = message.epoch(), .run = message.run(), .survey = message.survey(), .surveyed = read};
  *Reply(host, read + kSurveyTime).mutable_surveyed() = Survey(host, read);
}

absl::Duration Agents::WaitOf(HostId host) const {
  return absl::FromChrono(ServerFactsOf(network_, host)->waited);
}

PortUse Agents::UseOf(PortId port, absl::Time since, absl::Time now) const {
  PortUse use{.seconds = absl::ToDoubleSeconds(now - since),
              .run_seconds = absl::ToDoubleSeconds(now - run_began_),
              .counters = counters_[port]};
  AddTurnSoFar(port, now, use.counters);
  const int refresh_ms = ModelOf(network_.server().driver).refresh_ms;
  if (refresh_ms == 0) return use;

  // Each NIC has a clock of its own. The RDMA engine's counts of errors and CNPs do not wait for
  // it.
  const absl::Time first =
      since - absl::Milliseconds(static_cast<int64_t>(Mix(port, 1) % refresh_ms));
  const absl::Time last = first + absl::Floor(now - first, absl::Milliseconds(refresh_ms));
  PortCounters stale = counters_[port];
  AddTurnSoFar(port, last, stale);
  use.seconds = absl::ToDoubleSeconds(last - first);
  use.counters.sent_bytes = stale.sent_bytes;
  use.counters.received_bytes = stale.received_bytes;
  use.counters.pause_received = stale.pause_received;
  use.counters.discards = stale.discards;
  return use;
}

v1::Surveyed Agents::Read(HostId host, const v1::Survey& survey, absl::Time since,
                          absl::Time now) const {
  v1::Surveyed answer;
  *answer.mutable_host() = HostFactsOf(network_, host);
  for (const v1::Survey::Rail& order : survey.rails()) {
    const PortId port = network_.fabric().FindPort(host, static_cast<int>(order.rail()));
    PortUse use = UseOf(port, since, now);
    if (IsBusy(host)) {
      const double bytes = kJobShare * network_.fabric().port(port).rate_bps / 8;
      use.counters.Add({.sent_bytes = bytes,
                        .received_bytes = bytes,
                        .ecn_marked = kJobMarksPerSecond,
                        .cnp_sent = kJobMarksPerSecond,
                        .cnp_handled = kJobMarksPerSecond},
                       use.seconds);
    }
    *answer.add_rails() = AuditPort(network_, port, use);
  }
  if (!survey.frontend().empty())
    *answer.mutable_frontend() = SurveyFrontend(network_, host, survey.frontend());
  return answer;
}

void Agents::AddTurnSoFar(PortId port, absl::Time now, PortCounters& counters) const {
  const Cast& cast = hosts_[network_.fabric().port(port).host].cast;
  const auto found = play_.result.counters.find(port);
  if (cast.roles.empty() || found == play_.result.counters.end() || now < play_.start) return;
  const double seconds = std::min(cast.seconds, absl::ToDoubleSeconds(now - play_.start));
  counters.Add(found->second, seconds / play_.seconds);
}

void Agents::Leave(HostId host, absl::Time now) {
  for (const PortId port : network_.fabric().host(host).ports)
    AddTurnSoFar(port, now, counters_[port]);
  hosts_[host].cast = {};
}

void Agents::Prepare(HostId host, const v1::Prepare& order, absl::Time now) {
  if (order.settings().gpu_memory() && !std::exchange(hosts_[host].gpus_started, true))
    now += absl::Seconds(network_.server().gpu_start_seconds);
  v1::Prepared& answer = *Reply(host, now + kSetUpTime).mutable_prepared();
  answer.set_round(order.round());
  Round& round = hosts_[host].rounds[order.round()];
  round.settings = order.settings();
  round.steered = order.steered();
  for (const v1::Prepare::End& end : order.ends()) {
    const uint32_t queue_pairs =
        end.queue_pairs() > 0 ? end.queue_pairs() : round.settings.queue_pairs();
    const Endpoint endpoint{end.frontend()
                                ? network_.fabric().host(host).ports.front()
                                : network_.fabric().FindPort(host, static_cast<int>(end.rail())),
                            end.flow_label(), next_queue_pair_};
    next_queue_pair_ = 1 + (next_queue_pair_ + queue_pairs) % kMostQueuePairs;
    v1::Prepared::End& prepared = *answer.add_ends();
    prepared.set_connection(end.connection());
    std::optional<v1::Problem> problem;
    if (!end.frontend()) problem = SetUpProblem(network_, endpoint.port, round.settings);
    if (problem.has_value()) {
      *prepared.mutable_problem() = *std::move(problem);
      continue;
    }
    prepared.set_endpoint(&endpoint, sizeof(endpoint));
    for (uint32_t i = 0; order.steered() && i < (end.unreliable() ? 1 : queue_pairs); ++i)
      prepared.add_queue_pairs(endpoint.queue_pair + i);
    const v1::Ring& ring = end.ring();
    round.ends[end.connection()] = {
        .attempt = {.initiator = endpoint.port,
                    .initiator_label = endpoint.label,
                    .spread = end.spread(),
                    .halves = end.halves(),
                    .queue_pairs = queue_pairs,
                    .queue_depth =
                        end.queue_depth() > 0 ? end.queue_depth() : round.settings.queue_depth(),
                    .ring = {ring.rank(), ring.size(), ring.chunk_bytes(), ring.reduce()},
                    .initiator_queue_pair = endpoint.queue_pair,
                    .ece = order.ece() && network_.routing() == SwitchKind::Routing::kEce},
        .initiator = end.initiator(),
        .frontend = end.frontend(),
        .offers_ece = order.ece() && network_.server().nics.offers_ece};
  }
}

void Agents::Connect(HostId host, const v1::Connect& order, absl::Time now) {
  v1::Connected answer;
  answer.set_round(order.round());
  absl::Duration time = kSetUpTime;
  Round& round = hosts_[host].rounds[order.round()];
  for (const v1::Connect::End& wanted : order.ends()) {
    const auto found = round.ends.find(wanted.connection());
    if (wanted.peer().size() != sizeof(Endpoint) || found == round.ends.end()) continue;
    Endpoint peer;
    std::memcpy(&peer, wanted.peer().data(), sizeof(peer));
    End& end = found->second;
    end.attempt.target = peer.port;
    end.attempt.target_label = peer.label;
    end.attempt.target_queue_pair = peer.queue_pair;
    end.attempt.initiator_labels = {wanted.flow_labels().begin(), wanted.flow_labels().end()};
    v1::Connected::End& connected = *answer.add_ends();
    connected.set_connection(wanted.connection());
    if (end.frontend) continue;
    const Neighbours::Contact contact = neighbours_.Resolve(end.attempt.initiator, peer.port);
    connected.set_contact_us(absl::ToInt64Microseconds(contact.time));
    time = std::max(time, contact.time);
    if (!contact.resolved) {
      end.usable = false;
      connected.mutable_problem()->set_outcome(v1::OUTCOME_NEIGHBOUR_UNRESOLVED);
      connected.mutable_problem()->set_detail(
          "neighbour unresolved: the next hop does not answer ARP");
      continue;
    }
    connected.set_mtu(round.settings.mtu());
    connected.set_read_depth(16);
    connected.set_inline_bytes(220);
    connected.set_gid_index(3);
    connected.set_ece(end.attempt.ece || end.offers_ece);
  }
  *Reply(host, now + time).mutable_connected() = std::move(answer);
}

// The controller runs one turn at a time, so the orders that have settled are all of one turn.
void Agents::RunStarts(absl::Time now) {
  std::erase_if(starts_, [this](const auto& start) {
    return !hosts_[start.first].rounds.contains(start.second.round());
  });
  if (starts_.empty()) return;
  for (const HostId host : play_.hosts) Leave(host, now);
  const auto& [first_host, first] = starts_.front();
  const bool endless = first.duration_us() == 0;
  const absl::Duration interim = absl::Microseconds(first.interim_us());
  play_ = {.probe = hosts_[first_host].rounds[first.round()].settings,
           .start = now,
           .seconds = endless ? absl::ToDoubleSeconds(kLongestTurn) : first.duration_us() / 1e6,
           .grace_seconds = first.grace_us() / 1e6,
           .interim = interim,
           .next_interim = first.interim_us() > 0 ? now + interim : absl::InfiniteFuture()};
  play_.result = RunTurn(network_, PlaySettings(), CastTurn(), chance_);
  switch_counters_.AddTurn(now, play_.seconds, std::move(play_.result.wires));
  starts_.clear();
  for (const HostId host : play_.hosts) {
    hosts_[host].report_due = absl::InfiniteFuture();
    if (!endless) Report(host);
  }
}

// Gives each host that has been started its roles. Returns the flows that their initiators begin.
std::vector<Attempt> Agents::CastTurn() {
  std::vector<Attempt> attempts;
  std::vector<int> attempt_of_flow;
  for (const auto& [host, order] : starts_) {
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
      if (!end.frontend && (place == cast.ports.end() || *place != end.attempt.initiator))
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
  *Reply(host, hosts_[host].report_due).mutable_report() =
      FinalReport(network_, cast, play_.result, cast.seconds / play_.seconds);
}

}  // namespace railcheck::sim
