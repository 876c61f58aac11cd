#include "controller/results/coverage.h"

#include <algorithm>
#include <cmath>

#include "common/host_list.h"
#include "controller/model/skipped_checks.h"
#include "controller/results/finding_kinds.h"
#include "controller/results/stored_run.h"
#include "controller/stages/patterns.h"

namespace railcheck {

namespace {

Proof ProofFrom(const v1::Proof& written, const std::string& verdict) {
  Proof proof{.measured = verdict != "untested" || !written.passed().empty(),
              .failed = verdict == "fail",
              .loss_free_packets = written.loss_free_packets()};
  for (size_t i = 0; i < std::size(kAspectNames); ++i)
    proof.passed[i] = std::ranges::count(written.passed(), kAspectNames[i]) > 0;
  for (const uint32_t stage : written.stages())
    proof.stages |= Proof::StageBit(static_cast<int>(stage) - 1);
  return proof;
}

// Its probes of cables give findings like any others.
bool IsOfHostTest(const Finding& finding) {
  return IsHostTestName(finding.pattern) && !finding.suspects.empty() &&
         std::ranges::all_of(finding.suspects, &Part::IsWhole);
}

// Database version 4 stored no proofs. A part that passed there had passed all that it has figures
// of.
void AddVersion4Proof(const v1::Report& report, const v1::PortSummary* port, Proof& proof) {
  if (report.has_judge() || !proof.measured) return;
  if (report.state() == kFinished && report.gaps().empty()) proof.stages = UINT64_MAX;
  proof.Pass(Aspect::kReach);
  if (proof.failed) return;
  if (port == nullptr || port->has_write_send_gbps() || port->has_read_send_gbps())
    proof.Pass(Aspect::kRate);
  if (port == nullptr || port->has_write_latency_us() || port->has_read_latency_us())
    proof.Pass(Aspect::kDelay);
  if (port != nullptr && port->has_gpu_send_gbps()) proof.Pass(Aspect::kGpuRate);
}

}  // namespace

v1::Proof Written(const Proof& proof, int stages) {
  v1::Proof written;
  for (size_t i = 0; i < std::size(kAspectNames); ++i) {
    if (proof.passed[i]) written.add_passed(kAspectNames[i]);
  }
  for (int stage = 0; stage < stages; ++stage) {
    if (proof.HasBeenThrough(stage)) written.add_stages(stage + 1);
  }
  written.set_loss_free_packets(std::floor(proof.loss_free_packets));
  return written;
}

Coverage Coverage::Of(const Fabric& fabric, const v1::Report& report,
                      const std::set<std::string>& stale_runs) {
  Coverage coverage(fabric);
  coverage.NoteRun(report, stale_runs);
  for (const v1::PortSummary& port : report.ports()) {
    const PortId id = FindPort(fabric, port);
    if (id == kNone || stale_runs.contains(port.run())) continue;
    Proof& proof = coverage.parts_[Part::Port(id)] = ProofFrom(port.proof(), port.verdict());
    AddVersion4Proof(report, &port, proof);
    if (port.verdict() == "untested") proof.shortfall = "its earlier test was not finished";
  }
  const std::set<std::string> grouped(report.grouped_uplinks().begin(),
                                      report.grouped_uplinks().end());
  for (const v1::UplinkSummary& uplink : report.uplinks()) {
    const std::optional<Part> part = FindPart(fabric, uplink.part());
    if (!part || stale_runs.contains(uplink.run())) continue;
    Proof& proof = coverage.parts_[*part] = ProofFrom(uplink.proof(), uplink.verdict());
    AddVersion4Proof(report, nullptr, proof);
    proof.group_only = grouped.contains(uplink.part());
    if (uplink.verdict() == "untested" && !proof.group_only)
      proof.shortfall = "its earlier test was not finished";
  }
  return coverage;
}

void Coverage::NoteRun(const v1::Report& report, const std::set<std::string>& stale_runs) {
  finished_ = report.state() == kFinished;
  for (const v1::WorkloadResult& workload : report.workloads()) {
    if (workload.gaps().empty() && workload.status() != "not_applicable" &&
        !stale_runs.contains(workload.run()))
      workloads_.insert(workload.pattern());
    if (stale_runs.contains(workload.run())) continue;
    if (workload.status() == "pass" || workload.status() == "warn")
      passed_workloads_.insert(workload.pattern());
    for (const std::string& name :
         ExpandHostList(workload.tested_hosts()).value_or(std::vector<std::string>()))
      tested_hosts_[workload.pattern()].insert(fabric_->FindHost(name));
  }
  for (const v1::CheckSummary& check : report.checks()) {
    listed_checks_.insert(check.check());
    if (check.status() == "skipped") skipped_checks_.insert(check.check());
    for (const std::string& part : check.unknown_parts())
      unknown_checks_[check.check()].Add(*fabric_, part);
    for (const std::string& part : check.unseen_parts())
      unseen_checks_[check.check()].Add(*fabric_, part);
  }
}

Cables Coverage::Decided() const {
  Cables decided;
  for (const auto& [part, proof] : parts_) {
    if (proof.IsDecided()) decided.Add(*fabric_, part);
  }
  return decided;
}

bool Coverage::Clears(const Part& suspect, const Finding& finding) const {
  // A group that passed proves none of its members. It stands only for its own leaf, and for the
  // delay of a spine, which a share of its flows would have met.
  const bool is_switch =
      suspect.kind == Part::Kind::kSwitch || suspect.kind == Part::Kind::kUplinkGroup;
  const int tier = is_switch ? fabric_->node(suspect.index).tier : kNone;
  const bool group_suffices =
      tier == 0 || (tier == 1 && KindNamed(finding.kind).aspect == Aspect::kDelay);
  bool any_passed = false;
  for (const Part& cable : CablesOf(*fabric_, {suspect}).Parts()) {
    const auto found = parts_.find(cable);
    if (found == parts_.end()) continue;
    const Proof& proof = found->second;
    if (!proof.IsDecided() || (proof.group_only && !group_suffices)) return false;
    if (!proof.failed && proof.loss_free_packets < finding.packets_to_clear) return false;
    any_passed |= proof.Passed(KindNamed(finding.kind).aspect);
  }
  return any_passed;
}

// One host's gap does not keep another's finding open. The network's needs the whole stage to pass.
bool Coverage::EndsHostTestFinding(const Finding& finding) const {
  if (IsSkipped(fabric_->spec(), finding.pattern)) return true;
  return std::ranges::all_of(finding.suspects, [&](const Part& suspect) {
    const HostId host = HostOf(*fabric_, suspect);
    if (host == kNone) return passed_workloads_.contains(finding.pattern);
    return tested_hosts_.contains(finding.pattern) &&
           tested_hosts_.at(finding.pattern).contains(host);
  });
}

bool Coverage::Ends(const Finding& finding) const {
  if (IsOfHostTest(finding)) return finished_ && EndsHostTestFinding(finding);
  if (!finished_ || (!finding.pattern.empty() && !workloads_.contains(finding.pattern)))
    return false;
  for (const std::string& check : finding.checks) {
    if (IsOfSwitches(check) && !listed_checks_.contains(check)) return false;
    const auto unknown = unknown_checks_.find(check);
    if (unknown != unknown_checks_.end() &&
        unknown->second.Overlaps(CablesOf(*fabric_, finding.suspects)))
      return false;
  }
  return !finding.suspects.empty() &&
         std::ranges::all_of(finding.suspects,
                             [&](const Part& suspect) { return Clears(suspect, finding); });
}

bool Coverage::Includes(const Finding& finding, const Cables& wanted) const {
  Cables missed;
  for (const Part& cable : CablesOf(*fabric_, finding.suspects).Parts()) {
    const bool is_included = IsOfHostTest(finding)
                                 ? cable.kind != Part::Kind::kPort || parts_.contains(cable)
                                 : IsDecided(cable);
    if (!is_included) missed.Add(*fabric_, cable);
  }
  return !missed.Overlaps(wanted);
}

bool Coverage::Skips(const Finding& finding) const {
  if (IsOfHostTest(finding)) return IsSkipped(fabric_->spec(), finding.pattern);
  return skipped_checks_.contains(KindNamed(finding.kind).skipped_by) ||
         std::ranges::any_of(finding.checks, [&](const std::string& check) {
           return skipped_checks_.contains(check) ||
                  (unseen_checks_.contains(check) &&
                   unseen_checks_.at(check).Overlaps(CablesOf(*fabric_, finding.suspects))) ||
                  (IsOfSwitches(check) && fabric_->spec().switch_access().empty());
         });
}

}  // namespace railcheck
