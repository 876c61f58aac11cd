// Stands in for libamdhip64.so.7 and ROCr below it, with host memory. It has two GPUs, at
// 0000:18:00.0 and 0000:2a:00.0. Like the real one, it cuts allocations from a larger block, and
// exports that block. The environment steers it:
//
//   STAND_IN_ROCM_DMA_BUF  if set, memory is exported as a file, and its addresses fault on the CPU
//   STAND_IN_ROCM_FAILS    the name of a function that fails
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace {

enum HipResult { kHipSuccess = 0, kHipInvalidValue = 1, kHipOutOfMemory = 2, kHipUnknown = 999 };
constexpr int kHsaError = 0x1000;
constexpr off_t kOffsetInBlock = 2 << 20;

struct Block {
  size_t bytes;  // Of the allocation in it.
  int file;
  int device;
};

thread_local int current_device = 0;
std::mutex blocks_mutex;
std::map<uintptr_t, Block> blocks;  // By the allocation's address.

std::string RocmSetting(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): tests set the environment while no agent is at work.
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool ExportsBlocks() { return !RocmSetting("STAND_IN_ROCM_DMA_BUF").empty(); }

HipResult ResultOf(const char* function) {
  return RocmSetting("STAND_IN_ROCM_FAILS") == function ? kHipUnknown : kHipSuccess;
}

// Calls `use` with the file that holds the range, and the offset in it.
template <typename Use>
HipResult WithBlock(const char* function, const void* pointer, size_t bytes, const Use& use) {
  if (const HipResult result = ResultOf(function)) return result;
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const std::lock_guard lock(blocks_mutex);
  auto found = blocks.upper_bound(address);
  if (found == blocks.begin()) return kHipInvalidValue;
  const auto& [base, block] = *--found;
  if (address + bytes > base + block.bytes) return kHipInvalidValue;
  return use(block.file, kOffsetInBlock + address - base) ? kHipSuccess : kHipInvalidValue;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are ROCm's.
extern "C" {

const char* hipGetErrorName(int result) {
  return result == kHipInvalidValue  ? "hipErrorInvalidValue"
         : result == kHipOutOfMemory ? "hipErrorOutOfMemory"
                                     : "hipErrorUnknown";
}

int hipInit(unsigned flags) { return flags != 0 ? kHipInvalidValue : ResultOf(__func__); }

int hipGetDeviceCount(int* count) {
  *count = 2;
  return ResultOf(__func__);
}

int hipDeviceGetByPCIBusId(int* device, const char* address) {
  const std::string wanted = address;
  *device = wanted == "0000:18:00.0" ? 0 : wanted == "0000:2a:00.0" ? 1 : -1;
  return *device < 0 ? kHipInvalidValue : ResultOf(__func__);
}

int hipSetDevice(int device) {
  current_device = device;
  return ResultOf(__func__);
}

int hipDeviceSynchronize() { return ResultOf(__func__); }

int hipMalloc(void** address, size_t bytes) {
  if (const HipResult result = ResultOf(__func__)) return result;
  const int file = memfd_create("stand-in GPU memory", MFD_CLOEXEC);
  const int access = ExportsBlocks() ? PROT_NONE : PROT_READ | PROT_WRITE;
  *address = ftruncate(file, kOffsetInBlock + bytes) == 0
                 ? mmap(nullptr, bytes, access, MAP_SHARED, file, kOffsetInBlock)
                 : MAP_FAILED;
  if (*address == MAP_FAILED) {
    close(file);
    return kHipOutOfMemory;
  }
  const std::lock_guard lock(blocks_mutex);
  blocks[reinterpret_cast<uintptr_t>(*address)] = {bytes, file, current_device};
  return kHipSuccess;
}

int hipFree(void* address) {
  const std::lock_guard lock(blocks_mutex);
  const auto freed = blocks.extract(reinterpret_cast<uintptr_t>(address));
  if (freed.empty()) return kHipInvalidValue;
  munmap(address, freed.mapped().bytes);
  close(freed.mapped().file);
  return kHipSuccess;
}

int hipMemcpyHtoD(void* to, const void* from, size_t bytes) {
  return WithBlock(__func__, to, bytes, [&](int file, off_t offset) {
    return pwrite(file, from, bytes, offset) == static_cast<ssize_t>(bytes);
  });
}

int hipMemcpyDtoH(void* to, void* from, size_t bytes) {
  return WithBlock(__func__, from, bytes, [&](int file, off_t offset) {
    return pread(file, to, bytes, offset) == static_cast<ssize_t>(bytes);
  });
}

int hipMemcpyDtoD(void* to, void* from, size_t bytes) {
  std::vector<char> copy(bytes);
  const int result = hipMemcpyDtoH(copy.data(), from, bytes);
  return result != 0 ? result : hipMemcpyHtoD(to, copy.data(), bytes);
}

int hipMemsetD8(void* address, unsigned char value, size_t bytes) {
  return hipMemcpyHtoD(address, std::vector<unsigned char>(bytes, value).data(), bytes);
}

int hipHostMalloc(void** memory, size_t bytes, unsigned /*flags*/) {
  *memory = std::calloc(bytes, 1);
  return *memory == nullptr ? kHipOutOfMemory : kHipSuccess;
}

int hipHostFree(void* memory) {
  std::free(memory);
  return kHipSuccess;
}

int hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  return flags != 0 || peer == current_device ? kHipInvalidValue : ResultOf(__func__);
}

int hipStreamQuery(void* /*stream*/) { return ResultOf(__func__); }

int hsa_amd_portable_export_dmabuf(const void* address, size_t bytes, int* fd, uint64_t* offset) {
  if (!ExportsBlocks()) return kHsaError;
  const HipResult result = WithBlock(__func__, address, bytes, [&](int file, off_t in_block) {
    *offset = in_block;
    *fd = fcntl(file, F_DUPFD_CLOEXEC, 0);
    return *fd >= 0;
  });
  return result == kHipSuccess ? 0 : kHsaError;
}

// For tests.
int StandInRocmAllocations(int device) {
  const std::lock_guard lock(blocks_mutex);
  return std::ranges::count_if(blocks,
                               [&](const auto& entry) { return entry.second.device == device; });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
