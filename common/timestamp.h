#ifndef RAILCHECK_COMMON_TIMESTAMP_H_
#define RAILCHECK_COMMON_TIMESTAMP_H_

#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace railcheck {

// As reports and stored records write a time: RFC 3339, in UTC, to the second.
inline std::string Timestamp(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

// The Unix epoch, if the text is no time.
inline absl::Time TimeOf(absl::string_view timestamp) {
  absl::Time time;
  return absl::ParseTime(absl::RFC3339_full, timestamp, &time, nullptr) ? time : absl::UnixEpoch();
}

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_TIMESTAMP_H_
