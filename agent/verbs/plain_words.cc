#include "agent/verbs/plain_words.h"

#include <cerrno>

#include "absl/strings/str_format.h"
#include "agent/verbs/problem.h"

namespace railcheck::agent {
namespace {

constexpr uint32_t kMlx5DmaRefused = 0x51;

const char* CompletionCause(ibv_wc_status status, uint32_t vendor_error) {
  if (status == IBV_WC_LOC_PROT_ERR && vendor_error == kMlx5DmaRefused) {
    return "the NIC could not reach this host's buffer: with GPU memory the likely cause is PCIe "
           "ACS on a bridge between the two, so turn its redirects off; otherwise check the IOMMU";
  }
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return "the peer acknowledged nothing, through every retry: packets are lost or filtered on "
             "the path, or the peer is gone";
    case IBV_WC_WR_FLUSH_ERR:
      return "the queue pair had already failed, and flushed its work";
    case IBV_WC_LOC_PROT_ERR:
      return "the NIC could not reach this host's buffer: check the IOMMU and PCIe ACS";
    case IBV_WC_REM_INV_REQ_ERR:
      return "the peer refused the request: the ends disagree on the path MTU or the read depth";
    case IBV_WC_REM_ACCESS_ERR:
      return "the peer denied access to its buffer";
    case IBV_WC_REM_OP_ERR:
      return "the peer's NIC could not reach its memory: check that host's PCIe and IOMMU";
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return "the peer had no receive posted: its agent is stuck or gone";
    case IBV_WC_LOC_LEN_ERR:
    case IBV_WC_LOC_QP_OP_ERR:
    case IBV_WC_LOC_ACCESS_ERR:
      return "the NIC rejected the request as malformed: a fault in railcheck or in the driver";
    default:
      return "the NIC reported a fault: see the kernel log";
  }
}

}  // namespace

absl::Status CompletionFailure(ibv_wc_status status, uint32_t vendor_error) {
  return Failure(
      status == IBV_WC_RETRY_EXC_ERR ? v1::OUTCOME_RETRY_EXCEEDED : v1::OUTCOME_COMPLETION_ERROR,
      absl::StrFormat("%s (status %d, %s; vendor code 0x%x)", CompletionCause(status, vendor_error),
                      status, ibv_wc_status_str(status), vendor_error));
}

absl::Status AsyncFailure(ibv_event_type event) {
  return Failure(v1::OUTCOME_COMPLETION_ERROR,
                 absl::StrFormat("the NIC raised a fatal event (%s): see the kernel log",
                                 ibv_event_type_str(event)));
}

absl::Status AllocationFailure(Verbs& verbs, absl::string_view action, int error) {
  const std::optional<uint64_t> limit = verbs.MemlockLimit();
  // With a limit of zero the kernel answers EPERM.
  if (!limit || (error != ENOMEM && (error != EPERM || *limit != 0))) {
    return absl::InternalError(absl::StrFormat("cannot %s: %s", action, ErrorText(error)));
  }
  const bool whole_mib = *limit != 0 && *limit % (1 << 20) == 0;
  return Failure(
      v1::OUTCOME_MEMLOCK,
      absl::StrFormat("cannot %s: the locked-memory limit is %d %s; set "
                      "LimitMEMLOCK=infinity in the agent's systemd unit, or run "
                      "'ulimit -l unlimited' before starting it",
                      action, *limit >> (whole_mib ? 20 : 10), whole_mib ? "MiB" : "KiB"));
}

}  // namespace railcheck::agent
