#include "tests/agent/fake_verbs.h"

#include <arpa/inet.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <set>

#include "tests/agent/fake_queues.h"

namespace railcheck::agent {
namespace {

constexpr int kGidSlots = 255;

std::nullptr_t Refuse(int error) {
  errno = error;
  return nullptr;
}

// Queues are locked in memory too. These are the sizes of mlx5's.
uint64_t WholePages(uint64_t bytes) { return (bytes + 4095) / 4096 * 4096; }
uint64_t CqBytes(int entries) { return WholePages(std::bit_ceil<uint64_t>(entries + 1) * 64); }
uint64_t QpBytes(const ibv_qp_cap& cap) {
  const uint64_t slot = (36 + std::max(cap.max_inline_data, 156U) + 63) / 64 * 64;
  return WholePages(std::bit_ceil(cap.max_send_wr * slot) + cap.max_recv_wr * 16);
}

// The attributes that the kernel requires for a transition.
int MaskFor(ibv_qp_type type, ibv_qp_state state) {
  const bool reliable = type == IBV_QPT_RC;
  int mask = IBV_QP_STATE;
  if (state == IBV_QPS_INIT) {
    mask |=
        IBV_QP_PKEY_INDEX | IBV_QP_PORT | (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
  } else if (state == IBV_QPS_RTR && type != IBV_QPT_UD) {
    mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    if (reliable) mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  } else if (state == IBV_QPS_RTS) {
    mask |= IBV_QP_SQ_PSN;
    if (reliable)
      mask |= IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
  }
  return mask;
}

class Host final : public FakeVerbs {
 public:
  explicit Host(FakeFabric& fabric) : fabric_(fabric) {}

  void Raise(ibv_event_type type) override {
    const std::lock_guard lock(fabric_.mutex);
    for (FakeContext* context : contexts_) {
      if (type == IBV_EVENT_DEVICE_FATAL) context->events.Push({.event_type = type});
      for (const auto& [number, qp] : fabric_.queue_pairs) {
        if (type == IBV_EVENT_DEVICE_FATAL || qp->context != context) continue;
        context->events.Push({.element = {.qp = qp}, .event_type = type});
      }
    }
  }

  std::vector<std::string> DeviceNames() override {
    const std::lock_guard lock(fabric_.mutex);
    std::vector<std::string> names;
    names.reserve(nics.size());
    for (const auto& [name, nic] : nics) {
      if (nic.listed) names.push_back(name);
    }
    return names;
  }

  bool HasDeviceFile(const std::string& device) override {
    const std::lock_guard lock(fabric_.mutex);
    return nics.contains(device) && nics.at(device).has_device_file;
  }

  ibv_context* Open(const std::string& device) override {
    const std::lock_guard lock(fabric_.mutex);
    if (!nics.contains(device) || !nics.at(device).listed) return Refuse(ENODEV);
    FakeNic& nic = nics.at(device);
    if (nic.open_error != 0) return Refuse(nic.open_error);
    auto* context = new FakeContext{{}, &fabric_, &nic};
    context->identity.transport_type = nic.transport;
    context->device = &context->identity;
    context->async_fd = context->events.fd;
    InstallDataPath(context->ops);
    contexts_.insert(context);
    ++live.contexts;
    return context;
  }

  int QueryDevice(ibv_context* context, ibv_device_attr* attributes) override {
    const std::lock_guard lock(fabric_.mutex);
    const int reads = ContextOf(context).nic->max_reads;
    *attributes = {.fw_ver = "28.39.1002",
                   .max_qp = 131072,
                   .max_qp_wr = 32768,
                   .max_cqe = 4194303,
                   .max_qp_rd_atom = reads,
                   .max_qp_init_rd_atom = reads,
                   .phys_port_cnt = 1};
    return 0;
  }

  int QueryPort(ibv_context* context, int /*port*/, ibv_port_attr* attributes) override {
    const std::lock_guard lock(fabric_.mutex);
    const FakeNic& nic = *ContextOf(context).nic;
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): verbs structs start as zeros.
    *attributes = {.state = nic.state,
                   .active_mtu = nic.mtu,
                   .gid_tbl_len = kGidSlots,
                   .max_msg_sz = 1 << 30,
                   .lid = nic.lid,
                   .active_width = nic.active_width,
                   .active_speed = nic.active_speed,
                   .link_layer = nic.link_layer};
    return 0;
  }

  int QueryGids(ibv_context* context, absl::Span<ibv_gid_entry> entries) override {
    const std::lock_guard lock(fabric_.mutex);
    const std::vector<FakeGid>& gids = ContextOf(context).nic->gids;
    if (entries.size() < gids.size()) return -EINVAL;
    for (size_t i = 0; i < gids.size(); ++i) {
      entries[i] = {.gid_index = gids[i].index,
                    .port_num = 1,
                    .gid_type = gids[i].roce_v2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1,
                    .ndev_ifindex = gids[i].ifindex};
      std::memcpy(entries[i].gid.raw, GidBytes(gids[i].address).data(), sizeof(ibv_gid));
    }
    return gids.size();
  }

  std::optional<uint64_t> MemlockLimit() override { return memlock_limit; }
  std::optional<std::string> Release() override { return "44.0"; }
  int TryDmaBuf(ibv_pd* domain) override {
    const std::lock_guard lock(fabric_.mutex);
    return ContextOf(domain->context).nic->dma_buf_error;
  }

  std::optional<std::string> DmaFunction(ibv_context* context) override {
    const std::lock_guard lock(fabric_.mutex);
    return ContextOf(context).nic->dma_function;
  }

  ibv_pd* CreateDomain(ibv_context* context) override {
    const std::lock_guard lock(fabric_.mutex);
    ++live.domains;
    return new ibv_pd{.context = context};
  }

  ibv_mr* Register(ibv_pd* domain, void* address, size_t bytes, unsigned access) override {
    const std::lock_guard lock(fabric_.mutex);
    FakeNic& nic = *ContextOf(domain->context).nic;
    if (nic.register_error != 0) return Refuse(nic.register_error);
    if (!Lock(bytes)) return Refuse(ENOMEM);
    ++nic.registrations;
    nic.last_access = access;
    nic.largest_region = std::max(nic.largest_region, bytes);
    return AddRegion(domain, address, address, bytes);
  }

  ibv_mr* RegisterDmaBuf(ibv_pd* domain, int fd, uint64_t offset, uint64_t address, size_t bytes,
                         unsigned /*access*/) override {
    const std::lock_guard lock(fabric_.mutex);
    FakeNic& nic = *ContextOf(domain->context).nic;
    if (nic.dma_buf_error != EBADF) return Refuse(nic.dma_buf_error);
    void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    if (memory == MAP_FAILED) return nullptr;
    ++nic.dma_buf_registrations;
    return AddRegion(domain, std::bit_cast<void*>(address), memory, bytes);
  }

  ibv_mr* RegisterDataDirect(ibv_pd* domain, int fd, uint64_t offset, uint64_t address,
                             size_t bytes, unsigned access) override {
    {
      const std::lock_guard lock(fabric_.mutex);
      FakeNic& nic = *ContextOf(domain->context).nic;
      if (!nic.dma_function) return Refuse(EOPNOTSUPP);
      if (nic.data_direct_error != 0) return Refuse(nic.data_direct_error);
      ++nic.data_direct_registrations;
    }
    return RegisterDmaBuf(domain, fd, offset, address, bytes, access);
  }

  ibv_comp_channel* CreateChannel(ibv_context* context) override {
    const std::lock_guard lock(fabric_.mutex);
    auto* channel = new FakeChannel{{.context = context}};
    channel->fd = channel->events.fd;
    ++live.channels;
    return channel;
  }

  ibv_cq* CreateCq(ibv_context* context, int entries, void* owner,
                   ibv_comp_channel* channel) override {
    const std::lock_guard lock(fabric_.mutex);
    if (!Lock(CqBytes(entries))) return Refuse(ENOMEM);
    ++live.cqs;
    return new FakeCq{{context, channel, owner, /*handle=*/0, entries}};
  }

  ibv_qp* CreateQp(ibv_pd* domain, ibv_qp_init_attr* attributes) override {
    const std::lock_guard lock(fabric_.mutex);
    const FakeNic& nic = *ContextOf(domain->context).nic;
    if (attributes->qp_type == IBV_QPT_UC && !nic.has_uc) return Refuse(EOPNOTSUPP);
    if (!nic.grants_inline) attributes->cap.max_inline_data = 0;
    if (attributes->cap.max_inline_data > nic.max_inline) return Refuse(EINVAL);
    if (!Lock(QpBytes(attributes->cap))) return Refuse(ENOMEM);
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): verbs structs start as zeros.
    auto* qp = new FakeQp{{.context = domain->context,
                           .qp_context = attributes->qp_context,
                           .pd = domain,
                           .send_cq = attributes->send_cq,
                           .qp_num = fabric_.next_number++,
                           .qp_type = attributes->qp_type},
                          attributes->cap};
    ++live.qps;
    return fabric_.queue_pairs[qp->qp_num] = qp;
  }

  int QueryEce(ibv_qp* qp, ibv_ece* ece) override {
    const std::scoped_lock lock(fabric_.mutex);
    *ece = {.vendor_id = 0x15b3, .options = ContextOf(qp->context).nic->ece_options};
    return 0;
  }

  int SetEce(ibv_qp* qp, ibv_ece* ece) override {
    const std::scoped_lock lock(fabric_.mutex);
    FakeNic& nic = *ContextOf(qp->context).nic;
    if (nic.ece_options == 0) return EOPNOTSUPP;
    if (qp->state != IBV_QPS_INIT || ece->vendor_id != 0x15b3 || ece->comp_mask != 0) return EINVAL;
    nic.ece_in_use.push_back(nic.ece_options & ece->options);
    return 0;
  }

  int ModifyQp(ibv_qp* handle, ibv_qp_attr* wanted, int mask) override {
    std::unique_lock lock(fabric_.mutex);
    auto& qp = *static_cast<FakeQp*>(handle);
    FakeNic& nic = *ContextOf(qp.context).nic;
    if (mask != MaskFor(qp.qp_type, wanted->qp_state)) return EINVAL;
    if (wanted->qp_state == IBV_QPS_RESET) {
      qp.slots_used = qp.unsignalled = 0;
      for (FakeCq::Entry& entry : static_cast<FakeCq*>(qp.send_cq)->entries) entry.frees = 0;
    } else if (wanted->qp_state != IBV_QPS_ERR && wanted->qp_state != qp.state + 1) {
      return EINVAL;
    }
    if (wanted->qp_state == IBV_QPS_INIT) qp.attributes = *wanted;
    if (wanted->qp_state == IBV_QPS_RTR && qp.qp_type != IBV_QPT_UD) {
      if (const int error = Resolve(lock, nic, *wanted); error != 0) return error;
      const unsigned access = qp.attributes.qp_access_flags;
      qp.attributes = *wanted;
      qp.attributes.qp_access_flags = access;
    }
    if (wanted->qp_state == IBV_QPS_RTS) {
      if (wanted->max_rd_atomic > nic.max_reads) return EINVAL;
      qp.attributes.sq_psn = wanted->sq_psn;
      qp.attributes.max_rd_atomic = wanted->max_rd_atomic;
      qp.attributes.timeout = wanted->timeout;
      qp.attributes.retry_cnt = wanted->retry_cnt;
      nic.connected.push_back(qp.attributes);
    }
    qp.state = wanted->qp_state;
    return 0;
  }

  ibv_ah* CreateAh(ibv_pd* domain, ibv_ah_attr* /*attributes*/) override {
    const std::lock_guard lock(fabric_.mutex);
    if (const int error = ContextOf(domain->context).nic->rtr_error) return Refuse(error);
    ++live.addresses;
    return new ibv_ah{domain->context, domain};
  }

  const ibv_cq* TakeCqEvent(ibv_comp_channel* channel) override {
    const std::lock_guard lock(fabric_.mutex);
    return static_cast<FakeChannel*>(channel)->events.Pop().value_or(nullptr);
  }

  bool TakeAsyncEvent(ibv_context* context, ibv_async_event* event) override {
    const std::lock_guard lock(fabric_.mutex);
    const std::optional<ibv_async_event> next = ContextOf(context).events.Pop();
    if (!next) return false;
    *event = *next;
    ++live.unacknowledged_events;
    return true;
  }

  void Acknowledge(ibv_async_event* /*event*/) override { Forget(live.unacknowledged_events); }

  int Destroy(ibv_context* context) override {
    {
      const std::lock_guard lock(fabric_.mutex);
      contexts_.erase(&ContextOf(context));
    }
    delete &ContextOf(context);
    return Forget(live.contexts);
  }

  int Destroy(ibv_pd* domain) override {
    delete domain;
    return Forget(live.domains);
  }

  int Destroy(ibv_ah* address) override {
    delete address;
    return Forget(live.addresses);
  }

  int Destroy(ibv_comp_channel* channel) override {
    delete static_cast<FakeChannel*>(channel);
    return Forget(live.channels);
  }

  int Destroy(ibv_mr* region) override {
    const std::unique_ptr<FakeRegion> owned(static_cast<FakeRegion*>(region));
    {
      const std::lock_guard lock(fabric_.mutex);
      fabric_.regions.erase(region->lkey);
    }
    if (owned->bytes == region->addr) return Forget(live.regions, region->length);
    munmap(owned->bytes, region->length);
    return Forget(live.regions);
  }

  int Destroy(ibv_cq* cq) override {
    const std::unique_ptr<FakeCq> owned(static_cast<FakeCq*>(cq));
    {
      const std::lock_guard lock(fabric_.mutex);
      std::erase(static_cast<FakeChannel*>(cq->channel)->events.queue, cq);
      for (const auto& [number, qp] : fabric_.queue_pairs) {
        if (qp->send_cq == cq) fabric_.violations.emplace_back("a CQ went before its queue pair");
      }
    }
    return Forget(live.cqs, CqBytes(cq->cqe));
  }

  int Destroy(ibv_qp* qp) override {
    const std::unique_ptr<FakeQp> owned(static_cast<FakeQp*>(qp));
    {
      std::unique_lock lock(fabric_.mutex);
      fabric_.changed.wait(lock, [this] { return live.unacknowledged_events == 0; });
      std::erase_if(ContextOf(qp->context).events.queue,
                    [qp](const ibv_async_event& event) { return event.element.qp == qp; });
      fabric_.queue_pairs.erase(qp->qp_num);
    }
    return Forget(live.qps, QpBytes(owned->capacity));
  }

 private:
  int Resolve(std::unique_lock<std::mutex>& lock, FakeNic& nic, const ibv_qp_attr& wanted) {
    const bool ethernet = nic.link_layer == IBV_LINK_LAYER_ETHERNET;
    if ((ethernet && wanted.ah_attr.is_global == 0) || wanted.path_mtu > nic.mtu ||
        wanted.max_dest_rd_atomic > nic.max_reads) {
      return EINVAL;
    }
    ++nic.rtr_calls;
    fabric_.changed.notify_all();
    fabric_.changed.wait(lock, [&nic] { return !nic.hold_rtr; });
    return nic.rtr_error;
  }

  ibv_mr* AddRegion(ibv_pd* domain, void* name, void* memory, size_t bytes) {
    ++live.regions;
    const uint32_t key = fabric_.next_number++;
    return fabric_.regions[key] = new FakeRegion{
               {domain->context, domain, name, bytes, 0, key, key}, static_cast<uint8_t*>(memory)};
  }

  bool Lock(uint64_t bytes) {
    if (locked_ + bytes > memlock_limit.value_or(UINT64_MAX)) return false;
    locked_ += bytes;
    return true;
  }

  int Forget(int& count, uint64_t locked_bytes = 0) {
    const std::lock_guard lock(fabric_.mutex);
    --count;
    locked_ -= locked_bytes;
    fabric_.changed.notify_all();
    return 0;
  }

  FakeFabric& fabric_;
  std::set<FakeContext*> contexts_;
  uint64_t locked_ = 0;
};

}  // namespace

std::string GidBytes(const std::string& text) {
  std::string bytes(sizeof(ibv_gid), '\0');
  const bool ipv6 = text.find(':') != std::string::npos;
  inet_pton(AF_INET6, (ipv6 ? text : "::ffff:" + text).c_str(), bytes.data());
  return bytes;
}

std::unique_ptr<FakeVerbs> FakeVerbs::Create(FakeFabric& fabric) {
  return std::make_unique<Host>(fabric);
}

}  // namespace railcheck::agent
