#ifndef RAILCHECK_AGENT_VERBS_DATA_DIRECT_H_
#define RAILCHECK_AGENT_VERBS_DATA_DIRECT_H_

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <string>

namespace railcheck::agent {

// The calls of libmlx5 (rdma-core 54 and later) for a NIC that reaches GPU memory through a second
// PCI function. Thread-safe.
class DataDirect {
 public:
  // It uses only a `library` that libibverbs has loaded: another copy would not know the devices.
  explicit DataDirect(const std::string& library);

  // As those of Verbs.
  std::optional<std::string> DmaFunction(ibv_context* context) const;
  ibv_mr* Register(ibv_pd* domain, int fd, uint64_t offset, uint64_t address, size_t bytes,
                   unsigned access) const;

 private:
  bool (*is_supported_)(ibv_device* device) = nullptr;
  int (*get_path_)(ibv_context* context, char* path, size_t size) = nullptr;
  ibv_mr* (*register_)(ibv_pd* domain, uint64_t offset, size_t bytes, uint64_t address, int fd,
                       int access, int mlx5_access) = nullptr;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_DATA_DIRECT_H_
