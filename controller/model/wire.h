#ifndef RAILCHECK_CONTROLLER_MODEL_WIRE_H_
#define RAILCHECK_CONTROLLER_MODEL_WIRE_H_

#include <cstdint>

namespace railcheck {

struct Framing {
  uint32_t mtu = 4096;
  uint32_t message_size = 65536;
  bool ipv6 = false;
  bool vlan = false;
};

// The share of a link's rate that is left for payload: 392.1 of 400 at the defaults.
constexpr double PayloadShare(const Framing& framing) {
  // Preamble and gap 20, Ethernet and FCS 18, IPv4 20, UDP 8, BTH 12, ICRC 4.
  const double packet_overhead = 82 + (framing.ipv6 ? 20 : 0) + (framing.vlan ? 4 : 0);
  constexpr double kMessageOverhead = 16;  // The RETH of a write.
  const uint32_t packets = (framing.message_size + framing.mtu - 1) / framing.mtu;
  return framing.message_size /
         (framing.message_size + packets * packet_overhead + kMessageOverhead);
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_WIRE_H_
