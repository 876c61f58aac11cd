// How the simulated agents trace paths. All their packets meet the switches in order of time.

#include <algorithm>
#include <string>

#include "sim/agents.h"
#include "sim/port_facts.h"

namespace railcheck::sim {

void Agents::RunTraces(absl::Time now) {
  struct Packet {
    absl::Time sent;
    SwitchId expires_at;
    PortId sender;
    std::string* answer;
  };
  std::vector<Packet> packets;
  for (const auto& [host, message] : std::exchange(traces_, {})) {
    const v1::TraceOrder& order = message.has_trace() ? message.trace() : message.watch_trace();
    const absl::Duration spread = absl::Microseconds(order.spread_us());
    v1::AgentMessage& reply = Reply(host, now + spread + absl::Microseconds(order.timeout_us()));
    reply.set_epoch(message.epoch());
    v1::Traced& traced =
        message.has_trace() ? *reply.mutable_traced() : *reply.mutable_watch_traced();
    traced.set_id(order.id());
    std::map<PortId, std::vector<std::pair<FlowKey, std::string*>>> by_port;
    for (int i = 0; i < order.peers_size(); ++i) {
      const v1::TraceOrder::Peer& peer = order.peers(i);
      v1::Traced::Peer& answer = *traced.add_peers();
      answer.set_index(i);
      if (peer.gids().empty()) {
        answer.set_error("the other port has no address");
        continue;
      }
      const PortId src = network_.fabric().FindPort(host, static_cast<int>(peer.rail()));
      for (int label = 0; label < peer.flow_labels_size(); ++label) {
        const FlowKey key = {src, PortOfGid(peer.gids(0)), peer.flow_labels(label),
                             label < peer.queue_pairs_size() ? peer.queue_pairs(label) : 0};
        if (!order.plain() && switches_.Arrives(key, order.ttl())) ++traces_at_nics_;
        by_port[src].emplace_back(key, answer.add_addresses());
      }
    }
    for (const auto& [port, own] : by_port) {
      const double phase = chance_.Between(0, 1);
      for (int i = 0; i < std::ssize(own); ++i) {
        const auto& [key, answer] = own[i];
        const absl::Time sent = now + spread * ((i + phase) / static_cast<double>(own.size()));
        const SwitchCpus::Expiry expiry = switches_.Follow(key, order.ttl(), sent, chance_);
        *answer = std::string(expiry.answer);
        packets.push_back({sent, expiry.at, port, answer});
      }
    }
  }
  std::stable_sort(packets.begin(), packets.end(),
                   [](const Packet& a, const Packet& b) { return a.sent < b.sent; });
  for (const Packet& packet : packets) {
    if (!switches_.MayAnswer(packet.expires_at, packet.sender, packet.sent)) packet.answer->clear();
  }
}

}  // namespace railcheck::sim
