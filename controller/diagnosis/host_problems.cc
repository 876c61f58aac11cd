#include "controller/diagnosis/host_problems.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/model/skipped_checks.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

struct ProblemWording {
  v1::Outcome outcome;
  bool fails;  // The host is unfit for use. Otherwise only the test could not be done.
  const char* kind;
  const char* summary;
  const char* action;
};

constexpr ProblemWording kProblemWordings[] = {
    {v1::OUTCOME_NO_DEVICE, true, "missing_device", "an RDMA device is missing",
     "Check that the NIC is in lspci and its driver is loaded, that `rails` names it rightly, and "
     "that the agent's --devices admits it."},
    {v1::OUTCOME_NO_GID, true, "no_gid", "no routable GID",
     "Give the port's netdev an IP address of the family that its peers use. If the fabric has no "
     "router and uses link-local addresses, set `topology` to single_switch or direct."},
    {v1::OUTCOME_BAD_GID_INDEX, false, "bad_gid_index",
     "the GID that `gid_index` forces cannot work",
     "Set `probe.gid_index` to auto. The cable was not tested."},
    {v1::OUTCOME_MEMLOCK, false, "memlock", "the agent's locked-memory limit is too low",
     "Start the agent with `ulimit -l unlimited`, or LimitMEMLOCK=infinity under systemd."},
    {v1::OUTCOME_SETUP_ERROR, false, "setup_error", "probes could not be set up",
     "Mend what the evidence names, and run again. The fabric was not tested from here."},
    {v1::OUTCOME_NO_ROUTE, false, "setup_error", "probes could not be set up",
     "Add the route that the evidence names, and run again. The fabric was not tested from here."},
    {v1::OUTCOME_NO_GPU_MEMORY, true, "gpudirect_unavailable",
     "nothing could be measured from GPU memory",
     "Mend what the evidence names. It takes CUDA's driver or ROCm's runtime, and either dma-buf "
     "or a peer-memory module."},
    {v1::OUTCOME_MANAGEMENT_PORT, false, "management_port",
     "a rail carries the host's default route, and was not loaded",
     "It is probably the management NIC: correct `rails`. If it is a rail, set "
     "`allow_default_route: true`."},
    {v1::OUTCOME_AGENT_ABSENT, false, "agent_absent", "no agent was connected",
     "Start railcheck-agent there, with --name as in the fabric file, or list the host under "
     "`exclude`."},
    {v1::OUTCOME_AGENT_LOST, false, "agent_lost", "the agent went away during the run",
     "Look at the agent's log and the host's, restart it, and run again. The probes that it cut "
     "short are not counted against its peers."},
    {v1::OUTCOME_NO_REPORT, false, "agent_unresponsive", "the agent did not answer in time",
     "Look for a frozen or overloaded host, a driver call that hangs (dmesg), or a cut in the "
     "network to the controller, and run again."},
};

// More hosts than this with one failing problem have a common cause, and get one finding.
constexpr size_t kSeparateHosts = 8;

const ProblemWording& ProblemWordingOf(v1::Outcome outcome) {
  return *std::ranges::find(kProblemWordings, outcome, &ProblemWording::outcome);
}

Finding HostFinding(const Fabric& fabric, v1::Outcome outcome, const std::vector<HostId>& hosts) {
  const ProblemWording& wording = ProblemWordingOf(outcome);
  Finding finding{.fails = wording.fails,
                  .kind = wording.kind,
                  .summary = absl::StrCat(HostList(fabric, hosts), ": ", wording.summary),
                  .action = wording.action,
                  .kept_from_probing = true};
  for (const HostId host : hosts) finding.suspects.push_back(Part::Host(host));
  return finding;
}

}  // namespace

void HostProblems::ConvictPort(PortId port, Symptom symptom, std::string fact, Measures measures) {
  if (!convicted_.emplace(port, symptom).second) return;
  Fault fault = CableFault(Part::Port(port), symptom, {std::move(fact)});
  fault.measures = std::move(measures);
  faults_.Add(std::move(fault));
}

void HostProblems::CheckFacts(PortId port, const v1::PortFacts& facts, uint32_t mtu) {
  if (facts.default_route() && !fabric_.spec().allow_default_route()) {
    return NotePort(port, v1::OUTCOME_MANAGEMENT_PORT,
                    {absl::StrCat("the default route leaves through ", facts.netdev())});
  }
  const double planned = fabric_.port(port).link_bps;
  const double speed = facts.speed_gbps() * 1e9;
  if (facts.has_speed_gbps() && std::abs(speed - planned) > 0.01 * planned &&
      !IsSkipped(fabric_.spec(), "link.speed")) {
    ConvictPort(port, Symptom::kWrongSpeed,
                absl::StrCat(PortName(fabric_, port), " reports ", FormatRate(speed),
                             "; `link_speed` is ", FormatRate(planned)),
                {{Quantity::kLinkSpeed, speed / 1e9}});
  }
  if (facts.has_active_mtu() && facts.active_mtu() < mtu) {
    ConvictPort(port, Symptom::kLowMtu,
                absl::StrCat(PortName(fabric_, port), " negotiates a path MTU of ",
                             facts.active_mtu(), "; `probe.mtu` is ", mtu),
                {{Quantity::kMtu, static_cast<double>(facts.active_mtu())}});
  }
}

void HostProblems::NoteSurvey(HostId host, const v1::Surveyed& survey, uint32_t mtu) {
  for (const v1::Surveyed::Rail& rail : survey.rails()) {
    const PortId port = fabric_.FindPort(host, rail.rail());
    if (port == kNone) continue;
    if (!rail.has_problem()) {
      CheckFacts(port, rail.facts(), mtu);
      continue;
    }
    const v1::Outcome outcome = rail.problem().outcome();
    obstacles_[port] = IsSetUpProblem(outcome) ? outcome : v1::OUTCOME_SETUP_ERROR;
    NotePort(port, obstacles_[port], {Printable(rail.problem().detail())});
  }
}

void HostProblems::NoteAgent(HostId host, v1::Outcome outcome) {
  if (outcome == v1::OUTCOME_OK && !absences_.contains(host)) return;
  Absence& absence = absences_.try_emplace(host, Absence{.first = outcome}).first->second;
  absence.is_back = outcome == v1::OUTCOME_OK;
}

void HostProblems::WriteOffAbsentAgents() {
  for (auto& [host, absence] : absences_) absence.written_off |= !absence.is_back;
}

void HostProblems::NoteFlow(const Connection& connection, const Measurement& measurement,
                            const std::string& detail) {
  const Entry entry{detail, measurement.end == End::kBoth};
  if (measurement.end != End::kDestination) NotePort(connection.src, measurement.outcome, entry);
  if (measurement.end != End::kSource) NotePort(connection.dst, measurement.outcome, entry);
}

void HostProblems::NotePort(PortId port, v1::Outcome outcome, Entry entry) {
  troubled_.insert(port);
  if (outcome == v1::OUTCOME_NO_DEVICE || outcome == v1::OUTCOME_PORT_DOWN ||
      outcome == v1::OUTCOME_MANAGEMENT_PORT) {
    obstacles_[port] = outcome;
  }
  if (outcome == v1::OUTCOME_PORT_DOWN) {
    return ConvictPort(port, Symptom::kLinkDown,
                       absl::StrCat(PortName(fabric_, port), ": ", entry.detail));
  }
  const auto [known, added] = port_problems_[outcome].emplace(port, entry);
  if (!added && known->second.mutual && !entry.mutual) known->second = std::move(entry);
}

std::vector<Finding> HostProblems::PortFindings(
    const std::function<bool(PortId)>& connected) const {
  std::vector<Finding> findings;
  for (const auto& [outcome, ports] : port_problems_) {
    std::map<HostId, std::vector<PortId>> by_host;
    for (const auto& [port, entry] : ports) {
      if (!entry.mutual || !connected(port)) by_host[fabric_.port(port).host].push_back(port);
    }
    const bool separately = ProblemWordingOf(outcome).fails && by_host.size() <= kSeparateHosts;
    std::vector<std::vector<HostId>> groups;
    for (const auto& [host, host_ports] : by_host) {
      if (separately || groups.empty()) groups.emplace_back();
      groups.back().push_back(host);
    }
    for (const std::vector<HostId>& hosts : groups) {
      Finding& finding = findings.emplace_back(HostFinding(fabric_, outcome, hosts));
      for (const HostId host : hosts)
        finding.ports.insert(finding.ports.end(), by_host[host].begin(), by_host[host].end());
      for (size_t i = 0; i < std::min(kEvidenceLines, finding.ports.size()); ++i) {
        const PortId port = finding.ports[i];
        finding.evidence.push_back(
            absl::StrCat(PortName(fabric_, port), ": ", ports.at(port).detail));
      }
    }
  }
  return findings;
}

std::vector<Finding> HostProblems::AgentFindings(bool excuses_absence) const {
  std::map<std::pair<v1::Outcome, bool>, std::vector<HostId>> groups;
  for (const auto& [host, absence] : absences_) {
    const bool came_back =
        absence.is_back && !absence.written_off && absence.first != v1::OUTCOME_AGENT_ABSENT;
    groups[{absence.first, came_back}].push_back(host);
  }
  std::vector<Finding> findings;
  for (const auto& [group, hosts] : groups) {
    const auto& [outcome, came_back] = group;
    Finding& finding = findings.emplace_back(HostFinding(fabric_, outcome, hosts));
    if (!came_back) continue;
    absl::StrAppend(&finding.summary, ", and came back");
    finding.action =
        "Look for the cause in the logs of the agent, the host and the controller. A host that "
        "restarts under load is faulty.";
    finding.kept_from_probing = !excuses_absence;
  }
  return findings;
}

}  // namespace railcheck
