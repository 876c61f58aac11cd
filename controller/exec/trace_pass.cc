#include "controller/exec/trace_pass.h"

#include "controller/model/pair_set.h"
#include "controller/model/round.h"

namespace railcheck {

void TracePass::Add(int flow, const FlowKey& key, HostId host, int rail,
                    const v1::PortFacts& destination, Outbox& outbox, Awaited& awaited) {
  v1::TraceOrder& order = *outbox.To(host).mutable_trace();
  if (awaited.Add(host)) order = blank_;
  const auto [peer, is_new] = peers_.try_emplace(PairKey(key.src, key.dst), order.peers_size());
  if (is_new) {
    v1::TraceOrder::Peer& added = *order.add_peers();
    added.set_rail(rail);
    *added.mutable_gids() = destination.gids();
    asked_[host].emplace_back();
  }
  v1::TraceOrder::Peer& asked = *order.mutable_peers(peer->second);
  if (key.queue_pair != 0) {
    asked.mutable_queue_pairs()->Resize(asked.flow_labels_size(), 0);
    asked.add_queue_pairs(key.queue_pair);
  }
  asked.add_flow_labels(key.label);
  asked_[host][peer->second].push_back(flow);
}

std::string TracePass::Take(
    HostId host, const v1::Traced& answer,
    const std::function<void(int flow, const std::string& address)>& on_flow) {
  const std::vector<std::vector<int>>& asked = asked_[host];
  std::string error;
  for (const v1::Traced::Peer& peer : answer.peers()) {
    if (!peer.error().empty()) error = peer.error();
    if (peer.index() >= asked.size() || peer.addresses_size() != std::ssize(asked[peer.index()]))
      continue;
    for (int i = 0; i < peer.addresses_size(); ++i)
      on_flow(asked[peer.index()][i], peer.addresses(i));
  }
  return error;
}

}  // namespace railcheck
