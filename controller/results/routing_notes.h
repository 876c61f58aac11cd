#ifndef RAILCHECK_CONTROLLER_RESULTS_ROUTING_NOTES_H_
#define RAILCHECK_CONTROLLER_RESULTS_ROUTING_NOTES_H_

#include <string>

#include "controller/model/measurement.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// Tells in the report what the run's experiments showed. `spec` is the run's own copy.
void DescribeRouting(const v1::FabricSpec& spec, v1::Report& report);

// Tells whether the probes agreed on ECE, as NCCL's queue pairs do.
void DescribeEce(const EceUse& use, v1::Report& report);

// Why no flow could be pinned to one uplink, and how to change that.
std::string WhyUnpinned(const v1::FabricSpec& spec);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_ROUTING_NOTES_H_
