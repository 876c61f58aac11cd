#ifndef RAILCHECK_AGENT_VERBS_QUEUE_PAIR_H_
#define RAILCHECK_AGENT_VERBS_QUEUE_PAIR_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "agent/verbs/device.h"

namespace railcheck::agent {

inline constexpr uint32_t kQueueKey = 0x7261696c;  // Of every UD queue pair.

struct QueuePairShape {
  uint32_t sends = 0;
  uint32_t receives = 0;
  uint32_t inline_bytes = 0;
  uint32_t pieces = 1;  // Of memory, in one request.
  ibv_qp_type type = IBV_QPT_RC;
};

struct QueuePair {
  Owned<ibv_qp> qp;
  uint32_t inline_bytes = 0;  // What the NIC granted.
};

// All that one end needs to reach its peer.
struct Path {
  ibv_ah_attr address{};
  uint32_t mtu = 0;  // Bytes.
  uint32_t remote_qp = 0;
  uint32_t remote_psn = 0;
  uint32_t local_psn = 0;
  uint8_t reads_served = 0;
  uint8_t reads_issued = 0;
  uint8_t ack_timeout = 0;
};

// Creates a queue pair. No NIC says how much inline data it takes, so this asks for less and
// less until it succeeds. Fatal events go to `fatal`, which must outlive the queue pair.
absl::StatusOr<QueuePair> CreateQueuePair(Device& device, ibv_cq& cq, const QueuePairShape& shape,
                                          FatalEvent& fatal);

absl::Status MoveToInit(Device& device, ibv_qp& qp, int port, unsigned remote_access);
// Resolves the next hop, which blocks for a second or two if nothing answers.
absl::Status MoveToReadyToReceive(Device& device, ibv_qp& qp, const Path& path);
absl::Status MoveToReadyToSend(Device& device, ibv_qp& qp, const Path& path);
absl::Status MoveToError(Device& device, ibv_qp& qp);
absl::Status MoveToReset(Device& device, ibv_qp& qp);

// The destination of a UD queue pair's packets. This too resolves the next hop.
absl::StatusOr<Owned<ibv_ah>> CreateAddress(Device& device, const Path& path);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_QUEUE_PAIR_H_
