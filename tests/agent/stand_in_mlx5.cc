// Stands in for the Data Direct calls of libmlx5.so.1. Devices named mlx5_* are its own, and only
// mlx5_0 has a DMA function.
#include <infiniband/verbs.h>

#include <cerrno>
#include <cstdio>
#include <sstream>
#include <string>

namespace {

std::string last_registration;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are rdma-core's.
extern "C" {

bool mlx5dv_is_supported(ibv_device* device) {
  return std::string(device->name).starts_with("mlx5_");
}

int mlx5dv_get_data_direct_sysfs_path(ibv_context* context, char* path, size_t size) {
  if (std::string(context->device->name) != "mlx5_0") return ENODEV;
  const int length =
      std::snprintf(path, size, "/devices/pci0009:00/0009:00:00.0/0009:01:00.0/0009:03:00.0");
  return static_cast<size_t>(length) < size ? 0 : ENOSPC;
}

ibv_mr* mlx5dv_reg_dmabuf_mr(ibv_pd* /*domain*/, uint64_t offset, size_t length, uint64_t iova,
                             int fd, int access, int mlx5_access) {
  std::ostringstream text;
  text << "offset " << offset << ", length " << length << ", iova " << iova << ", fd " << fd
       << ", access " << access << ", mlx5_access " << mlx5_access;
  last_registration = text.str();
  static ibv_mr region;
  return &region;
}

// For tests.
const char* StandInLastRegistration() { return last_registration.c_str(); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
