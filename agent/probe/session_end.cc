#include "agent/probe/session_end.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "agent/verbs/plain_words.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr uint32_t kSmallProbeBytes = 64;
constexpr uint64_t kSessionSendId = kTwoWayDepth;  // A receive's wr_id is its slot, and so less.

int64_t SteadyNanos() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds{1};
}

absl::Status SessionFailure(const ibv_wc& completion) {
  if (completion.status != IBV_WC_LOC_QP_OP_ERR) {
    return CompletionFailure(completion.status, completion.vendor_err);
  }
  // Soft-RoCE fails a queue pair whose link is down, where a NIC drops the packet.
  return Failure(
      v1::OUTCOME_COMPLETION_ERROR,
      "a packet could not leave, and its queue pair failed: check the port's link and route");
}

}  // namespace

absl::Status SessionEnd::Send() { return Post({.asked_ns = SteadyNanos()}); }

absl::Status SessionEnd::Post(Header header) {
  const Connection& link = connection_;
  header.seed = link.endpoint().payload_seed();
  header.number = numbered_++;
  // A packet that cannot leave still takes its number, so that the other end misses it.
  if (posted_ - completed_ == kTwoWayDepth) return absl::OkStatus();

  const size_t slot = link.layout().slot(kTwoWayDepth + posted_++ % kTwoWayDepth);
  std::memcpy(link.buffer().data() + slot, &header, sizeof(header));
  const uint64_t base = link.endpoint().address();
  const uint32_t rest = (header.number % 2 == 0 ? kSmallProbeBytes : link.mtu()) - sizeof(header);
  ibv_sge pieces[] = {{base + slot, sizeof(header), link.buffer().lkey()},
                      {base + BufferLayout::kSource, rest, link.buffer().lkey()}};
  ibv_send_wr request{.wr_id = kSessionSendId,
                      .sg_list = pieces,
                      .num_sge = 2,
                      .opcode = IBV_WR_SEND,
                      .send_flags = IBV_SEND_SIGNALED};
  if (link.datagrams()) request.wr.ud = {link.address(), link.peer().queue_pairs(0), kQueueKey};
  ibv_send_wr* rejected = nullptr;
  return absl::ErrnoToStatus(ibv_post_send(link.qp(0), &request, &rejected), "cannot post a send");
}

absl::Status SessionEnd::Drain() {
  if (const FatalEvent* fatal = connection_.fatal()) return AsyncFailure(fatal->event());
  RETURN_IF_ERROR(absl::ErrnoToStatus(ibv_req_notify_cq(connection_.cq(), /*solicited_only=*/0),
                                      "cannot arm a completion queue"));
  std::array<ibv_wc, kTwoWayShape.sends + kTwoWayShape.receives>
      room;  // For all that can be there.
  const int count = ibv_poll_cq(connection_.cq(), room.size(), room.data());
  const int64_t found_ns = SteadyNanos();
  if (count < 0) return absl::InternalError("cannot poll a completion queue; see the kernel log");

  const absl::Span<const ibv_wc> completions(room.data(), count);
  uint32_t arrivals = 0;
  for (const ibv_wc& completion : completions) {
    if (completion.status != IBV_WC_SUCCESS) return SessionFailure(completion);
    if (completion.wr_id == kSessionSendId) {
      ++completed_;
    } else {
      ++arrivals;
    }
  }
  if (arrivals == kTwoWayDepth) {
    return absl::UnavailableError(
        "the agent did not run for so long that it may have missed packets; look for a suspended "
        "or overloaded host");
  }
  for (const ibv_wc& completion : completions) {
    if (completion.wr_id == kSessionSendId) continue;
    // Packets that are found together have waited here, and nothing tells for how long.
    RETURN_IF_ERROR(Receive(completion, found_ns, /*timely=*/arrivals == 1));
  }
  return absl::OkStatus();
}

absl::Status SessionEnd::Receive(const ibv_wc& completion, int64_t found_ns, bool timely) {
  Connection& link = connection_;
  const size_t skipped = link.datagrams() ? sizeof(ibv_grh) : 0;
  Header header;
  std::memcpy(&header, link.buffer().data() + link.layout().slot(completion.wr_id) + skipped,
              sizeof(header));
  RETURN_IF_ERROR(
      absl::ErrnoToStatus(link.PostHeartbeatReceive(completion.wr_id), "cannot post a receive"));
  // A queue pair's number may once have been another connection's.
  if (completion.byte_len < skipped + sizeof(header) || header.seed != link.peer().payload_seed()) {
    return absl::OkStatus();
  }
  tally_.Heard(header.number);
  const int64_t asked_ns = timely ? header.asked_ns : 0;
  if (!initiator_) return Post({.asked_ns = asked_ns, .held_ns = SteadyNanos() - found_ns});
  if (asked_ns == 0) return absl::OkStatus();
  const int64_t trip_ns = std::max<int64_t>(found_ns - asked_ns - header.held_ns, 1);
  if (round_trip_ns_ == 0 || trip_ns < round_trip_ns_) round_trip_ns_ = trip_ns;
  return absl::OkStatus();
}

void SessionEnd::Report(v1::WatchReport::Beat& report) {
  tally_.Report(report);
  report.set_sent(numbered_);
  report.set_unpinned(connection_.datagrams());
  report.set_round_trip_ns(round_trip_ns_);
  round_trip_ns_ = 0;
}

}  // namespace railcheck::agent
