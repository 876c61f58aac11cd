#include "controller/results/pair_causes.h"

#include <algorithm>
#include <optional>

#include "controller/checks/audit.h"
#include "controller/diagnosis/wording.h"
#include "controller/results/stored_run.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

// A defect of several ports takes in the probes' findings on them, and keeps its own kind.
bool MayHoldProbeFinding(const v1::ReportFinding& finding) {
  return std::ranges::any_of(AllChecks(), [&](const Check& check) {
    return std::ranges::count(finding.checks(), check.name) > 0 &&
           std::ranges::any_of(check.explains, [](const std::string& kind) {
             return SymptomOfKind(kind) != Symptom::kNone;
           });
  });
}

}  // namespace

PairCauses::PairCauses(const Fabric& fabric, const v1::Report& report) : fabric_(fabric) {
  const int last_run = report.earlier_runs_size();
  for (int i = 0; i < report.findings_size(); ++i) {
    const v1::ReportFinding& finding = report.findings(i);
    if (IsFault(finding))
      Add(finding, {{finding.has_waiver() ? State::kWaived : State::kFailing, i}, last_run});
  }
  for (int run = 0; run < last_run; ++run) {
    const v1::EarlierRun& earlier = report.earlier_runs(run);
    for (const v1::ReportFinding& finding : earlier.fixed()) Add(finding, {{State::kFixed}, run});
    for (const v1::ReportFinding& finding : earlier.accepted())
      Add(finding, {{State::kAccepted}, run});
  }
}

void PairCauses::Add(const v1::ReportFinding& finding, Entry entry) {
  // Old firmware, say, explains no probe's result.
  const Symptom symptom = SymptomOfKind(finding.kind());
  if (symptom == Symptom::kNone && finding.kind() != "transient" && finding.kind() != "gpu_path" &&
      !MayHoldProbeFinding(finding))
    return;
  for (const Part& suspect : FindingFrom(fabric_, finding, "").suspects) {
    const Cables cables = CablesOf(fabric_, {suspect});
    entry.cause.slows_an_end = symptom == Symptom::kSlow && suspect.kind == Part::Kind::kPort &&
                               finding.suspects_size() == 1;
    for (const PortId port : cables.ports) at_ports_[port].push_back(entry);
    for (const UplinkId uplink : cables.uplinks) {
      const SwitchId lower = fabric_.uplinks()[uplink].lower;
      at_uplinks_[fabric_.node(lower).tier == 0 ? lower : kNone].push_back(
          {entry.cause, entry.last_run, uplink});
    }
  }
}

PairCauses::Cause PairCauses::Of(PortId src, PortId dst, int run) const {
  std::optional<Cause> gravest;
  const auto consider = [&](const auto& entries, int key, const auto& applies) {
    const auto found = entries.find(key);
    if (found == entries.end()) return;
    for (const Entry& entry : found->second) {
      if (run <= entry.last_run && (!gravest || entry.cause.state > gravest->state) &&
          applies(entry))
        gravest = entry.cause;
    }
  };
  for (const PortId end : {src, dst}) consider(at_ports_, end, [](const Entry&) { return true; });
  const SwitchId from = fabric_.port(src).leaf;
  const SwitchId to = fabric_.port(dst).leaf;
  if (gravest || from == kNone || to == kNone || from == to) return gravest.value_or(Cause());
  for (const SwitchId key : {from, to, SwitchId{kNone}}) {
    consider(at_uplinks_, key, [&](const Entry& entry) {
      const LinkId up = fabric_.Upward(entry.uplink);
      return fabric_.LiesBetween(up, from, to) || fabric_.LiesBetween(up, to, from);
    });
  }
  return gravest.value_or(Cause());
}

}  // namespace railcheck
