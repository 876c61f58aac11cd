#ifndef RAILCHECK_AGENT_VERBS_EVENT_WATCHER_H_
#define RAILCHECK_AGENT_VERBS_EVENT_WATCHER_H_

#include <functional>
#include <thread>

#include "agent/verbs/device.h"
#include "agent/verbs/doorbell.h"

namespace railcheck::agent {

// Sleeps on a device's asynchronous events, so that a spinning worker needs no system call to learn
// of them. A fatal one is raised on the FatalEvent that its queue was created with, or on the
// device's, and then `on_fatal` is called.
class EventWatcher {
 public:
  EventWatcher(Device& device, Doorbell quit, std::function<void()> on_fatal);
  ~EventWatcher();

 private:
  void Watch();
  void Handle(const ibv_async_event& event);

  Device& device_;
  const Doorbell quit_;
  const std::function<void()> on_fatal_;
  std::thread thread_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_EVENT_WATCHER_H_
