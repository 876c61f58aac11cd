#ifndef RAILCHECK_CONTROLLER_SERVER_KEEPALIVE_SENDER_H_
#define RAILCHECK_CONTROLLER_SERVER_KEEPALIVE_SENDER_H_

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace railcheck {

// Lets agents know that the controller is there. It has a thread of its own, since the event loop
// may be judging for longer than they would wait.
class KeepaliveSender {
 public:
  class Stream {
   public:
    virtual ~Stream() = default;
    // Called five times a second. It must not block.
    virtual void Tick() = 0;
  };

  KeepaliveSender() : thread_([this] { Loop(); }) {}
  ~KeepaliveSender();

  void Add(std::weak_ptr<Stream> stream);

 private:
  void Loop();

  std::mutex mutex_;
  std::condition_variable stopped_;  // Unlike Abseil's, its waits ignore the time of day.
  bool stopping_ = false;
  std::vector<std::weak_ptr<Stream>> added_;
  std::thread thread_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_KEEPALIVE_SENDER_H_
