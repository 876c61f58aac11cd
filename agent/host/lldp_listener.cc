#include "agent/host/lldp_listener.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <iterator>
#include <set>
#include <utility>
#include <vector>

#include "agent/host/lldp_frame.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

using Clock = std::chrono::steady_clock;

// No event announces that an RDMA device has been bound to a netdev.
constexpr std::chrono::milliseconds kSearchInterval(10'000);
// Together these bound what a flood of frames can cost.
constexpr std::chrono::milliseconds kRest(100);
constexpr int kFramesAtOnce = 32;
constexpr int kSocketBytes = 64 << 10;
constexpr size_t kLongestFrame = 9216;

// Lets through only LLDP frames that come in.
bool FilterForLldp(int fd) {
  constexpr uint32_t kEthertypeOffset = 12;
  constexpr auto kPacketType = static_cast<uint32_t>(SKF_AD_OFF + SKF_AD_PKTTYPE);
  sock_filter steps[] = {{BPF_LD | BPF_H | BPF_ABS, 0, 0, kEthertypeOffset},
                         {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, kLldpEthertype},
                         {BPF_LD | BPF_W | BPF_ABS, 0, 0, kPacketType},
                         {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, PACKET_OUTGOING},
                         {BPF_RET | BPF_K, 0, 0, kLongestFrame},
                         {BPF_RET | BPF_K, 0, 0, 0}};
  const sock_fprog program{static_cast<uint16_t>(std::size(steps)), steps};
  // From Linux 4.20, this spares the kernel a copy of each frame that the host sends.
  const int on = 1;
  setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof(on));
  return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) == 0;
}

// Open vSwitch takes a port's frames before any socket that is bound to their ethertype gets them,
// so this one is bound to all. On a bond's member it gets that member's frames.
absl::StatusOr<Descriptor> OpenSocket(int ifindex) {
  // Protocol 0 receives nothing until it is bound, so no other netdev's frame slips in.
  Descriptor packets(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr_ll address{
      .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL), .sll_ifindex = ifindex};
  packet_mreq group{
      .mr_ifindex = ifindex, .mr_type = PACKET_MR_MULTICAST, .mr_alen = kNearestBridge.size()};
  kNearestBridge.copy(reinterpret_cast<char*>(group.mr_address), kNearestBridge.size());
  const int fd = packets.get();
  if (fd < 0 || !FilterForLldp(fd) ||
      setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &kSocketBytes, sizeof(kSocketBytes)) != 0 ||
      bind(fd, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
      setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &group, sizeof(group)) != 0) {
    return absl::ErrnoToStatus(errno, "cannot listen for LLDP");
  }
  return packets;
}

LldpMemory::Link LinkOf(const Sysfs& sysfs, const std::string& netdev) {
  const std::string folder = sysfs.NetdevFolder(netdev);
  return {.mac = sysfs.ReadLine(folder + "/address").value_or(""),
          .carrier = sysfs.ReadNumber(folder + "/carrier") == 1,
          .carrier_changes = sysfs.ReadNumber(folder + "/carrier_changes").value_or(0),
          .permanent_mac = sysfs.ReadLine(folder + "/bonding_slave/perm_hwaddr").value_or("")};
}

}  // namespace

LldpListener::LldpListener(Sysfs sysfs, std::string device_glob)
    : sysfs_(std::move(sysfs)), device_glob_(std::move(device_glob)) {
  // A privilege that is lacking now never comes.
  if (doorbell_.ok() && !absl::IsPermissionDenied(FindCables())) {
    thread_ = std::thread([this] { Run(); });
  }
}

LldpListener::~LldpListener() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  doorbell_->Ring();
  thread_.join();
}

absl::StatusOr<LldpHearing> LldpListener::Heard(const std::string& netdev) {
  RETURN_IF_ERROR(doorbell_.status());
  const std::lock_guard lock(mutex_);
  ASSIGN_OR_RETURN(const std::shared_ptr<Tap> tap, TapOn(netdev));
  Drain(*tap);
  return tap->memory.Recall(Clock::now());
}

absl::StatusOr<std::shared_ptr<LldpListener::Tap>> LldpListener::TapOn(const std::string& netdev) {
  const std::optional<uint32_t> ifindex = sysfs_.Ifindex(netdev);
  if (const auto old = taps_.find(netdev); old != taps_.end()) {
    if (old->second->ifindex == ifindex) return old->second;
    taps_.erase(old);  // The driver was reloaded, or the name has passed to another netdev.
  }
  if (!ifindex) return absl::NotFoundError("cannot listen for LLDP: there is no netdev " + netdev);
  ASSIGN_OR_RETURN(Descriptor socket, OpenSocket(*ifindex));
  doorbell_->Ring();
  return taps_[netdev] = std::make_shared<Tap>(
             Tap{netdev, *ifindex, std::move(socket), {LinkOf(sysfs_, netdev), Clock::now()}});
}

absl::Status LldpListener::FindCables() {
  std::set<std::string> cables;
  for (const std::string& device : sysfs_.Devices(device_glob_)) {
    for (const int port : sysfs_.Ports(device)) {
      const std::optional<std::string> netdev = sysfs_.Netdev(device, port);
      if (!netdev ||
          sysfs_.ReadLine(sysfs_.PortFolder(device, port) + "/link_layer") != "Ethernet") {
        continue;
      }
      for (std::string& wire : sysfs_.Wires(*netdev)) cables.insert(std::move(wire));
    }
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(taps_, [&](const auto& tap) { return !cables.contains(tap.first); });
  absl::Status status;
  for (const std::string& netdev : cables) {
    const absl::StatusOr<std::shared_ptr<Tap>> tap = TapOn(netdev);
    if (tap.ok()) Drain(**tap);
    status.Update(tap.status());
  }
  return status;
}

void LldpListener::Drain(Tap& tap) {
  const Clock::time_point now = Clock::now();
  tap.memory.Observe(LinkOf(sysfs_, tap.netdev), now);
  char frame[kLongestFrame];
  for (int i = 0; i < kFramesAtOnce; ++i) {
    // Any other error says once that the netdev went down. The socket resumes by itself.
    const ssize_t length = recv(tap.socket.get(), frame, sizeof(frame), /*flags=*/0);
    if (length < 0 && errno == EAGAIN) return;
    if (length > 0) tap.memory.Hear({frame, static_cast<size_t>(length)}, now);
  }
}

void LldpListener::Run() {
  Clock::time_point searched = Clock::now();
  while (!stopping_) {
    std::vector<std::shared_ptr<Tap>> taps;
    std::vector<pollfd> waits;
    {
      const std::lock_guard lock(mutex_);
      for (const auto& [netdev, tap] : taps_) {
        taps.push_back(tap);
        waits.push_back({tap->socket.get(), POLLIN});
      }
    }
    waits.push_back({doorbell_->fd(), POLLIN});
    poll(waits.data(), waits.size(), kSearchInterval.count());
    doorbell_->Clear();
    for (size_t i = 0; i < taps.size(); ++i) {
      const std::lock_guard lock(mutex_);
      if (waits[i].revents != 0) Drain(*taps[i]);
    }
    if (Clock::now() - searched >= kSearchInterval) {
      FindCables().IgnoreError();  // Heard gives the error to whoever asks.
      searched = Clock::now();
    }
    if (!stopping_) std::this_thread::sleep_for(kRest);
  }
}

}  // namespace railcheck::agent
