#include "agent/verbs/queue_pair.h"

#include <bit>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/verbs/plain_words.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

// Includes the limits of known NICs: 220 (ConnectX), 101 (E810) and 96 (Thor).
constexpr uint32_t kInlineSteps[] = {512, 220, 128, 101, 96, 64, 48, 32, 16, 0};
constexpr uint8_t kRetries = 6;  // Soft-RoCE takes 7 to mean forever.
constexpr uint8_t kRnrTimer = 12;

absl::Status TransitionResult(const Device& device, const char* state, int error) {
  if (error == 0) return absl::OkStatus();
  return absl::InternalError(absl::StrFormat("cannot move a queue pair on %s to %s: %s",
                                             device.name(), state, ErrorText(error)));
}

// The kernel waits one second for a neighbour, which a single lost ARP request uses up.
template <typename Call>
int WithSecondTry(const Call& call) {
  const int error = call();
  return error == ETIMEDOUT ? call() : error;
}

// Explains the errno values that mean that the next hop was not found.
absl::Status CheckReached(const Device& device, const Path& path, int error) {
  const std::string peer = FormatGid(
      absl::string_view(reinterpret_cast<const char*>(path.address.grh.dgid.raw), kGidBytes));
  if (error == ETIMEDOUT || error == EHOSTUNREACH) {
    return Failure(v1::OUTCOME_NEIGHBOUR_UNRESOLVED,
                   absl::StrFormat("neighbour unresolved: the next hop from %s to %s does not "
                                   "answer ARP or neighbour discovery; check the port's VLAN, "
                                   "address and gateway",
                                   device.name(), peer));
  }
  if (error != ENETUNREACH) return absl::OkStatus();
  return Failure(
      v1::OUTCOME_NO_ROUTE,
      absl::StrFormat("no route from %s to %s; add one through its netdev", device.name(), peer));
}

}  // namespace

absl::StatusOr<QueuePair> CreateQueuePair(Device& device, ibv_cq& cq, const QueuePairShape& shape,
                                          FatalEvent& fatal) {
  const std::string action = absl::StrCat("create a queue pair on ", device.name());
  Verbs& verbs = device.verbs();
  uint32_t inline_bytes = shape.inline_bytes;
  const uint32_t* step = kInlineSteps;
  while (true) {
    ibv_qp_init_attr attributes{.qp_context = &fatal,
                                .send_cq = &cq,
                                .recv_cq = &cq,
                                .cap = {.max_send_wr = shape.sends,
                                        .max_recv_wr = shape.receives,
                                        .max_send_sge = shape.pieces,
                                        .max_recv_sge = shape.pieces,
                                        .max_inline_data = inline_bytes},
                                .qp_type = shape.type};
    if (ibv_qp* const qp = verbs.CreateQp(device.domain(), &attributes)) {
      return QueuePair{Own(verbs, qp), attributes.cap.max_inline_data};
    }
    if (inline_bytes == 0) return AllocationFailure(verbs, action, errno);
    while (*step >= inline_bytes) ++step;
    inline_bytes = *step;
  }
}

absl::Status MoveToInit(Device& device, ibv_qp& qp, int port, unsigned remote_access) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the mask leaves the MTU out.
  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT,
                         .qkey = kQueueKey,
                         .qp_access_flags = remote_access,
                         .port_num = static_cast<uint8_t>(port)};
  const int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                   (qp.qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
  return TransitionResult(device, "INIT", device.verbs().ModifyQp(&qp, &attributes, mask));
}

absl::Status MoveToReadyToReceive(Device& device, ibv_qp& qp, const Path& path) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTR,
                         .path_mtu = static_cast<ibv_mtu>(std::bit_width(path.mtu / 256)),
                         .rq_psn = path.remote_psn,
                         .dest_qp_num = path.remote_qp,
                         .ah_attr = path.address,
                         .max_dest_rd_atomic = path.reads_served,
                         .min_rnr_timer = kRnrTimer};
  int mask = IBV_QP_STATE;
  if (qp.qp_type != IBV_QPT_UD) {
    mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  }
  if (qp.qp_type == IBV_QPT_RC) mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  const int error = WithSecondTry([&] { return device.verbs().ModifyQp(&qp, &attributes, mask); });
  RETURN_IF_ERROR(CheckReached(device, path, error));
  return TransitionResult(device, "RTR", error);
}

absl::Status MoveToReadyToSend(Device& device, ibv_qp& qp, const Path& path) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the mask leaves the MTU out.
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS,
                         .sq_psn = path.local_psn,
                         .max_rd_atomic = path.reads_issued,
                         .timeout = path.ack_timeout,
                         .retry_cnt = kRetries,
                         .rnr_retry = kRetries};
  int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
  if (qp.qp_type == IBV_QPT_RC) {
    mask |= IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
  }
  return TransitionResult(device, "RTS", device.verbs().ModifyQp(&qp, &attributes, mask));
}

absl::Status MoveToError(Device& device, ibv_qp& qp) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the mask leaves the MTU out.
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  return TransitionResult(device, "ERR", device.verbs().ModifyQp(&qp, &attributes, IBV_QP_STATE));
}

absl::Status MoveToReset(Device& device, ibv_qp& qp) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the mask leaves the MTU out.
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RESET};
  return TransitionResult(device, "RESET", device.verbs().ModifyQp(&qp, &attributes, IBV_QP_STATE));
}

absl::StatusOr<Owned<ibv_ah>> CreateAddress(Device& device, const Path& path) {
  ibv_ah_attr attributes = path.address;
  Owned<ibv_ah> address;
  const int error = WithSecondTry([&] {
    address = Own(device.verbs(), device.verbs().CreateAh(device.domain(), &attributes));
    return address == nullptr ? errno : 0;
  });
  if (address != nullptr) return address;
  RETURN_IF_ERROR(CheckReached(device, path, error));
  return AllocationFailure(device.verbs(), absl::StrCat("create an address on ", device.name()),
                           error);
}

}  // namespace railcheck::agent
