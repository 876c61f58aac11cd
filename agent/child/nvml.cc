#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/child/gpu_monitor.h"
#include "agent/child/nvml_api.h"
#include "agent/verbs/shared_library.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck::agent {
namespace {

absl::StatusOr<NvmlApi> LoadNvml() {
  absl::StatusOr<SharedLibrary> library = SharedLibrary::Load("libnvidia-ml.so.1");
  if (!library.ok())
    return absl::NotFoundError(
        absl::StrCat(library.status().message(),
                     "; install NVIDIA's driver, or give the agent's container its libraries"));
  NvmlApi api;
  library->Require(api.init, "nvmlInit_v2");
  library->Require(api.error_text, "nvmlErrorString");
  library->Require(api.driver_version, "nvmlSystemGetDriverVersion");
  library->Require(api.find_device, "nvmlDeviceGetHandleByPciBusId_v2");
  library->Require(api.name, "nvmlDeviceGetName");
  library->Require(api.memory, "nvmlDeviceGetMemoryInfo");
  library->Require(api.processes, "nvmlDeviceGetComputeRunningProcesses_v3");
  library->Find(api.throttling, "nvmlDeviceGetCurrentClocksEventReasons");
  if (api.throttling == nullptr)
    library->Require(api.throttling, "nvmlDeviceGetCurrentClocksThrottleReasons");
  library->Require(api.memory_errors, "nvmlDeviceGetTotalEccErrors");
  library->Require(api.remapped_rows, "nvmlDeviceGetRemappedRows");
  library->Require(api.pcie_generation, "nvmlDeviceGetCurrPcieLinkGeneration");
  library->Require(api.pcie_width, "nvmlDeviceGetCurrPcieLinkWidth");
  library->Require(api.max_pcie_generation, "nvmlDeviceGetMaxPcieLinkGeneration");
  library->Require(api.max_pcie_width, "nvmlDeviceGetMaxPcieLinkWidth");
  library->Require(api.fields, "nvmlDeviceGetFieldValues");
  library->Require(api.link_state, "nvmlDeviceGetNvLinkState");
  library->Require(api.remote_type, "nvmlDeviceGetNvLinkRemoteDeviceType");
  library->Require(api.remote_pci, "nvmlDeviceGetNvLinkRemotePciInfo_v2");
  library->Find(api.fabric, "nvmlDeviceGetGpuFabricInfoV");
  if (library->missing() == nullptr) return api;
  return absl::NotFoundError(
      absl::StrCat("NVML has no ", library->missing(), "; install NVIDIA's driver 510 or later"));
}

absl::Status CheckNvml(const NvmlApi& api, int result, absl::string_view action) {
  if (result == 0) return absl::OkStatus();
  const std::string cause = absl::StrCat("NVML cannot ", action, " (", api.error_text(result), ")");
  return result == kNvmlNoPermission || result == kNvmlNotFound || result == kNvmlNotSupported
             ? absl::NotFoundError(cause + "; give the agent every GPU, and check nvidia-smi")
             : absl::UnknownError(cause + "; check nvidia-smi, and see the kernel log");
}

class Nvml final : public GpuMonitor {
 public:
  Nvml(const NvmlApi& api, std::vector<void*> devices) : api_(api), devices_(std::move(devices)) {}

  v1::GpuState Read(int gpu) override {
    void* const device = devices_[gpu];
    v1::GpuState state;
    ReadLoad(device, state);  // First, since an idle GPU soon slows down.
    std::array<char, 96> text{};
    if (api_.name(device, text.data(), text.size()) == 0) state.set_name(Printable(text.data()));
    if (api_.driver_version(text.data(), text.size()) == 0)
      state.set_driver_version(Printable(text.data()));
    ReadMemory(device, state);
    ReadLinks(device, state);
    NvmlFabric fabric;
    if (api_.fabric == nullptr || api_.fabric(device, &fabric) != 0 ||
        fabric.state == kNvmlFabricNone)
      return state;
    if (fabric.state != kNvmlFabricRegistered) {
      state.set_fabric_problem("its registration has not finished");
    } else if (fabric.status != 0) {
      state.set_fabric_problem(
          absl::StrCat("its registration failed: ", api_.error_text(fabric.status)));
    }
    return state;
  }

  double LinkBps(int from, int to) override {
    void* const device = devices_[from];
    const bool switched = HasSwitch(devices_[to]);
    double bps = 0;
    for (unsigned link = 0; link < kNvmlMostLinks; ++link) {
      if (IsUp(device, link).value_or(false) &&
          (LeadsToSwitch(device, link) ? switched : PeerOf(device, link) == devices_[to]))
        bps += SpeedOf(device, link).value_or(0);
    }
    return bps;
  }

  absl::StatusOr<std::set<uint32_t>> Processes() override {
    std::set<uint32_t> pids;
    std::vector<NvmlProcess> processes(1024);
    for (void* const device : devices_) {
      unsigned count = processes.size();
      RETURN_IF_ERROR(CheckNvml(api_, api_.processes(device, &count, processes.data()),
                                "list the processes on a GPU"));
      for (unsigned i = 0; i < count; ++i) pids.insert(processes[i].pid);
    }
    return pids;
  }

 private:
  std::optional<uint64_t> Field(void* device, unsigned id, unsigned link = 0) const {
    NvmlField field{.field = id, .scope = link};
    if (api_.fields(device, 1, &field) != 0 || field.result != 0) return std::nullopt;
    return field.type == kNvmlUnsignedInt ? static_cast<uint32_t>(field.value) : field.value;
  }

  std::optional<bool> IsUp(void* device, unsigned link) const {
    int up = 0;
    return api_.link_state(device, link, &up) == 0 ? std::optional(up != 0) : std::nullopt;
  }

  bool LeadsToSwitch(void* device, unsigned link) const {
    int type = 0;
    return api_.remote_type(device, link, &type) == 0 && type == kNvmlRemoteSwitch;
  }

  void* PeerOf(void* device, unsigned link) const {
    NvmlPci pci;
    void* peer = nullptr;
    return api_.remote_pci(device, link, &pci) == 0 &&
                   api_.find_device(pci.address.data(), &peer) == 0
               ? peer
               : nullptr;
  }

  bool HasSwitch(void* device) const {
    for (unsigned link = 0; link < kNvmlMostLinks; ++link) {
      if (IsUp(device, link).value_or(false) && LeadsToSwitch(device, link)) return true;
    }
    return false;
  }

  std::optional<double> SpeedOf(void* device, unsigned link) const {
    for (const unsigned id : {kNvmlLinkSpeed, kNvmlCommonLinkSpeed}) {
      if (const uint64_t megabytes = Field(device, id, link).value_or(0); megabytes > 0)
        return 8e6 * megabytes;
    }
    return std::nullopt;
  }

  void ReadLoad(void* device, v1::GpuState& state) const {
    const auto read = [device](int (*function)(void*, unsigned*)) {
      unsigned value = 0;
      return function(device, &value) == 0 ? value : 0;
    };
    state.set_pcie_generation(read(api_.pcie_generation));
    state.set_pcie_width(read(api_.pcie_width));
    state.set_max_pcie_generation(read(api_.max_pcie_generation));
    state.set_max_pcie_width(read(api_.max_pcie_width));
    uint64_t reasons = 0;
    if (api_.throttling(device, &reasons) != 0) return;
    if ((reasons & kNvmlHeat) != 0) state.add_throttling("heat");
    if ((reasons & kNvmlPowerBrake) != 0) state.add_throttling("the power brake");
    if ((reasons & kNvmlSlowdown) != 0 && state.throttling().empty())
      state.add_throttling("its hardware");
  }

  void ReadMemory(void* device, v1::GpuState& state) const {
    if (NvmlMemory memory; api_.memory(device, &memory) == 0) state.set_memory_bytes(memory.total);
    if (uint64_t errors = 0;
        api_.memory_errors(device, kNvmlUncorrected, kNvmlSinceDriverLoad, &errors) == 0)
      state.set_uncorrected_memory_errors(errors);
    unsigned corrected = 0;
    unsigned uncorrected = 0;
    unsigned pending = 0;
    unsigned failed = 0;
    if (api_.remapped_rows(device, &corrected, &uncorrected, &pending, &failed) != 0) return;
    state.set_remapping_pending(pending != 0);
    state.set_remapping_failed(failed != 0);
  }

  void ReadLinks(void* device, v1::GpuState& state) const {
    // A link that is present, and whose state is not given, is not known to be up.
    const uint64_t count = Field(device, kNvmlLinkCount).value_or(0);
    for (unsigned index = 0; index < kNvmlMostLinks; ++index) {
      const std::optional<bool> up = IsUp(device, index);
      if (!up && index >= count) continue;
      v1::GpuState::Link& link = *state.add_links();
      link.set_up(up.value_or(false));
      if (!link.up()) continue;
      if (const std::optional<double> bps = SpeedOf(device, index)) link.set_bps(*bps);
      for (const unsigned id : kNvmlUncorrectedLinkErrors) {
        if (const auto errors = Field(device, id, index))
          state.set_uncorrected_link_errors(state.uncorrected_link_errors() + *errors);
      }
      for (const unsigned id : kNvmlCorrectedLinkErrors) {
        if (const auto errors = Field(device, id, index))
          state.set_corrected_link_errors(state.corrected_link_errors() + *errors);
      }
    }
    state.set_switched(HasSwitch(device));
  }

  const NvmlApi api_;
  const std::vector<void*> devices_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GpuMonitor>> OpenNvml(const v1::HostTest& test) {
  ASSIGN_OR_RETURN(const NvmlApi api, LoadNvml());
  RETURN_IF_ERROR(CheckNvml(api, api.init(), "start"));
  std::vector<void*> devices;
  for (const v1::HostTest::Gpu& gpu : test.gpus()) {
    RETURN_IF_ERROR(CheckNvml(api,
                              api.find_device(gpu.pci_address().c_str(), &devices.emplace_back()),
                              "find GPU " + gpu.pci_address()));
  }
  return std::make_unique<Nvml>(api, std::move(devices));
}

}  // namespace railcheck::agent
