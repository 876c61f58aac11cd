#include "sim/agents.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <string>
#include <tuple>

#include "controller/model/probe.h"
#include "sim/port_facts.h"

namespace railcheck::sim {

namespace {

constexpr absl::Duration kSurveyTime = absl::Milliseconds(50);
constexpr absl::Duration kSetUpTime = absl::Milliseconds(10);   // Of each of its two steps.
constexpr absl::Duration kReportTime = absl::Milliseconds(15);  // Counters, and the way back.

// What the controller passes, unread, from one end to the other.
struct Endpoint {
  PortId port = kNone;
  uint32_t label = 0;
};

// Answers that fall due close together reach the controller together, as they would in a batch.
absl::Duration RoundedUp(double seconds) {
  return absl::Ceil(absl::Seconds(seconds), absl::Milliseconds(1));
}

v1::CounterDeltas CountersOf(const Network& network, PortId port, const TurnResult& turn) {
  const auto found = turn.counters.find(port);
  const PortCounters counters = found == turn.counters.end() ? PortCounters() : found->second;
  v1::CounterDeltas deltas;
  deltas.set_rail(network.fabric().port(port).rail);
  deltas.set_sequence_errors(counters.sequence_errors);
  deltas.set_timeouts(counters.timeouts);
  deltas.set_out_of_sequence(counters.out_of_sequence);
  const auto bytes = [&](WireId wire) {
    return turn.bond_bytes.contains(wire) ? static_cast<uint64_t>(turn.bond_bytes.at(wire)) : 0;
  };
  const int members = network.fabric().port(port).members;
  for (int i = 0; members > 1 && i < members; ++i) {
    v1::CounterDeltas::Member& member = *deltas.add_members();
    member.set_sent_bytes(bytes(network.SendingWire(port, i)));
    member.set_received_bytes(bytes(network.SendingWire(port, i) ^ 1));
  }
  return deltas;
}

}  // namespace

Agents::Agents(const Network& network, uint64_t seed, absl::Duration settle)
    : network_(network),
      settle_(settle),
      chance_(seed),
      switches_(network),
      hosts_(network.fabric().hosts().size()),
      uses_(network.fabric().ports().size()) {}

void Agents::Receive(HostId host, v1::ControllerMessage message, absl::Time now) {
  if (message.has_survey()) {
    hosts_[host] = {.epoch = message.epoch(),
                    .run = message.run(),
                    .survey = message.survey(),
                    .surveyed = now};
    *Reply(host, now + kSurveyTime).mutable_surveyed() = Survey(host, now);
  }
  if (message.epoch() != hosts_[host].epoch || message.run() != hosts_[host].run) return;
  for (const uint32_t round : message.release()) hosts_[host].rounds.erase(round);
  if (message.has_stop()) Stop(host, message.stop().round(), now);
  if (message.has_start()) starts_.emplace_back(host, std::move(*message.mutable_start()));
  if (message.has_trace()) traces_.emplace_back(host, std::move(*message.mutable_trace()));
  if (message.has_start() || message.has_trace()) settled_ = std::min(settled_, now + settle_);
  if (message.has_connect()) Connect(host, message.connect(), now);
  if (message.has_prepare()) Prepare(host, message.prepare(), now);
  if (message.reread()) *Reply(host, now + kSurveyTime).mutable_reread() = Survey(host, now);
  if (message.end_run()) hosts_[host] = {};
}

absl::Time Agents::NextEvent() const {
  return answers_.empty() ? settled_ : std::min(settled_, answers_.begin()->first);
}

std::vector<Agents::Answer> Agents::TakeAnswers(absl::Time now) {
  if (settled_ <= now) {
    RunStarts(settled_);
    RunTraces(settled_);
    settled_ = absl::InfiniteFuture();
  }
  std::vector<Answer> due;
  while (!answers_.empty() && answers_.begin()->first <= now)
    due.push_back(std::move(answers_.extract(answers_.begin()).mapped()));
  return due;
}

v1::AgentMessage& Agents::Reply(HostId host, absl::Time when) {
  v1::AgentMessage& message = answers_.emplace(when, Answer(host, {}))->second.second;
  message.set_epoch(hosts_[host].epoch);
  message.set_run(hosts_[host].run);
  return message;
}

v1::Surveyed Agents::Survey(HostId host, absl::Time now) {
  v1::Surveyed answer;
  *answer.mutable_host() = HostFactsOf(network_, host);
  for (const v1::Survey::Rail& order : hosts_[host].survey.rails()) {
    const PortId port = network_.fabric().FindPort(host, static_cast<int>(order.rail()));
    v1::Surveyed::Rail& rail = *answer.add_rails() = SurveyPort(network_, port);
    uses_[port].seconds = absl::ToDoubleSeconds(now - hosts_[host].surveyed);
    AddAuditFacts(network_, port, uses_[port], *rail.mutable_facts());
  }
  return answer;
}

void Agents::Prepare(HostId host, const v1::Prepare& order, absl::Time now) {
  v1::Prepared& answer = *Reply(host, now + kSetUpTime).mutable_prepared();
  answer.set_round(order.round());
  Round& round = hosts_[host].rounds[order.round()];
  round.settings = order.settings();
  for (const v1::Prepare::End& end : order.ends()) {
    const Endpoint endpoint{network_.fabric().FindPort(host, static_cast<int>(end.rail())),
                            end.flow_label()};
    v1::Prepared::End& prepared = *answer.add_ends();
    prepared.set_connection(end.connection());
    if (network_.wire(network_.SendingWire(endpoint.port, 0)).down &&
        network_.LiveMembers(endpoint.port).empty()) {
      *prepared.mutable_problem() = SurveyPort(network_, endpoint.port).problem();
      continue;
    }
    prepared.set_endpoint(&endpoint, sizeof(endpoint));
    round.ends[end.connection()] = {
        {.initiator = endpoint.port,
         .initiator_label = endpoint.label,
         .spread = end.spread(),
         .queue_pairs = end.queue_pairs() > 0 ? end.queue_pairs() : round.settings.queue_pairs(),
         .queue_depth = end.queue_depth() > 0 ? end.queue_depth() : round.settings.queue_depth()},
        end.initiator()};
  }
}

void Agents::Connect(HostId host, const v1::Connect& order, absl::Time now) {
  v1::Connected& answer = *Reply(host, now + kSetUpTime).mutable_connected();
  answer.set_round(order.round());
  Round& round = hosts_[host].rounds[order.round()];
  for (const v1::Connect::End& end : order.ends()) {
    if (end.peer().size() != sizeof(Endpoint) || !round.ends.contains(end.connection())) continue;
    Endpoint peer;
    std::memcpy(&peer, end.peer().data(), sizeof(peer));
    Attempt& attempt = round.ends[end.connection()].attempt;
    attempt.target = peer.port;
    attempt.target_label = peer.label;
    v1::Connected::End& connected = *answer.add_ends();
    connected.set_connection(end.connection());
    connected.set_mtu(round.settings.mtu());
    connected.set_read_depth(16);
    connected.set_inline_bytes(220);
    connected.set_gid_index(3);
  }
}

// The controller runs one turn at a time, so the orders that have settled are all of one turn.
void Agents::RunStarts(absl::Time now) {
  std::erase_if(starts_, [this](const auto& start) {
    return !hosts_[start.first].rounds.contains(start.second.round());
  });
  if (starts_.empty()) return;
  std::vector<Attempt> attempts;
  attempt_of_flow_.clear();
  for (const auto& [host, order] : starts_) {
    for (const v1::Start::Flow& flow : order.flows()) {
      const End& end = hosts_[host].rounds[order.round()].ends.at(flow.connection());
      attempt_of_flow_.resize(std::max<size_t>(attempt_of_flow_.size(), flow.id() + 1), kNone);
      if (!end.initiator || !end.usable) continue;
      attempt_of_flow_[flow.id()] = attempts.size();
      Attempt& attempt = attempts.emplace_back(end.attempt);
      attempt.probe = flow.probe();
      attempt.pace_bps = flow.pace_bps();
    }
  }
  const auto& [first_host, first] = starts_.front();
  const TurnSettings settings{hosts_[first_host].rounds[first.round()].settings,
                              first.duration_us() / 1e6, first.grace_us() / 1e6};
  turn_ = RunTurn(network_, settings, attempts, chance_);
  turn_start_ = now;
  for (size_t i = 0; i < attempts.size(); ++i) {
    const double bytes = turn_.attempts[i].seen.payload_bps() / 8 * settings.seconds;
    const bool returns = PayloadReturns(attempts[i].probe);
    uses_[returns ? attempts[i].target : attempts[i].initiator].sent_bytes += bytes;
    uses_[returns ? attempts[i].initiator : attempts[i].target].received_bytes += bytes;
  }
  for (auto& [host, order] : std::exchange(starts_, {})) {
    hosts_[host].turn = std::move(order);
    Report(host);
  }
}

// Takes the host's report back, and makes another.
void Agents::Stop(HostId host, uint32_t round, absl::Time now) {
  const v1::Start& order = hosts_[host].turn;
  const auto [first, last] = answers_.equal_range(hosts_[host].report_due);
  const auto report = std::find_if(first, last, [&](const auto& answer) {
    return answer.second.first == host && answer.second.second.has_report();
  });
  if (report == last || order.round() != round || !hosts_[host].rounds.contains(round)) return;
  answers_.erase(report);
  for (const v1::Start::Flow& flow : order.flows()) {
    if (const int attempt = attempt_of_flow_[flow.id()]; attempt != kNone)
      StopEarly(absl::ToDoubleSeconds(now - turn_start_), order.grace_us() / 1e6,
                turn_.attempts[attempt]);
  }
  Report(host);
}

void Agents::Report(HostId host) {
  const v1::Start& order = hosts_[host].turn;
  v1::TurnReport report;
  report.set_round(order.round());
  report.set_turn(order.turn());
  double seconds = 0;
  std::set<PortId> ports;
  for (const v1::Start::Flow& flow : order.flows()) {
    End& end = hosts_[host].rounds[order.round()].ends.at(flow.connection());
    v1::FlowResult& result = *report.add_flows();
    if (const int attempt = attempt_of_flow_[flow.id()]; attempt != kNone) {
      if (end.initiator) result = turn_.attempts[attempt].seen;
      end.usable = turn_.attempts[attempt].drained;
      seconds = std::max(seconds, turn_.attempts[attempt].seconds);
    } else if (end.initiator) {
      result.mutable_problem()->set_outcome(v1::OUTCOME_SKIPPED);
    }
    result.set_id(flow.id());
    ports.insert(end.attempt.initiator);
  }
  for (const PortId port : ports) *report.add_counters() = CountersOf(network_, port, turn_);
  hosts_[host].report_due = turn_start_ + RoundedUp(seconds) + kReportTime;
  *Reply(host, hosts_[host].report_due).mutable_report() = std::move(report);
}

void Agents::RunTraces(absl::Time now) {
  struct Packet {
    absl::Time sent;
    PortId src;
    PortId dst;
    uint32_t label;
    uint32_t ttl;
    std::string* answer;
  };
  std::vector<Packet> packets;
  for (const auto& [host, order] : std::exchange(traces_, {})) {
    const absl::Duration spread = absl::Microseconds(order.spread_us());
    v1::Traced& traced =
        *Reply(host, now + spread + absl::Microseconds(order.timeout_us())).mutable_traced();
    traced.set_id(order.id());
    std::map<PortId, std::vector<Packet>> by_port;
    for (int i = 0; i < order.peers_size(); ++i) {
      const v1::TraceOrder::Peer& peer = order.peers(i);
      v1::Traced::Peer& answer = *traced.add_peers();
      answer.set_index(i);
      if (peer.gids().empty()) {
        answer.set_error("the other port has no address");
        continue;
      }
      const PortId src = network_.fabric().FindPort(host, static_cast<int>(peer.rail()));
      for (const uint32_t label : peer.flow_labels())
        by_port[src].push_back(
            {now, src, PortOfGid(peer.gids(0)), label, order.ttl(), answer.add_addresses()});
    }
    for (auto& [port, own] : by_port) {
      const double phase = chance_.Between(0, 1);
      for (int i = 0; i < std::ssize(own); ++i)
        own[i].sent += spread * ((i + phase) / static_cast<double>(own.size()));
      packets.insert(packets.end(), own.begin(), own.end());
    }
  }
  std::stable_sort(packets.begin(), packets.end(),
                   [](const Packet& a, const Packet& b) { return a.sent < b.sent; });
  for (const Packet& packet : packets)
    *packet.answer =
        switches_.Answer(packet.src, packet.dst, packet.label, packet.ttl, packet.sent, chance_);
}

}  // namespace railcheck::sim
