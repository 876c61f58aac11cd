#ifndef RAILCHECK_COMMON_FILE_H_
#define RAILCHECK_COMMON_FILE_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"

namespace railcheck {

inline constexpr size_t kMaxFileBytes = size_t{64} << 20;

// The bytes of a file or pipe. Reading stops with OutOfRange past `max_bytes`; other errors have
// errno's code. Every message names `path`.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes = kMaxFileBytes);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_FILE_H_
