#include "controller/exec/run_executor.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/log.h"
#include "common/names.h"
#include "common/status_macros.h"
#include "common/survey_time.h"
#include "common/units.h"
#include "controller/diagnosis/grade.h"
#include "controller/results/stored_run.h"
#include "controller/stages/patterns.h"
#include "controller/store/packing.h"

namespace railcheck {
namespace {

// A host that keeps answering late would cost every round a deadline.
constexpr int kMostMissedDeadlines = 2;

absl::Status PlannedOtherwise() {
  return absl::FailedPreconditionError(
      "this controller plans it differently from the one that began it");
}

// All that orders are made from. A whole survey is some twenty times as large.
v1::Surveyed FactsForOrders(const v1::Surveyed& survey) {
  v1::Surveyed brief;
  brief.set_takes_timetables(survey.takes_timetables());
  if (survey.has_host()) brief.mutable_host();
  if (survey.host().has_memlock_bytes())
    brief.mutable_host()->set_memlock_bytes(survey.host().memlock_bytes());
  for (const v1::Surveyed::Rail& whole : survey.rails()) {
    v1::Surveyed::Rail& rail = *brief.add_rails();
    rail.set_rail(whole.rail());
    *rail.mutable_facts()->mutable_gids() = whole.facts().gids();
  }
  return brief;
}

}  // namespace

RunExecutor::RunExecutor(v1::RunRecord record, Scope scope, RunNumber run, Store& store,
                         Outbox& outbox, const Clock& clock, SwitchReader& switches,
                         absl::Time began)
    : profile_(record.profile()),
      run_(run),
      store_(store),
      surveys_(std::move(*record.mutable_surveys())),
      neighbors_(LldpNeighborsOf(record, surveys_)),
      fabric_(AsRouted(AsBuilt(record.fabric(), neighbors_), record.routing()), surveys_),
      scope_(std::move(scope)),
      shared_(fabric_),
      avoided_(fabric_),
      paths_(fabric_, record.seed()),
      judge_(fabric_, scope_, profile_, paths_, record.seed(), record.switches()),
      sequencer_(fabric_, scope_, profile_, judge_, paths_, record.seed()),
      pipeline_(fabric_, surveys_, judge_, paths_, sequencer_, outbox, clock, switches, *this),
      missed_deadlines_(fabric_.hosts().size()),
      reached_(fabric_.hosts().size() * fabric_.hosts().size()),
      outbox_(outbox),
      clock_(clock),
      switches_(switches),
      began_(began),
      rereading_(fabric_.hosts().size()) {
  judge_.NoteLldpNeighbors(std::move(neighbors_));
  for (const v1::PackedRound& packed : record.routing_rounds()) {
    const absl::StatusOr<RoundResult> round = UnpackRound(packed, record);
    if (!round.ok()) continue;
    judge_.NoteExperiment(*round);
    sequencer_.NoteExperiment(*round);
  }
  for (const HostId host : scope_.AllHosts()) {
    if (const auto survey = surveys_.find(fabric_.host(host).name); survey != surveys_.end())
      NoteSurvey(host, std::move(survey->second));
  }
}

void RunExecutor::NoteSurvey(HostId host, v1::Surveyed survey) {
  surveys_[fabric_.host(host).name] = FactsForOrders(survey);
  judge_.NoteSurvey(host, std::move(survey));
}

void RunExecutor::Begin(const Fleet& fleet) {
  for (const HostId host : scope_.AllHosts()) {
    if (!surveys_.contains(fabric_.host(host).name))
      NoteAgent(host, fleet.IsConnected(host) ? v1::OUTCOME_NO_REPORT : v1::OUTCOME_AGENT_ABSENT);
  }
}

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
    Fold(entry.reread());
    return absl::OkStatus();
  }
  if (in_flight.empty()) return PlannedOtherwise();
  const Step step = std::move(in_flight.front());
  in_flight.pop_front();
  if (entry.has_round()) {
    ASSIGN_OR_RETURN(RoundResult result, UnpackRound(entry.round(), record));
    if (!step.round || step.round->stage != result.round.stage ||
        step.round->connections != result.round.connections ||
        step.round->flows.size() != result.round.flows.size())
      return PlannedOtherwise();
    GradeRound(fabric_, profile_.stages(result.round.stage),
               result);  // Not all of a grade is stored.
    Fold(result);
  } else if (entry.has_traces()) {
    ASSIGN_OR_RETURN(const std::vector<Trace> traces, UnpackTraces(entry.traces()));
    const absl::flat_hash_set<FlowKey> wanted(step.traces.begin(), step.traces.end());
    if (wanted.empty() || !std::ranges::all_of(traces, [&](const Trace& trace) {
          return wanted.contains(trace.key);
        }))
      return PlannedOtherwise();
    for (const Trace& trace : traces) paths_.Learn(trace);
  } else if (entry.has_host_tests()) {
    size_t hosts = 0;
    for (const TestGroup& group : step.host_tests) {
      hosts += group.size();
      if (!std::ranges::all_of(group, [&](const HostTestOrder& order) {
            return entry.host_tests().by_host().contains(order.host);
          }))
        return PlannedOtherwise();
    }
    if (hosts != entry.host_tests().by_host().size()) return PlannedOtherwise();
    Fold(entry.host_tests());
  } else if (entry.has_switches()) {
    if (!step.reads_switches) return PlannedOtherwise();
    judge_.NoteSwitches(entry.switches());
  } else {
    if (!step.reads_hosts) return PlannedOtherwise();
    judge_.NoteReadings(entry.readings());
  }
  return absl::OkStatus();
}

absl::Time RunExecutor::Advance() {
  const absl::Time next = pipeline_.Advance(absentees_);
  if (!pipeline_.done()) return next;
  const absl::Time until = Reread();
  return pipeline_.done() ? until : pipeline_.Advance(absentees_);
}

void RunExecutor::Fold(v1::Reread reread) {
  rereading_ = Awaited(fabric_.hosts().size());
  judge_.NoteReread(std::move(reread));
  if (judge_.WantsReload()) sequencer_.BeginReload();
}

// After the last round the hosts and switches are read again, to see how far their counters rose.
absl::Time RunExecutor::Reread() {
  if (!reread_deadline_) {
    reread_deadline_ = clock_.Now() + SurveyPatience(fabric_.rail_count());
    for (const HostId host : scope_.AllHosts()) {
      const auto survey = surveys_.find(fabric_.host(host).name);
      if (judge_.AgentOf(host) != v1::OUTCOME_OK || survey == surveys_.end() ||
          !survey->second.has_host())
        continue;
      outbox_.To(host).set_reread(true);
      rereading_.Add(host);
    }
    if (SwitchOrder order = judge_.switches().Order(); !order.switches.empty())
      rereading_switches_.emplace(
          switches_, clock_,
          SwitchOrder{std::move(order.switches), /*queues=*/true, /*inventory=*/true});
  }
  if (rereading_switches_) {
    if (const std::optional<absl::Time> until = rereading_switches_->Advance()) return *until;
    *reread_.mutable_reread()->mutable_switches() = rereading_switches_->Take();
    rereading_switches_.reset();
  }
  if (!rereading_.empty() && clock_.Now() < *reread_deadline_) return *reread_deadline_;
  if (!std::exchange(reread_stored_, true) && reread_.has_reread()) {
    reread_.mutable_reread()->set_seconds(SecondsIn());
    Append(reread_);
    Fold(std::move(*reread_.mutable_reread()));
  }
  return absl::InfiniteFuture();
}

void RunExecutor::Append(v1::JournalEntry& entry) {
  for (const bool idle : sequencer_.TakeAsks()) entry.add_asks(idle);
  if (store_status_.ok()) store_status_ = store_.Append(run_, entry);
}

void RunExecutor::NoteAgent(HostId host, v1::Outcome outcome, const v1::Surveyed* survey) {
  v1::JournalEntry entry;
  v1::AgentEvent& event = *entry.mutable_agent();
  event.set_host(host);
  event.set_outcome(outcome);
  if (survey != nullptr) *event.mutable_survey() = *survey;
  Append(entry);
  Fold(event);
}

void RunExecutor::Fold(const v1::AgentEvent& event) {
  const auto host = static_cast<HostId>(event.host());
  judge_.NoteAgent(host, event.outcome());
  if (event.has_survey()) NoteSurvey(host, event.survey());
}

void RunExecutor::OnMessage(HostId host, v1::AgentMessage&& message) {
  if (missed_deadlines_[host] >= kMostMissedDeadlines) return;
  if (message.has_reread() && rereading_.Remove(host)) {
    (*reread_.mutable_reread()->mutable_hosts())[fabric_.host(host).name] =
        std::move(*message.mutable_reread());
    return;
  }
  if (message.has_surveyed()) {
    absentees_.Remove(host);
    return NoteAgent(host, v1::OUTCOME_OK, &message.surveyed());
  }
  if (judge_.AgentOf(host) == v1::OUTCOME_NO_REPORT) {
    absentees_.Remove(host);
    NoteAgent(host, v1::OUTCOME_OK);
  }
  pipeline_.Take(host, std::move(message));
}

void RunExecutor::OnDetach(HostId host, bool awaited) {
  if (awaited) absentees_.Add(host, clock_.Now());
  missed_deadlines_[host] = 0;  // Its next agent may do better.
  rereading_.Remove(host);
  pipeline_.Lose(host, v1::OUTCOME_AGENT_LOST);
  NoteAgent(host, v1::OUTCOME_AGENT_LOST);
}

void RunExecutor::AddJob(HostId host, bool shares_uplinks) {
  shared_.AddJob(host);
  if (shares_uplinks) return;
  avoided_.AddJob(host);
  pipeline_.StopForJobs();
}

void RunExecutor::AddHeldUplinkOf(const std::string& node) {
  shared_.AddHeldUplinkOf(node);
  avoided_.AddHeldUplinkOf(node);
  pipeline_.StopForJobs();
}

void RunExecutor::Leave(HostId host) {
  left_.ports.insert(fabric_.host(host).ports.begin(), fabric_.host(host).ports.end());
  if (done()) return;
  rereading_.Remove(host);
  pipeline_.Lose(host, v1::OUTCOME_BUSY);
  pipeline_.StopForJobs();
  NoteAgent(host, v1::OUTCOME_BUSY);
}

Cables RunExecutor::Disturbed() const {
  Cables disturbed = shared_.Exposed(scope_);
  disturbed.ports.insert(left_.ports.begin(), left_.ports.end());
  return disturbed;
}

void RunExecutor::OnStraggler(HostId host) {
  LogWarning(absl::StrCat(
      fabric_.host(host).name,
      " did not answer in time; it is frozen or overloaded, or the network to it is cut"));
  outbox_.fleet().NoteSilent(host);
  // If it wakes to find its rounds released, it has nothing else to answer, and would stay out.
  if (++missed_deadlines_[host] < kMostMissedDeadlines) {
    outbox_.To(host).set_reread(true);
    absentees_.AddSilent(host, clock_.Now());
  }
  NoteAgent(host, v1::OUTCOME_NO_REPORT);
}

void RunExecutor::OnRound(RoundResult result) {
  GradeRound(fabric_, profile_.stages(result.round.stage), result);
  LogDebug(absl::StrFormat("%.3f s: a %s of %s, with %d flows in %d turns", SecondsIn(),
                           result.round.retest ? "retest" : "round",
                           PatternName(profile_.stages(result.round.stage).pattern()),
                           result.round.flows.size(),
                           result.round.flows.empty() ? 0 : result.round.flows.back().turn + 1));
  v1::JournalEntry entry;
  *entry.mutable_round() = PackRound(result);
  Append(entry);
  Fold(result);
}

void RunExecutor::Fold(const RoundResult& result) {
  judge_.Fold(result);
  const bool is_load = result.round.workload &&
                       PatternOf(profile_.stages(result.round.stage)).subject == Subject::kPairs;
  if (result.round.retest || is_load) return;
  sequencer_.NoteScreened();
  if (profile_.stages(result.round.stage).most_rounds() > 0) NoteReached(result);
}

void RunExecutor::NoteReached(const RoundResult& result) {
  const Round& round = result.round;
  std::vector<bool> missed(round.connections.size());
  for (size_t i = 0; i < round.flows.size(); ++i) {
    if (!WasMeasured(result.measurements[i].outcome)) missed[round.flows[i].connection] = true;
  }
  for (size_t i = 0; i < missed.size(); ++i) {
    const Connection& pair = round.connections[i];
    if (!missed[i])
      reached_[IndexOf(fabric_.port(pair.src).host, fabric_.port(pair.dst).host)] = true;
  }
}

void RunExecutor::OnTraces(const std::vector<Trace>& traces) {
  LogDebug(absl::StrFormat("%.3f s: %d traces", SecondsIn(), traces.size()));
  v1::JournalEntry entry;
  *entry.mutable_traces() = PackTraces(traces);
  Append(entry);
  for (const Trace& trace : traces) paths_.Learn(trace);
}

void RunExecutor::OnReadings(const v1::Readings& readings) {
  v1::JournalEntry entry;
  *entry.mutable_readings() = readings;
  Append(entry);
  judge_.NoteReadings(readings);
}

void RunExecutor::OnHostTests(const v1::HostTestResults& results) {
  LogDebug(absl::StrFormat("%.3f s: tests on %d hosts", SecondsIn(), results.by_host().size()));
  v1::JournalEntry entry;
  *entry.mutable_host_tests() = results;
  Append(entry);
  Fold(results);
}

void RunExecutor::Fold(const v1::HostTestResults& results) {
  judge_.NoteHostTests(results);
  sequencer_.NoteScreened();
}

void RunExecutor::OnSwitches(v1::SwitchReading reading) {
  LogDebug(
      absl::StrFormat("%.3f s: a reading of %d switches", SecondsIn(), reading.switches_size()));
  v1::JournalEntry entry;
  *entry.mutable_switches() = std::move(reading);
  Append(entry);
  judge_.NoteSwitches(std::move(*entry.mutable_switches()));
}

void RunExecutor::Cancel() {
  if (std::exchange(cancelled_, true)) return;
  pipeline_.Cancel();
  sequencer_.Abandon();
}

void RunExecutor::DescribeProgress(v1::RunProgress& progress) const {
  sequencer_.DescribeProgress(progress);
  if (pipeline_.tracing() && !judge_.IsRetesting())
    absl::StrAppend(progress.mutable_activity(), ", tracing paths");
  if (pipeline_.reading_switches())
    absl::StrAppend(progress.mutable_activity(), ", reading switches");
  if (pipeline_.probing() && PatternOf(sequencer_.stage()).is_disturbed) {
    progress.set_activity(
        absl::StrCat("failover: reboot or unplug now, within ",
                     FormatDuration(absl::Microseconds(LengthMicros(sequencer_.stage())))));
    progress.clear_rounds();
    progress.clear_seconds_left();
  }
  if (clock_.Now() < absentees_.awaited_until())
    absl::StrAppend(progress.mutable_activity(), progress.activity().empty() ? "" : ", ",
                    "waiting for lost agents");
  if (pipeline_.done()) progress.set_activity("reading counters");
  progress.set_faults(judge_.fault_count());
}

}  // namespace railcheck
