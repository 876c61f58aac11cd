// GPU memory, on the stand-ins for the vendors' libraries, which the agent finds already loaded.
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "agent/control/nearest_gpu.h"
#include "agent/verbs/data_direct.h"
#include "agent/verbs/gpu.h"
#include "agent/verbs/problem.h"
#include "tests/agent/two_hosts.h"

extern "C" int StandInAllocations(int device);
extern "C" int StandInHolders(int device);
extern "C" int StandInPcieExports();
extern "C" int StandInRocmAllocations(int device);
extern "C" const char* StandInLastRegistration();

namespace railcheck::agent {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no agent is at work when these are called.
void Steer(const char* name, const char* value) {
  setenv(absl::StrCat("STAND_IN_CUDA_", name).c_str(), value, /*overwrite=*/1);
}
void SteerRocm(const char* name, const char* value) {
  setenv(absl::StrCat("STAND_IN_ROCM_", name).c_str(), value, /*overwrite=*/1);
}
void SteerNothing() {
  for (const char* name : {"GPUS", "DMA_BUF", "OLD", "FAILS"}) {
    unsetenv(absl::StrCat("STAND_IN_ROCM_", name).c_str());
    unsetenv(absl::StrCat("STAND_IN_CUDA_", name).c_str());
  }
}
// NOLINTEND(concurrency-mt-unsafe)

// With dma-buf, a CPU that touches the memory faults.
class GpuMemory : public TwoHosts {
 protected:
  GpuMemory() {
    settings_.set_gpu_memory(true);
    Steer("DMA_BUF", "1");
    StandInPcieExports();
  }

  void TearDown() override {
    TwoHosts::TearDown();
    for (int gpu = 0; gpu < 2; ++gpu) {
      EXPECT_EQ(StandInAllocations(gpu), 0);
      EXPECT_EQ(StandInHolders(gpu), 0);
      EXPECT_EQ(StandInRocmAllocations(gpu), 0);
    }
    SteerNothing();
  }

  v1::Problem PrepareProblem() {
    Survey();
    return Prepare(1).a.ends(0).problem();
  }

  // Puts a NIC of `a_`, and a GPU, below one switch.
  void AddSwitch(int rail, const std::string& gpu, bool amd = false) {
    const std::string bridge = absl::StrCat("devices/pci0000:00/0000:0", rail + 1, ":00.0/");
    a_.sysfs.Link(absl::StrCat("class/infiniband/mlx5_", rail, "/device"),
                  absl::StrCat(bridge, "0000:c", rail, ":00.0"));
    a_.sysfs.Link("bus/pci/devices/" + gpu, bridge + gpu);
    a_.sysfs.Write(bridge + gpu + "/vendor", amd ? "0x1002" : "0x10de");
    a_.sysfs.Write(bridge + gpu + "/class", amd ? "0x120000" : "0x030200");
  }
};

TEST_F(GpuMemory, CarriesEveryProbeByDmaBufWithNothingInline) {
  settings_.set_message_size(64);
  Survey();
  for (const uint32_t round : {1, 2}) {
    settings_.set_event_completion(round == 2);
    EXPECT_EQ(Connect(Prepare(round)).a.ends(0).inline_bytes(), 0);
    ExpectAllProbesPass(round);
  }
  EXPECT_EQ(a_.nic().dma_buf_registrations, 1);
  EXPECT_EQ(a_.nic().registrations, 0);
  EXPECT_EQ(a_.nic().inlined + b_.nic().inlined, 0);
}

TEST_F(GpuMemory, IsRegisteredByPeerMemoryWhereThereIsNoDmaBuf) {
  Steer("DMA_BUF", "");
  Establish();
  ExpectAllProbesPass();
  EXPECT_EQ(a_.nic().registrations, 1);
  EXPECT_EQ(StandInAllocations(0), 2);
}

TEST_F(GpuMemory, ShowsCorruptionInEveryProbe) {
  a_.nic().corrupts_offset = b_.nic().corrupts_offset = 1;
  Establish();
  const auto echo = Run(v1::PROBE_WRITE_LAT);
  EXPECT_TRUE(Is(echo.a.problem(), v1::OUTCOME_CORRUPT, "offset 1"));
  EXPECT_TRUE(Is(echo.b.problem(), v1::OUTCOME_CORRUPT, "offset 1"));
  EXPECT_TRUE(Is(Run(v1::PROBE_READ_LAT).a.problem(), v1::OUTCOME_CORRUPT, "offset 1"));
  EXPECT_TRUE(Is(Run(v1::PROBE_WRITE_BW).b.problem(), v1::OUTCOME_CORRUPT, "offset 1"));
  EXPECT_TRUE(Is(Run(v1::PROBE_READ_BW).a.problem(), v1::OUTCOME_CORRUPT, "offset 1"));
}

TEST_F(GpuMemory, CarriesARingThatDoesNotAdd) {
  end_.mutable_ring()->set_size(2);
  end_.mutable_ring()->set_chunk_bytes(3 * 8192);
  Survey();
  Connect(Prepare(1, {0, 2}));
  for (TestAgent* agent : {&a_, &b_}) {
    agent->Send(R"(start { round: 1 grace_us: 20000 flows { probe: PROBE_RING }
                           flows { id: 1 connection: 2 probe: PROBE_RING } })");
  }
  WaitUntil([&] { return a_.nic().requests > 50; });
  for (TestAgent* agent : {&a_, &b_}) {
    agent->Send("stop { round: 1 }");
    const v1::TurnReport report = agent->Next().report();
    for (const v1::FlowResult& flow : report.flows()) EXPECT_TRUE(IsFine(flow.problem()));
    EXPECT_GT(report.flows(0).payload_bps() + report.flows(1).payload_bps(), 0);
  }
  end_.mutable_ring()->set_reduce(true);
  EXPECT_TRUE(Is(Prepare(2).a.ends(0).problem(), v1::OUTCOME_SETUP_ERROR, "only in host memory"));
}

TEST_F(GpuMemory, IsNotSharedWithRoundsInHostMemory) {
  Establish();
  settings_.set_gpu_memory(false);
  Connect(Prepare(2));
  ExpectAllProbesPass(2);
  EXPECT_EQ(a_.nic().registrations, 1);
}

TEST_F(GpuMemory, WithoutGpuDirectIsRefusedAndNeverReplaced) {
  a_.nic().dma_buf_error = EPROTONOSUPPORT;
  a_.nic().register_error = EFAULT;
  const v1::Problem problem = PrepareProblem();
  EXPECT_TRUE(Is(problem, v1::OUTCOME_NO_GPU_MEMORY, "GPUDirect unavailable on mlx5_0"));
  EXPECT_TRUE(Is(problem, v1::OUTCOME_NO_GPU_MEMORY, "modprobe nvidia-peermem"));
  EXPECT_EQ(a_.verbs->live.regions, 0);
}

TEST_F(GpuMemory, EachFailureOfCudaIsNamed) {
  for (const auto& [function, words] : {std::pair{"cuInit", "cannot start (CUDA_ERROR_UNKNOWN"},
                                        {"cuDevicePrimaryCtxRetain", "cannot open the GPU"},
                                        {"cuMemAlloc_v2", "cannot allocate 2048 KiB"},
                                        {"cuMemcpyHtoD_v2", "cannot copy to"},
                                        {"cuCtxSynchronize", "cannot finish a copy"}}) {
    Steer("FAILS", function);
    EXPECT_TRUE(Is(PrepareProblem(), v1::OUTCOME_NO_GPU_MEMORY, words));
    for (TestAgent* agent : {&a_, &b_}) agent->Send("end_run: true");
  }
}

TEST_F(GpuMemory, APayloadThatCannotBeReadIsNotPassed) {
  Steer("FAILS", "cuMemcpyDtoH_v2");
  Establish();
  EXPECT_TRUE(Is(Run(v1::PROBE_READ_BW).a.problem(), v1::OUTCOME_NO_GPU_MEMORY, "copy from"));
}

TEST_F(GpuMemory, ALocalProtectionErrorPointsAtAcs) {
  a_.nic().fails_with = IBV_WC_LOC_PROT_ERR;
  Establish();
  EXPECT_TRUE(Is(Run(v1::PROBE_WRITE_BW).a.problem(), v1::OUTCOME_COMPLETION_ERROR,
                 "the likely cause is PCIe ACS"));
}

TEST_F(GpuMemory, LiesOnTheRailsOwnGpuAndIsNeverGuessed) {
  Steer("GPUS", "0000:18:00.0,0000:2a:00.0");
  AddSwitch(0, "0000:2a:00.0");
  AddSwitch(1, "0000:18:00.0");
  Survey();
  const auto prepared = Prepare(1, {0});
  EXPECT_TRUE(IsFine(prepared.a.ends(0).problem()));
  EXPECT_EQ(StandInAllocations(0), 0);
  EXPECT_EQ(StandInAllocations(1), 1);
  EXPECT_TRUE(Is(prepared.b.ends(0).problem(), v1::OUTCOME_NO_GPU_MEMORY, "which of 2 GPUs"));
}

TEST_F(GpuMemory, AGpuThatCudaHidesIsNotReplacedByAnother) {
  AddSwitch(0, "0000:2a:00.0");
  EXPECT_TRUE(Is(PrepareProblem(), v1::OUTCOME_NO_GPU_MEMORY, "find GPU 0000:2a:00.0"));
}

TEST_F(GpuMemory, GoesThroughTheDmaFunctionOfANicWithDataDirect) {
  a_.nic().dma_function = "0009:03:00.0";
  const Both<v1::Surveyed> surveyed = Survey();
  EXPECT_EQ(surveyed.a.rails(0).facts().dma_function().address(), "0009:03:00.0");
  EXPECT_FALSE(surveyed.b.rails(0).facts().has_dma_function());
  Connect(Prepare(1));
  ExpectAllProbesPass();
  EXPECT_EQ(a_.nic().data_direct_registrations, 1);
  EXPECT_EQ(b_.nic().dma_buf_registrations, 1);
  EXPECT_EQ(StandInPcieExports(), 1);
}

TEST_F(GpuMemory, UsesDataDirectWhereCudaHasNoPcieMapping) {
  Steer("OLD", "1");
  a_.nic().dma_function = "0009:03:00.0";
  Establish();
  ExpectAllProbesPass();
  EXPECT_EQ(a_.nic().data_direct_registrations, 1);
  EXPECT_EQ(StandInPcieExports(), 0);
}

TEST_F(GpuMemory, TakesThePlainWayWhereDataDirectIsRefused) {
  a_.nic().dma_function = "0009:03:00.0";
  a_.nic().data_direct_error = EOPNOTSUPP;
  Establish();
  ExpectAllProbesPass();
  EXPECT_EQ(a_.nic().data_direct_registrations, 0);
  EXPECT_EQ(a_.nic().dma_buf_registrations, 1);
}

// The peer checks the payload, which a region at another offset of the block would not hold.
TEST_F(GpuMemory, OfAmdIsRegisteredAtItsOffsetInTheDmaBuf) {
  SteerRocm("DMA_BUF", "1");
  AddSwitch(0, "0000:2a:00.0", /*amd=*/true);
  Establish();
  ExpectAllProbesPass();
  EXPECT_EQ(a_.nic().dma_buf_registrations, 1);
  EXPECT_EQ(StandInRocmAllocations(0), 0);
  EXPECT_EQ(StandInRocmAllocations(1), 1);
}

TEST_F(GpuMemory, OfAmdIsRegisteredByPeerDirectWhereThereIsNoDmaBuf) {
  AddSwitch(0, "0000:18:00.0", /*amd=*/true);
  Establish();
  ExpectAllProbesPass();
  EXPECT_EQ(a_.nic().registrations, 1);
  EXPECT_EQ(StandInRocmAllocations(0), 1);
}

TEST_F(GpuMemory, EachFailureOfRocmIsNamed) {
  AddSwitch(0, "0000:18:00.0", /*amd=*/true);
  for (const auto& [function, words] : {std::pair{"hipInit", "ROCm cannot start (hipErrorUnknown"},
                                        {"hipDeviceGetByPCIBusId", "find GPU 0000:18:00.0"},
                                        {"hipMalloc", "cannot allocate 2048 KiB"},
                                        {"hipMemcpyHtoD", "cannot copy to"}}) {
    SteerRocm("FAILS", function);
    EXPECT_TRUE(Is(PrepareProblem(), v1::OUTCOME_NO_GPU_MEMORY, words));
    for (TestAgent* agent : {&a_, &b_}) agent->Send("end_run: true");
  }
  SteerRocm("FAILS", "");
  a_.nic().register_error = EFAULT;
  EXPECT_TRUE(Is(PrepareProblem(), v1::OUTCOME_NO_GPU_MEMORY, "CONFIG_PCI_P2PDMA"));
}

TEST(RocmRuntime, ThatIsMissingOrLeavesAChoiceIsNamed) {
  EXPECT_TRUE(Is(ToProblem(OpenRocmGpu({"libabsent.so.1"}, {}).status()), v1::OUTCOME_NO_GPU_MEMORY,
                 "no ROCm runtime: libabsent.so.1"));
  EXPECT_TRUE(Is(ToProblem(OpenRocmGpu({"libabsent.so.1", "libamdhip64.so.7"}, {}).status()),
                 v1::OUTCOME_NO_GPU_MEMORY, "which of 2 GPUs"));
}

TEST(DataDirectCalls, AreThoseOfLibmlx5) {
  const auto function_of = [](const DataDirect& calls, const std::string& name) {
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): verbs structs start as zeros.
    ibv_device device{};
    name.copy(device.name, sizeof(device.name) - 1);
    ibv_context context{};
    context.device = &device;
    return calls.DmaFunction(&context).value_or("none");
  };
  const DataDirect calls("libstand_in_mlx5.so.1");
  EXPECT_EQ(function_of(calls, "mlx5_0"), "0009:03:00.0");
  EXPECT_EQ(function_of(calls, "mlx5_1"), "none");
  EXPECT_EQ(function_of(calls, "bnxt_re0"), "none");
  EXPECT_NE(
      calls.Register(nullptr, /*fd=*/3, /*offset=*/4, /*address=*/5, /*bytes=*/6, /*access=*/7),
      nullptr);
  EXPECT_STREQ(StandInLastRegistration(),
               "offset 4, length 6, iova 5, fd 3, access 7, mlx5_access 1");
  for (const char* library : {"libabsent.so.1", "libc.so.6"})
    EXPECT_EQ(function_of(DataDirect(library), "mlx5_0"), "none");
}

TEST(CudaDriver, ThatIsMissingOrTooOldIsNamed) {
  EXPECT_TRUE(Is(ToProblem(OpenCudaGpu("libabsent.so.1", {}).status()), v1::OUTCOME_NO_GPU_MEMORY,
                 "no CUDA driver: libabsent.so.1"));
  EXPECT_TRUE(Is(ToProblem(OpenCudaGpu("libm.so.6", {}).status()), v1::OUTCOME_NO_GPU_MEMORY,
                 "has no cuGetErrorName"));
}

// A place on the PCIe tree: a NUMA node, and one letter for each bridge, the nearest first.
struct Place {
  int node;
  std::string bridges;
};

// GPUs are named by their numbers.
std::string Deal(const std::vector<Place>& nics, const std::vector<Place>& gpus,
                 const char* vendor = "NVIDIA") {
  v1::HostFacts host;
  for (const Place& place : gpus) {
    v1::Gpu& gpu = *host.add_gpus();
    gpu.set_pci_address(absl::StrCat(host.gpus_size() - 1));
    gpu.set_vendor(vendor);
    gpu.set_numa_node(place.node);
    for (const char bridge : place.bridges) gpu.add_bridges({bridge});
  }
  std::deque<v1::PortFacts> facts;
  std::vector<v1::PortFacts*> ports;
  for (const Place& place : nics) {
    v1::PortFacts& port = *ports.emplace_back(&facts.emplace_back());
    port.set_numa_node(place.node);
    port.mutable_pcie();
    for (const char bridge : place.bridges)
      port.mutable_pcie()->add_bridges()->set_address({bridge});
  }
  std::string dealt;
  for (const GpuChoice& choice : NearestGpus(ports, host)) {
    dealt += choice.ok() ? choice->value_or("?") : std::string{choice.status().message()};
  }
  return dealt;
}

TEST(NearestGpusTest, FollowsThePcieTree) {
  const struct {
    const char* name;
    std::vector<Place> nics;
    std::vector<Place> gpus;
    const char* expected;
  } cases[] = {
      {"the nearest bridge", {{0, "bTR"}, {0, "aSR"}}, {{0, "cSR"}, {0, "dTR"}}, "10"},
      {"a tie is dealt", {{0, "aS"}, {0, "bS"}, {0, "eS"}}, {{0, "cS"}, {0, "dS"}}, "010"},
      {"near beats free", {{0, "aS"}, {0, "bS"}}, {{0, "cS"}, {0, "dT"}}, "00"},
      {"the same node", {{1, "a"}}, {{0, "c"}, {1, "d"}}, "1"},
      {"a wide choice goes last", {{0, "a"}, {0, "bS"}}, {{0, "cS"}, {0, "d"}}, "10"},
      {"a flat tree", {{0, ""}, {0, ""}}, {{0, ""}, {0, ""}}, "01"},
      {"no GPU in sysfs", {{0, "a"}}, {}, "?"},
  };
  for (const auto& test : cases) EXPECT_EQ(Deal(test.nics, test.gpus), test.expected) << test.name;
  EXPECT_EQ(Deal({{0, "aS"}}, {{0, "c"}, {0, "dS"}}, "AMD"), "1");
  EXPECT_NE(Deal({{0, "a"}}, {{0, "c"}}, "Intel").find("only NVIDIA's and AMD's"),
            std::string::npos);
}

TEST(NearestGpusTest, GoesByTheDmaFunction) {
  v1::HostFacts host;
  for (const char* name : {"beside the NIC", "beside the DMA function"}) {
    v1::Gpu& gpu = *host.add_gpus();
    gpu.set_pci_address(name);
    gpu.set_vendor("NVIDIA");
    gpu.add_bridges(name);
  }
  v1::PortFacts port;
  port.mutable_pcie()->add_bridges()->set_address("beside the NIC");
  port.mutable_dma_function()->set_address("0009:03:00.0");
  EXPECT_EQ(NearestGpus({&port}, host).at(0)->value_or(""), "beside the NIC");
  port.mutable_dma_function()->add_bridges()->set_address("beside the DMA function");
  EXPECT_EQ(NearestGpus({&port}, host).at(0)->value_or(""), "beside the DMA function");
}

}  // namespace
}  // namespace railcheck::agent
