#include "agent/verbs/connection.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/verbs/plain_words.h"
#include "agent/verbs/problem.h"
#include "common/log.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr uint32_t kMaxFlowLabel = 0xfffff;

uint64_t RandomWord() {
  thread_local std::mt19937_64 generator(std::random_device{}());
  return generator();
}

std::vector<GidEntry> GidsOf(const v1::Endpoint& endpoint) {
  std::vector<GidEntry> gids;
  for (const v1::Gid& gid : endpoint.gids()) {
    gids.push_back({.address = gid.address(), .vlan = gid.vlan()});
  }
  return gids;
}

// Wraps around zero, which would let the NIC choose the path.
uint32_t FlowLabelOf(const v1::Prepare::End& end, uint32_t queue_pair) {
  return (end.flow_label() - 1 + (end.spread() ? queue_pair : 0)) % kMaxFlowLabel + 1;
}

int Receive(ibv_qp* qp, ibv_recv_wr request) {
  ibv_recv_wr* rejected = nullptr;
  return ibv_post_recv(qp, &request, &rejected);
}

}  // namespace

Connection::Connection(const LocalPort& port, const v1::Prepare& round, const v1::Prepare::End& end,
                       bool two_way)
    : port_(port),
      end_(end),
      two_way_(two_way),
      settings_(SettingsOf(round.settings(), end)),
      layout_(two_way ? TwoWayLayoutOf(settings_) : LayoutOf(settings_, end)),
      gid_policy_{settings_.has_gid_index() ? std::optional(settings_.gid_index()) : std::nullopt,
                  round.allow_link_local()},
      traffic_class_(round.traffic_class()),
      service_level_(round.service_level()) {}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Create(const LocalPort& port,
                                                               const v1::Prepare& round,
                                                               const v1::Prepare::End& end) {
  std::unique_ptr<Connection> connection(new Connection(port, round, end, /*two_way=*/false));
  RETURN_IF_ERROR(connection->Prepare());
  if (round.ece() && !end.unreliable()) connection->OfferEce();
  return connection;
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::CreateTwoWay(const LocalPort& port,
                                                                     const v1::Prepare& settings,
                                                                     uint32_t flow_label) {
  v1::Prepare::End end;
  end.set_unreliable(true);
  end.set_flow_label(flow_label);
  end.set_queue_depth(kTwoWayDepth);
  std::unique_ptr<Connection> connection(new Connection(port, settings, end, /*two_way=*/true));
  RETURN_IF_ERROR(connection->Prepare());
  return connection;
}

absl::Status Connection::Prepare() {
  ASSIGN_OR_RETURN(const ibv_port_attr attributes, port_.device.QueryPort(port_.number));
  RETURN_IF_ERROR(port_.device.CheckUsable(port_.number, attributes));
  RETURN_IF_ERROR(CheckSettings(settings_, end_, port_.device, attributes));
  RETURN_IF_ERROR(DescribePort(attributes));
  RETURN_IF_ERROR(CreateBuffer());
  return CreateQueues();
}

QueuePairShape Connection::Shape(uint32_t queue_pair) const {
  return two_way_ ? kTwoWayShape : ShapeOf(settings_, end_, queue_pair);
}

absl::StatusOr<std::vector<GidEntry>> Connection::ReadUsableGids() const {
  ASSIGN_OR_RETURN(const std::vector<GidEntry> table, port_.device.QueryGids(port_.number));
  ASSIGN_OR_RETURN(std::vector<GidEntry> usable, UsableGids(table, gid_policy_));
  for (GidEntry& gid : usable) gid.vlan = port_.is_vlan(gid);
  return usable;
}

absl::Status Connection::DescribePort(const ibv_port_attr& attributes) {
  endpoint_.set_first_psn(RandomWord() & 0xffffff);
  endpoint_.set_mtu(std::min(MtuBytes(attributes.active_mtu), settings_.mtu()));
  endpoint_.set_max_reads(std::min(port_.device.limits().max_qp_rd_atom, 255));
  if (IsInfiniBand(attributes)) {
    endpoint_.set_infiniband(true);
    endpoint_.set_lid(attributes.lid);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::vector<GidEntry> usable, ReadUsableGids());
  for (const GidEntry& entry : usable) {
    v1::Gid& gid = *endpoint_.add_gids();
    gid.set_address(entry.address);
    gid.set_vlan(entry.vlan);
  }
  return absl::OkStatus();
}

absl::Status Connection::CreateBuffer() {
  const MemoryKind kind{.gpu = settings_.gpu_memory(),
                        .relaxed_ordering = settings_.relaxed_ordering(),
                        .small_pages = two_way_};
  ASSIGN_OR_RETURN(buffer_, port_.buffers.Take(layout_.total_bytes(), kind));
  endpoint_.set_address(buffer_->address());
  endpoint_.set_rkey(buffer_->rkey());
  endpoint_.set_payload_seed(RandomWord());
  return buffer_->Fill(layout_, endpoint_.payload_seed());
}

absl::Status Connection::CreateQueues() {
  Device& device = port_.device;
  // A failure flushes every request into the completion queue, signalled or not.
  int64_t entries = 0;
  for (uint32_t i = 0; i < settings_.queue_pairs(); ++i) {
    const QueuePairShape shape = Shape(i);
    entries += shape.sends + (i == 0 || in_ring() ? shape.receives : 0);
  }
  if (entries > device.limits().max_cqe) {
    return absl::InvalidArgumentError(
        absl::StrFormat("queue_pairs x queue_depth needs %d completions, and %s holds %d", entries,
                        device.name(), device.limits().max_cqe));
  }
  const std::string action = absl::StrCat("create a completion queue on ", device.name());
  Verbs& verbs = device.verbs();
  cq_ = Own(verbs, verbs.CreateCq(device.context(), entries, &fatal_, device.channel()));
  if (cq_ == nullptr) return AllocationFailure(verbs, action, errno);

  if (unreliable()) return AddUnreliableQueuePairs();
  for (uint32_t i = 0; i < settings_.queue_pairs(); ++i) {
    RETURN_IF_ERROR(AddQueuePair(Shape(i)));
  }
  return absl::OkStatus();
}

absl::Status Connection::AddQueuePair(const QueuePairShape& shape) {
  ASSIGN_OR_RETURN(QueuePair pair, CreateQueuePair(port_.device, *cq_, shape, fatal_));
  if (settings_.has_inline_bytes()) {
    pair.inline_bytes = std::min(pair.inline_bytes, settings_.inline_bytes());
  }
  unsigned access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
  if (initiator()) access = queue_pairs_.empty() ? IBV_ACCESS_REMOTE_WRITE : 0;  // Only echoes.
  RETURN_IF_ERROR(MoveToInit(port_.device, *pair.qp, port_.number, unreliable() ? 0 : access));
  endpoint_.add_queue_pairs(pair.qp->qp_num);
  queue_pairs_.push_back(std::move(pair));
  return absl::OkStatus();
}

// A NIC without ECE refuses the question, or has no options.
void Connection::OfferEce() {
  ibv_ece ece{};
  if (port_.device.verbs().QueryEce(qp(0), &ece) != 0 || ece.options == 0) return;
  endpoint_.mutable_ece()->set_vendor(ece.vendor_id);
  endpoint_.mutable_ece()->set_options(ece.options);
}

// Must come before RTR, at which the NIC keeps those of the peer's options that it has too.
absl::Status Connection::AcceptEce(size_t queue_pair) {
  ibv_ece ece{.vendor_id = peer_.ece().vendor(), .options = peer_.ece().options()};
  return absl::ErrnoToStatus(port_.device.verbs().SetEce(qp(queue_pair), &ece),
                             absl::StrCat("cannot set the ECE options that ", port_.device.name(),
                                          " offered; update its firmware"));
}

// Every NIC has UD. Only UC keeps to the flow label, so it is offered second where the NIC has it,
// and Connect keeps the last that both ends offer.
absl::Status Connection::AddUnreliableQueuePairs() {
  QueuePairShape shape = Shape(0);
  shape.type = IBV_QPT_UD;
  RETURN_IF_ERROR(AddQueuePair(shape));
  if (!port_.uc_works) return absl::OkStatus();
  shape.type = IBV_QPT_UC;
  if (const absl::Status status = AddQueuePair(shape); !status.ok()) {
    LogDebug(absl::StrCat("heartbeats go without UC: ", status.message()));
  }
  return absl::OkStatus();
}

// The peer may send before this end's probe starts.
absl::Status Connection::PostFirstReceives() {
  const uint32_t receives = Shape(0).receives;
  int error = 0;
  for (uint32_t i = 0; i < receives && error == 0; ++i) {
    if (!in_ring() && !unreliable()) {
      if (pings_by_immediate()) error = PostReceive();
    } else if (two_way_ || !initiator()) {
      for (size_t pair = 0; pair < queue_pairs_.size() && error == 0; ++pair) {
        error = in_ring() ? PostRingReceive(pair) : PostHeartbeatReceive(i);
      }
    }
  }
  return absl::ErrnoToStatus(error, "cannot post a receive");
}

int Connection::PostReceive() { return Receive(qp(0), {.wr_id = kReceiveId}); }

int Connection::PostRingReceive(size_t queue_pair) {
  return Receive(qp(queue_pair), {.wr_id = queue_pair});
}

int Connection::PostHeartbeatReceive(size_t slot) {
  const uint64_t base = endpoint_.address();
  ibv_sge pieces[] = {{base + layout_.slot(slot), kHeartbeatSlot, buffer_->lkey()},
                      {base + layout_.landing(0), settings_.message_size(), buffer_->lkey()}};
  return Receive(qp(0), {.wr_id = slot, .sg_list = pieces, .num_sge = 2});
}

absl::StatusOr<PayloadCheck> Connection::CheckLanded(size_t offset, size_t bytes,
                                                     size_t from) const {
  return buffer_->Check(offset + from, bytes, SeedFrom(peer_.payload_seed(), from));
}

absl::Status Connection::CheckPeer(const v1::Endpoint& peer) const {
  if (peer.infiniband() != endpoint_.infiniband()) {
    return absl::FailedPreconditionError(
        "one end is InfiniBand and the other Ethernet; check the rails in the fabric file");
  }
  const bool whole_gids =
      std::all_of(peer.gids().begin(), peer.gids().end(),
                  [](const v1::Gid& gid) { return gid.address().size() == kGidBytes; });
  const int count = peer.queue_pairs_size();
  const bool fits = unreliable() ? count == 1 || count == 2 : count == endpoint_.queue_pairs_size();
  if (!whole_gids || !IsMtu(peer.mtu()) || !fits) {
    return absl::InvalidArgumentError(
        "the peer's endpoint does not match this end; run one version of railcheck on all hosts");
  }
  return absl::OkStatus();
}

absl::StatusOr<ibv_ah_attr> Connection::AddressOf(const v1::Endpoint& peer,
                                                  v1::Connected::End& used) const {
  ibv_ah_attr address{.sl = service_level_, .port_num = static_cast<uint8_t>(port_.number)};
  if (endpoint_.infiniband()) {
    address.dlid = peer.lid();
    return address;
  }
  // The choice is made from the list that the peer saw; its index may have moved since.
  ASSIGN_OR_RETURN(const GidPair pair, ChooseGids(GidsOf(endpoint_), GidsOf(peer)));
  const v1::Gid& chosen = endpoint_.gids(pair.local);
  ASSIGN_OR_RETURN(const std::vector<GidEntry> usable, ReadUsableGids());
  const auto gid = std::find_if(usable.begin(), usable.end(), [&](const GidEntry& entry) {
    return entry.address == chosen.address() && entry.vlan == chosen.vlan();
  });
  if (gid == usable.end()) {
    return Failure(v1::OUTCOME_NO_GID,
                   absl::StrCat("GID ", FormatGid(chosen.address()), " left ", port_.device.name(),
                                " during set-up; check whether its netdev is flapping"));
  }
  address.is_global = 1;
  address.grh = {.sgid_index = static_cast<uint8_t>(gid->index),
                 .hop_limit = 255,
                 .traffic_class = traffic_class_};
  std::memcpy(address.grh.dgid.raw, peer.gids(pair.remote).address().data(), kGidBytes);
  used.set_gid_index(gid->index);
  used.set_ipv6(!IsIpv4(gid->address));
  used.set_vlan(gid->vlan);
  return address;
}

absl::StatusOr<v1::Connected::End> Connection::Connect(const v1::Endpoint& peer,
                                                       std::vector<uint32_t> flow_labels) {
  if (connected_) return absl::FailedPreconditionError("the connection is already connected");
  RETURN_IF_ERROR(CheckPeer(peer));
  peer_ = peer;
  flow_labels_ = std::move(flow_labels);
  if (unreliable()) {
    const int kept = std::min(endpoint_.queue_pairs_size(), peer.queue_pairs_size()) - 1;
    std::swap(queue_pairs_[0], queue_pairs_[kept]);
    queue_pairs_.resize(1);
    peer_.set_queue_pairs(0, peer.queue_pairs(kept));
  }
  RETURN_IF_ERROR(PostFirstReceives());
  ASSIGN_OR_RETURN(v1::Connected::End used, BringUp());
  connected_ = true;
  return used;
}

absl::StatusOr<v1::Connected::End> Connection::BringUp() {
  v1::Connected::End used;
  Path path;
  ASSIGN_OR_RETURN(path.address, AddressOf(peer_, used));
  path.mtu = mtu();
  path.remote_psn = peer_.first_psn();
  path.local_psn = endpoint_.first_psn();
  path.reads_served = std::min(endpoint_.max_reads(), peer_.max_reads());
  path.reads_issued = std::min<int>(path.reads_served, port_.device.limits().max_qp_init_rd_atom);
  path.ack_timeout = settings_.ack_timeout();
  used.set_ece(endpoint_.has_ece() && peer_.has_ece() &&
               endpoint_.ece().vendor() == peer_.ece().vendor());
  for (uint32_t i = 0; i < queue_pairs_.size(); ++i) {
    if (used.ece()) RETURN_IF_ERROR(AcceptEce(i));
    path.remote_qp = peer_.queue_pairs(i);
    path.address.grh.flow_label = i < flow_labels_.size() ? flow_labels_[i] : FlowLabelOf(end_, i);
    const auto began = std::chrono::steady_clock::now();
    const absl::Status reached = ReachPeer(i, path);
    const auto waited = std::chrono::steady_clock::now() - began;
    if (i == 0) contact_us_ = std::chrono::ceil<std::chrono::microseconds>(waited).count();
    RETURN_IF_ERROR(reached);
    RETURN_IF_ERROR(MoveToReadyToSend(port_.device, *qp(i), path));
  }
  if (used.ece()) {
    // Only now does the NIC tell what it has kept.
    ibv_ece kept{};
    if (port_.device.verbs().QueryEce(qp(0), &kept) == 0) used.set_ece_options(kept.options);
    used.set_ece(used.ece_options() != 0);
  }
  used.set_mtu(path.mtu);
  used.set_read_depth(path.reads_issued);
  used.set_inline_bytes(inline_bytes(0));
  return used;
}

absl::Status Connection::ReachPeer(size_t queue_pair, const Path& path) {
  RETURN_IF_ERROR(MoveToReadyToReceive(port_.device, *qp(queue_pair), path));
  if (!datagrams()) return absl::OkStatus();
  ASSIGN_OR_RETURN(address_, CreateAddress(port_.device, path));
  return absl::OkStatus();
}

// The set-up thread also destroys the connection, and so does that later.
void Connection::Revive() {
  health_ = Health::kReviving;
  port_.on_setup_thread([this] { health_ = Reconnect().ok() ? Health::kAlive : Health::kDead; });
}

// The peer need not know: an unreliable queue pair takes a packet with any sequence number.
absl::Status Connection::Reconnect() {
  Device& device = port_.device;
  ASSIGN_OR_RETURN(const ibv_port_attr attributes, device.QueryPort(port_.number));
  RETURN_IF_ERROR(device.CheckUsable(port_.number, attributes));
  RETURN_IF_ERROR(MoveToReset(device, *qp(0)));
  ibv_wc flushed{};
  while (ibv_poll_cq(cq(), 1, &flushed) > 0) continue;
  RETURN_IF_ERROR(MoveToInit(device, *qp(0), port_.number, /*remote_access=*/0));
  return BringUp().status();
}

absl::Status Connection::Claim(v1::Probe probe) {
  if (!connected_) return absl::FailedPreconditionError("the connection was never connected");
  if (broken_) {
    return Failure(v1::OUTCOME_SKIPPED, "an earlier probe left the queue pairs unusable");
  }
  const uint32_t bit = 1U << probe;
  // The target of writes sends nothing, so its second turn is only another look at what landed.
  const bool repeatable = probe == v1::PROBE_WRITE_BW && !initiator();
  if (claimed_ || ((probes_run_ & bit) != 0 && !repeatable)) {
    return absl::FailedPreconditionError("a connection runs each probe once, and one at a time");
  }
  claimed_ = true;
  probes_run_ |= bit;
  return absl::OkStatus();
}

void Connection::Release(bool reusable) {
  claimed_ = false;
  if (reusable) return;
  broken_ = true;
  for (const QueuePair& pair : queue_pairs_) {
    const absl::Status status = MoveToError(port_.device, *pair.qp);
    if (!status.ok()) LogWarning(status.message());
  }
}

}  // namespace railcheck::agent
