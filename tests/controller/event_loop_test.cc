// What /healthz reads of the event loop.

#include "controller/server/event_loop.h"

#include <atomic>
#include <thread>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "gtest/gtest.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

namespace {

TEST(EventLoop, TellsHowLongItHasBeenStuck) {
  const Fabric fabric(MadeFabric({.hosts = 4, .rails = 2, .hosts_per_leaf = 2, .spines = 2}));
  const std::unique_ptr<Store> store = Store::OpenTemporary().value();
  StatusSnapshot snapshot(fabric);
  std::atomic<bool> blocks = false;
  absl::Notification stuck;
  absl::Notification freed;
  EventLoop loop(fabric, *store, snapshot, [&] {
    if (!blocks.exchange(false)) return;
    stuck.Notify();
    freed.WaitForNotification();
  });
  ASSERT_TRUE(loop.Load().ok());
  loop.Start();
  v1::RunRequest request;
  request.set_profile("quick");
  request.set_wait_for_agents_seconds(3600);
  const std::string run = loop.Submit(request).value().run();

  blocks = true;
  std::thread canceller([&] { EXPECT_TRUE(loop.Cancel(run).ok()); });
  stuck.WaitForNotification();
  absl::SleepFor(absl::Milliseconds(1100));
  EXPECT_GE(loop.SinceLastTurn(), absl::Seconds(1));
  freed.Notify();
  canceller.join();
  for (int i = 0; i < 600 && loop.SinceLastTurn() >= absl::Seconds(1); ++i)
    absl::SleepFor(absl::Milliseconds(50));
  EXPECT_LT(loop.SinceLastTurn(), absl::Seconds(1));
}

}  // namespace

}  // namespace railcheck
