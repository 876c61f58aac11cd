#ifndef RAILCHECK_AGENT_HOST_LLDP_MEMORY_H_
#define RAILCHECK_AGENT_HOST_LLDP_MEMORY_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "railcheck/v1/host.pb.h"

namespace railcheck::agent {

struct LldpHearing {
  std::optional<v1::Neighbour> neighbour;
  double listened_seconds = 0;  // Since listening began, or the link last came up.
};

// What one netdev has heard, and for how long that holds. It reads no clock.
class LldpMemory {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // The netdev as it is now.
  struct Link {
    std::string mac;
    bool carrier = true;
    int64_t carrier_changes = 0;
    std::string permanent_mac;  // Of a bond's member, whose `mac` is the bond's.
  };

  LldpMemory(Link link, Time now) : link_(std::move(link)), since_(now) {}

  // A cable may have been moved while the carrier was lost, so any change forgets the neighbour.
  void Observe(Link link, Time now);
  void Hear(absl::string_view frame, Time now);
  LldpHearing Recall(Time now) const;

 private:
  Link link_;
  Time since_;
  std::optional<v1::Neighbour> neighbour_;
  bool from_switch_ = false;
  Time expiry_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_LLDP_MEMORY_H_
