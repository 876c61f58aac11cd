#ifndef RAILCHECK_AGENT_HOST_TRAFFIC_H_
#define RAILCHECK_AGENT_HOST_TRAFFIC_H_

#include <chrono>
#include <cstdint>
#include <optional>

#include "agent/host/kernel.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// Counts a port's traffic from its construction on: the RDMA device's bytes, or the wires' if the
// device counts none.
class TrafficMeter {
 public:
  // All three outlive the meter.
  TrafficMeter(const Sysfs& sysfs, Kernel& kernel, const v1::PortFacts& port);

  // Waits until `window` has passed, and the counters have been refreshed. Returns the
  // busier direction's bits a second, if both could be counted.
  std::optional<double> Finish(std::chrono::nanoseconds window) const;

 private:
  struct Reading {
    uint64_t sent = 0;
    uint64_t received = 0;
    std::chrono::nanoseconds cached_for{0};
    std::chrono::steady_clock::time_point time;
  };

  std::optional<Reading> Read() const;

  const Sysfs& sysfs_;
  Kernel& kernel_;
  const v1::PortFacts& port_;
  const std::optional<Reading> first_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_TRAFFIC_H_
