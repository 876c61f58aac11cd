#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/verbs/gpu.h"
#include "agent/verbs/shared_library.h"
#include "common/log.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr unsigned kHipPortable = 1;
constexpr int kHipNotReady = 600;
constexpr char kCheckRocm[] = "check the GPU with amd-smi, and see the kernel log";

// The calls of HIP that the agent makes. Each int is a hipError_t; 0 is success.
struct Hip {
  const char* (*get_error_name)(int result) = nullptr;
  int (*init)(unsigned flags) = nullptr;
  int (*count_devices)(int* count) = nullptr;
  int (*find_device)(int* device, const char* pci_address) = nullptr;
  int (*set_device)(int device) = nullptr;
  int (*synchronise)() = nullptr;
  int (*allocate)(void** address, size_t bytes) = nullptr;
  int (*free)(void* address) = nullptr;
  int (*copy_in)(void* to, const void* from, size_t bytes) = nullptr;
  int (*copy_out)(void* to, void* from, size_t bytes) = nullptr;
  int (*copy)(void* to, void* from, size_t bytes) = nullptr;
  int (*fill)(void* address, unsigned char value, size_t bytes) = nullptr;
  int (*allocate_pinned)(void** memory, size_t bytes, unsigned flags) = nullptr;
  int (*free_pinned)(void* memory) = nullptr;
  int (*reach_peer)(int device, unsigned flags) = nullptr;
  int (*query_stream)(void* stream) = nullptr;
  // ROCr's, which returns an hsa_status_t. Null in old releases.
  int (*export_dma_buf)(const void* address, size_t bytes, int* fd, uint64_t* offset) = nullptr;

  absl::Status Check(int result, absl::string_view action, absl::string_view fix) const {
    if (result == 0) return absl::OkStatus();
    const char* const name = get_error_name(result);
    return NoGpuMemory(absl::StrFormat("ROCm cannot %s (%s, %d); %s", action,
                                       name != nullptr ? name : "an unknown error", result, fix));
  }
};

absl::StatusOr<SharedLibrary> LoadFirstHip(const std::vector<std::string>& names) {
  absl::StatusOr<SharedLibrary> library = SharedLibrary::LoadFirst(names);
  if (library.ok()) return library;
  return GpuNotGiven(
      absl::StrCat("no ROCm runtime: ", library.status().message(),
                   "; install HIP's runtime, or give the agent's container /opt/rocm"));
}

absl::StatusOr<Hip> StartHip(const std::vector<std::string>& names) {
  ASSIGN_OR_RETURN(SharedLibrary library, LoadFirstHip(names));
  Hip hip;
  library.Require(hip.get_error_name, "hipGetErrorName");
  library.Require(hip.init, "hipInit");
  library.Require(hip.count_devices, "hipGetDeviceCount");
  library.Require(hip.find_device, "hipDeviceGetByPCIBusId");
  library.Require(hip.set_device, "hipSetDevice");
  library.Require(hip.synchronise, "hipDeviceSynchronize");
  library.Require(hip.allocate, "hipMalloc");
  library.Require(hip.free, "hipFree");
  library.Require(hip.copy_in, "hipMemcpyHtoD");
  library.Require(hip.copy_out, "hipMemcpyDtoH");
  library.Require(hip.copy, "hipMemcpyDtoD");
  library.Require(hip.fill, "hipMemsetD8");
  library.Require(hip.allocate_pinned, "hipHostMalloc");
  library.Require(hip.free_pinned, "hipHostFree");
  library.Require(hip.reach_peer, "hipDeviceEnablePeerAccess");
  library.Require(hip.query_stream, "hipStreamQuery");
  if (library.missing() != nullptr) {
    return NoGpuMemory(
        absl::StrCat("HIP's library has no ", library.missing(), "; install ROCm 5 or later"));
  }
  RETURN_IF_ERROR(hip.Check(hip.init(/*flags=*/0), "start",
                            "check amd-smi, and the agent's access to /dev/kfd and /dev/dri"));
  // Only the copy of ROCr that HIP runs on knows its allocations.
  SharedLibrary::AlreadyLoaded("libhsa-runtime64.so.1")
      .value_or(library)
      .Find(hip.export_dma_buf, "hsa_amd_portable_export_dmabuf");
  return hip;
}

absl::StatusOr<int> FindHipDevice(const Hip& hip, const std::optional<std::string>& pci_address) {
  int device = 0;
  if (pci_address) {
    const absl::Status found = hip.Check(
        hip.find_device(&device, pci_address->c_str()), absl::StrCat("find GPU ", *pci_address),
        "unset ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES, and give the agent every GPU");
    if (!found.ok()) return GpuNotGiven(found.message());
    return device;
  }
  int count = 0;
  RETURN_IF_ERROR(hip.Check(hip.count_devices(&count), "count its GPUs", kCheckRocm));
  if (count == 1) return device;
  return NoGpuMemory(absl::StrFormat(
      "sysfs does not tell which of %d GPUs is nearest to the port; give the agent the host's "
      "/sys, or name one GPU in ROCR_VISIBLE_DEVICES",
      count));
}

class RocmGpu final : public Gpu {
 public:
  RocmGpu(const Hip& hip, std::string name, int device)
      : hip_(hip), name_(std::move(name)), device_(device) {}

  absl::StatusOr<uint64_t> Allocate(size_t bytes) override {
    RETURN_IF_ERROR(Enter());
    void* address = nullptr;
    RETURN_IF_ERROR(Check(hip_.allocate(&address, bytes),
                          absl::StrCat("allocate ", bytes >> 10, " KiB on"),
                          "end the jobs that fill its memory"));
    return std::bit_cast<uint64_t>(address);
  }

  void Free(uint64_t address) override {
    absl::Status status = Enter();
    if (status.ok()) status = Check(hip_.free(Pointer(address)), "free memory on");
    if (!status.ok()) LogWarning(status.message());
  }

  // ROCr exports the whole block that an allocation was cut from.
  absl::StatusOr<DmaBuf> ExportDmaBuf(uint64_t address, size_t bytes, bool /*over_pcie*/) override {
    if (hip_.export_dma_buf == nullptr) return NoGpuMemory("this release of ROCm exports none");
    int fd = -1;
    uint64_t offset = 0;
    if (const int status = hip_.export_dma_buf(Pointer(address), bytes, &fd, &offset);
        status != 0) {
      return NoGpuMemory(
          absl::StrFormat("ROCm cannot export the memory of %s: status 0x%x", name_, status));
    }
    return DmaBuf{Descriptor(fd), offset};
  }

  absl::Status Write(uint64_t address, absl::Span<const uint8_t> bytes) override {
    RETURN_IF_ERROR(Enter());
    RETURN_IF_ERROR(Check(hip_.copy_in(Pointer(address), bytes.data(), bytes.size()), "copy to"));
    return Check(hip_.synchronise(), "finish a copy to");
  }

  absl::Status Read(uint64_t address, absl::Span<uint8_t> bytes) override {
    RETURN_IF_ERROR(Enter());
    return Check(hip_.copy_out(bytes.data(), Pointer(address), bytes.size()), "copy from");
  }

  absl::Status Clear(uint64_t address, size_t bytes) override {
    RETURN_IF_ERROR(Enter());
    RETURN_IF_ERROR(Check(hip_.fill(Pointer(address), 0, bytes), "clear memory on"));
    return Check(hip_.synchronise(), "finish clearing memory on");
  }

  absl::Status Copy(uint64_t to, uint64_t from, size_t bytes) override {
    RETURN_IF_ERROR(Enter());
    RETURN_IF_ERROR(Check(hip_.copy(Pointer(to), Pointer(from), bytes), "copy from"));
    return Check(hip_.synchronise(), "finish a copy from");
  }

  absl::StatusOr<PinnedMemory> AllocatePinned(size_t bytes) override {
    RETURN_IF_ERROR(Enter());
    void* memory = nullptr;
    RETURN_IF_ERROR(Check(hip_.allocate_pinned(&memory, bytes, kHipPortable), "pin host memory for",
                          "check the host's free memory"));
    return PinnedMemory(static_cast<uint8_t*>(memory), hip_.free_pinned);
  }

  absl::Status ReachPeer(const Gpu& peer) override {
    RETURN_IF_ERROR(Enter());
    return Check(hip_.reach_peer(dynamic_cast<const RocmGpu&>(peer).device_, /*flags=*/0),
                 "reach a peer from", "check `amd-smi topology`");
  }

  absl::Status Enter() const override { return Check(hip_.set_device(device_), "use"); }

  absl::StatusOr<bool> IsIdle() override {
    const int result = hip_.query_stream(nullptr);
    if (result == kHipNotReady) return false;
    RETURN_IF_ERROR(Check(result, "finish the work on"));
    return true;
  }

  const char* GpuDirectAdvice() const override {
    return "use a kernel with CONFIG_PCI_P2PDMA and CONFIG_DMABUF_MOVE_NOTIFY, or AMD's amdgpu "
           "module with a NIC driver that has peer-direct";
  }

 private:
  static void* Pointer(uint64_t address) { return std::bit_cast<void*>(address); }

  absl::Status Check(int result, absl::string_view action, const char* fix = kCheckRocm) const {
    return hip_.Check(result, absl::StrCat(action, " ", name_), fix);
  }

  const Hip hip_;
  const std::string name_;
  const int device_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Gpu>> OpenRocmGpu(const std::vector<std::string>& libraries,
                                                 const std::optional<std::string>& pci_address) {
  ASSIGN_OR_RETURN(const Hip hip, StartHip(libraries));
  ASSIGN_OR_RETURN(const int device, FindHipDevice(hip, pci_address));
  return std::make_unique<RocmGpu>(
      hip, pci_address ? absl::StrCat("GPU ", *pci_address) : "the GPU", device);
}

}  // namespace railcheck::agent
