#include "agent/host/netlink.h"

#include <libmnl/libmnl.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>

#include "agent/verbs/problem.h"

namespace railcheck::agent {
namespace {

constexpr size_t kReplyBytes = 32 << 10;
constexpr int kTries = 3;

absl::string_view PayloadOf(const nlmsghdr* message) {
  return {static_cast<const char*>(mnl_nlmsg_get_payload(message)),
          mnl_nlmsg_get_payload_len(message)};
}

int Collect(const nlmsghdr* message, void* replies) {
  static_cast<NetlinkReplies*>(replies)->emplace_back(PayloadOf(message));
  return MNL_CB_OK;
}

// Returns errno, or 0.
int Exchange(const NetlinkMessage& request, NetlinkReplies& replies) {
  const std::unique_ptr<mnl_socket, decltype(&mnl_socket_close)> socket(
      mnl_socket_open2(request.protocol(), SOCK_CLOEXEC), mnl_socket_close);
  if (socket == nullptr || mnl_socket_bind(socket.get(), 0, MNL_SOCKET_AUTOPID) != 0 ||
      mnl_socket_sendto(socket.get(), &request.header(), request.header().nlmsg_len) < 0) {
    return errno;
  }
  std::vector<char> buffer(kReplyBytes);
  int state = MNL_CB_OK;
  while (state == MNL_CB_OK) {
    if (replies.size() >= request.most_replies()) return 0;
    const ssize_t bytes = mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size());
    if (bytes <= 0) return bytes == 0 ? EIO : errno;
    state = mnl_cb_run(buffer.data(), bytes, /*seq=*/0, /*portid=*/0, Collect, &replies);
  }
  return state == MNL_CB_STOP ? 0 : errno;
}

}  // namespace

NetlinkMessage::NetlinkMessage(int protocol, uint16_t type, absl::string_view header)
    : protocol_(protocol) {
  nlmsghdr* message = mnl_nlmsg_put_header(buffer_.data());
  message->nlmsg_type = type;
  message->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
  header.copy(static_cast<char*>(mnl_nlmsg_put_extra_header(message, header.size())),
              header.size());
}

NetlinkMessage& NetlinkMessage::AskForAll(size_t most_replies) {
  most_replies_ = most_replies;
  mutable_header()->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
  return *this;
}

NetlinkMessage& NetlinkMessage::Put(uint16_t type, absl::string_view bytes) {
  mnl_attr_put_check(mutable_header(), buffer_.size(), type, bytes.size(), bytes.data());
  return *this;
}

NetlinkMessage& NetlinkMessage::PutText(uint16_t type, const std::string& text) {
  return Put(type, {text.c_str(), text.size() + 1});
}

NetlinkMessage& NetlinkMessage::Nest(uint16_t type, absl::FunctionRef<void(NetlinkMessage&)> fill) {
  nlattr* nest = mnl_attr_nest_start_check(mutable_header(), buffer_.size(), type);
  if (nest == nullptr) return *this;
  fill(*this);
  mnl_attr_nest_end(mutable_header(), nest);
  return *this;
}

const nlmsghdr& NetlinkMessage::header() const {
  return *reinterpret_cast<const nlmsghdr*>(buffer_.data());
}

nlmsghdr* NetlinkMessage::mutable_header() { return reinterpret_cast<nlmsghdr*>(buffer_.data()); }

absl::string_view NetlinkMessage::payload() const { return PayloadOf(&header()); }

Attributes::Attributes(absl::string_view bytes, size_t header_bytes) {
  bytes = absl::ClippedSubstr(bytes, MNL_ALIGN(header_bytes));
  while (!bytes.empty()) {
    const auto* attribute = reinterpret_cast<const nlattr*>(bytes.data());
    if (!mnl_attr_ok(attribute, bytes.size())) return;
    attributes_.emplace_back(mnl_attr_get_type(attribute),
                             bytes.substr(MNL_ATTR_HDRLEN, mnl_attr_get_payload_len(attribute)));
    bytes = absl::ClippedSubstr(bytes, MNL_ALIGN(attribute->nla_len));
  }
}

std::vector<absl::string_view> Attributes::All(uint16_t type) const {
  std::vector<absl::string_view> found;
  for (const auto& [its_type, bytes] : attributes_) {
    if (its_type == type) found.push_back(bytes);
  }
  return found;
}

absl::string_view Attributes::Bytes(uint16_t type) const {
  const std::vector<absl::string_view> found = All(type);
  return found.empty() ? absl::string_view() : found.front();
}

absl::string_view Attributes::Text(uint16_t type) const {
  const absl::string_view bytes = Bytes(type);
  return bytes.substr(0, bytes.find('\0'));
}

absl::StatusOr<NetlinkReplies> AskNetlink(const NetlinkMessage& request) {
  int error = EINTR;  // Also the answer to a dump of something that changed meanwhile.
  for (int i = 0; i < kTries && error == EINTR; ++i) {
    NetlinkReplies replies;
    error = Exchange(request, replies);
    if (error == 0) return replies;
  }
  return absl::Status(absl::ErrnoToStatusCode(error), ErrorText(error));
}

}  // namespace railcheck::agent
