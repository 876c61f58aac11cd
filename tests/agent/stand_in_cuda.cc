// Stands in for libcuda.so.1, with host memory. Like the real one, it refuses calls before cuInit,
// without a current context, or outside an allocation. The environment steers it:
//
//   STAND_IN_CUDA_GPUS     the GPUs' PCI addresses, separated by commas; default: one GPU
//   STAND_IN_CUDA_DMA_BUF  if set, memory is exported as a file, and its addresses fault on the CPU
//   STAND_IN_CUDA_OLD      if set, it knows no PCIe mapping, as before CUDA 12.8
//   STAND_IN_CUDA_FAILS    the name of a function that fails
//   STAND_IN_CUDA_HANGS    the same, for one that never returns
//   STAND_IN_CUDA_CORRUPT  if set, a copy between GPUs loses its last byte
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

namespace {

enum Result {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialised = 3,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidContext = 201,
  kNotSupported = 801,
  kUnknown = 999,
};
constexpr int kMaxGpus = 16;

struct Context {
  std::atomic<int> holders = 0;
};

struct Allocation {
  void* mapping;
  size_t bytes;
  int file;
  const Context* context;
};

std::atomic<bool> initialised = false;
std::atomic<int> pcie_exports = 0;
Context contexts[kMaxGpus];
thread_local const Context* current = nullptr;
std::mutex mutex;
std::map<uint64_t, Allocation> allocations;  // By address.

std::string Setting(const char* name, const char* otherwise = "") {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): tests set the environment while no agent is at work.
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : value;
}

bool ExportsDmaBuf() { return !Setting("STAND_IN_CUDA_DMA_BUF").empty(); }

std::vector<std::string> Gpus() {
  std::istringstream list(Setting("STAND_IN_CUDA_GPUS", "0000:18:00.0"));
  std::vector<std::string> gpus;
  for (std::string gpu; gpus.size() < kMaxGpus && std::getline(list, gpu, ',');)
    gpus.push_back(gpu);
  return gpus;
}

Result Ready(const char* function) {
  if (!initialised) return kNotInitialised;
  while (Setting("STAND_IN_CUDA_HANGS") == function) pause();
  return Setting("STAND_IN_CUDA_FAILS") == function ? kUnknown : kSuccess;
}

Result ReadyOn(const char* function, int device) {
  if (device < 0 || device >= static_cast<int>(Gpus().size())) return kInvalidDevice;
  return Ready(function);
}

Result InContext(const char* function) {
  return current == nullptr || current->holders == 0 ? kInvalidContext : Ready(function);
}

// Calls `use` with the file that holds the range, and the offset in it.
template <typename Use>
Result WithRange(const char* function, uint64_t address, size_t bytes, const Use& use) {
  if (const Result result = InContext(function)) return result;
  const std::lock_guard lock(mutex);
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin()) return kInvalidValue;
  const auto& [base, allocation] = *--found;
  if (address + bytes > base + allocation.bytes) return kInvalidValue;
  return use(allocation.file, address - base) ? kSuccess : kInvalidValue;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.
extern "C" {

int cuGetErrorName(int result, const char** name) {
  static const std::map<int, const char*> kNames = {{kInvalidValue, "CUDA_ERROR_INVALID_VALUE"},
                                                    {kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
                                                    {kNotInitialised, "CUDA_ERROR_NOT_INITIALIZED"},
                                                    {kNoDevice, "CUDA_ERROR_NO_DEVICE"},
                                                    {kInvalidDevice, "CUDA_ERROR_INVALID_DEVICE"},
                                                    {kInvalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
                                                    {kNotSupported, "CUDA_ERROR_NOT_SUPPORTED"},
                                                    {kUnknown, "CUDA_ERROR_UNKNOWN"}};
  *name = kNames.contains(result) ? kNames.at(result) : nullptr;
  return *name == nullptr ? kInvalidValue : kSuccess;
}

int cuInit(unsigned flags) {
  if (flags != 0) return kInvalidValue;
  if (Gpus().empty()) return kNoDevice;
  initialised = true;
  return Ready(__func__);
}

int cuDeviceGetCount(int* count) {
  *count = Gpus().size();
  return Ready(__func__);
}

int cuDeviceGet(int* device, int ordinal) { return ReadyOn(__func__, *device = ordinal); }

int cuDeviceGetByPCIBusId(int* device, const char* address) {
  const std::vector<std::string> gpus = Gpus();
  *device = std::ranges::find(gpus, address) - gpus.begin();
  return ReadyOn(__func__, *device);
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  if (attribute != 124) return kInvalidValue;
  *value = ExportsDmaBuf();
  return ReadyOn(__func__, device);
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  if (const Result result = ReadyOn(__func__, device)) return result;
  ++contexts[device].holders;
  *context = &contexts[device];
  return kSuccess;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  if (const Result result = ReadyOn(__func__, device)) return result;
  return contexts[device].holders-- > 0 ? kSuccess : kInvalidContext;
}

int cuCtxSetCurrent(void* context) {
  current = static_cast<const Context*>(context);
  return Ready(__func__);
}

int cuCtxSynchronize() { return InContext(__func__); }

int cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  if (const Result result = InContext(__func__)) return result;
  const int file = memfd_create("stand-in GPU memory", MFD_CLOEXEC);
  const int access = ExportsDmaBuf() ? PROT_NONE : PROT_READ | PROT_WRITE;
  void* const mapping =
      ftruncate(file, bytes) == 0 ? mmap(nullptr, bytes, access, MAP_SHARED, file, 0) : MAP_FAILED;
  if (mapping == MAP_FAILED) {
    close(file);
    return kOutOfMemory;
  }
  *address = reinterpret_cast<uintptr_t>(mapping);
  const std::lock_guard lock(mutex);
  allocations[*address] = {mapping, bytes, file, current};
  return kSuccess;
}

int cuMemFree_v2(uint64_t address) {
  if (const Result result = InContext(__func__)) return result;
  const std::lock_guard lock(mutex);
  const auto freed = allocations.extract(address);
  if (freed.empty()) return kInvalidValue;
  munmap(freed.mapped().mapping, freed.mapped().bytes);
  close(freed.mapped().file);
  return kSuccess;
}

int cuMemcpyHtoD_v2(uint64_t to, const void* from, size_t bytes) {
  return WithRange(__func__, to, bytes, [&](int file, off_t offset) {
    return pwrite(file, from, bytes, offset) == static_cast<ssize_t>(bytes);
  });
}

int cuMemcpyDtoH_v2(void* to, uint64_t from, size_t bytes) {
  return WithRange(__func__, from, bytes, [&](int file, off_t offset) {
    return pread(file, to, bytes, offset) == static_cast<ssize_t>(bytes);
  });
}

int cuMemcpy(uint64_t to, uint64_t from, size_t bytes) {
  if (const Result result = InContext(__func__)) return result;
  std::vector<char> copy(bytes);
  const int result = cuMemcpyDtoH_v2(copy.data(), from, bytes);
  return result != 0 ? result
                     : cuMemcpyHtoD_v2(to, copy.data(),
                                       bytes - (Setting("STAND_IN_CUDA_CORRUPT").empty() ? 0 : 1));
}

int cuMemsetD8_v2(uint64_t address, unsigned char value, size_t bytes) {
  return cuMemcpyHtoD_v2(address, std::vector<unsigned char>(bytes, value).data(), bytes);
}

int cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  if (const Result result = InContext(__func__)) return result;
  *memory = std::calloc(bytes, 1);
  return *memory == nullptr ? kOutOfMemory : kSuccess;
}

int cuMemFreeHost(void* memory) {
  std::free(memory);
  return kSuccess;
}

int cuCtxEnablePeerAccess(void* peer, unsigned flags) {
  return flags != 0 || peer == current ? kInvalidValue : InContext(__func__);
}

int cuStreamQuery(void* /*stream*/) { return InContext(__func__); }

int cuMemGetHandleForAddressRange(void* handle, uint64_t address, size_t bytes, int type,
                                  uint64_t flags) {
  if (!ExportsDmaBuf()) return kNotSupported;
  const uint64_t known_flags = Setting("STAND_IN_CUDA_OLD").empty() ? 1 : 0;
  if (type != 1 || flags > known_flags || bytes % getpagesize() != 0) return kInvalidValue;
  if (flags == 1) ++pcie_exports;
  return WithRange(__func__, address, bytes, [&](int file, off_t offset) {
    return offset == 0 && (*static_cast<int*>(handle) = fcntl(file, F_DUPFD_CLOEXEC, 0)) >= 0;
  });
}

// For tests: the allocations on a GPU, and the holders of its context.
int StandInAllocations(int device) {
  const std::lock_guard lock(mutex);
  return std::ranges::count_if(
      allocations, [&](const auto& entry) { return entry.second.context == &contexts[device]; });
}
int StandInHolders(int device) { return contexts[device].holders; }
// Those since the last call.
int StandInPcieExports() { return pcie_exports.exchange(0); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
