#ifndef RAILCHECK_AGENT_VERBS_DEVICE_H_
#define RAILCHECK_AGENT_VERBS_DEVICE_H_

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/verbs/gid.h"
#include "agent/verbs/verbs.h"

namespace railcheck::agent {

// The first fatal asynchronous event of a device or a connection. Thread-safe.
class FatalEvent {
 public:
  void Raise(ibv_event_type event) {
    int none = kNone;
    event_.compare_exchange_strong(none, event);
  }
  bool raised() const { return event_.load(std::memory_order_relaxed) != kNone; }
  ibv_event_type event() const { return static_cast<ibv_event_type>(event_.load()); }

 private:
  static constexpr int kNone = -1;
  std::atomic<int> event_ = kNone;
};

// An open RDMA device, with a protection domain and a completion channel. Thread-safe.
class Device {
 public:
  // `verbs` must outlive the device.
  static absl::StatusOr<std::unique_ptr<Device>> Open(Verbs& verbs, const std::string& name);

  // These ask the kernel each time: ports go down, and GIDs move.
  absl::StatusOr<ibv_port_attr> QueryPort(int port) const;
  absl::StatusOr<std::vector<GidEntry>> QueryGids(int port) const;

  // Why `port` cannot carry probes now, if it cannot.
  absl::Status CheckUsable(int port, const ibv_port_attr& attributes) const;

  Verbs& verbs() const { return verbs_; }
  const std::string& name() const { return name_; }
  const ibv_device_attr& limits() const { return limits_; }
  ibv_context* context() const { return context_.get(); }
  ibv_pd* domain() const { return domain_.get(); }
  ibv_comp_channel* channel() const { return channel_.get(); }
  FatalEvent& fatal() { return fatal_; }

 private:
  Device(Verbs& verbs, std::string name) : verbs_(verbs), name_(std::move(name)) {}

  Verbs& verbs_;
  const std::string name_;
  ibv_device_attr limits_{};
  size_t gid_slots_ = 0;  // Of all ports together.
  FatalEvent fatal_;
  Owned<ibv_context> context_;
  Owned<ibv_pd> domain_;
  Owned<ibv_comp_channel> channel_;
};

const char* PortStateName(ibv_port_state state);
inline uint32_t MtuBytes(ibv_mtu mtu) { return 128U << mtu; }
inline bool IsInfiniBand(const ibv_port_attr& port) {
  return port.link_layer != IBV_LINK_LAYER_ETHERNET;
}

// Lanes times lane speed, unless either code is unknown.
std::optional<double> LinkSpeedGbps(const ibv_port_attr& port);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_DEVICE_H_
