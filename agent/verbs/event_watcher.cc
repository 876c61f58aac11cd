#include "agent/verbs/event_watcher.h"

#include <poll.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/log.h"

namespace railcheck::agent {
namespace {

DeviceNews HandleEvent(Device& device, const ibv_async_event& event) {
  const std::string text = absl::StrCat(device.name(), ": ", ibv_event_type_str(event.event_type));
  FatalEvent* victim = nullptr;
  switch (event.event_type) {
    case IBV_EVENT_DEVICE_FATAL:
      victim = &device.fatal();
      break;
    case IBV_EVENT_CQ_ERR:
      victim = static_cast<FatalEvent*>(event.element.cq->cq_context);
      break;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
      victim = static_cast<FatalEvent*>(event.element.qp->qp_context);
      break;
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_PORT_ACTIVE:
      LogInfo(text);
      return DeviceNews::kHarmless;
    default:  // Nothing is cached, so a changed GID or LID needs no action.
      LogDebug(text);
      return DeviceNews::kHarmless;
  }
  LogWarning(text);
  victim->Raise(event.event_type);
  return DeviceNews::kFatal;
}

}  // namespace

DeviceNews TakeDeviceEvent(Device& device, int16_t revents) {
  ibv_async_event event{};
  if (device.verbs().TakeAsyncEvent(device.context(), &event)) {
    const DeviceNews news = HandleEvent(device, event);
    device.verbs().Acknowledge(&event);
    return news;
  }
  if ((revents & (POLLERR | POLLHUP | POLLNVAL)) == 0) return DeviceNews::kHarmless;
  HandleEvent(device, {.event_type = IBV_EVENT_DEVICE_FATAL});
  return DeviceNews::kRemoved;
}

EventWatcher::EventWatcher(Device& device, Doorbell quit, std::function<void()> on_fatal)
    : device_(device),
      quit_(std::move(quit)),
      on_fatal_(std::move(on_fatal)),
      thread_([this] { Watch(); }) {}

EventWatcher::~EventWatcher() {
  quit_.Ring();
  thread_.join();
}

void EventWatcher::Watch() {
  pollfd fds[] = {{quit_.fd(), POLLIN, 0}, {device_.context()->async_fd, POLLIN, 0}};
  while (true) {
    if (poll(fds, std::size(fds), /*timeout=*/-1) < 0) continue;
    if (fds[0].revents != 0) return;
    const DeviceNews news = TakeDeviceEvent(device_, fds[1].revents);
    if (news != DeviceNews::kHarmless) on_fatal_();
    if (news == DeviceNews::kRemoved) return;
  }
}

}  // namespace railcheck::agent
