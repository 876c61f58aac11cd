#ifndef RAILCHECK_AGENT_VERBS_EVENT_WATCHER_H_
#define RAILCHECK_AGENT_VERBS_EVENT_WATCHER_H_

#include <cstdint>
#include <functional>
#include <thread>

#include "agent/verbs/device.h"
#include "agent/verbs/doorbell.h"

namespace railcheck::agent {

enum class DeviceNews { kHarmless, kFatal, kRemoved };

// Takes one asynchronous event of a device for whose descriptor poll(2) gave `revents`. A fatal one
// is raised on the FatalEvent that its queue was created with, or on the device's, as removal is.
DeviceNews TakeDeviceEvent(Device& device, int16_t revents);

// Sleeps on a device's asynchronous events, so that a spinning worker needs no system call to learn
// of them. It calls `on_fatal` after each fatal one.
class EventWatcher {
 public:
  EventWatcher(Device& device, Doorbell quit, std::function<void()> on_fatal);
  ~EventWatcher();

 private:
  void Watch();

  Device& device_;
  const Doorbell quit_;
  const std::function<void()> on_fatal_;
  std::thread thread_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_EVENT_WATCHER_H_
