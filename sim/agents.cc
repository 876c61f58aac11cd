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
constexpr absl::Duration kSetUpTime = absl::Milliseconds(10);  // Of each of its two steps.

constexpr uint32_t kMostQueuePairs = 1 << 23;
constexpr double kJobShare = 0.3;  // Of a busy host's link rate.
constexpr double kJobMarksPerSecond = 500;

// What the controller passes, unread, from one end to the other.
struct Endpoint {
  PortId port = kNone;
  uint32_t label = 0;
  uint32_t queue_pair = 0;
};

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
      occupied_until_(counters_.size(), absl::InfinitePast()),
      watchers_(network, Mix(seed, 1)),
      host_tests_(network, Mix(seed, 2)) {}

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
  for (const uint32_t round : message.release()) Release(host, round, now);
  if (message.has_timetable()) Follow(host, std::move(*message.mutable_timetable()), now);
  if (message.has_stop()) Stop(host, message.stop().round(), now);
  if (message.has_start()) starts_.emplace_back(host, std::move(*message.mutable_start()));
  if (message.has_trace()) traces_.emplace_back(host, message);
  if (message.stop_host_test() || message.end_run()) host_tests_.Stop(host);
  if (message.has_host_test()) {
    message.mutable_host_test()->set_yields_to_jobs(hosts_[host].survey.has_guard());
    host_tests_.Receive(host, message.host_test());
  }
  if (message.has_start() || message.has_trace() || message.has_host_test())
    settled_ = std::min(settled_, now + settle_);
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
  const absl::Time next =
      std::min({settled_, play_.next_interim, watchers_.NextEvent(),
                timetable_.empty() ? absl::InfiniteFuture() : timetable_.begin()->first});
  return answers_.empty() ? next : std::min(next, answers_.begin()->first);
}

std::vector<Agents::Answer> Agents::TakeAnswers(absl::Time now) {
  while (!timetable_.empty() && timetable_.begin()->first <= now) {
    auto turn = timetable_.extract(timetable_.begin());
    RunStarts(std::move(turn.mapped()), turn.key());
  }
  if (settled_ <= now) {
    while (play_.next_interim <= settled_) SendInterims();
    RunStarts(std::exchange(starts_, {}), settled_);
    RunTraces(settled_);
    RunHostTests(settled_);
    settled_ = absl::InfiniteFuture();
  }
  while (play_.next_interim <= now) SendInterims();
  std::vector<Answer> due;
  while (!answers_.empty() && answers_.begin()->first <= now) {
    Answer answer = std::move(answers_.extract(answers_.begin()).mapped());
    if ((answer.second.has_report() || answer.second.has_timetable() ||
         answer.second.has_host_test()) &&
        hosts_[answer.first].survey.has_guard() && IsBusy(answer.first)) {
      v1::AgentMessage& warning = due.emplace_back(answer).second;
      warning.clear_report();
      warning.clear_timetable();
      warning.clear_host_test();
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
  host_tests_.Stop(host);
  std::erase_if(answers_, [&](const auto& answer) { return answer.second.first == host; });
}

void Agents::RunHostTests(absl::Time now) {
  for (HostTestAnswer& answer : host_tests_.Run()) {
    *Reply(answer.host, now + answer.after).mutable_host_test() = std::move(answer.result);
    for (const auto& [port, bytes] : answer.bytes)
      counters_[port].Add({.sent_bytes = bytes, .received_bytes = bytes}, 1);
  }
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
    ahead_ = message.sent_us() == 0 ? absl::ZeroDuration()
                                    : now - absl::FromUnixMicros(message.sent_us());
    switches_.BeginRun(now);
    neighbours_.Forget();
  }
  Leave(host, now);
  DropTimetables(host);
  const absl::Time read = now + WaitOf(host);
  hosts_[host] = {
      .epoch = message.epoch(), .run = message.run(), .survey = message.survey(), .surveyed = read};
  v1::Surveyed& answer = *Reply(host, read + kSurveyTime).mutable_surveyed() = Survey(host, read);
  answer.set_takes_timetables(true);
  answer.set_takes_host_tests(true);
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

absl::Time Agents::Occupy(PortId port, double seconds, absl::Time now) {
  return occupied_until_[port] = std::max(occupied_until_[port], now) + absl::Seconds(seconds);
}

void Agents::Release(HostId host, uint32_t round, absl::Time now) {
  const auto released = hosts_[host].rounds.extract(round);
  if (released.empty()) return;
  for (const auto& [connection, end] : released.mapped().ends) {
    if (!end.frontend)
      Occupy(end.attempt.initiator,
             end.attempt.queue_pairs * network_.server().nics.destroy_seconds(), now);
  }
}

void Agents::Prepare(HostId host, const v1::Prepare& order, absl::Time now) {
  if (order.settings().gpu_memory() && !std::exchange(hosts_[host].gpus_started, true))
    now += absl::Seconds(network_.server().gpu_start_seconds);
  absl::Time done = now;
  v1::Prepared answer;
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
    if (!end.frontend())
      done = std::max(
          done, Occupy(endpoint.port, queue_pairs * network_.server().nics.create_seconds(), now));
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
  *Reply(host, now + RoundedUp(absl::ToDoubleSeconds(done - now)) + kSetUpTime).mutable_prepared() =
      std::move(answer);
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
    const absl::Time done =
        Occupy(end.attempt.initiator,
               end.attempt.queue_pairs * network_.server().nics.connect_seconds(), now);
    time =
        std::max({time, contact.time, RoundedUp(absl::ToDoubleSeconds(done - now)) + kSetUpTime});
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

}  // namespace railcheck::sim
