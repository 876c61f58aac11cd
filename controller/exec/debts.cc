#include "controller/exec/debts.h"

#include "controller/diagnosis/grade.h"
#include "controller/model/pair_set.h"
#include "controller/stages/patterns.h"

namespace railcheck {

namespace {

uint8_t Bit(v1::Probe probe) { return 1 << probe; }

void Set(uint8_t& bits, v1::Probe probe, bool value) {
  bits = value ? bits | Bit(probe) : bits & ~Bit(probe);
}

}  // namespace

Debts::Debts(const Fabric& fabric, const v1::Profile& profile)
    : fabric_(fabric), profile_(profile) {
  for (const v1::Stage& stage : profile.stages()) {
    StageRecord& record = stages_.emplace_back();
    for (const v1::Probe probe : kProbes) Set(record.probes, probe, ProbesOf(stage).Has(probe));
    record.sent.resize(fabric.ports().size());
    record.received.resize(fabric.ports().size());
  }
}

absl::Status Debts::Fold(Store& store, const StoredRun& run) {
  const std::vector<PortId> today = PortsIn(fabric_, run.record.fabric());
  return store.ForEachRound(run.number, run.record, [&](const RoundResult& result) {
    FoldRound(result, run.record.fabric(), today);
    return absl::OkStatus();
  });
}

void Debts::FoldRound(const RoundResult& result, const v1::FabricSpec& spec,
                      const std::vector<PortId>& today) {
  const Round& round = result.round;
  if (round.workload || round.stage >= profile_.stages_size()) return;
  const v1::Stage& stage = profile_.stages(round.stage);
  const PatternInfo& info = InfoOf(stage.pattern());
  StageRecord& record = stages_[round.stage];
  for (size_t i = 0; i < round.flows.size() && info.schedule != nullptr; ++i) {
    const Flow& flow = round.flows[i];
    const Measurement& measurement = result.measurements[i];
    const Connection way =
        info.about_ports ? round.PayloadDirection(flow) : round.ConnectionOf(flow);
    const PortId src = today[way.src];
    const PortId dst = today[way.dst];
    if (src == kNone || dst == kNone || !WasMeasured(measurement.outcome)) continue;
    const Symptom symptom = GradeOf(spec, stage, flow, measurement).symptom;
    if (!info.about_ports) {
      PairRecord& pair = record.pairs[PairKey(src, dst)];
      Set(pair.worked, flow.probe, measurement.outcome == v1::OUTCOME_OK);
      Set(pair.clean, flow.probe, symptom <= Symptom::kSlow);
    } else if (symptom == Symptom::kNone) {
      record.sent[src] |= Bit(flow.probe);
      record.received[dst] |= Bit(flow.probe);
      if (IsBandwidth(flow.probe)) continue;
      record.sent[dst] |= Bit(flow.probe);
      record.received[src] |= Bit(flow.probe);
    }
  }
}

bool Debts::OwesPort(int stage, PortId port) const {
  const StageRecord& record = stages_[stage];
  return (record.sent[port] & record.received[port] & record.probes) != record.probes;
}

bool Debts::OwesPair(int stage, const PortPair& pair, int failed_ends) const {
  const StageRecord& record = stages_[stage];
  const auto found = record.pairs.find(PairKey(pair.first, pair.second));
  if (found == record.pairs.end() || failed_ends == 2) return true;
  return ((failed_ends == 1 ? found->second.worked : found->second.clean) & record.probes) !=
         record.probes;
}

}  // namespace railcheck
