// How an executor regains its state from its journal.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "common/status_macros.h"
#include "controller/exec/run_executor.h"
#include "controller/store/packing.h"

namespace railcheck {

namespace {

absl::Status PlannedOtherwise() {
  return absl::FailedPreconditionError(
      "this controller plans it differently from the one that began it");
}

}  // namespace

absl::Status RunExecutor::Replay(const v1::RunRecord& record) {
  std::deque<Step> in_flight;
  RETURN_IF_ERROR(store_.ForEachEntry(
      run_, [&](const v1::JournalEntry& entry) { return ReplayEntry(entry, record, in_flight); }));
  sequencer_.TakeAsks();  // They are in the journal already.
  for (Step& step : in_flight) pipeline_.Resume(std::move(step));
  return absl::OkStatus();
}

absl::Status RunExecutor::ReplayEntry(const v1::JournalEntry& entry, const v1::RunRecord& record,
                                      std::deque<Step>& in_flight) {
  for (const bool idle : entry.asks()) {
    if (idle && !in_flight.empty()) return PlannedOtherwise();
    if (Step step = sequencer_.Next(idle); !step.finished() && !step.pauses)
      in_flight.push_back(std::move(step));
  }
  if (entry.has_agent()) {
    if (entry.agent().host() >= fabric_.hosts().size()) return PlannedOtherwise();
    Fold(entry.agent());
    return absl::OkStatus();
  }
  if (entry.has_reread()) {
    reread_deadline_ = absl::InfinitePast();
    reread_stored_ = true;
    judge_.NoteReread(entry.reread());
    return absl::OkStatus();
  }
  if (in_flight.empty()) return PlannedOtherwise();
  const Step step = std::move(in_flight.front());
  in_flight.pop_front();
  if (entry.has_round()) {
    ASSIGN_OR_RETURN(const RoundResult result, UnpackRound(entry.round(), record));
    if (!step.round || step.round->stage != result.round.stage ||
        step.round->connections != result.round.connections ||
        step.round->flows.size() != result.round.flows.size())
      return PlannedOtherwise();
    Fold(result);
  } else if (entry.has_traces()) {
    ASSIGN_OR_RETURN(const std::vector<Trace> traces, UnpackTraces(entry.traces()));
    const absl::flat_hash_set<FlowKey> wanted(step.traces.begin(), step.traces.end());
    if (wanted.empty() || !std::all_of(traces.begin(), traces.end(), [&](const Trace& trace) {
          return wanted.contains(trace.key);
        }))
      return PlannedOtherwise();
    for (const Trace& trace : traces) paths_.Learn(trace);
  } else {
    if (!step.reads_hosts) return PlannedOtherwise();
    judge_.NoteReadings(entry.readings());
  }
  return absl::OkStatus();
}

}  // namespace railcheck
