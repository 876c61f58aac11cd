#ifndef RAILCHECK_SIM_PORT_FACTS_H_
#define RAILCHECK_SIM_PORT_FACTS_H_

#include "railcheck/v1/agent.pb.h"
#include "sim/network.h"

namespace railcheck::sim {

// What a host would say about one of its ports.
v1::Surveyed::Rail SurveyPort(const Network& network, PortId port);

// The port that has this address.
PortId PortOfGid(const v1::Gid& gid);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_PORT_FACTS_H_
