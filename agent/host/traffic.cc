#include "agent/host/traffic.h"

#include <algorithm>
#include <string>
#include <thread>

#include "agent/host/counters.h"

namespace railcheck::agent {
namespace {

bool CountsBothWays(const Counters& counters) {
  return HasCounter(counters, "sent_bytes") && HasCounter(counters, "received_bytes");
}

// Those of all the port's wires, or none.
Counters ReadWireBytes(const Sysfs& sysfs, Kernel& kernel, const v1::PortFacts& port) {
  if (!port.has_netdev()) return {};
  Counters all;
  for (const std::string& wire : sysfs.Wires(port.netdev())) {
    const bool through_kernel = sysfs.IsSoftware(port.device()) || sysfs.IsVirtual(wire);
    const Counters counters =
        through_kernel ? NameStatistics(SoftwareNicDriver(), sysfs.KernelBytes(wire))
                       : NameStatistics(NicDriverOfNetdev(sysfs, wire),
                                        kernel.Statistics(wire).value_or(DriverStatistics()));
    if (!CountsBothWays(counters)) return {};
    all.MergeFrom(counters);
  }
  return all;
}

}  // namespace

TrafficMeter::TrafficMeter(const Sysfs& sysfs, Kernel& kernel, const v1::PortFacts& port)
    : sysfs_(sysfs), kernel_(kernel), port_(port), first_(Read()) {}

std::optional<TrafficMeter::Reading> TrafficMeter::Read() const {
  absl::StatusOr<Counters> counters = ReadPortBytes(sysfs_, port_);
  if (!counters.ok()) return std::nullopt;
  Reading reading;
  if (counters->empty()) {
    *counters = ReadWireBytes(sysfs_, kernel_, port_);
  } else if (const auto time =
                 CounterCacheTime(sysfs_, sysfs_.PortFolder(port_.device(), port_.port()))) {
    reading.cached_for = *time;
  } else if (!counters->Get(0).source().starts_with(
                 "port_")) {  // Those of counters/ have no cache.
    return std::nullopt;
  }
  if (!CountsBothWays(*counters)) return std::nullopt;
  reading.time = std::chrono::steady_clock::now();
  for (const v1::Counter& counter : *counters) {
    if (counter.name() == "sent_bytes") reading.sent += counter.value();
    if (counter.name() == "received_bytes") reading.received += counter.value();
  }
  return reading;
}

std::optional<double> TrafficMeter::Finish(std::chrono::nanoseconds window) const {
  if (!first_) return std::nullopt;
  const NicDriver& driver = NicDriverOfDevice(sysfs_, port_);
  // A little over the firmware's interval, so that an update is sure to fall within.
  const std::chrono::nanoseconds stale_for = first_->cached_for + driver.refresh * 11 / 10;
  std::this_thread::sleep_until(first_->time + std::max(window, stale_for));
  const std::optional<Reading> last = Read();
  // A fall is a reset, which hides the rise.
  if (!last || last->sent < first_->sent || last->received < first_->received) return std::nullopt;
  // A false 0 would make all that the port has ever carried look like a job's.
  if (driver.bytes_may_read_zero &&
      ((first_->sent == 0 && last->sent > 0) || (first_->received == 0 && last->received > 0)))
    return std::nullopt;
  const uint64_t bytes = std::max(last->sent - first_->sent, last->received - first_->received);
  return 8.0 * bytes / std::chrono::duration<double>(last->time - first_->time).count();
}

}  // namespace railcheck::agent
