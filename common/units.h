#ifndef RAILCHECK_COMMON_UNITS_H_
#define RAILCHECK_COMMON_UNITS_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace railcheck {

// Each parser fails with InvalidArgument, quoting the text and showing a form that works.
absl::StatusOr<double> ParseRate(absl::string_view text);  // "400G" gives 4e11 bits a second.
// "4GB/s" gives 3.2e10 bits a second, and so does "32Gb/s". It must be clear which is meant.
absl::StatusOr<double> ParseByteRate(absl::string_view text);
absl::StatusOr<uint64_t> ParseSize(absl::string_view text);            // "64KiB", in bytes.
absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text);  // "200ms".
absl::StatusOr<double> ParsePercent(absl::string_view text);           // "95%" gives 0.95.

std::string FormatRate(double bits_per_second);      // "392.1 Gb/s", "19.7 Mb/s".
std::string FormatByteRate(double bits_per_second);  // "48.2 GB/s", "310 MB/s".
std::string FormatSize(uint64_t bytes);              // "64 KiB".

// "2.31 us", "200 ms", "12 s", "3 min 20 s". FormatDuration is a reference rather than a function,
// since argument-dependent lookup would make every call ambiguous with absl::FormatDuration.
std::string DurationText(absl::Duration time);
inline constexpr auto& FormatDuration = DurationText;

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_UNITS_H_
