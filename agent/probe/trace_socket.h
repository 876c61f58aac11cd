#ifndef RAILCHECK_AGENT_PROBE_TRACE_SOCKET_H_
#define RAILCHECK_AGENT_PROBE_TRACE_SOCKET_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/verbs/descriptor.h"

namespace railcheck::agent {

inline constexpr uint16_t kRocePort = 4791;
inline constexpr uint16_t kTraceroutePort = 33434;

// A UDP packet that switches hash as they hash one queue pair's RoCE packets.
struct TracePacket {
  std::string source;  // GIDs.
  std::string destination;
  uint32_t ifindex = 0;
  uint32_t flow_label = 0;
  uint32_t ttl = 0;
  uint32_t traffic_class = 0;
  uint16_t destination_port = kRocePort;
  uint32_t queue_pair = 0;  // The destination's. 0: a fixed number.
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
  using TransportHeader = std::array<uint8_t, 12>;

  TraceSocket(Descriptor socket, const TransportHeader& header)
      : socket_(std::move(socket)), header_(header) {}

  Descriptor socket_;
  TransportHeader header_;  // So that a late answer for another hop or queue pair is not taken.
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_TRACE_SOCKET_H_
