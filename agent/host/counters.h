#ifndef RAILCHECK_AGENT_HOST_COUNTERS_H_
#define RAILCHECK_AGENT_HOST_COUNTERS_H_

#include <string>

#include "agent/host/driver_statistics.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

using Counters = google::protobuf::RepeatedPtrField<v1::Counter>;

// Those of a driver's statistics that have a common name.
Counters NameStatistics(const DriverStatistics& statistics);

// Adds the RDMA device's counters to a port whose wires have theirs. A name then belongs to the
// port or to its wires, never to both: bytes to the port, and all else to the wires.
void AddPortCounters(const Sysfs& sysfs, v1::PortFacts& port);

bool HasCounter(const Counters& counters, const std::string& name);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_COUNTERS_H_
