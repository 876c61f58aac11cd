// The agent's pure parts, in virtual time, and its readers of sysfs and netlink.
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <cstdlib>
#include <random>

#include "absl/strings/str_cat.h"
#include "agent/host/loss_counters.h"
#include "agent/probe/latency_samples.h"
#include "agent/probe/pacer.h"
#include "agent/probe/rate_window.h"
#include "agent/verbs/payload.h"
#include "common/proto_text.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

TEST(ChooseGids, BothEndsPickTheSamePair) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat.
  const auto table = [&](int host) {
    const char* const prefixes[] = {"10.0.0.", "10.0.1.", "10.8.0.", "fd00::", "fd01::", "fe80::"};
    std::vector<GidEntry> gids(1 + random() % 4);
    for (GidEntry& gid : gids) {
      gid.address = GidBytes(absl::StrCat(prefixes[random() % 6], random() % 4 * 2 + host));
      gid.vlan = random() % 2 == 0;
    }
    return gids;
  };
  for (int i = 0; i < 2000; ++i) {
    const std::vector<GidEntry> a = table(1);
    const std::vector<GidEntry> b = table(2);
    const auto at_a = ChooseGids(a, b);
    const auto at_b = ChooseGids(b, a);
    ASSERT_EQ(at_a.ok(), at_b.ok());
    if (!at_a.ok()) continue;
    ASSERT_EQ(a[at_a->local].address, a[at_b->remote].address);
    ASSERT_EQ(b[at_a->remote].address, b[at_b->local].address);
  }
}

TEST(Payload, TellsUnwrittenFromWrong) {
  std::vector<uint8_t> bytes(100'003);
  FillPayload(7, absl::MakeSpan(bytes));
  EXPECT_EQ(std::count(bytes.begin(), bytes.end(), 0), 0);
  EXPECT_FALSE(CheckPayload(7, bytes).first_wrong);
  EXPECT_TRUE(CheckPayload(8, bytes).first_wrong);
  bytes[50] = 0;
  EXPECT_EQ(CheckPayload(7, bytes).first_missing, 50);
  EXPECT_FALSE(CheckPayload(7, bytes).first_wrong);
  bytes.back() = bytes.back() % 255 + 1;
  EXPECT_EQ(CheckPayload(7, bytes).first_wrong, 100'002);
}

// The summed rate of four queue pairs on a link that moves one message in 137 ticks, some 36 of
// them inside the window. `completion` gives message i's queue pair and the time it is seen.
double RateOfFour(const std::function<std::pair<int, Ticks>(int)>& completion) {
  std::vector<RateWindow> windows(4, RateWindow(0, 2500, 7500));
  uint64_t totals[4] = {};
  for (int i = 0; completion(i).second < 10'000; ++i) {
    const auto [queue_pair, time] = completion(i);
    windows[queue_pair].Observe(++totals[queue_pair], time);
  }
  double rate = 0;
  for (const RateWindow& window : windows) rate += window.MessagesPerTick();
  return rate * 137;
}

TEST(RateWindow, IsUnbiasedHoweverQueuePairsShareTheLink) {
  const auto in_turn = [](int i) { return std::pair<int, Ticks>(i % 4, (i + 1) * 137); };
  const auto together = [](int i) { return std::pair<int, Ticks>(i % 4, (i / 4 + 1) * 4 * 137); };
  const auto in_bursts = [](int i) { return std::pair<int, Ticks>(i / 4 % 4, (i + 1) * 137); };
  EXPECT_NEAR(RateOfFour(in_turn), 1, 1e-9);
  EXPECT_NEAR(RateOfFour(together), 1, 1e-9);
  EXPECT_NEAR(RateOfFour(in_bursts), 1, 0.02);
}

TEST(RateWindow, CountsAStall) {
  RateWindow window(0, 250, 750);
  for (int i = 1; i <= 20; ++i) window.Observe(i, 10 * i);
  EXPECT_EQ(window.messages(), 0);
  for (int i = 21; i <= 50; ++i) window.Observe(i, 10 * i);
  EXPECT_EQ(window.messages(), 25);
  EXPECT_DOUBLE_EQ(window.MessagesPerTick(), 0.05);
}

TEST(RateWindow, AnEarlyStopMeasuresFromTheFirstPost) {
  RateWindow window(0, 250, 750);
  for (int i = 1; i <= 10; ++i) window.Observe(i, 10 * i);
  window.CloseEarly(105);
  window.Observe(11, 110);
  EXPECT_DOUBLE_EQ(window.MessagesPerTick(), 0.1);
}

TEST(Pacer, MakesGoodLateWakeUpsButNotLongStalls) {
  Pacer pacer(0, 10.25, /*max_debt=*/1000);
  const auto posts_at = [&](Ticks now) {
    int posts = 0;
    for (; pacer.due() <= now; ++posts) pacer.Advance(now);
    return posts;
  };
  int posts = 0;
  for (Ticks now = 0; now <= 102'500; now += 500) posts += posts_at(now);
  EXPECT_EQ(posts, 10'001);
  EXPECT_LT(posts_at(1'000'000), 100);
}

TEST(LatencySamples, FollowPerftest) {
  LatencySamples samples(1000);
  Ticks now = 0;
  for (size_t i = 0; i <= LatencySamples::kWarmUp; ++i) samples.Mark(now += 1'000'000);
  for (int i = 1000; i > 0; --i) samples.Mark(now += 2 * i);
  EXPECT_TRUE(samples.full());
  EXPECT_EQ(ProtoLine(samples.Summarise(1).value_or(v1::Latency())),
            "samples: 1000 min_ns: 2 p50_ns: 999 p99_ns: 1980 p999_ns: 1998 max_ns: 1998");
}

TEST(LatencySamples, NeverCountTheWaitForThePeer) {
  LatencySamples samples(1000);
  samples.Mark(0);
  samples.Mark(5000);
  EXPECT_FALSE(samples.Summarise(1));
  samples.Mark(5010);
  EXPECT_EQ(samples.Summarise(1).value_or(v1::Latency()).max_ns(), 10);
}

TEST(Placement, GivesPortsTheirOwnCoresOnTheirNode) {
  setenv("HWLOC_SYNTHETIC", "numa:2 core:2 pu:2", 1);  // NOLINT(concurrency-mt-unsafe)
  Placement placement;
  EXPECT_EQ(placement.CpuFor("a", 1), 6);
  unsetenv("HWLOC_SYNTHETIC");  // NOLINT(concurrency-mt-unsafe)
  EXPECT_EQ(placement.CpuFor("b", 1), 4);
  EXPECT_EQ(placement.CpuFor("c", 0), 2);
  EXPECT_EQ(placement.CpuFor("d", 1), 6);
  EXPECT_EQ(placement.CpuFor("b", 1), 4);
  EXPECT_EQ(placement.CpuFor("e", -1), std::nullopt);
  EXPECT_EQ(placement.CpuFor("f", 5), std::nullopt);
}

TEST(LossCounters, KnowEachVendorsNamesAndQuirks) {
  struct File {
    const char* name;
    const char* before;
    const char* after;
  };
  const struct {
    const char* name;
    std::vector<File> files;
    const char* rise;
  } cases[] = {
      {"mlx5",
       {{"packet_seq_err", "1", "2"},
        {"implied_nak_seq_err", "0", "2"},
        {"local_ack_timeout_err", "0", "1"},
        {"roce_adp_retrans", "0", "4"},
        {"out_of_sequence", "9", "9"}},
       "sequence_errors: 3 timeouts: 5 out_of_sequence: 0"},
      {"older bnxt_re",
       {{"seq_err_naks_rcvd", "0", "1"},
        {"to_retransmits", "0", "2"},
        {"oos_drop_count", "0", "3"}},
       "sequence_errors: 1 timeouts: 2 out_of_sequence: 3"},
      {"aliases count once",
       {{"packet_seq_err", "0", "1"}, {"seq_err_naks_rcvd", "0", "1"}},
       "sequence_errors: 1"},
      {"ionic's invalid value",
       {{"req_rx_pkt_seq_err", "0", "18446744073709551615"}, {"resp_rx_outouf_seq", "0", "3"}},
       "out_of_sequence: 3"},
      {"rxe's resends include those after a NAK",
       {{"rcvd_seq_err", "0", "5"}, {"completer_retry_err", "0", "7"}},
       "sequence_errors: 5 timeouts: 2"},
      {"a 32-bit wrap", {{"packet_seq_err", "4294967290", "4"}}, "sequence_errors: 10"},
      {"a reset", {{"packet_seq_err", "500", "4"}}, ""},
      {"unreadable", {{"packet_seq_err", "N/A (no PMA)", "N/A (no PMA)"}}, ""},
      {"absent", {}, ""},
  };
  for (const auto& test : cases) {
    const FakeSysfs sysfs;
    const auto write = [&](const char* File::*value) {
      for (const File& file : test.files) {
        sysfs.Write(absl::StrCat("hw_counters/", file.name), file.*value);
      }
    };
    write(&File::before);
    const LossCounters counters(sysfs.root());
    const LossCounters::Reading before = counters.Read();
    write(&File::after);
    const LossCounters::Reading after = counters.ReadAfter(before);
    EXPECT_EQ(ProtoLine(counters.Rise(before, after)), test.rise) << test.name;
    EXPECT_TRUE(test.files.empty() || after.time - before.time > std::chrono::milliseconds(10));
  }
}

TEST(Sysfs, WhatCannotBeReadIsUnknown) {
  const FakeSysfs files;
  files.Write("class/infiniband/rxe0/parent", "veth0");
  files.Write("class/infiniband/rxe0/device/numa_node", "-1");
  files.Write("class/net/veth0/speed", "-1");
  const Sysfs sysfs(files.root());
  EXPECT_EQ(sysfs.Netdev("rxe0", 1), "veth0");
  EXPECT_FALSE(sysfs.NumaNode("rxe0") || sysfs.PciAddress("rxe0") || sysfs.Driver("rxe0") ||
               sysfs.SpeedGbps("veth0") || sysfs.Netdev("gone", 1));
}

TEST(Routes, OnlyTheMainTablesDefaultsCount) {
  InterfaceSet found;
  const auto add = [&](rtmsg route, uint16_t type, const auto& value) {
    route.rtm_type = RTN_UNICAST;
    NetlinkMessage message(NETLINK_ROUTE, RTM_NEWROUTE, BytesOf(route));
    AddDefaultRoute(message.Put(type, BytesOf(value)).payload(), found);
  };
  const rtnexthop hops[] = {{sizeof(rtnexthop), 0, 0, 4}, {sizeof(rtnexthop), 0, 0, 5}};
  add({.rtm_family = AF_INET, .rtm_table = RT_TABLE_MAIN}, RTA_OIF, 1);
  add({.rtm_family = AF_INET6, .rtm_table = 100}, RTA_OIF, 2);
  add({.rtm_family = AF_INET, .rtm_dst_len = 8, .rtm_table = RT_TABLE_MAIN}, RTA_OIF, 3);
  add({.rtm_family = AF_INET6, .rtm_table = RT_TABLE_MAIN}, RTA_MULTIPATH, hops);
  EXPECT_EQ(found, (InterfaceSet{1, 4, 5}));
}

TEST(Routes, TheRunningKernelReachesLoopbackThroughLoopback) {
  const FakeSysfs no_devices;
  const std::unique_ptr<Kernel> kernel = SystemKernel(Sysfs(no_devices.root()), "*");
  EXPECT_EQ(InterfaceTowards(*kernel, "127.0.0.1").value_or(0), if_nametoindex("lo"));
  EXPECT_FALSE(InterfaceTowards(*kernel, "head01").ok());
}

}  // namespace
}  // namespace railcheck::agent
