// The audit of a made-up host's PCIe links, ACS and GPUs.

#include <gmock/gmock.h>

#include <cerrno>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "agent/host/gpus.h"
#include "agent/host/memory_files.h"
#include "agent/host/pci.h"
#include "common/proto_text.h"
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
  EXPECT_EQ(pcie.bridges(0).acs_control(), 0x1d);
  EXPECT_EQ(ProtoLine(pcie.bridges(1)),
            R"(address: "0000:11:00.0" speed_gts: 32 max_speed_gts: 32 width: 16 max_width: 16 )"
            R"(acs_redirect: false)");
  EXPECT_FALSE(pcie.bridges(2).acs_redirect() || pcie.bridges(2).has_speed_gts());
  pcie.clear_bridges();
  EXPECT_EQ(ProtoLine(pcie),
            R"(address: "0000:13:00.0" speed_gts: 8 max_speed_gts: 32 width: 8 max_width: 16 )"
            R"(aer_correctable: 5 aer_uncorrectable: 3)");
}

TEST_F(Host, SurvivesCapabilitiesThatFormALoop) {
  files_.Write(absl::StrCat(kDown, "/config"), Config(0).replace(0x100, 4, "\x01\x00\x01\x10", 4));
  EXPECT_EQ(UnknownIn(Audit()), "acs_redirect");
}

TEST_F(Host, FindsItsGpusAndHowToReachThem) {
  ASSERT_EQ(HostFacts().gpus_size(), 1);
  v1::Gpu gpu = seen_.host.gpus(0);
  EXPECT_EQ(gpu.pcie().width(), 16);
  EXPECT_TRUE(gpu.pcie().has_aer_uncorrectable());
  EXPECT_EQ(gpu.pcie().bridges_size(), 3);
  gpu.clear_pcie();
  gpu.clear_unknowns();
  EXPECT_EQ(ProtoLine(gpu),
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

TEST_F(Host, ReadsAtsBelowABridgeThatPassesTranslatedRequests) {
  files_.Write(absl::StrCat(kDown, "/config"), Config(0x5d));
  EXPECT_EQ(UnknownIn(Audit()), "ats_enabled");
  std::string config(4096, '\0');
  files_.Write(nic_ + "/config", config);
  EXPECT_TRUE(Audit().pcie().has_ats_enabled());
  EXPECT_FALSE(Audit().pcie().ats_enabled());
  files_.Write(nic_ + "/config", config.replace(0x100, 8, "\x0f\x00\x01\x00\x20\x00\x00\x80", 8));
  EXPECT_TRUE(Audit().pcie().ats_enabled());
}

TEST_F(Host, ReadsTheTreeOfADataDirectFunction) {
  const std::string root = "devices/pci0009:00/0009:00:00.0";
  AddFunction(root, "0x10de", "0x060400");
  files_.Write(root + "/config", Config(0x1c));
  AddFunction(root + "/0009:03:00.0", "0x15b3", "0x080100");
  v1::PortFacts port;
  port.set_device("mlx5_0");
  port.mutable_dma_function()->set_address("0009:03:00.0");
  AddPcie(Sysfs(files_.root()), port);
  EXPECT_EQ(UnknownIn(port), "");
  EXPECT_EQ(port.dma_function().width(), 16);
  ASSERT_EQ(port.dma_function().bridges_size(), 1);
  EXPECT_EQ(port.dma_function().bridges(0).acs_control(), 0x1c);
}

TEST_F(Host, InAGuestTakesNothingFromEmulatedBridges) {
  files_.Write(absl::StrCat(kRoot, "/vendor"), "0x1b36");
  files_.Write(nic_ + "/current_link_width", "0");
  const v1::PortFacts& port = Audit();
  EXPECT_EQ(UnknownIn(port), "width bridges aer_correctable aer_uncorrectable acs_redirect");
  for (const v1::Unknown& unknown : port.unknowns()) EXPECT_TRUE(unknown.by_design());
  EXPECT_FALSE(port.pcie().has_aer_uncorrectable());
  EXPECT_EQ(ProtoLine(port.pcie().bridges(0)), R"(address: "0000:12:00.0")");
}

TEST_F(Host, WithAVfAndNoPhysicalFunctionIsAGuestWhateverItsBridges) {
  files_.Write(nic_ + "/device", "0x101e");
  const v1::PortFacts& port = Audit();
  EXPECT_EQ(UnknownIn(port), "bridges aer_correctable aer_uncorrectable acs_redirect");
  for (const v1::Unknown& unknown : port.unknowns()) EXPECT_TRUE(unknown.by_design());
  EXPECT_FALSE(seen_.host.gpus(0).pcie().has_aer_uncorrectable());

  const std::string physical = absl::StrCat(kDown, "/0000:13:00.1");
  AddFunction(physical, "0x15b3", "0x020000");
  files_.Link(nic_ + "/physfn", physical);
  EXPECT_EQ(UnknownIn(Audit()), "");
  EXPECT_TRUE(seen_.host.gpus(0).pcie().has_aer_uncorrectable());
}

TEST_F(Host, OffersNoGpuDirectForAGb10) {
  files_.Write(gpu_ + "/device", "0x2e12");
  EXPECT_EQ(HostFacts().gpus(0).device_id(), 0x2e12);
  EXPECT_THAT(seen_.host.gpu_direct(), ElementsAre());
  EXPECT_EQ(UnknownIn(seen_.host), "");
}

TEST(AmdGpuDirect, TakesTheKernelsSupportOrAPeerMemoryCore) {
  const auto files = std::make_shared<MemoryFiles>();
  const std::string gpu = "devices/pci0000:00/0000:00:05.0";
  files->WriteIn(gpu, {{"vendor", "0x1002"}, {"class", "0x120000"}})
      .Link(gpu + "/driver", "bus/pci/drivers/amdgpu")
      .Link("bus/pci/devices/0000:00:05.0", gpu);
  const auto read = [&] {
    v1::HostFacts host;
    host.set_kernel("6.8.0");
    AddGpus(
        Sysfs(files), []() -> absl::StatusOr<bool> { return true; }, host);
    return host;
  };
  EXPECT_THAT(UnknownIn(read()), testing::HasSubstr("gpu_direct"));
  files->Write("/boot/config-6.8.0",
               std::string(100'000, '#') + "\nCONFIG_PCI_P2PDMA=y\nCONFIG_DMABUF_MOVE_NOTIFY=y");
  EXPECT_THAT(read().gpu_direct(), ElementsAre("dma-buf"));
  for (const char* config : {"CONFIG_PCI_P2PDMA=y\n# CONFIG_DMABUF_MOVE_NOTIFY is not set",
                             "CONFIG_DMABUF_MOVE_NOTIFY=y"}) {
    files->Write("/boot/config-6.8.0", config);
    EXPECT_THAT(read().gpu_direct(), ElementsAre()) << config;
  }
  for (const char* path :
       {"kernel/mm/memory_peers/amdkfd", "kernel/memory_peers/amdkfd", "memory_peers/amdkfd"}) {
    files->WriteIn(path, {{"version", "1.0"}});
    EXPECT_THAT(read().gpu_direct(), ElementsAre("amd-peermem")) << path;
    files->Remove(path);
  }
  files->Write("/proc/kallsyms", "0000000000000000 T ib_register_peer_memory_client\t[ib_uverbs]");
  EXPECT_THAT(read().gpu_direct(), ElementsAre("amd-peermem"));

  files->Write("/proc/kallsyms", "0000000000000000 T schedule");
  EXPECT_THAT(UnknownIn(read()), testing::Not(testing::HasSubstr("gpu_direct")));
  files->Fail("/proc/kallsyms", EACCES);
  EXPECT_THAT(UnknownIn(read()), testing::HasSubstr("gpu_direct"));
  files->WriteBytes("/proc/kallsyms", "");  // As root sees a file that is hidden.
  EXPECT_THAT(UnknownIn(read()), testing::HasSubstr("gpu_direct"));
}

}  // namespace
}  // namespace railcheck::agent
