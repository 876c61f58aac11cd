#ifndef RAILCHECK_AGENT_INSPECT_BUNDLE_FILE_H_
#define RAILCHECK_AGENT_INSPECT_BUNDLE_FILE_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "railcheck/v1/bundle.pb.h"

namespace railcheck::agent {

inline constexpr uint32_t kBundleFormat = 1;
inline constexpr size_t kLongestBundle = 32 << 20;

// Leaves a whole file at `path`, or else what was there before.
absl::Status WriteBundle(const v1::Bundle& bundle, const std::string& path);

// What it returns is safe to replay, whoever wrote it. Fields of a later release are skipped.
absl::StatusOr<v1::Bundle> ReadBundle(const std::string& path);

// The key in `Bundle.ranges`.
std::string RangeKey(const std::string& path, size_t offset, size_t length);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_BUNDLE_FILE_H_
