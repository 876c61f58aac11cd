#include "agent/probe/tracer.h"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <random>
#include <string>
#include <utility>

#include "agent/probe/trace_socket.h"
#include "common/status_macros.h"

namespace railcheck::agent {

namespace {

using Clock = std::chrono::steady_clock;

// Of each port. Eight stay within the usual 1,024 descriptors.
constexpr size_t kMostInFlight = 64;

struct Question {
  TracePacket packet;
  v1::Traced::Peer* peer;
  std::string* answer;
  Clock::time_point due;
};

struct InFlight {
  TraceSocket socket;
  Clock::time_point deadline;
  std::string* answer;
};

// Between the two addresses that a connection of these ports would use.
absl::StatusOr<TracePacket> PacketFor(const v1::TraceOrder& order, const v1::TraceOrder::Peer& peer,
                                      const std::vector<GidEntry>& table) {
  GidPolicy policy;
  if (order.has_gid_index()) policy.forced_index = order.gid_index();
  ASSIGN_OR_RETURN(const std::vector<GidEntry> local, UsableGids(table, policy));
  std::vector<GidEntry> remote;
  for (const v1::Gid& gid : peer.gids()) {
    if (gid.address().size() != kGidBytes ||
        gid.index() != policy.forced_index.value_or(gid.index()))
      continue;
    remote.push_back(
        {.index = gid.index(), .address = gid.address(), .roce_v2 = true, .vlan = gid.vlan()});
  }
  if (remote.empty())
    return absl::FailedPreconditionError("the other port has no routable address");
  ASSIGN_OR_RETURN(const GidPair pair, ChooseGids(local, remote));
  return TracePacket{.source = local[pair.local].address,
                     .destination = remote[pair.remote].address,
                     .ifindex = local[pair.local].ifindex,
                     .ttl = order.ttl(),
                     .traffic_class = order.traffic_class(),
                     .destination_port = order.plain() ? kTraceroutePort : kRocePort};
}

// Takes answers until `until`, or until one comes. Returns false if `stop` rang.
bool Listen(std::vector<InFlight>& in_flight, Clock::time_point until, const Doorbell& stop) {
  std::vector<pollfd> fds;
  for (const InFlight& packet : in_flight) {
    fds.push_back({.fd = packet.socket.fd()});
    until = std::min(until, packet.deadline);
  }
  fds.push_back({.fd = stop.fd(), .events = POLLIN});
  const int64_t wait_ns =
      std::max<int64_t>(0, (until - Clock::now()) / std::chrono::nanoseconds{1});
  const timespec wait{wait_ns / 1'000'000'000, wait_ns % 1'000'000'000};
  ppoll(fds.data(), fds.size(), &wait, nullptr);
  for (size_t i = 0; i < in_flight.size(); ++i) {
    if (fds[i].revents == 0) continue;
    if (std::optional<std::string> answer = in_flight[i].socket.Receive()) {
      *in_flight[i].answer = *std::move(answer);
      in_flight[i].deadline = Clock::time_point::min();
    }
  }
  std::erase_if(in_flight,
                [now = Clock::now()](const InFlight& packet) { return packet.deadline <= now; });
  return fds.back().revents == 0;
}

// Spaces each port's questions evenly, and returns them all by time.
std::vector<Question> SpreadOut(const std::map<uint32_t, std::vector<Question>>& by_rail,
                                uint64_t spread_us) {
  std::vector<Question> all;
  for (const auto& [rail, questions] : by_rail) {
    const auto interval =
        std::chrono::nanoseconds(std::chrono::microseconds(spread_us)) / std::ssize(questions);
    // Ports that all began at once would reach a switch in bursts.
    Clock::time_point due = Clock::now() + interval * (std::random_device()() % 1024) / 1024;
    for (const Question& question : questions) {
      all.emplace_back(question).due = due;
      due += interval;
    }
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Question& a, const Question& b) { return a.due < b.due; });
  return all;
}

void AskSwitches(const std::vector<Question>& questions, size_t most_in_flight,
                 const v1::TraceOrder& order, const Doorbell& stop) {
  std::vector<InFlight> in_flight;
  for (size_t next = 0; next < questions.size() || !in_flight.empty();) {
    const bool may_send = next < questions.size() && in_flight.size() < most_in_flight;
    const Clock::time_point due = may_send ? questions[next].due : Clock::time_point::max();
    if (Clock::now() < due) {
      if (!Listen(in_flight, due, stop)) return;
      continue;
    }
    const Question& question = questions[next++];
    absl::StatusOr<TraceSocket> socket = TraceSocket::Send(question.packet);
    if (socket.ok()) {
      in_flight.push_back({*std::move(socket),
                           Clock::now() + std::chrono::microseconds(order.timeout_us()),
                           question.answer});
    } else {
      question.peer->set_error(std::string{socket.status().message()});
    }
  }
}

}  // namespace

v1::Traced TracePaths(const v1::TraceOrder& order, const std::vector<GidEntry>& gids,
                      const Doorbell& stop) {
  return TraceRails(
      order, [&](uint32_t /*rail*/) { return gids; }, stop);
}

v1::Traced TraceRails(const v1::TraceOrder& order, GidsOfRail gids_of, const Doorbell& stop) {
  v1::Traced traced;
  std::map<uint32_t, absl::StatusOr<std::vector<GidEntry>>> tables;
  std::map<uint32_t, std::vector<Question>> questions;
  for (const v1::TraceOrder::Peer& peer : order.peers()) {
    v1::Traced::Peer& answer = *traced.add_peers();
    answer.set_index(traced.peers_size() - 1);
    if (!tables.contains(peer.rail())) tables.emplace(peer.rail(), gids_of(peer.rail()));
    const absl::StatusOr<std::vector<GidEntry>>& gids = tables.at(peer.rail());
    absl::StatusOr<TracePacket> packet = gids.ok() ? PacketFor(order, peer, *gids) : gids.status();
    if (!packet.ok()) {
      answer.set_error(std::string{packet.status().message()});
      continue;
    }
    for (int i = 0; i < peer.flow_labels_size(); ++i) {
      packet->flow_label = peer.flow_labels(i);
      packet->queue_pair = i < peer.queue_pairs_size() ? peer.queue_pairs(i) : 0;
      questions[peer.rail()].push_back({*packet, &answer, answer.add_addresses()});
    }
  }
  AskSwitches(SpreadOut(questions, order.spread_us()), kMostInFlight * questions.size(), order,
              stop);
  // Silence would be taken for a sign of a bad path, so a peer that could not be asked has none.
  for (v1::Traced::Peer& peer : *traced.mutable_peers()) {
    if (!peer.error().empty()) peer.clear_addresses();
  }
  return traced;
}

}  // namespace railcheck::agent
