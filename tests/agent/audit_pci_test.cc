// The audit of a made-up host's PCIe links, ACS and GPUs.

#include <gmock/gmock.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "tests/agent/made_up_host.h"

namespace railcheck::agent {
namespace {

using ::testing::ElementsAre;

TEST_F(Host, GivesThePcieChainUpToTheRoot) {
  Write(nic_ + "/", {{"current_link_width", "8"},
                     {"current_link_speed", "8 GT/s"},
                     {"aer_dev_correctable", "RxErr 3\nBadTLP 2\nTOTAL_ERR_COR 5"},
                     {"aer_dev_fatal", "TOTAL_ERR_FATAL 1"},
                     {"aer_dev_nonfatal", "TOTAL_ERR_NONFATAL 2"}});
  files_.Write(absl::StrCat(kDown, "/config"), Config(0x1d));
  files_.Write(absl::StrCat(kUp, "/config"), std::string(4096, '\0'));
  files_.Write(absl::StrCat(kRoot, "/config"), Config(0x01));
  files_.Write(absl::StrCat(kRoot, "/current_link_speed"), "Unknown");
  Remove(absl::StrCat(kUp, "/aer_dev_correctable"));
  v1::PciDevice pcie = Audit().pcie();
  EXPECT_EQ(UnknownIn(seen_.ports[0]), "speed_gts");
  ASSERT_EQ(pcie.bridges_size(), 3);
  EXPECT_TRUE(pcie.bridges(0).acs_redirect());
  EXPECT_EQ(pcie.bridges(1).ShortDebugString(),
            R"(address: "0000:11:00.0" speed_gts: 32 max_speed_gts: 32 width: 16 max_width: 16 )"
            R"(acs_redirect: false)");
  EXPECT_FALSE(pcie.bridges(2).acs_redirect() || pcie.bridges(2).has_speed_gts());
  pcie.clear_bridges();
  EXPECT_EQ(pcie.ShortDebugString(),
            R"(address: "0000:13:00.0" speed_gts: 8 max_speed_gts: 32 width: 8 max_width: 16 )"
            R"(aer_correctable: 5 aer_uncorrectable: 3)");
}

TEST_F(Host, SurvivesCapabilitiesThatFormALoop) {
  files_.Write(absl::StrCat(kDown, "/config"), Config(0).replace(0x100, 4, "\x01\x00\x01\x10", 4));
  EXPECT_EQ(UnknownIn(Audit()), "acs_redirect");
}

TEST_F(Host, FindsItsGpusAndHowToReachThem) {
  ASSERT_EQ(HostFacts().gpus_size(), 1);
  EXPECT_EQ(seen_.host.gpus(0).ShortDebugString(),
            R"(pci_address: "0000:14:00.0" vendor: "NVIDIA" numa_node: 1 )"
            R"(bridges: "0000:12:01.0" bridges: "0000:11:00.0" bridges: "0000:10:01.0")");
  EXPECT_THAT(seen_.host.gpu_direct(), ElementsAre("dma-buf"));
  dma_buf_ = false;
  EXPECT_THAT(HostFacts().gpu_direct(), ElementsAre());
  EXPECT_EQ(UnknownIn(seen_.host), "");
  dma_buf_ = absl::UnknownError("cannot open mlx5_0");
  EXPECT_EQ(UnknownIn(HostFacts()), "gpu_direct");
  dma_buf_ = true;
  Write("module/", {{"nvidia/taint", "POE"}, {"nvidia_peermem/version", "550.54.15"}});
  EXPECT_THAT(HostFacts().gpu_direct(), ElementsAre("nvidia-peermem"));
}

TEST_F(Host, SeesAcsAboveAGpuAndAGpuThatHasFallenOffTheBus) {
  files_.Write(absl::StrCat(kUp, "/0000:12:01.0/config"), Config(0x1d));
  EXPECT_THAT(HostFacts().gpus(0).acs_redirects(), ElementsAre("0000:12:01.0"));
  files_.Write(absl::StrCat(kUp, "/0000:12:01.0/0000:14:00.0/config"), std::string(64, '\xff'));
  EXPECT_EQ(HostFacts().gpus_size(), 0);
}

TEST_F(Host, DoesNotTakeAnUnreadableBridgeAboveAGpuForAcsOff) {
  files_.Write(absl::StrCat(kRoot, "/config"), Config(0x1d));
  files_.Write(absl::StrCat(kUp, "/0000:12:01.0/config"), Config(0x1d).substr(0, 63));
  EXPECT_EQ(UnknownIn(HostFacts()), "acs_redirects:CAP_SYS_ADMIN");
  EXPECT_THAT(seen_.host.gpus(0).acs_redirects(), ElementsAre("0000:10:01.0"));
  EXPECT_EQ(UnknownIn(seen_.ports[0]), "");
  Remove(absl::StrCat(kUp, "/0000:12:01.0/config"));
  EXPECT_EQ(UnknownIn(HostFacts()), "acs_redirects");
}

TEST_F(Host, DoesNotTakeAnUnreadableFunctionForNoGpu) {
  const std::string other = absl::StrCat(kUp, "/0000:12:01.0/0000:14:00.1");
  for (const char* file : {"/class", "/vendor"}) {
    AddFunction(other, "0x10de", "0x030200");
    Remove(other + file);
    EXPECT_EQ(UnknownIn(HostFacts()), "gpus") << file;
    EXPECT_EQ(seen_.host.gpus_size(), 1);
    Remove("bus/pci/devices/0000:14:00.1");
  }
}

}  // namespace
}  // namespace railcheck::agent
