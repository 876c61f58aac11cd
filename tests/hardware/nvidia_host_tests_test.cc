// Host tests on a real NVIDIA GPU, with the host's NVML and NCCL. They need no NIC.

#include <gmock/gmock.h>

#include <iostream>

#include "agent/host/gpus.h"
#include "agent/host/processes.h"
#include "agent/verbs/gpu.h"
#include "tests/agent/child/started_test.h"

namespace railcheck::agent {
namespace {

using HostResult = v1::HostTestResult;

class NvidiaHostTests : public testing::Test {
 protected:
  void SetUp() override {
    v1::HostFacts host;
    AddGpus(
        Sysfs("/sys"), []() -> absl::StatusOr<bool> { return true; }, host);
    ASSERT_FALSE(host.gpus().empty()) << "sysfs lists no GPU";
    test_.add_gpus()->set_pci_address(host.gpus(0).pci_address());
    if (host.gpus(0).has_numa_node())
      test_.mutable_gpus(0)->set_numa_node(host.gpus(0).numa_node());
  }

  // No process is left, and so the GPU is free for a test that yields to any.
  void TearDown() override {
    EXPECT_FALSE(HasChildProcess());
    test_.mutable_host_copies()->set_bytes(1 << 20);
    test_.set_yields_to_jobs(true);
    test_.clear_patience_us();
    const HostResult result = StartedTest(test_).Next();
    EXPECT_EQ(result.ending(), HostResult::ENDING_DONE) << result.detail();
  }

  // NCCL takes processes with different ids for different hosts, and joins them by TCP.
  static std::unique_ptr<StartedTest> StartFirstHost(const v1::HostTest& test, HostResult& id) {
    const ScopedVariable host("NCCL_HOSTID", "first");
    auto started = std::make_unique<StartedTest>(test);
    id = started->Next();
    return started;
  }

  v1::HostTest test_;
  const ScopedVariable loopback_{"NCCL_SOCKET_IFNAME", "lo"};
  const ScopedVariable no_rdma_{"NCCL_IB_DISABLE", "1"};
};

TEST_F(NvidiaHostTests, CopiesNearTheRateOfThePcieLink) {
  test_.mutable_host_copies()->set_bytes(256 << 20);
  test_.mutable_host_copies()->set_duration_us(200'000);
  const HostResult result = StartedTest(test_).Next();
  std::cout << result.ShortDebugString() << "\n";
  ASSERT_EQ(result.copies_size(), 2);
  const v1::GpuState& gpu = result.gpus(0);
  const double link_bps =
      std::ldexp(1e9, static_cast<int>(gpu.max_pcie_generation())) * gpu.max_pcie_width();
  for (const HostResult::Copy& copy : result.copies()) EXPECT_GT(copy.bps(), 0.6 * link_bps);
  EXPECT_EQ(gpu.pcie_generation(), gpu.max_pcie_generation());
  EXPECT_GT(gpu.memory_bytes(), 0);
  EXPECT_THAT(gpu.name(), testing::HasSubstr("NVIDIA"));
}

TEST_F(NvidiaHostTests, CopiesWithinAGpuAsBetweenTwo) {
  const std::unique_ptr<Gpu> gpu = OpenGpu(/*rocm=*/false, test_.gpus(0).pci_address()).value();
  const uint64_t address = gpu->Allocate(8).value();
  std::array<uint8_t, 8> bytes = {1, 2, 3, 4, 5, 6, 7, 8};
  ASSERT_TRUE(gpu->Write(address, bytes).ok() && gpu->Copy(address + 4, address, 4).ok() &&
              gpu->Clear(address, 2).ok());
  ASSERT_TRUE(gpu->Read(address, absl::MakeSpan(bytes)).ok());
  EXPECT_THAT(bytes, testing::ElementsAre(0, 0, 3, 4, 1, 2, 3, 4));
  // This process now stands for an agent that holds the GPU.
  test_.mutable_peer_copies()->set_bytes(1 << 20);
  test_.set_yields_to_jobs(true);
  EXPECT_EQ(StartedTest(test_).Next().ending(), HostResult::ENDING_DONE);
  gpu->Free(address);
}

TEST_F(NvidiaHostTests, RunsOneRank) {
  OrderAllCollectives({32 << 10, uint64_t{8} << 30}, 1, test_);
  const HostResult result = StartedTest(test_).Next();
  std::cout << result.nccl().ShortDebugString() << "\n";
  ASSERT_EQ(result.ending(), HostResult::ENDING_DONE) << result.detail();
  EXPECT_GE(result.nccl().timings_size(), 4);
  EXPECT_EQ(result.nccl().network(), "Socket");
}

TEST_F(NvidiaHostTests, RunsTwoHostsOnOneGpu) {
  OrderAllCollectives({32 << 10, 16 << 20}, 2, test_);
  HostResult id;
  const auto first = StartFirstHost(test_, id);
  const ScopedVariable host("NCCL_HOSTID", "second");
  for (const HostResult& result : {StartedTest(Following(test_, id)).Next(), first->Next()}) {
    std::cout << result.nccl().ShortDebugString() << "\n";
    ASSERT_EQ(result.ending(), HostResult::ENDING_DONE) << result.detail();
    EXPECT_EQ(result.nccl().timings_size(), 8);
    EXPECT_GT(result.nccl().network_channels(), 0);
    EXPECT_EQ(result.nccl().gpudirect_channels(), 0);
  }
}

TEST_F(NvidiaHostTests, EndsWhenTheOtherHostIsKilledInACollective) {
  OrderAllCollectives({16 << 20}, 2, test_);
  test_.mutable_collectives()->set_iterations(500);
  test_.set_patience_us(20'000'000);
  HostResult id;
  const auto first = StartFirstHost(test_, id);
  const ScopedVariable host("NCCL_HOSTID", "second");
  v1::HostTest second = Following(test_, id);
  second.set_deadline_us(6'000'000);
  EXPECT_EQ(StartedTest(second).Next().ending(), HostResult::ENDING_TIMED_OUT);
  const HostResult result = first->Next();
  std::cout << result.activity() << ": " << result.detail() << "\n";
  EXPECT_THAT(result.ending(),
              testing::AnyOf(HostResult::ENDING_FAILED, HostResult::ENDING_TIMED_OUT));
}

TEST_F(NvidiaHostTests, YieldsToAnotherProcessOnTheGpu) {
  OrderAllCollectives({32 << 10}, 2, test_);
  HostResult id;
  const auto waiting = StartFirstHost(test_, id);
  test_.mutable_host_copies()->set_bytes(1 << 20);
  test_.mutable_host_copies()->set_duration_us(3'000'000);
  test_.set_yields_to_jobs(true);
  EXPECT_EQ(StartedTest(test_).Next().detail(), "a GPU is in use by railcheck-agent");
}

}  // namespace

}  // namespace railcheck::agent
