#include "agent/verbs/data_direct.h"

#include <array>
#include <cerrno>
#include <filesystem>

#include "agent/verbs/shared_library.h"

namespace railcheck::agent {

DataDirect::DataDirect(const std::string& library) {
  const absl::StatusOr<SharedLibrary> mlx5 = SharedLibrary::AlreadyLoaded(library);
  if (!mlx5.ok()) return;
  mlx5->Find(is_supported_, "mlx5dv_is_supported");
  mlx5->Find(get_path_, "mlx5dv_get_data_direct_sysfs_path");
  mlx5->Find(register_, "mlx5dv_reg_dmabuf_mr");
}

std::optional<std::string> DataDirect::DmaFunction(ibv_context* context) const {
  if (is_supported_ == nullptr || get_path_ == nullptr || !is_supported_(context->device))
    return std::nullopt;
  std::array<char, 1024> path{};
  if (get_path_(context, path.data(), path.size() - 1) != 0) return std::nullopt;
  return std::filesystem::path(path.data()).filename().string();
}

ibv_mr* DataDirect::Register(ibv_pd* domain, int fd, uint64_t offset, uint64_t address,
                             size_t bytes, unsigned access) const {
  constexpr int kThroughDmaFunction = 1;  // MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT
  if (register_ != nullptr)
    return register_(domain, offset, bytes, address, fd, access, kThroughDmaFunction);
  errno = EOPNOTSUPP;
  return nullptr;
}

}  // namespace railcheck::agent
