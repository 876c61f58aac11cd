#ifndef RAILCHECK_AGENT_HOST_NETLINK_H_
#define RAILCHECK_AGENT_HOST_NETLINK_H_

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct nlmsghdr;  // NOLINT(readability-identifier-naming): the kernel's name.

namespace railcheck::agent {

// The value that `bytes` start with, unless they are too few.
template <typename T>
std::optional<T> ValueIn(absl::string_view bytes) {
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  return value;
}

template <typename T>
absl::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

// A message in the making. What does not fit in 4 KiB is left out.
class NetlinkMessage {
 public:
  // `header` is that of the family, as an rtmsg.
  NetlinkMessage(int protocol, uint16_t type, absl::string_view header);

  // Makes it a dump request. The answer is cut off once it has `most_replies` messages.
  NetlinkMessage& AskForAll(size_t most_replies = SIZE_MAX);
  NetlinkMessage& Put(uint16_t type, absl::string_view bytes);
  NetlinkMessage& PutText(uint16_t type, const std::string& text);
  NetlinkMessage& Nest(uint16_t type, absl::FunctionRef<void(NetlinkMessage&)> fill);

  int protocol() const { return protocol_; }
  size_t most_replies() const { return most_replies_; }
  const nlmsghdr& header() const;
  absl::string_view payload() const;

 private:
  nlmsghdr* mutable_header();

  int protocol_;
  size_t most_replies_ = SIZE_MAX;
  alignas(uint64_t) std::array<char, 4096> buffer_ = {};
};

// A run of attributes. It points into the bytes that it was made from.
class Attributes {
 public:
  // Skips `header_bytes` first.
  explicit Attributes(absl::string_view bytes, size_t header_bytes = 0);

  std::vector<absl::string_view> All(uint16_t type) const;
  // What is absent is empty.
  absl::string_view Bytes(uint16_t type) const;
  absl::string_view Text(uint16_t type) const;
  Attributes Nested(uint16_t type) const { return Attributes(Bytes(type)); }
  template <typename T>
  std::optional<T> Value(uint16_t type) const {
    return ValueIn<T>(Bytes(type));
  }

 private:
  std::vector<std::pair<uint16_t, absl::string_view>> attributes_;
};

// The payload of each message of an answer.
using NetlinkReplies = std::vector<std::string>;

// Sends a request to the kernel. An error has errno's code, and its text as the whole message.
absl::StatusOr<NetlinkReplies> AskNetlink(const NetlinkMessage& request);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_NETLINK_H_
