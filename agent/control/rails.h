#ifndef RAILCHECK_AGENT_CONTROL_RAILS_H_
#define RAILCHECK_AGENT_CONTROL_RAILS_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "agent/control/backend.h"

namespace railcheck::agent {

using RailList = google::protobuf::RepeatedPtrField<v1::Survey::Rail>;

// The first that matches, or null.
const v1::PortFacts* SelectPort(const std::string& selector,
                                const std::vector<v1::PortFacts>& ports);
// The port of each rail that selects one.
PortsByRail SelectPorts(const RailList& rails, const std::vector<v1::PortFacts>& ports);
// The error for a selector that matches none of `ports`.
absl::Status NoSuchPort(const std::string& selector, const std::vector<v1::PortFacts>& ports);

// Fails if the survey's rail at `index` names the Socket Direct port of an earlier one.
absl::Status CheckNotSecondName(const v1::Surveyed& survey, int index);

// A hidden port is in sysfs, but libibverbs does not list it, so no program can use it.
void MarkHidden(v1::PortFacts& port, const std::string& cause);
// Null for any other port.
const std::string* WhyHidden(const v1::PortFacts& port);

// The facts of the host and of each rail, as `audit` completes them. It sets no problems.
v1::Surveyed DescribeRails(
    const RailList& rails, const std::vector<v1::PortFacts>& ports,
    absl::FunctionRef<v1::HostFacts(const std::vector<v1::PortFacts*>&)> audit);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_RAILS_H_
