#ifndef RAILCHECK_AGENT_CONTROL_WATCH_PORTS_H_
#define RAILCHECK_AGENT_CONTROL_WATCH_PORTS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/control/rails.h"
#include "agent/host/sysfs.h"
#include "agent/verbs/connection.h"

namespace railcheck::agent {

// A port that the watch holds open.
class WatchPort {
 public:
  // `sysfs` outlives the port.
  WatchPort(std::unique_ptr<Device> device, int number, const Sysfs& sysfs);

  Device& device() const { return *device_; }
  const LocalPort& local() const { return local_; }  // Its buffers are the set-up thread's.
  absl::StatusOr<std::vector<GidEntry>> ReadGids() const;

 private:
  const std::unique_ptr<Device> device_;
  const Sysfs& sysfs_;
  BufferPool buffers_;
  const LocalPort local_;
};

struct WatchRail {
  std::string selector;
  std::shared_ptr<WatchPort> port;  // Null if it is missing or cannot be opened.
  absl::Status status;              // A port that is down has both.
};
using WatchRails = std::map<uint32_t, WatchRail>;

// Keeps the ports of the watch's rails open.
class WatchPorts {
 public:
  // `verbs` and `sysfs` outlive the ports.
  WatchPorts(Verbs& verbs, const Sysfs& sysfs, std::string device_glob)
      : verbs_(verbs), sysfs_(sysfs), device_glob_(std::move(device_glob)) {}

  // Asks how each of `rails` is, opens those that are new, failed or back, and lets go of the rest.
  // It can block. One thread calls it.
  WatchRails Refresh(const RailList& rails);
  // As of the last refresh. Thread-safe.
  absl::StatusOr<std::shared_ptr<WatchPort>> Find(uint32_t rail) const;

 private:
  WatchRail Open(const v1::Survey::Rail& rail) const;

  Verbs& verbs_;
  const Sysfs& sysfs_;
  const std::string device_glob_;
  mutable std::mutex mutex_;
  WatchRails rails_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_WATCH_PORTS_H_
