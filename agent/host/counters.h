#ifndef RAILCHECK_AGENT_HOST_COUNTERS_H_
#define RAILCHECK_AGENT_HOST_COUNTERS_H_

#include <chrono>
#include <optional>
#include <string>

#include "agent/host/driver_statistics.h"
#include "agent/host/nic_drivers.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

using Counters = google::protobuf::RepeatedPtrField<v1::Counter>;

// Those of a driver's statistics that have a common name. None if they are stuck at 0.
Counters NameStatistics(const NicDriver& driver, const DriverStatistics& statistics);

// Adds the RDMA device's counters to a port whose wires have theirs. A name then belongs to the
// port or to its wires, never to both: bytes to the port, and all else to the wires. The device's
// own discards are added to those of the first wire.
void AddPortCounters(const Sysfs& sysfs, v1::PortFacts& port);

// The RDMA device's counters of bytes: none if it has none, and an error if one cannot be read.
absl::StatusOr<Counters> ReadPortBytes(const Sysfs& sysfs, const v1::PortFacts& port);

// For how long the kernel repeats a reading of hw_counters/, unless that is too long to wait for.
std::optional<std::chrono::nanoseconds> CounterCacheTime(const FileReader& files,
                                                         const std::string& port_folder);

bool HasCounter(const Counters& counters, const std::string& name);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_COUNTERS_H_
