#ifndef RAILCHECK_SIM_PORT_FACTS_H_
#define RAILCHECK_SIM_PORT_FACTS_H_

#include "railcheck/v1/agent.pb.h"
#include "sim/network.h"
#include "sim/turn.h"

namespace railcheck::sim {

// What has gone through a port since its run began.
struct PortUse {
  double seconds = 0;      // Since its host was surveyed.
  double run_seconds = 0;  // Since the first host was, from when faults that come and go count.
  PortCounters counters;
};

// What a host would say about one of its ports: before its audit, and with it. Both are what the
// agent's readers found, with the port's own names, addresses and counts filled in.
v1::Surveyed::Rail SurveyPort(const Network& network, PortId port);
v1::Surveyed::Rail AuditPort(const Network& network, PortId port, const PortUse& use);

// The port that has this address.
PortId PortOfGid(const v1::Gid& gid);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_PORT_FACTS_H_
