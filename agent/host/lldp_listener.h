#ifndef RAILCHECK_AGENT_HOST_LLDP_LISTENER_H_
#define RAILCHECK_AGENT_HOST_LLDP_LISTENER_H_

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "agent/host/lldp_memory.h"
#include "agent/host/sysfs.h"
#include "agent/verbs/descriptor.h"
#include "agent/verbs/doorbell.h"

namespace railcheck::agent {

// Hears LLDP on the cables of the RDMA devices that match a glob, including those that appear
// later. It sends nothing. Thread-safe.
class LldpListener {
 public:
  LldpListener(Sysfs sysfs, std::string device_glob);
  ~LldpListener();

  // Begins to listen on `netdev`, if it has not yet. PermissionDenied without CAP_NET_RAW.
  absl::StatusOr<LldpHearing> Heard(const std::string& netdev);

 private:
  struct Tap {
    std::string netdev;
    uint32_t ifindex;
    Descriptor socket;
    LldpMemory memory;
  };

  void Run();
  absl::Status FindCables();
  // These two need the mutex.
  absl::StatusOr<std::shared_ptr<Tap>> TapOn(const std::string& netdev);
  void Drain(Tap& tap);

  const Sysfs sysfs_;
  const std::string device_glob_;
  const absl::StatusOr<Doorbell> doorbell_ = Doorbell::Create();
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  // Shared, so that a socket stays open while the thread waits on it.
  std::map<std::string, std::shared_ptr<Tap>> taps_;
  std::thread thread_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_LLDP_LISTENER_H_
