#ifndef RAILCHECK_AGENT_VERBS_CONNECTION_H_
#define RAILCHECK_AGENT_VERBS_CONNECTION_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/verbs/buffer_pool.h"
#include "agent/verbs/connection_shape.h"
#include "agent/verbs/device.h"
#include "agent/verbs/payload.h"
#include "agent/verbs/queue_pair.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// What the connections of one port share. It outlives them.
struct LocalPort {
  Device& device;
  int number;
  BufferPool& buffers;
  std::function<bool(const GidEntry&)> is_vlan;
  std::function<void(std::function<void()>)> on_setup_thread;
  bool uc_works = true;  // If it can be created.
};

// One end of a pair: the queue pairs, completion queue and buffer that all its probes use.
// Creating, connecting and destroying are slow, and belong to the port's set-up thread. Once it is
// connected, one probe at a time claims it.
class Connection {
 public:
  static constexpr uint64_t kReceiveId = ~uint64_t{0};  // The wr_id of an empty receive.

  static absl::StatusOr<std::unique_ptr<Connection>> Create(const LocalPort& port,
                                                            const v1::Prepare& round,
                                                            const v1::Prepare::End& end);
  // An unreliable one for the watch, whose ends both send and receive. It locks little memory.
  static absl::StatusOr<std::unique_ptr<Connection>> CreateTwoWay(const LocalPort& port,
                                                                  const v1::Prepare& settings,
                                                                  uint32_t flow_label);

  const v1::Endpoint& endpoint() const { return endpoint_; }
  // `flow_labels`, if there are any, are those of its queue pairs.
  absl::StatusOr<v1::Connected::End> Connect(const v1::Endpoint& peer,
                                             std::vector<uint32_t> flow_labels = {});
  // How long Connect waited for the next hop, even if in vain.
  uint32_t contact_us() const { return contact_us_; }

  // Fails if the connection is not connected, broken or in use, or may not run `probe` again.
  absl::Status Claim(v1::Probe probe);
  // Ends the claim. Unless `reusable`, the queue pairs are stopped and later probes are skipped.
  void Release(bool reusable);

  // For a sender of heartbeats whose queue pair has failed: has the set-up thread connect it again.
  // The queues are that thread's while `reviving`, and the connection is `dead` if it could not.
  void Revive();
  bool reviving() const { return health_ == Health::kReviving; }
  bool dead() const { return health_ == Health::kDead; }

  // Each posts one receive, and returns an errno value. The last two use their argument as wr_id.
  int PostReceive();
  int PostRingReceive(size_t queue_pair);
  int PostHeartbeatReceive(size_t slot);
  // Compares `bytes` of the message at `offset`, beginning at its byte `from`, with the peer's
  // payload. In GPU memory it waits for a copy.
  absl::StatusOr<PayloadCheck> CheckLanded(size_t offset, size_t bytes, size_t from = 0) const;
  // The fatal event that has hit this connection or its device, or null.
  const FatalEvent* fatal() const {
    if (fatal_.raised()) return &fatal_;
    return port_.device.fatal().raised() ? &port_.device.fatal() : nullptr;
  }

  bool initiator() const { return end_.initiator(); }
  const v1::ProbeSettings& settings() const { return settings_; }  // With this end's overrides.
  // A plain write raises no completion at its target, which must watch its memory instead.
  bool pings_by_immediate() const { return settings_.event_completion() || settings_.gpu_memory(); }
  bool in_ring() const { return end_.has_ring(); }
  const v1::Ring& ring() const { return end_.ring(); }
  bool unreliable() const { return end_.unreliable(); }
  bool datagrams() const { return qp(0)->qp_type == IBV_QPT_UD; }
  ibv_ah* address() const { return address_.get(); }  // Of datagrams.
  uint32_t mtu() const { return std::min(endpoint_.mtu(), peer_.mtu()); }
  const v1::Endpoint& peer() const { return peer_; }
  const BufferLayout& layout() const { return layout_; }
  const Buffer& buffer() const { return *buffer_; }
  ibv_cq* cq() const { return cq_.get(); }
  ibv_qp* qp(size_t index) const { return queue_pairs_[index].qp.get(); }
  uint32_t inline_bytes(size_t index) const { return queue_pairs_[index].inline_bytes; }

 private:
  enum class Health { kAlive, kReviving, kDead };

  Connection(const LocalPort& port, const v1::Prepare& round, const v1::Prepare::End& end,
             bool two_way);

  absl::Status Prepare();
  QueuePairShape Shape(uint32_t queue_pair) const;
  absl::StatusOr<std::vector<GidEntry>> ReadUsableGids() const;
  absl::Status DescribePort(const ibv_port_attr& attributes);
  absl::Status CreateBuffer();
  absl::Status CreateQueues();
  absl::Status AddQueuePair(const QueuePairShape& shape);
  absl::Status AddUnreliableQueuePairs();
  void OfferEce();
  absl::Status AcceptEce(size_t queue_pair);
  absl::Status PostFirstReceives();
  absl::Status CheckPeer(const v1::Endpoint& peer) const;
  absl::StatusOr<ibv_ah_attr> AddressOf(const v1::Endpoint& peer, v1::Connected::End& used) const;
  absl::StatusOr<v1::Connected::End> BringUp();
  absl::Status ReachPeer(size_t queue_pair, const Path& path);
  absl::Status Reconnect();

  const LocalPort& port_;
  const v1::Prepare::End end_;
  const bool two_way_;
  const v1::ProbeSettings settings_;
  const BufferLayout layout_;
  const GidPolicy gid_policy_;
  const uint8_t traffic_class_;
  const uint8_t service_level_;
  v1::Endpoint endpoint_;
  v1::Endpoint peer_;
  std::vector<uint32_t> flow_labels_;

  std::atomic<bool> connected_ = false;
  std::atomic<Health> health_ = Health::kAlive;
  uint32_t contact_us_ = 0;
  bool claimed_ = false;
  bool broken_ = false;
  uint32_t probes_run_ = 0;  // A bit for each v1::Probe.
  FatalEvent fatal_;

  // The buffer is declared first, so that it returns to the pool after its queue pairs are gone.
  std::unique_ptr<Buffer> buffer_;
  Owned<ibv_ah> address_;
  Owned<ibv_cq> cq_;
  std::vector<QueuePair> queue_pairs_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_CONNECTION_H_
