// How the agent tells that something else uses a port: traffic, queue pairs, looks and the guard.
#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "agent/host/port_users.h"
#include "agent/host/traffic.h"
#include "common/proto_text.h"
#include "sim/servers/fake_kernel.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr uint32_t kAgentThread = 11;
constexpr uint32_t kJobThread = 4250;
constexpr uint32_t kDaemonThread = 700;
constexpr uint32_t kOtherAgentThread = 21;
constexpr uint32_t kEndedThread = 999;

std::shared_ptr<sim::FakeKernel> KernelWithProcesses() {
  auto kernel = std::make_shared<sim::FakeKernel>();
  kernel->threads = {{kAgentThread, {10, "railcheck-agent", true}},
                     {kOtherAgentThread, {20, "railcheck-agent"}},
                     {kJobThread, {4242, "python3"}},
                     {kDaemonThread, {700, "wekanode"}}};
  kernel->rdma_devices = {{"mlx5_0"}, {"mlx5_1"}};
  return kernel;
}

v1::PortFacts PortOfDevice(const std::string& device) {
  v1::PortFacts port;
  port.set_device(device);
  port.set_port(1);
  port.set_netdev("eth0");
  return port;
}

v1::Activity::Rail UsersOf(sim::FakeKernel& kernel, const std::string& device,
                           bool ignore_daemon = true) {
  v1::Guard guard;
  if (ignore_daemon) guard.add_ignored_processes("weka*");
  v1::Activity::Rail rail;
  PortUsers(kernel, guard).AddTo(PortOfDevice(device), rail);
  return rail;
}

TEST(PortUsersTest, NamesOnlyOtherProcessesThatHoldQueuePairs) {
  const sim::FakeKernel::Resource own{1, kAgentThread};
  const sim::FakeKernel::Resource job{2, kJobThread};
  const sim::FakeKernel::Resource daemon{3, kDaemonThread};
  const sim::FakeKernel::Resource in_kernel{.domain = 4, .of_kernel = true};
  const sim::FakeKernel::Resource other_run{5, kOtherAgentThread};
  const sim::FakeKernel::Resource other_watch{
      .domain = 5, .thread = kOtherAgentThread, .is_reliable = false};
  const struct {
    const char* name;
    std::vector<sim::FakeKernel::Resource> domains;
    std::vector<sim::FakeKernel::Resource> queue_pairs;
    std::vector<std::string> expected;
    int dumps;
  } cases[] = {
      {"the agent, the kernel and an ignored daemon",
       {own, in_kernel, daemon},
       {own, in_kernel, daemon},
       {},
       0},
      {"a job, once", {own, job}, {own, job, job}, {"python3 (pid 4242)"}, 1},
      {"a job's datagrams",
       {job},
       {{.domain = 2, .thread = kJobThread, .is_reliable = false}},
       {"python3 (pid 4242)"},
       1},
      {"another agent's watch", {other_watch}, std::vector(100, other_watch), {}, 1},
      {"another agent's run",
       {other_run},
       {other_watch, other_run},
       {"railcheck-agent (pid 20)"},
       1},
      {"a device that is merely open", {{.domain = 2, .thread = kJobThread, .uses = 0}}, {}, {}, 0},
      {"memory without a queue pair", {own, job}, {own, in_kernel, daemon}, {}, 1},
      {"another port's", {job}, {{.domain = 2, .thread = kJobThread, .port = 2}}, {}, 1},
      {"a process that has just ended", {{2, kEndedThread}}, {{2, kEndedThread}}, {}, 0},
      {"made by a thread that has ended", {job, daemon}, {{2}, {3}}, {"python3 (pid 4242)"}, 1},
      {"nothing to name it by", {{2}}, {{2}}, {"a process that the agent cannot name"}, 1},
      {"too many to clear a suspect",
       {daemon, job},
       std::vector(100, daemon),
       {"python3 (pid 4242)"},
       1},
  };
  for (const auto& test : cases) {
    SCOPED_TRACE(test.name);
    const std::shared_ptr<sim::FakeKernel> kernel = KernelWithProcesses();
    kernel->rdma_devices[1] = {"mlx5_1", test.domains, test.queue_pairs};
    EXPECT_EQ(ProtoLine(UsersOf(*kernel, "mlx5_0")), "");
    const v1::Activity::Rail rail = UsersOf(*kernel, "mlx5_1");
    EXPECT_THAT(rail.processes(), testing::ElementsAreArray(test.expected));
    EXPECT_EQ(rail.processes_unknown(), "");
    EXPECT_EQ(kernel->queue_pair_dumps, test.dumps);
  }
}

TEST(PortUsersTest, SaysWhyItCannotTell) {
  const std::shared_ptr<sim::FakeKernel> kernel = KernelWithProcesses();
  EXPECT_THAT(UsersOf(*kernel, "mlx5_7").processes_unknown(), HasSubstr("does not list mlx5_7"));

  kernel->in_pid_namespace = true;
  kernel->rdma_devices[0] = {"mlx5_0", {{2}}, {{2}}};
  EXPECT_THAT(UsersOf(*kernel, "mlx5_0").processes_unknown(), HasSubstr("hostPID"));
  EXPECT_THAT(UsersOf(*kernel, "mlx5_0", /*ignore_daemon=*/false).processes(),
              ElementsAre(HasSubstr("cannot name")));

  kernel->rdma_devices.clear();
  EXPECT_EQ(UsersOf(*kernel, "mlx5_0").processes_unknown(),
            "cannot ask RDMA netlink: Protocol not supported");
}

TEST(ProcessOfTest, KnowsTheAgentByAnyOfItsThreads) {
  absl::StatusOr<Process> process;
  std::thread([&] { process = ReadProcessOf(static_cast<pid_t>(syscall(SYS_gettid))); }).join();
  ASSERT_TRUE(process.ok());
  EXPECT_EQ(process->pid, getpid());
  EXPECT_EQ(process->name, "agent_test");
  EXPECT_TRUE(process->is_agent);
  EXPECT_FALSE(ReadProcessOf(INT32_MAX).ok());
}

class TrafficMeterTest : public testing::Test {
 protected:
  static constexpr std::chrono::milliseconds kWindow{20};

  void WriteBytes(const std::string& sent, const std::string& received) {
    files_.Write("class/infiniband/mlx5_0/ports/1/" + sent_file_, sent);
    files_.Write("class/infiniband/mlx5_0/ports/1/" + received_file_, received);
  }
  // Expects the rate at which `bytes` pass in a time between the window and all that went by.
  void ExpectBytes(const std::function<void()>& traffic, double bytes) {
    const auto began = std::chrono::steady_clock::now();
    const TrafficMeter meter(sysfs_, kernel_, port_);
    traffic();
    const double bps = meter.Finish(kWindow).value_or(-1);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
    EXPECT_GE(bps, 8 * bytes / took.count());
    EXPECT_LE(bps, 8 * bytes / std::chrono::duration<double>(kWindow).count());
  }

  const FakeSysfs files_;
  const Sysfs sysfs_{files_.root()};
  sim::FakeKernel kernel_;
  const v1::PortFacts port_ = PortOfDevice("mlx5_0");
  std::string sent_file_ = "counters/port_xmit_data";
  std::string received_file_ = "counters/port_rcv_data";
};

TEST_F(TrafficMeterTest, TakesTheBusierDirection) {
  WriteBytes("1000", "1000");
  ExpectBytes([&] { WriteBytes("1010", "251000"); }, 1'000'000);
  ExpectBytes([] {}, 0);
}

TEST_F(TrafficMeterTest, UsesTheWireOfAPortThatCountsNoBytes) {
  DriverStatistics& wire = kernel_.netdevs["eth0"].statistics;
  wire = {{"tx_bytes_phy", 5}, {"rx_bytes_phy", 5}};
  ExpectBytes([&] { wire["tx_bytes_phy"] = 7005; }, 7000);
  wire.clear();
  EXPECT_FALSE(TrafficMeter(sysfs_, kernel_, port_).Finish(kWindow).has_value());
}

TEST_F(TrafficMeterTest, IsUnknownAfterAResetOrBehindALongCache) {
  sent_file_ = "hw_counters/tx_bytes";
  received_file_ = "hw_counters/rx_bytes";
  WriteBytes("1000", "1000");
  const TrafficMeter meter(sysfs_, kernel_, port_);
  WriteBytes("0", "0");
  EXPECT_FALSE(meter.Finish(kWindow).has_value());
  files_.Write("class/infiniband/mlx5_0/ports/1/hw_counters/lifespan", "5000");
  EXPECT_FALSE(TrafficMeter(sysfs_, kernel_, port_).Finish(kWindow).has_value());
}

TEST_F(TrafficMeterTest, OutwaitsBroadcomsRefreshAndDistrustsItsZero) {
  files_.Link("class/infiniband/mlx5_0/device/driver", "bus/pci/drivers/bnxt_en");
  sent_file_ = "hw_counters/tx_bytes";
  received_file_ = "hw_counters/rx_bytes";
  WriteBytes("0", "1000");
  const TrafficMeter misread(sysfs_, kernel_, port_);
  WriteBytes("1000", "1000");
  const auto began = std::chrono::steady_clock::now();
  const TrafficMeter meter(sysfs_, kernel_, port_);
  WriteBytes("9000", "1000");
  EXPECT_GT(meter.Finish(kWindow).value_or(0), 0);
  EXPECT_GT(std::chrono::steady_clock::now() - began, std::chrono::seconds(1));
  EXPECT_FALSE(misread.Finish(kWindow).has_value());
}

class BusyHost : public TwoHosts {
 protected:
  explicit BusyHost(const std::shared_ptr<sim::FakeKernel>& kernel = KernelWithProcesses())
      : TwoHosts(kernel), kernel_(*kernel) {}

  void StartProcess(uint32_t thread) {
    const std::lock_guard lock(kernel_.rdma_mutex);
    kernel_.rdma_devices[1].domains.push_back({thread, thread});
    kernel_.rdma_devices[1].queue_pairs.push_back({thread, thread});
  }
  void OpenGuardedRun() {
    const std::string rails = "rails { selector: 'mlx5_0' } rails { rail: 1 selector: 'mlx5_1' }";
    a_.Send("survey { " + rails + " guard { ignored_processes: 'weka*' } }");
    b_.Send("survey { " + rails + " }");
    ASSERT_TRUE(a_.Next().has_surveyed() && b_.Next().has_surveyed());
  }

  sim::FakeKernel& kernel_;
};

TEST_F(BusyHost, AnswersALookOfAnotherRunAndKeepsItsOwn) {
  Establish();
  StartProcess(kJobThread);
  a_.sysfs.Write("class/infiniband/mlx5_1/ports/1/counters/port_xmit_data", "5");
  a_.sysfs.Write("class/infiniband/mlx5_1/ports/1/counters/port_rcv_data", "5");
  a_.Send(
      "run: 9 look { rails { selector: 'mlx5_0' } rails { rail: 1 selector: 'mlx5_1' } "
      "rails { rail: 2 selector: 'mlx5_2' } window_us: 1000 }");
  EXPECT_EQ(ProtoLine(a_.Next()),
            "epoch: 1 run: 9 activity { rails { } rails { rail: 1 bps: 0 processes: \"python3 (pid "
            "4242)\" } answers_look: true }");
  ExpectAllProbesPass();
}

TEST_F(BusyHost, WarnsOnceAndAheadOfTheReport) {
  OpenGuardedRun();
  StartProcess(kDaemonThread);
  Connect(Prepare(1));
  EXPECT_GT(Run(v1::PROBE_READ_LAT).a.latency().samples(), 0);

  StartProcess(kJobThread);
  a_.Send(StartOf(v1::PROBE_WRITE_BW, kShortUs));
  EXPECT_EQ(
      ProtoLine(a_.Next()),
      "epoch: 1 run: 1 activity { rails { } rails { rail: 1 processes: \"python3 (pid 4242)\" } }");
  EXPECT_TRUE(a_.Next().has_report());
  a_.Send(StartOf(v1::PROBE_READ_BW, kShortUs));
  EXPECT_TRUE(a_.Next().has_report());
}

TEST_F(BusyHost, WarnsBetweenTurnsToo) {
  OpenGuardedRun();
  StartProcess(kJobThread);
  EXPECT_EQ(a_.Next().activity().rails_size(), 2);
}

}  // namespace
}  // namespace railcheck::agent
