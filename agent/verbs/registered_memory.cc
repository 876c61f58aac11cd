#include "agent/verbs/registered_memory.h"

#include <linux/mman.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/verbs/plain_words.h"
#include "agent/verbs/problem.h"
#include "common/log.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr size_t kHugePage = 2 << 20;  // A GPU's page too.
// Below this locked-memory limit, rounding up to huge pages would starve the other ports.
constexpr uint64_t kRoomyLimit = 256 << 20;

unsigned Access(bool relaxed_ordering) {
  const unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
  return relaxed_ordering ? access | IBV_ACCESS_RELAXED_ORDERING : access;
}

}  // namespace

RegisteredMemory::~RegisteredMemory() {
  region_.reset();
  if (gpu_ != nullptr) gpu_->Free(address_);
  if (data_ != nullptr) munmap(data_, bytes_);
}

RegisteredMemory::Result RegisteredMemory::OnSmallPages(Device& device, size_t bytes,
                                                        bool relaxed_ordering) {
  return Map(device, bytes, Access(relaxed_ordering), /*flags=*/0);
}

RegisteredMemory::Result RegisteredMemory::OnHost(Device& device, size_t bytes,
                                                  bool relaxed_ordering) {
  if (device.verbs().MemlockLimit().value_or(kRoomyLimit) >= kRoomyLimit) {
    bytes = RoundUp(bytes, kHugePage);
    Result huge = Map(device, bytes, Access(relaxed_ordering), MAP_HUGETLB | MAP_HUGE_2MB);
    if (huge.ok()) return huge;
  }
  return OnSmallPages(device, bytes, relaxed_ordering);
}

RegisteredMemory::Result RegisteredMemory::Map(Device& device, size_t bytes, unsigned access,
                                               int flags) {
  const std::string action = absl::StrFormat("register %d KiB on %s", bytes >> 10, device.name());
  void* const data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | flags, /*fd=*/-1, /*offset=*/0);
  if (data == MAP_FAILED) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "cannot %s: the host is out of memory; lower message_size or queue_pairs", action));
  }
  std::unique_ptr<RegisteredMemory> memory(new RegisteredMemory);
  memory->data_ = static_cast<uint8_t*>(data);
  memory->address_ = reinterpret_cast<uintptr_t>(data);
  memory->bytes_ = bytes;
  // Registration faults the pages in, so a huge page that cannot be had is an error, not SIGBUS.
  Verbs& verbs = device.verbs();
  memory->region_ = Own(verbs, verbs.Register(device.domain(), data, bytes, access));
  if (memory->region_ == nullptr) return AllocationFailure(verbs, action, errno);
  return memory;
}

RegisteredMemory::Result RegisteredMemory::OnGpu(Device& device, Gpu& gpu, size_t bytes,
                                                 bool relaxed_ordering) {
  std::unique_ptr<RegisteredMemory> memory(new RegisteredMemory);
  memory->bytes_ = RoundUp(bytes, kHugePage);
  ASSIGN_OR_RETURN(memory->address_, gpu.Allocate(memory->bytes_));
  memory->gpu_ = &gpu;
  const unsigned access = Access(relaxed_ordering);
  Verbs& verbs = device.verbs();
  if (verbs.DmaFunction(device.context())) {
    const absl::Status direct = memory->RegisterDmaBuf(device, access, /*data_direct=*/true);
    if (direct.ok()) return memory;
    // The other ways still reach the GPU's memory, and the rate shows what they cost.
    LogWarning(absl::StrCat(device.name(), " goes without Data Direct: ", direct.message()));
  }
  const absl::Status dma_buf = memory->RegisterDmaBuf(device, access, /*data_direct=*/false);
  if (dma_buf.ok()) return memory;

  // With a peer-memory module, the kernel takes a GPU's address as it takes any other.
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a GPU's addresses are kept as integers.
  void* const pointer = reinterpret_cast<void*>(memory->address_);
  memory->region_ = Own(verbs, verbs.Register(device.domain(), pointer, memory->bytes_, access));
  if (memory->region_ != nullptr) return memory;
  const int error = errno;
  if (error == ENOMEM && verbs.MemlockLimit()) {
    return AllocationFailure(verbs, absl::StrCat("register GPU memory on ", device.name()), error);
  }
  return NoGpuMemory(
      absl::StrFormat("GPUDirect unavailable on %s, by dma-buf (%s) and by peer memory (%s); %s",
                      device.name(), dma_buf.message(), ErrorText(error), gpu.GpuDirectAdvice()));
}

absl::Status RegisteredMemory::RegisterDmaBuf(Device& device, unsigned access, bool data_direct) {
  const size_t in_page = address_ % getpagesize();
  ASSIGN_OR_RETURN(const DmaBuf dma_buf,
                   gpu_->ExportDmaBuf(address_ - in_page, RoundUp(in_page + bytes_, getpagesize()),
                                      /*over_pcie=*/data_direct));
  // The region keeps the dma-buf alive without its descriptor.
  Verbs& verbs = device.verbs();
  const auto way = data_direct ? &Verbs::RegisterDataDirect : &Verbs::RegisterDmaBuf;
  region_ = Own(verbs, (verbs.*way)(device.domain(), dma_buf.file.get(), dma_buf.offset + in_page,
                                    address_, bytes_, access));
  return region_ != nullptr ? absl::OkStatus() : absl::UnavailableError(ErrorText(errno));
}

}  // namespace railcheck::agent
