#include "agent/verbs/connection.h"

#include <algorithm>
#include <bit>
#include <cerrno>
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

constexpr uint32_t kDefaultInline = 220;  // perftest's. Larger only bloats the send queue.
constexpr uint32_t kReceives = 8;
constexpr uint32_t kMaxLatencySamples = 100'000'000;
constexpr uint32_t kMaxFlowLabel = 0xfffff;

uint64_t RandomWord() {
  thread_local std::mt19937_64 generator(std::random_device{}());
  return generator();
}

v1::ProbeSettings WithOverrides(v1::ProbeSettings settings, const v1::Prepare::End& end) {
  if (end.queue_pairs() != 0) settings.set_queue_pairs(end.queue_pairs());
  if (end.queue_depth() != 0) settings.set_queue_depth(end.queue_depth());
  return settings;
}

bool IsMtu(uint32_t bytes) { return bytes >= 256 && bytes <= 4096 && std::has_single_bit(bytes); }

absl::Status CheckSettings(const v1::ProbeSettings& settings, const Device& device,
                           const ibv_port_attr& port) {
  if (settings.gpu_memory()) {
    return absl::UnimplementedError("this agent cannot test GPU memory; set memory to host");
  }
  if (!IsMtu(settings.mtu())) {
    return absl::InvalidArgumentError(
        absl::StrCat("mtu is ", settings.mtu(), "; it must be 256, 512, 1024, 2048 or 4096"));
  }
  const struct {
    const char* name;
    int64_t value;
    int64_t least;
    int64_t most;
  } ranges[] = {
      {"message_size", settings.message_size(), 1, port.max_msg_sz},
      {"queue_pairs", settings.queue_pairs(), 1, device.limits().max_qp},
      {"queue_depth", settings.queue_depth(), 1, device.limits().max_qp_wr},
      {"ack_timeout", settings.ack_timeout(), 0, 31},
      {"latency_samples", settings.latency_samples(), 0, kMaxLatencySamples},
  };
  for (const auto& range : ranges) {
    if (range.value >= range.least && range.value <= range.most) continue;
    return absl::InvalidArgumentError(absl::StrFormat("%s is %d, and %s allows %d to %d",
                                                      range.name, range.value, device.name(),
                                                      range.least, range.most));
  }
  return absl::OkStatus();
}

// Targets send only echoes, and inline data enlarges every slot of a send queue. Asking for no
// more than is used keeps a port within a locked-memory limit of a few MiB.
QueuePairShape ShapeOf(const v1::ProbeSettings& settings, bool initiator, uint32_t index) {
  const uint32_t wanted = settings.has_inline_bytes() ? settings.inline_bytes() : kDefaultInline;
  const uint32_t sends = initiator ? settings.queue_depth() : 1;
  if (index == 0) return {std::max(sends, Connection::kLatencySends), kReceives, wanted};
  return {sends, 1, initiator && settings.message_size() <= wanted ? wanted : 0};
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

}  // namespace

Connection::Connection(const LocalPort& port, const v1::Prepare& round, const v1::Prepare::End& end)
    : port_(port),
      end_(end),
      settings_(WithOverrides(round.settings(), end)),
      layout_(settings_.message_size(), settings_.queue_pairs()),
      gid_policy_{settings_.has_gid_index() ? std::optional(settings_.gid_index()) : std::nullopt,
                  round.allow_link_local()},
      traffic_class_(round.traffic_class()),
      service_level_(round.service_level()) {}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Create(const LocalPort& port,
                                                               const v1::Prepare& round,
                                                               const v1::Prepare::End& end) {
  std::unique_ptr<Connection> connection(new Connection(port, round, end));
  ASSIGN_OR_RETURN(const ibv_port_attr attributes, port.device.QueryPort(port.number));
  RETURN_IF_ERROR(port.device.CheckUsable(port.number, attributes));
  RETURN_IF_ERROR(CheckSettings(connection->settings_, port.device, attributes));
  RETURN_IF_ERROR(connection->DescribePort(attributes));
  RETURN_IF_ERROR(connection->CreateBuffer());
  RETURN_IF_ERROR(connection->CreateQueues());
  return connection;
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
  ASSIGN_OR_RETURN(buffer_,
                   port_.buffers.Take(layout_.total_bytes(), settings_.relaxed_ordering()));
  endpoint_.set_address(reinterpret_cast<uintptr_t>(buffer_->data()));
  endpoint_.set_rkey(buffer_->rkey());
  endpoint_.set_payload_seed(RandomWord());
  std::memset(buffer_->data(), 0, layout_.total_bytes());
  FillPayload(endpoint_.payload_seed(),
              {buffer_->data() + BufferLayout::kSource, layout_.source_bytes()});
  return absl::OkStatus();
}

absl::Status Connection::CreateQueues() {
  Device& device = port_.device;
  // A failure flushes every request into the completion queue, signalled or not.
  int64_t entries = kReceives;
  for (uint32_t i = 0; i < settings_.queue_pairs(); ++i) {
    entries += ShapeOf(settings_, initiator(), i).sends;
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

  for (uint32_t i = 0; i < settings_.queue_pairs(); ++i) {
    ASSIGN_OR_RETURN(QueuePair pair,
                     CreateQueuePair(device, *cq_, ShapeOf(settings_, initiator(), i), fatal_));
    if (settings_.has_inline_bytes()) {
      pair.inline_bytes = std::min(pair.inline_bytes, settings_.inline_bytes());
    }
    unsigned access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    if (initiator()) access = i == 0 ? IBV_ACCESS_REMOTE_WRITE : 0;  // It takes only echoes.
    RETURN_IF_ERROR(MoveToInit(device, *pair.qp, port_.number, access));
    endpoint_.add_queue_pairs(pair.qp->qp_num);
    queue_pairs_.push_back(std::move(pair));
  }
  // A ping may arrive before this end's probe starts.
  for (uint32_t i = 0; settings_.event_completion() && i < kReceives; ++i) {
    if (const int error = PostReceive()) return absl::ErrnoToStatus(error, "cannot post a receive");
  }
  return absl::OkStatus();
}

int Connection::PostReceive() {
  ibv_recv_wr request{.wr_id = kReceiveId};
  ibv_recv_wr* rejected = nullptr;
  return ibv_post_recv(qp(0), &request, &rejected);
}

absl::Status Connection::CheckPeer(const v1::Endpoint& peer) const {
  if (peer.infiniband() != endpoint_.infiniband()) {
    return absl::FailedPreconditionError(
        "one end is InfiniBand and the other Ethernet; check the rails in the fabric file");
  }
  const bool whole_gids =
      std::all_of(peer.gids().begin(), peer.gids().end(),
                  [](const v1::Gid& gid) { return gid.address().size() == kGidBytes; });
  if (!whole_gids || !IsMtu(peer.mtu()) ||
      peer.queue_pairs_size() != endpoint_.queue_pairs_size()) {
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

absl::StatusOr<v1::Connected::End> Connection::Connect(const v1::Endpoint& peer) {
  if (connected_) return absl::FailedPreconditionError("the connection is already connected");
  RETURN_IF_ERROR(CheckPeer(peer));
  v1::Connected::End used;
  Path path;
  ASSIGN_OR_RETURN(path.address, AddressOf(peer, used));
  path.mtu = std::min(endpoint_.mtu(), peer.mtu());
  path.remote_psn = peer.first_psn();
  path.local_psn = endpoint_.first_psn();
  path.reads_served = std::min(endpoint_.max_reads(), peer.max_reads());
  path.reads_issued = std::min<int>(path.reads_served, port_.device.limits().max_qp_init_rd_atom);
  path.ack_timeout = settings_.ack_timeout();
  for (uint32_t i = 0; i < queue_pairs_.size(); ++i) {
    path.remote_qp = peer.queue_pairs(i);
    path.address.grh.flow_label = FlowLabelOf(end_, i);
    RETURN_IF_ERROR(MoveToReadyToReceive(port_.device, *qp(i), path));
    RETURN_IF_ERROR(MoveToReadyToSend(port_.device, *qp(i), path));
  }
  used.set_mtu(path.mtu);
  used.set_read_depth(path.reads_issued);
  used.set_inline_bytes(inline_bytes(0));
  peer_ = peer;
  connected_ = true;
  return used;
}

absl::Status Connection::Claim(v1::Probe probe) {
  if (!connected_) return absl::FailedPreconditionError("the connection was never connected");
  if (broken_) {
    return Failure(v1::OUTCOME_SKIPPED, "an earlier probe left the queue pairs unusable");
  }
  const uint32_t bit = 1U << probe;
  if (claimed_ || (probes_run_ & bit) != 0) {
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
