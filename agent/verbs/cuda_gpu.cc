#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/verbs/cuda_api.h"
#include "agent/verbs/gpu.h"
#include "agent/verbs/shared_library.h"
#include "common/log.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr char kCheckDriver[] = "check the GPU with nvidia-smi, and see the kernel log";

struct Driver : CudaApi {
  absl::Status Check(int result, absl::string_view action, absl::string_view fix) const {
    if (result == 0) return absl::OkStatus();
    const char* name = nullptr;
    if (get_error_name(result, &name) != 0 || name == nullptr) name = "an unknown error";
    return NoGpuMemory(absl::StrFormat("CUDA cannot %s (%s, %d); %s", action, name, result, fix));
  }
};

absl::StatusOr<Driver> LoadDriver(const std::string& path) {
  absl::StatusOr<SharedLibrary> library = SharedLibrary::Load(path);
  if (!library.ok()) {
    return GpuNotGiven(absl::StrCat("no CUDA driver: ", library.status().message(),
                                    "; install NVIDIA's driver, or give the agent's container its "
                                    "libraries"));
  }
  Driver driver;
  library->Require(driver.get_error_name, "cuGetErrorName");
  library->Require(driver.init, "cuInit");
  library->Require(driver.count_devices, "cuDeviceGetCount");
  library->Require(driver.get_device, "cuDeviceGet");
  library->Require(driver.find_device, "cuDeviceGetByPCIBusId");
  library->Require(driver.get_attribute, "cuDeviceGetAttribute");
  library->Require(driver.retain_context, "cuDevicePrimaryCtxRetain");
  library->Require(driver.release_context, "cuDevicePrimaryCtxRelease_v2");
  library->Require(driver.set_context, "cuCtxSetCurrent");
  library->Require(driver.synchronise, "cuCtxSynchronize");
  library->Require(driver.allocate, "cuMemAlloc_v2");
  library->Require(driver.free, "cuMemFree_v2");
  library->Require(driver.copy_in, "cuMemcpyHtoD_v2");
  library->Require(driver.copy_out, "cuMemcpyDtoH_v2");
  library->Require(driver.copy, "cuMemcpy");
  library->Require(driver.fill, "cuMemsetD8_v2");
  library->Require(driver.allocate_pinned, "cuMemHostAlloc");
  library->Require(driver.free_pinned, "cuMemFreeHost");
  library->Require(driver.reach_peer, "cuCtxEnablePeerAccess");
  library->Require(driver.query_stream, "cuStreamQuery");
  library->Find(driver.get_handle, "cuMemGetHandleForAddressRange");
  if (library->missing() == nullptr) return driver;
  return NoGpuMemory(absl::StrCat(path, " has no ", library->missing(),
                                  "; install a driver for CUDA 11 or later"));
}

absl::StatusOr<int> FindDevice(const Driver& driver,
                               const std::optional<std::string>& pci_address) {
  int device = 0;
  if (pci_address) {
    const absl::Status found = driver.Check(
        driver.find_device(&device, pci_address->c_str()), absl::StrCat("find GPU ", *pci_address),
        "unset CUDA_VISIBLE_DEVICES, and give the agent every GPU");
    if (!found.ok()) return GpuNotGiven(found.message());
    return device;
  }
  int count = 0;
  RETURN_IF_ERROR(driver.Check(driver.count_devices(&count), "count its GPUs", kCheckDriver));
  if (count != 1) {
    return NoGpuMemory(absl::StrFormat(
        "sysfs does not tell which of %d GPUs is nearest to the port; give the agent the host's "
        "/sys, or name one GPU in CUDA_VISIBLE_DEVICES",
        count));
  }
  RETURN_IF_ERROR(driver.Check(driver.get_device(&device, 0), "find its GPU", kCheckDriver));
  return device;
}

class CudaGpu final : public Gpu {
 public:
  CudaGpu(const Driver& driver, std::string name, int device, void* context)
      : driver_(driver), name_(std::move(name)), device_(device), context_(context) {}
  CudaGpu(const CudaGpu&) = delete;
  CudaGpu& operator=(const CudaGpu&) = delete;
  ~CudaGpu() override { Warn(Check(driver_.release_context(device_), "let go of")); }

  absl::StatusOr<uint64_t> Allocate(size_t bytes) override {
    RETURN_IF_ERROR(Enter());
    uint64_t address = 0;
    RETURN_IF_ERROR(Check(driver_.allocate(&address, bytes),
                          absl::StrCat("allocate ", bytes >> 10, " KiB on"),
                          "end the jobs that fill its memory"));
    return address;
  }

  void Free(uint64_t address) override {
    const absl::Status entered = Enter();
    Warn(entered.ok() ? Check(driver_.free(address), "free memory on") : entered);
  }

  absl::StatusOr<DmaBuf> ExportDmaBuf(uint64_t address, size_t bytes, bool over_pcie) override {
    int supported = 0;
    if (driver_.get_handle == nullptr ||
        driver_.get_attribute(&supported, kCudaDmaBufSupported, device_) != 0 || supported == 0) {
      return NoGpuMemory(absl::StrCat("the driver of ", name_, " exports none"));
    }
    RETURN_IF_ERROR(Enter());
    int fd = -1;
    // Drivers before CUDA 12.8 refuse the flag, and so may a GPU that has only PCIe.
    if (!over_pcie ||
        driver_.get_handle(&fd, address, bytes, kCudaDmaBufHandle, kCudaPcieMapping) != 0) {
      RETURN_IF_ERROR(Check(driver_.get_handle(&fd, address, bytes, kCudaDmaBufHandle, /*flags=*/0),
                            "export the memory of"));
    }
    return DmaBuf{Descriptor(fd)};
  }

  absl::Status Write(uint64_t address, absl::Span<const uint8_t> bytes) override {
    RETURN_IF_ERROR(Enter());
    RETURN_IF_ERROR(Check(driver_.copy_in(address, bytes.data(), bytes.size()), "copy to"));
    // A copy from pageable memory may return while its last part is still on the way.
    return Check(driver_.synchronise(), "finish a copy to");
  }

  absl::Status Read(uint64_t address, absl::Span<uint8_t> bytes) override {
    RETURN_IF_ERROR(Enter());
    return Check(driver_.copy_out(bytes.data(), address, bytes.size()), "copy from");
  }

  absl::Status Clear(uint64_t address, size_t bytes) override {
    RETURN_IF_ERROR(Enter());
    RETURN_IF_ERROR(Check(driver_.fill(address, 0, bytes), "clear memory on"));
    return Check(driver_.synchronise(), "finish clearing memory on");
  }

  absl::Status Copy(uint64_t to, uint64_t from, size_t bytes) override {
    RETURN_IF_ERROR(Enter());
    RETURN_IF_ERROR(Check(driver_.copy(to, from, bytes), "copy from"));
    return Check(driver_.synchronise(), "finish a copy from");
  }

  absl::StatusOr<PinnedMemory> AllocatePinned(size_t bytes) override {
    RETURN_IF_ERROR(Enter());
    void* memory = nullptr;
    RETURN_IF_ERROR(Check(driver_.allocate_pinned(&memory, bytes, kCudaPortable),
                          "pin host memory for", "check the host's free memory"));
    return PinnedMemory(static_cast<uint8_t*>(memory), driver_.free_pinned);
  }

  absl::Status ReachPeer(const Gpu& peer) override {
    RETURN_IF_ERROR(Enter());
    return Check(driver_.reach_peer(dynamic_cast<const CudaGpu&>(peer).context_, /*flags=*/0),
                 "reach a peer from", "check `nvidia-smi topo -p2p n`");
  }

  absl::Status Enter() const override { return Check(driver_.set_context(context_), "use"); }

  absl::StatusOr<bool> IsIdle() override {
    const int result = driver_.query_stream(nullptr);
    if (result == kCudaNotReady) return false;
    RETURN_IF_ERROR(Check(result, "finish the work on"));
    return true;
  }

  const char* GpuDirectAdvice() const override {
    return "use NVIDIA's open kernel modules with a NIC driver that takes dma-buf, or run "
           "'modprobe nvidia-peermem'";
  }

 private:
  static void Warn(const absl::Status& status) {
    if (!status.ok()) LogWarning(status.message());
  }

  absl::Status Check(int result, absl::string_view action, const char* fix = kCheckDriver) const {
    return driver_.Check(result, absl::StrCat(action, " ", name_), fix);
  }

  const Driver driver_;
  const std::string name_;
  const int device_;
  void* const context_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Gpu>> OpenCudaGpu(const std::string& library,
                                                 const std::optional<std::string>& pci_address) {
  ASSIGN_OR_RETURN(const Driver driver, LoadDriver(library));
  RETURN_IF_ERROR(driver.Check(driver.init(/*flags=*/0), "start",
                               "check nvidia-smi, the fabric manager where there are NVSwitches, "
                               "and the agent's access to /dev/nvidia*"));
  ASSIGN_OR_RETURN(const int device, FindDevice(driver, pci_address));
  std::string name = pci_address ? absl::StrCat("GPU ", *pci_address) : "the GPU";
  void* context = nullptr;
  RETURN_IF_ERROR(driver.Check(driver.retain_context(&context, device), absl::StrCat("open ", name),
                               "check with nvidia-smi that no job has it to itself"));
  return std::make_unique<CudaGpu>(driver, std::move(name), device, context);
}

}  // namespace railcheck::agent
