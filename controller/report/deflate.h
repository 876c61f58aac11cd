#ifndef RAILCHECK_CONTROLLER_REPORT_DEFLATE_H_
#define RAILCHECK_CONTROLLER_REPORT_DEFLATE_H_

#include <zlib.h>

#include <string>

#include "absl/strings/string_view.h"

namespace railcheck {

// In zlib's format, which a browser's DecompressionStream reads.
inline std::string Deflated(absl::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  packed.resize(size);
  return packed;
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_DEFLATE_H_
