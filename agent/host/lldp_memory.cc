#include "agent/host/lldp_memory.h"

#include <utility>

#include "agent/host/lldp_frame.h"

namespace railcheck::agent {

void LldpMemory::Observe(Link link, Time now) {
  if (link.carrier != link_.carrier || link.carrier_changes != link_.carrier_changes) {
    neighbour_.reset();
    if (link.carrier) since_ = now;
  }
  link_ = std::move(link);
}

void LldpMemory::Hear(absl::string_view frame, Time now) {
  std::optional<LldpFrame> heard = ParseLldpFrame(frame);
  // A NIC's embedded switch can hand back what the host or its firmware sent.
  if (!heard || !link_.carrier || heard->source == link_.mac) return;
  if (heard->ttl_seconds > 0) {
    neighbour_ = std::move(heard->neighbour);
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
