// GPU memory, on the stand-in for libcuda, which the agent finds already loaded under its name.
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "agent/control/nearest_gpu.h"
#include "agent/verbs/gpu.h"
#include "agent/verbs/problem.h"
#include "tests/agent/two_hosts.h"

extern "C" int StandInAllocations(int device);
extern "C" int StandInHolders(int device);

namespace railcheck::agent {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no agent is at work when these are called.
void Steer(const char* name, const char* value) {
  setenv(absl::StrCat("STAND_IN_CUDA_", name).c_str(), value, /*overwrite=*/1);
}
void SteerNothing() {
  for (const char* name : {"GPUS", "DMA_BUF", "FAILS"}) {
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
  }

  void TearDown() override {
    TwoHosts::TearDown();
    for (int gpu = 0; gpu < 2; ++gpu) {
      EXPECT_EQ(StandInAllocations(gpu), 0);
      EXPECT_EQ(StandInHolders(gpu), 0);
    }
    SteerNothing();
  }

  v1::Problem PrepareProblem() {
    Survey();
    return Prepare(1).a.ends(0).problem();
  }

  // Puts a NIC of `a_`, and a GPU, below one switch.
  void AddSwitch(int rail, const std::string& gpu) {
    const std::string bridge = absl::StrCat("devices/pci0000:00/0000:0", rail + 1, ":00.0/");
    a_.sysfs.Link(absl::StrCat("class/infiniband/mlx5_", rail, "/device"),
                  absl::StrCat(bridge, "0000:c", rail, ":00.0"));
    a_.sysfs.Link("bus/pci/devices/" + gpu, bridge + gpu);
    a_.sysfs.Write(bridge + gpu + "/vendor", "0x10de");
    a_.sysfs.Write(bridge + gpu + "/class", "0x030200");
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
  EXPECT_TRUE(Is(PrepareProblem(), v1::OUTCOME_NO_GPU_MEMORY, "nearest GPU, 0000:2a:00.0"));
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
  EXPECT_NE(Deal({{0, "a"}}, {{0, "c"}}, "AMD").find("only NVIDIA's"), std::string::npos);
}

}  // namespace
}  // namespace railcheck::agent
