#include "controller/server/keepalive_sender.h"

#include <chrono>
#include <utility>

namespace railcheck {

KeepaliveSender::~KeepaliveSender() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stopped_.notify_one();
  thread_.join();
}

void KeepaliveSender::Add(std::weak_ptr<Stream> stream) {
  const std::lock_guard lock(mutex_);
  added_.push_back(std::move(stream));
}

void KeepaliveSender::Loop() {
  std::vector<std::weak_ptr<Stream>> streams;
  while (true) {
    {
      std::unique_lock lock(mutex_);
      if (stopped_.wait_for(lock, std::chrono::milliseconds(200), [this] { return stopping_; }))
        return;
      streams.insert(streams.end(), added_.begin(), added_.end());
      added_.clear();
    }
    std::erase_if(streams, [](const std::weak_ptr<Stream>& stream) {
      const std::shared_ptr<Stream> live = stream.lock();
      if (live != nullptr) live->Tick();
      return live == nullptr;
    });
  }
}

}  // namespace railcheck
