#ifndef RAILCHECK_TESTS_AGENT_FAKE_QUEUES_H_
#define RAILCHECK_TESTS_AGENT_FAKE_QUEUES_H_

#include <sys/eventfd.h>
#include <unistd.h>

#include <chrono>
#include <deque>
#include <set>
#include <utility>

#include "tests/agent/fake_verbs.h"

// The objects behind the fake's handles, shared by its control path and its data path.
namespace railcheck::agent {

// A queue whose descriptor is readable while it may hold something.
template <typename Event>
struct FakeEvents {
  ~FakeEvents() { close(fd); }

  void Push(Event event) {
    queue.push_back(event);
    eventfd_write(fd, 1);
  }
  std::optional<Event> Pop() {
    eventfd_t one = 0;
    eventfd_read(fd, &one);
    if (queue.empty()) return std::nullopt;
    const Event event = queue.front();
    queue.pop_front();
    return event;
  }

  const int fd = eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK);
  std::deque<Event> queue;
};

struct FakeContext : ibv_context {
  FakeFabric* fabric = nullptr;
  FakeNic* nic = nullptr;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): verbs structs start as zeros.
  ibv_device identity{};
  FakeEvents<ibv_async_event> events;
};

struct FakeRegion : ibv_mr {
  uint8_t* bytes = nullptr;  // For a dma-buf, a mapping of its own, and `addr` only a name.
};

struct FakeChannel : ibv_comp_channel {
  FakeEvents<const ibv_cq*> events;
};

struct FakeCq : ibv_cq {
  struct Entry {
    ibv_wc completion;
    uint32_t frees;  // Send-queue slots, which return only when the completion is polled.
  };
  struct Retry {
    uint32_t queue_pair;
    uint64_t request;
    std::chrono::steady_clock::time_point gives_up;
  };
  std::deque<Entry> entries;
  std::deque<Retry> retries;  // Only polling ends them: they raise no event.
  bool armed = false;
};

struct FakeQp : ibv_qp {
  ibv_qp_cap capacity{};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): verbs structs start as zeros.
  ibv_qp_attr attributes{};
  uint32_t slots_used = 0;
  uint32_t unsignalled = 0;
  bool hung = false;
  struct Receive {
    uint64_t id;
    std::vector<ibv_sge> pieces;
  };
  std::deque<Receive> receives;

  // Tests set these in the queue pairs that FakeFabric lists. Messages are numbered from 1.
  std::set<uint64_t> wrong_messages;     // The last byte of each lands wrong.
  bool is_cut = false;                   // Nothing is acknowledged.
  std::chrono::milliseconds retries{0};  // For how long it tries before it says so.
  uint64_t messages = 0;
};

inline FakeContext& ContextOf(ibv_context* context) { return *static_cast<FakeContext*>(context); }

// Fills in posting, polling and arming.
void InstallDataPath(ibv_context_ops& ops);

}  // namespace railcheck::agent

#endif  // RAILCHECK_TESTS_AGENT_FAKE_QUEUES_H_
