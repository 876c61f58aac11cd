#ifndef RAILCHECK_AGENT_PROBE_TRACE_SOCKET_H_
#define RAILCHECK_AGENT_PROBE_TRACE_SOCKET_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/verbs/descriptor.h"

namespace railcheck::agent {

inline constexpr uint16_t kRocePort = 4791;

// A UDP packet that switches hash as they hash one queue pair's RoCE packets.
struct TracePacket {
  std::string source;  // GIDs.
  std::string destination;
  uint32_t ifindex = 0;
  uint32_t flow_label = 0;
  uint32_t ttl = 0;
  uint32_t traffic_class = 0;
  uint16_t destination_port = kRocePort;
};

// Sends one such packet, and takes the ICMP answer from its own error queue, which needs no
// privilege.
class TraceSocket {
 public:
  static absl::StatusOr<TraceSocket> Send(const TracePacket& packet);

  int fd() const { return socket_.get(); }  // poll(2) gives POLLERR when there is news.

  // The address at which the packet's time ran out, or "" if it was refused for another reason.
  // Nothing while there is no answer.
  std::optional<std::string> Receive() const;

 private:
  TraceSocket(Descriptor socket, uint8_t marker) : socket_(std::move(socket)), marker_(marker) {}

  Descriptor socket_;
  uint8_t marker_;  // Fills the payload, so that a late answer for an earlier hop is not taken.
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_TRACE_SOCKET_H_
