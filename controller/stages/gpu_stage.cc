#include "controller/stages/gpu_stage.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/checks/check.h"
#include "controller/checks/gpu_hardware.h"
#include "controller/topology/part_names.h"

namespace railcheck {

GpuStage::GpuStage(const Fabric& fabric, const Scope& scope, const v1::Profile& profile, int index,
                   const Audit& audit, const std::function<bool(PortId)>& usable) {
  const v1::Stage::GpuHosts hosts = profile.stages(index).gpu_hosts();
  if (hosts == v1::Stage::GPU_HOSTS_ALL) return;
  index_ = index;
  only_tries_ = hosts == v1::Stage::GPU_HOSTS_READY;
  std::vector<PortId> ports = scope.AllPorts();
  for (const PortId port : ports) LeaveOutByFacts(fabric, port, audit);
  if (only_tries_) LeaveOutByChecks(fabric, audit);
  std::erase_if(ports, [&](PortId port) { return LeavesOut(port) || !usable(port); });
  for (const PortId port : ports) {
    if (std::ranges::none_of(ports, [&](PortId other) { return fabric.CanReach(port, other); }))
      left_out_[port] = {"no partner can use it"};
  }
}

void GpuStage::LeaveOutByFacts(const Fabric& fabric, PortId port, const Audit& audit) {
  const v1::Surveyed* survey = audit.SurveyOf(fabric.port(port).host);
  if (survey == nullptr) return;
  const v1::HostFacts& host = survey->host();
  const auto is_usable = [](const v1::Gpu& gpu) {
    return gpu.vendor() == "NVIDIA" || gpu.vendor() == "AMD";
  };
  if (only_tries_ && IsSkipped(fabric.spec(), "gpu.direct")) {
    left_out_[port] = {"`skip_checks` names `gpu.direct`", /*lasting=*/true};
  } else if (host.gpus().empty()) {
    const bool known = survey->has_host() && FindUnknown(host.unknowns(), {"gpus"}) == nullptr;
    left_out_[port] = {known ? "there are no GPUs" : "the agent cannot tell whether there are GPUs",
                       known};
  } else if (LacksGpuDirectByDesign(host)) {
    left_out_[port] = {"this model of GPU has no GPUDirect", /*lasting=*/true};
  } else if (std::ranges::none_of(host.gpus(), is_usable)) {
    left_out_[port] = {"railcheck can use only NVIDIA's and AMD's GPUs", /*lasting=*/true};
  }
}

// Probes could only find the same fault again.
void GpuStage::LeaveOutByChecks(const Fabric& fabric, const Audit& audit) {
  for (const CheckResult& result : audit.outcome().results) {
    const std::string check = result.check->name;
    if (check != "gpu.count" && check != "gpu.direct" && check != "pcie.acs") continue;
    const Omission omission{absl::StrCat("`", check, "` fails")};
    for (const Observation& defect : result.defects) {
      if (!defect.fails) continue;
      for (const Part& part : defect.parts) {
        if (part.kind == Part::Kind::kPort) left_out_.emplace(part.index, omission);
        if (part.kind != Part::Kind::kHost) continue;
        for (const PortId port : fabric.host(part.index).ports) left_out_.emplace(port, omission);
      }
    }
  }
}

void GpuStage::Excuse(PortId port, Proof& proof) const {
  if (LeavesOut(port) && left_out_.at(port).lasting) proof.stages |= Proof::StageBit(index_);
}

void GpuStage::Reword(Finding& finding) const {
  if (!only_tries_ || finding.kind != "gpudirect_unavailable") return;
  finding.fails = false;
  absl::StrAppend(&finding.action, " To go without, add `skip_checks: [gpu.direct]`.");
}

std::vector<std::string> GpuStage::Notes(const Fabric& fabric, const Scope& scope) const {
  std::map<std::string, std::vector<PortId>> by_cause;
  for (const auto& [port, omission] : left_out_) {
    if (scope.IsSubject(port)) by_cause[omission.cause].push_back(port);
  }
  std::vector<std::string> notes;
  for (const auto& [cause, ports] : by_cause) {
    std::set<HostId> hosts;
    for (const PortId port : ports) hosts.insert(fabric.port(port).host);
    notes.push_back(absl::StrCat(
        "GPU memory was not tried on ", Count(ports.size(), "port"), " of ",
        HostList(fabric, std::vector<HostId>(hosts.begin(), hosts.end())), ": ", cause, "."));
  }
  return notes;
}

}  // namespace railcheck
