#include "tests/agent/fake_queues.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <thread>

namespace railcheck::agent {
namespace {

void Complete(FakeQp& qp, ibv_wc completion, uint32_t frees) {
  auto& cq = *static_cast<FakeCq*>(qp.send_cq);
  if (static_cast<int>(cq.entries.size()) == cq.cqe) {
    ContextOf(qp.context).fabric->violations.emplace_back("a completion queue overran");
  }
  completion.qp_num = qp.qp_num;
  cq.entries.push_back({completion, frees});
  if (std::exchange(cq.armed, false)) static_cast<FakeChannel*>(cq.channel)->events.Push(&cq);
}

// Null unless the range lies in a region of the queue pair's protection domain.
uint8_t* Resolve(const FakeQp& qp, uint32_t key, uint64_t address, uint32_t length) {
  const auto& regions = ContextOf(qp.context).fabric->regions;
  const auto found = regions.find(key);
  if (found == regions.end() || found->second->pd != qp.pd) return nullptr;
  const FakeRegion& region = *found->second;
  const auto base = reinterpret_cast<uintptr_t>(region.addr);
  if (address < base || address + length > base + region.length) return nullptr;
  return region.bytes + (address - base);
}

// Whether `from` has addressed `to`, by the GID that `to` itself sends from.
bool Addresses(const FakeQp& from, const FakeQp& to) {
  const FakeNic& nic = *ContextOf(to.context).nic;
  const ibv_ah_attr& address = from.attributes.ah_attr;
  if (from.attributes.dest_qp_num != to.qp_num) return false;
  if (from.attributes.sq_psn != to.attributes.rq_psn) return false;
  if (nic.link_layer == IBV_LINK_LAYER_INFINIBAND) return address.dlid == nic.lid;
  return std::any_of(nic.gids.begin(), nic.gids.end(), [&](const FakeGid& gid) {
    return gid.index == to.attributes.ah_attr.grh.sgid_index && gid.roce_v2 &&
           std::memcmp(GidBytes(gid.address).data(), address.grh.dgid.raw, 16) == 0;
  });
}

// Like DMA, this races with whoever polls the memory, and the last byte lands last. TSan is kept
// from seeing it: a suppression would need its stack, which TSan may have dropped by then.
__attribute__((no_sanitize("thread"))) void Land(const FakeNic& nic, const uint8_t* from,
                                                 uint8_t* to, uint32_t length) {
  for (uint32_t i = 0; i < length; ++i) {
    uint8_t byte = from[i];
    if (nic.corrupts_offset == i) byte ^= byte == 0x40 ? 0x20 : 0x40;  // Zero means unwritten.
    __atomic_store_n(to + i, byte, __ATOMIC_RELEASE);
  }
}

uint32_t LengthOf(const ibv_send_wr& request) {
  uint32_t length = 0;
  for (int i = 0; i < request.num_sge; ++i) length += request.sg_list[i].length;
  return length;
}

// A send of UC or UD, which succeeds whether or not it arrives.
ibv_wc_status SendUnreliably(FakeQp& qp, const ibv_send_wr& request) {
  const FakeContext& context = ContextOf(qp.context);
  const bool datagram = qp.qp_type == IBV_QPT_UD;
  if (datagram && request.wr.ud.ah == nullptr) return IBV_WC_LOC_LEN_ERR;
  std::vector<uint8_t> packet(datagram ? sizeof(ibv_grh) : 0);
  for (const ibv_sge& piece : absl::MakeSpan(request.sg_list, request.num_sge)) {
    const uint8_t* const bytes = Resolve(qp, piece.lkey, piece.addr, piece.length);
    if (bytes == nullptr) return IBV_WC_LOC_PROT_ERR;
    packet.insert(packet.end(), bytes, bytes + piece.length);
  }
  context.nic->last_send_bytes = LengthOf(request);
  const auto& all = context.fabric->queue_pairs;
  const auto found = all.find(datagram ? request.wr.ud.remote_qpn : qp.attributes.dest_qp_num);
  const bool lost = context.nic->loses_sends || LengthOf(request) > context.nic->longest_send;
  if (lost || found == all.end()) return IBV_WC_SUCCESS;
  FakeQp& peer = *found->second;
  const bool addressed =
      datagram ? request.wr.ud.remote_qkey == peer.attributes.qkey : Addresses(qp, peer);
  if (peer.qp_type != qp.qp_type || !addressed || peer.receives.empty()) return IBV_WC_SUCCESS;

  FakeNic& nic = *ContextOf(peer.context).nic;
  uint32_t landed = 0;
  for (const ibv_sge& piece : peer.receives.front().pieces) {
    const uint32_t length = std::min<size_t>(piece.length, packet.size() - landed);
    Land(nic, packet.data() + landed, Resolve(peer, piece.lkey, piece.addr, length), length);
    landed += length;
  }
  Complete(peer, {.wr_id = peer.receives.front().id, .opcode = IBV_WC_RECV, .byte_len = landed}, 0);
  peer.receives.pop_front();
  ++nic.sends_received;
  return IBV_WC_SUCCESS;
}

ibv_wc_status Execute(FakeQp& qp, const ibv_send_wr& request) {
  const FakeContext& context = ContextOf(qp.context);
  if (context.nic->fails_with != IBV_WC_SUCCESS) return context.nic->fails_with;
  if (qp.qp_type != IBV_QPT_RC) return SendUnreliably(qp, request);
  const auto found = context.fabric->queue_pairs.find(qp.attributes.dest_qp_num);
  if (qp.is_cut || found == context.fabric->queue_pairs.end()) return IBV_WC_RETRY_EXC_ERR;
  FakeQp& peer = *found->second;
  if (peer.state != IBV_QPS_RTS || !Addresses(qp, peer) || !Addresses(peer, qp)) {
    return IBV_WC_RETRY_EXC_ERR;
  }
  const bool read = request.opcode == IBV_WR_RDMA_READ;
  if (qp.attributes.path_mtu != peer.attributes.path_mtu ||
      (read && qp.attributes.max_rd_atomic > peer.attributes.max_dest_rd_atomic)) {
    return IBV_WC_REM_INV_REQ_ERR;
  }
  const ibv_sge& memory = request.num_sge == 0 ? ibv_sge{} : *request.sg_list;
  uint8_t* const local = Resolve(qp, memory.lkey, memory.addr, memory.length);
  uint8_t* const remote =
      Resolve(peer, request.wr.rdma.rkey, request.wr.rdma.remote_addr, memory.length);
  const unsigned needed = read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
  if (local == nullptr && request.num_sge != 0) return IBV_WC_LOC_PROT_ERR;
  if (remote == nullptr || (peer.attributes.qp_access_flags & needed) == 0) {
    return IBV_WC_REM_ACCESS_ERR;
  }
  FakeNic& receiver = read ? *context.nic : *ContextOf(peer.context).nic;
  const std::optional<uint32_t> usual = receiver.corrupts_offset;
  if (qp.wrong_messages.contains(++qp.messages)) receiver.corrupts_offset = memory.length - 1;
  Land(receiver, read ? remote : local, read ? local : remote, memory.length);
  receiver.corrupts_offset = usual;
  if (request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
    if (peer.receives.empty()) return IBV_WC_RNR_RETRY_EXC_ERR;
    ibv_wc completion{.wr_id = peer.receives.front().id, .opcode = IBV_WC_RECV_RDMA_WITH_IMM};
    completion.imm_data = request.imm_data;
    Complete(peer, completion, 0);
    peer.receives.pop_front();
  }
  return IBV_WC_SUCCESS;
}

void Send(FakeQp& qp, const ibv_send_wr& request) {
  FakeNic& nic = *ContextOf(qp.context).nic;
  const bool signalled = (request.send_flags & IBV_SEND_SIGNALED) != 0;
  nic.signalled += signalled;
  nic.inlined += (request.send_flags & IBV_SEND_INLINE) != 0;
  const uint32_t packet = std::min(LengthOf(request), 128U << qp.attributes.path_mtu);
  ++nic.requests;
  qp.hung |=
      nic.requests > nic.delivers || packet > nic.longest_packet || nic.requests == nic.hangs_at;
  ++qp.slots_used;
  ++qp.unsignalled;
  if (qp.hung) return;
  const ibv_wc_status status = qp.state == IBV_QPS_ERR ? IBV_WC_WR_FLUSH_ERR : Execute(qp, request);
  if (status == IBV_WC_RETRY_EXC_ERR && qp.retries.count() > 0) {
    qp.hung = true;
    static_cast<FakeCq*>(qp.send_cq)
        ->retries.push_back(
            {qp.qp_num, request.wr_id, std::chrono::steady_clock::now() + qp.retries});
    return;
  }
  if (status != IBV_WC_SUCCESS) qp.state = IBV_QPS_ERR;
  if (status == IBV_WC_SUCCESS && !signalled) return;
  Complete(qp,
           {.wr_id = request.wr_id,
            .status = status,
            .vendor_err = status == IBV_WC_LOC_PROT_ERR ? 0x51U : 0U},
           std::exchange(qp.unsignalled, 0));
}

int PostSend(ibv_qp* handle, ibv_send_wr* request, ibv_send_wr** rejected) {
  auto& qp = *static_cast<FakeQp*>(handle);
  const FakeContext& context = ContextOf(qp.context);
  const std::lock_guard lock(context.fabric->mutex);
  ++context.nic->doorbells;
  for (; request != nullptr; request = request->next) {
    *rejected = request;
    if (qp.state != IBV_QPS_RTS && qp.state != IBV_QPS_ERR) return EINVAL;
    if (qp.slots_used == qp.capacity.max_send_wr) return ENOMEM;
    if ((request->send_flags & IBV_SEND_INLINE) != 0 &&
        LengthOf(*request) > qp.capacity.max_inline_data) {
      return ENOMEM;
    }
    if (request->num_sge > static_cast<int>(qp.capacity.max_send_sge)) return EINVAL;
    Send(qp, *request);
  }
  context.fabric->changed.notify_all();
  return 0;
}

int PostReceive(ibv_qp* handle, ibv_recv_wr* request, ibv_recv_wr** /*rejected*/) {
  auto& qp = *static_cast<FakeQp*>(handle);
  const std::lock_guard lock(ContextOf(qp.context).fabric->mutex);
  if (qp.state == IBV_QPS_RESET) return EINVAL;
  if (qp.receives.size() == qp.capacity.max_recv_wr) return ENOMEM;
  if (request->num_sge > static_cast<int>(qp.capacity.max_recv_sge)) return EINVAL;
  qp.receives.push_back({request->wr_id, {request->sg_list, request->sg_list + request->num_sge}});
  return 0;
}

void EndRetries(FakeFabric& fabric, FakeCq& cq) {
  while (!cq.retries.empty() && cq.retries.front().gives_up <= std::chrono::steady_clock::now()) {
    FakeQp& qp = *fabric.queue_pairs.at(cq.retries.front().queue_pair);
    const bool was_stopped = std::exchange(qp.state, IBV_QPS_ERR) == IBV_QPS_ERR;
    Complete(qp,
             {.wr_id = cq.retries.front().request,
              .status = was_stopped ? IBV_WC_WR_FLUSH_ERR : IBV_WC_RETRY_EXC_ERR},
             std::exchange(qp.unsignalled, 0));
    cq.retries.pop_front();
  }
}

int PollCq(ibv_cq* handle, int most, ibv_wc* completions) {
  std::this_thread::yield();  // Lets other threads have the fabric's mutex.
  auto& cq = *static_cast<FakeCq*>(handle);
  FakeFabric& fabric = *ContextOf(cq.context).fabric;
  const std::lock_guard lock(fabric.mutex);
  EndRetries(fabric, cq);
  int count = 0;
  for (; count < most && !cq.entries.empty(); cq.entries.pop_front()) {
    const FakeCq::Entry& entry = cq.entries.front();
    fabric.queue_pairs.at(entry.completion.qp_num)->slots_used -= entry.frees;
    completions[count++] = entry.completion;
  }
  return count;
}

int ArmCq(ibv_cq* cq, int /*solicited_only*/) {
  const std::lock_guard lock(ContextOf(cq->context).fabric->mutex);
  static_cast<FakeCq*>(cq)->armed = true;
  return 0;
}

}  // namespace

void InstallDataPath(ibv_context_ops& ops) {
  ops.post_send = PostSend;
  ops.post_recv = PostReceive;
  ops.poll_cq = PollCq;
  ops.req_notify_cq = ArmCq;
}

}  // namespace railcheck::agent
