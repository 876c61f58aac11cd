// The agent's GPU code on a real NVIDIA GPU and driver. It needs no NIC.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "agent/host/gpus.h"
#include "agent/verbs/gpu.h"
#include "agent/verbs/payload.h"

namespace railcheck::agent {
namespace {

using ::testing::HasSubstr;

constexpr char kDriver[] = "libcuda.so.1";
constexpr size_t kBytes = 8 << 20;

class NvidiaGpu : public ::testing::Test {
 protected:
  // As the agent does, by the address that sysfs gives.
  void SetUp() override {
    const auto nics_take_dma_buf = []() -> absl::StatusOr<bool> { return true; };
    AddGpus(Sysfs("/sys"), nics_take_dma_buf, host_);
    ASSERT_FALSE(host_.gpus().empty()) << "sysfs lists no GPU";
    absl::StatusOr<std::unique_ptr<Gpu>> gpu = OpenCudaGpu(kDriver, host_.gpus(0).pci_address());
    ASSERT_TRUE(gpu.ok()) << gpu.status();
    gpu_ = *std::move(gpu);
    const absl::StatusOr<uint64_t> address = gpu_->Allocate(kBytes);
    ASSERT_TRUE(address.ok()) << address.status();
    address_ = *address;
  }

  void TearDown() override {
    if (address_ != 0) gpu_->Free(address_);
  }

  v1::HostFacts host_;
  std::unique_ptr<Gpu> gpu_;
  uint64_t address_ = 0;
};

TEST_F(NvidiaGpu, HoldsAPayloadAndShowsOneWrongByteToAnotherThread) {
  constexpr size_t kWrong = 5'000'001;
  std::vector<uint8_t> payload(kBytes);
  FillPayload(/*seed=*/7, absl::MakeSpan(payload));
  ASSERT_TRUE(gpu_->Write(address_, payload).ok());
  const auto check = [&] {
    std::vector<uint8_t> copy(kBytes);
    std::thread([&] { EXPECT_TRUE(gpu_->Read(address_, absl::MakeSpan(copy)).ok()); }).join();
    return CheckPayload(/*seed=*/7, copy);
  };
  EXPECT_EQ(check().first_wrong, std::nullopt);
  EXPECT_EQ(check().first_missing, std::nullopt);
  const uint8_t wrong = payload[kWrong] == 1 ? 2 : 1;
  ASSERT_TRUE(gpu_->Write(address_ + kWrong, {&wrong, 1}).ok());
  EXPECT_EQ(check().first_wrong, kWrong);
}

TEST_F(NvidiaGpu, ExportsADmaBufExactlyIfTheHostsFactsSaySo) {
  const bool claimed = std::ranges::count(host_.gpu_direct(), "dma-buf") > 0;
  for (const bool over_pcie : {false, true}) {
    const absl::StatusOr<DmaBuf> dma_buf = gpu_->ExportDmaBuf(address_, kBytes, over_pcie);
    ASSERT_EQ(dma_buf.ok(), claimed) << dma_buf.status();
    if (claimed) {
      EXPECT_EQ(lseek(dma_buf->file.get(), 0, SEEK_END), kBytes);
    }
  }
}

// More in all than any GPU holds.
TEST_F(NvidiaGpu, GetsBackWhatIsFreed) {
  for (int i = 0; i < 512; ++i) {
    const absl::StatusOr<uint64_t> address = gpu_->Allocate(size_t{1} << 30);
    ASSERT_TRUE(address.ok()) << address.status();
    gpu_->ExportDmaBuf(*address, kBytes, /*over_pcie=*/false).IgnoreError();
    gpu_->Free(*address);
  }
}

TEST_F(NvidiaGpu, IsStillUsableAfterAnotherPortLetsGoOfIt) {
  ASSERT_TRUE(OpenCudaGpu(kDriver, host_.gpus(0).pci_address()).ok());
  const uint8_t byte = 1;
  EXPECT_TRUE(gpu_->Write(address_, {&byte, 1}).ok());
}

TEST_F(NvidiaGpu, NamesFullMemoryAndAnAbsentGpu) {
  EXPECT_THAT(std::string(gpu_->Allocate(size_t{1} << 40).status().message()),
              HasSubstr("CUDA_ERROR_OUT_OF_MEMORY"));
  EXPECT_THAT(std::string(OpenCudaGpu(kDriver, "7fff:ff:1f.0").status().message()),
              HasSubstr("cannot find GPU"));
}

}  // namespace
}  // namespace railcheck::agent
