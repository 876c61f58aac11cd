#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/verbs/gpu.h"
#include "agent/verbs/shared_library.h"
#include "common/log.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr int kDmaBufSupported = 124;  // CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED
constexpr int kDmaBufHandle = 1;       // CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD
constexpr uint64_t kPcieMapping = 1;   // CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE

constexpr char kCheckDriver[] = "check the GPU with nvidia-smi, and see the kernel log";

// The calls of CUDA's driver API that the agent makes. Each returns a CUresult; 0 is success.
struct Driver {
  int (*get_error_name)(int result, const char** name) = nullptr;
  int (*init)(unsigned flags) = nullptr;
  int (*count_devices)(int* count) = nullptr;
  int (*get_device)(int* device, int ordinal) = nullptr;
  int (*find_device)(int* device, const char* pci_address) = nullptr;
  int (*get_attribute)(int* value, int attribute, int device) = nullptr;
  int (*retain_context)(void** context, int device) = nullptr;
  int (*release_context)(int device) = nullptr;
  int (*set_context)(void* context) = nullptr;
  int (*synchronise)() = nullptr;
  int (*allocate)(uint64_t* address, size_t bytes) = nullptr;
  int (*free)(uint64_t address) = nullptr;
  int (*copy_in)(uint64_t to, const void* from, size_t bytes) = nullptr;
  int (*copy_out)(void* to, uint64_t from, size_t bytes) = nullptr;
  // Null before CUDA 11.7.
  int (*get_handle)(void* handle, uint64_t address, size_t bytes, int type,
                    uint64_t flags) = nullptr;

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
    return NoGpuMemory(absl::StrCat("no CUDA driver: ", library.status().message(),
                                    "; install NVIDIA's driver, or give the agent's container its "
                                    "libraries, or set memory to host"));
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
  library->Find(driver.get_handle, "cuMemGetHandleForAddressRange");
  if (library->missing() == nullptr) return driver;
  return NoGpuMemory(absl::StrCat(path, " has no ", library->missing(),
                                  "; install a driver for CUDA 11 or later"));
}

absl::StatusOr<int> FindDevice(const Driver& driver,
                               const std::optional<std::string>& pci_address) {
  int device = 0;
  if (pci_address) {
    RETURN_IF_ERROR(driver.Check(driver.find_device(&device, pci_address->c_str()),
                                 absl::StrCat("find the port's nearest GPU, ", *pci_address),
                                 "unset CUDA_VISIBLE_DEVICES, and give the agent every GPU"));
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
        driver_.get_attribute(&supported, kDmaBufSupported, device_) != 0 || supported == 0) {
      return NoGpuMemory(absl::StrCat("the driver of ", name_, " exports none"));
    }
    RETURN_IF_ERROR(Enter());
    int fd = -1;
    // Drivers before CUDA 12.8 refuse the flag, and so may a GPU that has only PCIe.
    if (!over_pcie || driver_.get_handle(&fd, address, bytes, kDmaBufHandle, kPcieMapping) != 0) {
      RETURN_IF_ERROR(Check(driver_.get_handle(&fd, address, bytes, kDmaBufHandle, /*flags=*/0),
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

  // Each thread has a current context of its own.
  absl::Status Enter() const { return Check(driver_.set_context(context_), "use"); }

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
