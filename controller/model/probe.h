#ifndef RAILCHECK_CONTROLLER_MODEL_PROBE_H_
#define RAILCHECK_CONTROLLER_MODEL_PROBE_H_

#include <array>
#include <cstdint>

#include "railcheck/v1/probe.pb.h"

namespace railcheck {

// In the order in which a pair runs them. Small messages go first, so that a path which drops only
// large ones has shown that before its queue pairs stall.
inline constexpr std::array<v1::Probe, 4> kProbes = {v1::PROBE_WRITE_LAT, v1::PROBE_READ_LAT,
                                                     v1::PROBE_WRITE_BW, v1::PROBE_READ_BW};

constexpr bool IsBandwidth(v1::Probe probe) {
  return probe == v1::PROBE_WRITE_BW || probe == v1::PROBE_READ_BW;
}
constexpr bool IsLatency(v1::Probe probe) {
  return probe == v1::PROBE_WRITE_LAT || probe == v1::PROBE_READ_LAT;
}
constexpr bool IsTcp(v1::Probe probe) {
  return probe == v1::PROBE_TCP_STREAM || probe == v1::PROBE_TCP_RR;
}

// What the result of a probe holds, the workloads' probes too. A heartbeat's has neither.
constexpr bool IsRdmaLoad(v1::Probe probe) { return IsBandwidth(probe) || probe == v1::PROBE_RING; }
constexpr bool GivesRate(v1::Probe probe) {
  return IsRdmaLoad(probe) || probe == v1::PROBE_TCP_STREAM;
}

constexpr bool IsRead(v1::Probe probe) {
  return probe == v1::PROBE_READ_BW || probe == v1::PROBE_READ_LAT;
}

// Whether the payload travels against the flow, from its target to its initiator. A latency probe
// weighs both directions alike.
constexpr bool PayloadReturns(v1::Probe probe) { return probe == v1::PROBE_READ_BW; }

// For tables with an entry for each probe.
constexpr int ProbeIndex(v1::Probe probe) { return probe - 1; }

class ProbeSet {
 public:
  constexpr ProbeSet() = default;
  constexpr ProbeSet(std::initializer_list<v1::Probe> probes) {
    for (const v1::Probe probe : probes) Add(probe);
  }

  constexpr void Add(v1::Probe probe) { bits_ |= 1U << probe; }
  constexpr bool Has(v1::Probe probe) const { return (bits_ >> probe & 1U) != 0; }
  constexpr bool HasBandwidth() const { return Has(v1::PROBE_WRITE_BW) || Has(v1::PROBE_READ_BW); }
  constexpr bool empty() const { return bits_ == 0; }
  friend bool operator==(const ProbeSet&, const ProbeSet&) = default;

 private:
  uint8_t bits_ = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_PROBE_H_
