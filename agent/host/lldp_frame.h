#ifndef RAILCHECK_AGENT_HOST_LLDP_FRAME_H_
#define RAILCHECK_AGENT_HOST_LLDP_FRAME_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "railcheck/v1/host.pb.h"

namespace railcheck::agent {

inline constexpr uint16_t kLldpEthertype = 0x88cc;
// No bridge forwards this address, so a frame to it comes from the far end of the cable.
inline constexpr absl::string_view kNearestBridge("\x01\x80\xc2\x00\x00\x0e", 6);

struct LldpFrame {
  std::string source;        // The sender's MAC address, as text.
  uint16_t ttl_seconds = 0;  // 0: the sender is shutting down.
  v1::Neighbour neighbour;
  bool from_switch = false;  // The sender says that it works as a bridge or a router.
};

// Parses an Ethernet frame, from its destination address on. There is no result unless it is LLDP
// to the nearest bridge that starts with a chassis, a port and a time to live. A later field that
// is cut short is dropped.
std::optional<LldpFrame> ParseLldpFrame(absl::string_view frame);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_LLDP_FRAME_H_
