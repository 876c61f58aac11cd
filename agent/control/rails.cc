#include "agent/control/rails.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/verbs/problem.h"

namespace railcheck::agent {
namespace {

constexpr char kVerbsFact[] = "verbs";

bool Selects(const std::string& selector, const v1::PortFacts& port) {
  if (selector == port.device() || selector == absl::StrCat(port.device(), ":", port.port())) {
    return true;
  }
  if (port.has_netdev() && selector == port.netdev()) return true;
  for (const v1::PortFacts& other : port.other_functions()) {
    if (Selects(selector, other)) return true;
  }
  return port.has_pci_address() && (absl::EqualsIgnoreCase(selector, port.pci_address()) ||
                                    absl::EqualsIgnoreCase("0000:" + selector, port.pci_address()));
}

}  // namespace

const v1::PortFacts* SelectPort(const std::string& selector,
                                const std::vector<v1::PortFacts>& ports) {
  const auto port = std::find_if(ports.begin(), ports.end(), [&](const v1::PortFacts& facts) {
    return Selects(selector, facts);
  });
  return port == ports.end() ? nullptr : &*port;
}

PortsByRail SelectPorts(const RailList& rails, const std::vector<v1::PortFacts>& ports) {
  PortsByRail selected;
  for (const v1::Survey::Rail& rail : rails) {
    if (const v1::PortFacts* port = SelectPort(rail.selector(), ports))
      selected.emplace(rail.rail(), *port);
  }
  return selected;
}

absl::Status NoSuchPort(const std::string& selector, const std::vector<v1::PortFacts>& ports) {
  if (ports.empty()) {
    return Failure(v1::OUTCOME_NO_DEVICE,
                   absl::StrCat("no RDMA device matches '", selector,
                                "': the agent sees none; check the NIC's driver, its libibverbs "
                                "provider, /dev/infiniband and the agent's --devices"));
  }
  std::vector<std::string> names;
  for (const v1::PortFacts& port : ports) {
    if (names.empty() || names.back() != port.device()) names.push_back(port.device());
  }
  return Failure(v1::OUTCOME_NO_DEVICE,
                 absl::StrCat("no RDMA device matches '", selector, "': the agent sees ",
                              absl::StrJoin(names, ", "),
                              "; check the NIC, and the rails in the fabric file"));
}

absl::Status CheckNotSecondName(const v1::Surveyed& survey, int index) {
  const v1::PortFacts& port = survey.rails(index).facts();
  for (int i = 0; i < index && !port.other_functions().empty(); ++i) {
    if (survey.rails(i).facts().device() != port.device()) continue;
    return Failure(v1::OUTCOME_SETUP_ERROR,
                   absl::StrCat("it is the same port as rail ", survey.rails(i).rail(), ": ",
                                port.device(), " and ", port.other_functions(0).device(),
                                " are one Socket Direct port; list only one of them in `rails`"));
  }
  return absl::OkStatus();
}

void MarkHidden(v1::PortFacts& port, const std::string& cause) {
  v1::Unknown& unknown = *port.add_unknowns();
  unknown.set_fact(kVerbsFact);
  unknown.set_reason(cause);
}

const std::string* WhyHidden(const v1::PortFacts& port) {
  for (const v1::Unknown& unknown : port.unknowns()) {
    if (unknown.fact() == kVerbsFact) return &unknown.reason();
  }
  return nullptr;
}

v1::Surveyed DescribeRails(
    const RailList& rails, const std::vector<v1::PortFacts>& ports,
    absl::FunctionRef<v1::HostFacts(const std::vector<v1::PortFacts*>&)> audit) {
  const PortsByRail selected = SelectPorts(rails, ports);
  v1::Surveyed answer;
  std::vector<v1::PortFacts*> audited;
  for (const v1::Survey::Rail& rail : rails) {
    v1::Surveyed::Rail& found = *answer.add_rails();
    found.set_rail(rail.rail());
    if (!selected.contains(rail.rail())) continue;
    *found.mutable_facts() = selected.at(rail.rail());
    audited.push_back(found.mutable_facts());
  }
  *answer.mutable_host() = audit(audited);
  return answer;
}

}  // namespace railcheck::agent
