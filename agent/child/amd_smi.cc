#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/child/gpu_monitor.h"
#include "agent/host/files.h"
#include "agent/verbs/shared_library.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck::agent {
namespace {

constexpr uint64_t kSmiGpus = 2;
constexpr uint64_t kSmiXgmiBlock = 0x80;
constexpr int kSmiVram = 0;
constexpr int kSmiLinkUp = 1;
constexpr int kSmiLinkDisabled = 2;

// Both have room beyond today's structures, which have grown between releases.
struct SmiErrors {
  uint64_t corrected = 0;
  uint64_t uncorrected = 0;
  std::array<uint64_t, 30> more{};
};

struct SmiLinks {
  uint32_t count = 0;
  std::array<int, 8> states{};
  std::array<uint64_t, 64> more{};
};

// Each gives 0 for success.
struct SmiApi {
  int (*init)(uint64_t flags) = nullptr;
  int (*find_device)(uint64_t address, void** device) = nullptr;
  int (*memory)(void* device, int type, uint64_t* bytes) = nullptr;
  int (*errors)(void* device, uint64_t block, SmiErrors* errors) = nullptr;
  int (*all_errors)(void* device, SmiErrors* errors) = nullptr;
  int (*bandwidth)(void* from, void* to, uint64_t* least, uint64_t* most) = nullptr;
  int (*links)(void* device, SmiLinks* links) = nullptr;  // Null in older releases.
};

absl::StatusOr<SmiApi> LoadSmi() {
  absl::StatusOr<SharedLibrary> library =
      SharedLibrary::LoadFirst({"libamd_smi.so", "/opt/rocm/lib/libamd_smi.so"});
  if (!library.ok())
    return absl::NotFoundError(
        absl::StrCat(library.status().message(), "; install ROCm's amd-smi-lib"));
  SmiApi api;
  library->Require(api.init, "amdsmi_init");
  library->Require(api.find_device, "amdsmi_get_processor_handle_from_bdf");
  library->Require(api.memory, "amdsmi_get_gpu_memory_total");
  library->Require(api.errors, "amdsmi_get_gpu_ecc_count");
  library->Require(api.all_errors, "amdsmi_get_gpu_total_ecc_count");
  library->Require(api.bandwidth, "amdsmi_get_minmax_bandwidth_between_processors");
  library->Find(api.links, "amdsmi_get_gpu_xgmi_link_status");
  if (library->missing() == nullptr) return api;
  return absl::NotFoundError(
      absl::StrCat("AMD SMI has no ", library->missing(), "; install ROCm 6 or later"));
}

// The domain, bus, device and function, in 48, 8, 5 and 3 bits.
uint64_t PackedAddress(const std::string& address) {
  std::vector<absl::string_view> fields = absl::StrSplit(address, absl::ByAnyChar(":."));
  fields.resize(4);
  uint64_t packed = 0;
  for (size_t i = 0; const int bits : {0, 8, 5, 3}) {
    uint64_t field = 0;
    packed = packed << bits | (absl::SimpleHexAtoi(fields[i++], &field) ? field : 0);
  }
  return packed;
}

class AmdSmi final : public GpuMonitor {
 public:
  AmdSmi(const SmiApi& api, std::vector<void*> devices) : api_(api), devices_(std::move(devices)) {}

  v1::GpuState Read(int gpu) override {
    void* const device = devices_[gpu];
    v1::GpuState state;
    state.set_driver_version(Printable(files_.ReadLine("/sys/module/amdgpu/version").value_or("")));
    if (uint64_t bytes = 0; api_.memory(device, kSmiVram, &bytes) == 0)
      state.set_memory_bytes(bytes);
    if (SmiErrors of_links; api_.errors(device, kSmiXgmiBlock, &of_links) == 0) {
      state.set_uncorrected_link_errors(of_links.uncorrected);
      state.set_corrected_link_errors(of_links.corrected);
    }
    if (SmiErrors all; api_.all_errors(device, &all) == 0)
      state.set_uncorrected_memory_errors(
          all.uncorrected - std::min(all.uncorrected, state.uncorrected_link_errors()));
    SmiLinks links;
    if (api_.links == nullptr || api_.links(device, &links) != 0) {
      state.set_links_unknown("AMD SMI does not give the state of xGMI links; upgrade ROCm");
      return state;
    }
    for (size_t i = 0; i < std::min<size_t>(links.count, links.states.size()); ++i) {
      if (links.states[i] != kSmiLinkDisabled)
        state.add_links()->set_up(links.states[i] == kSmiLinkUp);
    }
    return state;
  }

  // One copy keeps to one link, whose rate is the least.
  double LinkBps(int from, int to) override {
    uint64_t least = 0;
    uint64_t most = 0;
    return api_.bandwidth(devices_[from], devices_[to], &least, &most) == 0 ? 8e6 * least : 0;
  }

  // Monitors open the driver too, and have no queues.
  absl::StatusOr<std::set<uint32_t>> Processes() override {
    const std::string folder = "/sys/class/kfd/kfd/proc/";
    std::set<uint32_t> pids;
    for (const std::string& name : files_.NamesIn(folder)) {
      uint32_t pid = 0;
      if (absl::SimpleAtoi(name, &pid) && !files_.NamesIn(folder + name + "/queues").empty())
        pids.insert(pid);
    }
    return pids;
  }

 private:
  const SmiApi api_;
  const std::vector<void*> devices_;
  FileReader files_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GpuMonitor>> OpenAmdSmi(const v1::HostTest& test) {
  ASSIGN_OR_RETURN(const SmiApi api, LoadSmi());
  if (const int result = api.init(kSmiGpus); result != 0)
    return absl::UnknownError(absl::StrCat("AMD SMI cannot start (status ", result,
                                           "); check amd-smi, and see the kernel log"));
  std::vector<void*> devices;
  for (const v1::HostTest::Gpu& gpu : test.gpus()) {
    if (api.find_device(PackedAddress(gpu.pci_address()), &devices.emplace_back()) != 0)
      return absl::NotFoundError(absl::StrCat("AMD SMI cannot find GPU ", gpu.pci_address(),
                                              "; give the agent every GPU, and check amd-smi"));
  }
  return std::make_unique<AmdSmi>(api, std::move(devices));
}

}  // namespace railcheck::agent
