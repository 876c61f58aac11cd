#ifndef RAILCHECK_SIM_FRONTEND_H_
#define RAILCHECK_SIM_FRONTEND_H_

#include <string>

#include "railcheck/v1/agent.pb.h"
#include "sim/turn.h"

// The north-south network: one switch, with a link to each host.
namespace railcheck::sim {

constexpr bool IsTcp(v1::Probe probe) {
  return probe == v1::PROBE_TCP_STREAM || probe == v1::PROBE_TCP_RR;
}

v1::Surveyed::Rail SurveyFrontend(const Network& network, HostId host, const std::string& netdev);

// Runs all the TCP probes of a turn.
void RunTcp(Turn& turn);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_FRONTEND_H_
