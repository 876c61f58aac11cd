#ifndef RAILCHECK_AGENT_VERBS_VERBS_H_
#define RAILCHECK_AGENT_VERBS_VERBS_H_

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"

namespace railcheck::agent {

// The one gateway to libibverbs, with its conventions: a null pointer and errno, or an errno value.
// Posting, polling and arming are not here. They are inline calls through `ibv_context::ops`, which
// a stand-in fills in, so the seam costs the measuring loops nothing. Thread-safe.
class Verbs {
 public:
  virtual ~Verbs() = default;

  virtual std::vector<std::string> DeviceNames() = 0;
  // Whether the device has its file in /dev/infiniband, without which it is not listed.
  virtual bool HasDeviceFile(const std::string& device) = 0;
  virtual ibv_context* Open(const std::string& device) = 0;
  virtual int QueryDevice(ibv_context* context, ibv_device_attr* attributes) = 0;
  virtual int QueryPort(ibv_context* context, int port, ibv_port_attr* attributes) = 0;
  // Fills in the entries of every port, without holes. Returns their number, or minus errno.
  virtual int QueryGids(ibv_context* context, absl::Span<ibv_gid_entry> entries) = 0;
  // RLIMIT_MEMLOCK in bytes, if it is finite.
  virtual std::optional<uint64_t> MemlockLimit() = 0;
  // The release of rdma-core that the library came with, as "44.0".
  virtual std::optional<std::string> Release() = 0;
  // Registers a dma-buf with descriptor -1, and returns errno: EBADF if a real one would do.
  virtual int TryDmaBuf(ibv_pd* domain) = 0;
  // The PCI address of the function through which a NIC with Data Direct reaches GPU memory.
  virtual std::optional<std::string> DmaFunction(ibv_context* context) = 0;

  virtual ibv_pd* CreateDomain(ibv_context* context) = 0;
  virtual ibv_mr* Register(ibv_pd* domain, void* address, size_t bytes, unsigned access) = 0;
  // Requests name the byte at `offset` in the dma-buf by `address`.
  virtual ibv_mr* RegisterDmaBuf(ibv_pd* domain, int fd, uint64_t offset, uint64_t address,
                                 size_t bytes, unsigned access) = 0;
  // The same, through the DMA function.
  virtual ibv_mr* RegisterDataDirect(ibv_pd* domain, int fd, uint64_t offset, uint64_t address,
                                     size_t bytes, unsigned access) = 0;
  virtual ibv_comp_channel* CreateChannel(ibv_context* context) = 0;
  virtual ibv_cq* CreateCq(ibv_context* context, int entries, void* owner,
                           ibv_comp_channel* channel) = 0;
  virtual ibv_qp* CreateQp(ibv_pd* domain, ibv_qp_init_attr* attributes) = 0;
  virtual int ModifyQp(ibv_qp* qp, ibv_qp_attr* attributes, int mask) = 0;
  virtual int QueryEce(ibv_qp* qp, ibv_ece* ece) = 0;
  virtual int SetEce(ibv_qp* qp, ibv_ece* ece) = 0;
  virtual ibv_ah* CreateAh(ibv_pd* domain, ibv_ah_attr* attributes) = 0;

  // Takes and acknowledges one notification. The result, null if there was none, only identifies
  // the queue: another thread may have destroyed it since.
  virtual const ibv_cq* TakeCqEvent(ibv_comp_channel* channel) = 0;
  // The object that an event names cannot be destroyed until the event is acknowledged.
  virtual bool TakeAsyncEvent(ibv_context* context, ibv_async_event* event) = 0;
  virtual void Acknowledge(ibv_async_event* event) = 0;

  virtual int Destroy(ibv_context* context) = 0;
  virtual int Destroy(ibv_pd* domain) = 0;
  virtual int Destroy(ibv_mr* region) = 0;
  virtual int Destroy(ibv_comp_channel* channel) = 0;
  virtual int Destroy(ibv_cq* cq) = 0;
  virtual int Destroy(ibv_qp* qp) = 0;
  virtual int Destroy(ibv_ah* address) = 0;
};

// The real library.
std::unique_ptr<Verbs> SystemVerbs();

void LogLeak(int error);

struct VerbsDeleter {
  Verbs* verbs = nullptr;

  template <typename T>
  void operator()(T* object) const noexcept {
    if (const int error = verbs->Destroy(object); error != 0) LogLeak(error);
  }
};

template <typename T>
using Owned = std::unique_ptr<T, VerbsDeleter>;

template <typename T>
Owned<T> Own(Verbs& verbs, T* object) {
  return Owned<T>(object, VerbsDeleter{&verbs});
}

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_VERBS_H_
