#include "agent/control/upkeep.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "agent/control/rails.h"
#include "common/log.h"

namespace railcheck::agent {
namespace {

constexpr uint64_t kLongestWindowUs = 10'000'000;  // The end of the stream waits for a look.

template <typename Answer>
Reply<Answer> SendIn(const Reply<v1::AgentMessage>& send, uint64_t epoch, uint64_t run,
                     Answer* (v1::AgentMessage::*field)()) {
  return [&send, epoch, run, field](Answer answer) {
    v1::AgentMessage message;
    message.set_epoch(epoch);
    message.set_run(run);
    *(message.*field)() = std::move(answer);
    send(std::move(message));
  };
}

}  // namespace

void Upkeep::Handle(const v1::ControllerMessage& message, const std::string& controller) {
  if (message.has_look()) Look(message);
  if (message.has_watch()) Watch(message, controller);
  if (message.has_watch_trace()) Trace(message);
}

void Upkeep::Look(const v1::ControllerMessage& message) {
  if (!looks_) looks_.emplace();
  looks_->Post(
      [this, look = message.look(),
       reply = SendIn(send_, message.epoch(), message.run(), &v1::AgentMessage::mutable_activity)] {
        if (ending_) return;
        const std::chrono::microseconds window(std::min(look.window_us(), kLongestWindowUs));
        v1::Activity activity =
            host_.Observe(SelectPorts(look.rails(), host_.ListPorts()), look.guard(), window);
        activity.set_answers_look(true);
        reply(std::move(activity));
      });
}

void Upkeep::Watch(const v1::ControllerMessage& message, const std::string& controller) {
  // Another epoch may use the same ids for other sessions.
  if (!watch_.ok() || message.epoch() != watch_epoch_) {
    watch_epoch_ = message.epoch();
    watch_ = host_.OpenWatch(
        controller, SendIn(send_, watch_epoch_, /*run=*/0, &v1::AgentMessage::mutable_watch));
  }
  if (!watch_.ok()) return LogWarning(watch_.status().message());
  (*watch_)->Follow(message.watch());
}

void Upkeep::Trace(const v1::ControllerMessage& message) {
  const v1::TraceOrder& order = message.watch_trace();
  Reply<v1::Traced> reply =
      SendIn(send_, message.epoch(), message.run(), &v1::AgentMessage::mutable_watch_traced);
  if (watch_.ok()) return (*watch_)->Trace(order, std::move(reply));
  v1::Traced answer;
  answer.set_id(order.id());
  for (int i = 0; i < order.peers_size(); ++i) {
    v1::Traced::Peer& failed = *answer.add_peers();
    failed.set_index(i);
    failed.set_error(std::string{watch_.status().message()});
  }
  reply(std::move(answer));
}

}  // namespace railcheck::agent
