#include "agent/host/lldp_memory.h"

#include <utility>

#include "absl/strings/match.h"
#include "agent/host/lldp_frame.h"

namespace railcheck::agent {

namespace {

// The host's own daemon, or its NIC's firmware, names one of the netdev's addresses.
bool IsOwnFrame(const LldpFrame& frame, const LldpMemory::Link& link) {
  const auto is_own = [&](const std::string& mac) {
    return mac == link.mac || mac == link.permanent_mac;
  };
  return is_own(frame.source) || is_own(frame.neighbour.chassis_id()) ||
         is_own(frame.neighbour.port_id());
}

// Firmware may have an address of its own, but it gives nothing except addresses.
bool IsFromNicFirmware(const LldpFrame& frame) {
  return !frame.from_switch && frame.neighbour.system_name().empty() &&
         !frame.neighbour.port_id_is_name();
}

// A DPU's own daemon speaks from the inner port that faces the host, as "pf0hpf" or "pf0vf3".
bool IsFromInsideDpu(const LldpFrame& frame) {
  const auto faces_host = [](const std::string& port) {
    return port.starts_with("pf") && (port.ends_with("hpf") || absl::StrContains(port, "vf"));
  };
  return faces_host(frame.neighbour.port_id()) || faces_host(frame.neighbour.port_description());
}

}  // namespace

void LldpMemory::Observe(Link link, Time now) {
  if (link.carrier != link_.carrier || link.carrier_changes != link_.carrier_changes) {
    neighbour_.reset();
    if (link.carrier) since_ = now;
  }
  link_ = std::move(link);
}

void LldpMemory::Hear(absl::string_view frame, Time now) {
  std::optional<LldpFrame> heard = ParseLldpFrame(frame);
  if (!heard || !link_.carrier) return;
  if (heard->ttl_seconds > 0) {
    // A NIC's embedded switch can hand the host frames that never crossed the cable.
    if (IsOwnFrame(*heard, link_) || IsFromNicFirmware(*heard) || IsFromInsideDpu(*heard)) return;
    if (neighbour_ && now < expiry_ && from_switch_ && !heard->from_switch) return;
    neighbour_ = std::move(heard->neighbour);
    from_switch_ = heard->from_switch;
    expiry_ = now + std::chrono::seconds(heard->ttl_seconds);
  } else if (neighbour_ && neighbour_->chassis_id() == heard->neighbour.chassis_id() &&
             neighbour_->port_id() == heard->neighbour.port_id()) {
    neighbour_.reset();
  }
}

LldpHearing LldpMemory::Recall(Time now) const {
  return {now < expiry_ ? neighbour_ : std::nullopt,
          std::chrono::duration<double>(now - since_).count()};
}

}  // namespace railcheck::agent
