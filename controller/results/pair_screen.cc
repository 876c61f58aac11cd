#include "controller/results/pair_screen.h"

#include <algorithm>
#include <utility>

#include "controller/paths/round_builder.h"

namespace railcheck {
namespace {

bool IsWorse(const Grade& a, const Grade& b) {
  if (a.symptom != b.symptom) return a.symptom > b.symptom;
  return a.symptom == Symptom::kSlow && a.figure / a.limit < b.figure / b.limit;
}

bool IsSlowInCompany(const Observation& observation) {
  return observation.grade.symptom == Symptom::kSlow &&
         (observation.flow.shared || observation.flow.duplex);
}

}  // namespace

void PairScreen::BeginStage(const Pattern& pattern, MatrixStyle style) {
  pattern_ = &pattern;
  style.crowded = style_.crowded;
  style_ = style;
  careful_repeats_ = 0;
}

// A bond's connections are spread in any stage.
bool PairScreen::IsSpreadByMatrix(const Connection& connection) const {
  return is_matrix() && connection.spread && fabric_.port(connection.src).members == 1 &&
         fabric_.port(connection.dst).members == 1;
}

void PairScreen::NoteGrades(const Round& round, const std::vector<Observation>& observations,
                            std::vector<Outcome>& outcomes) {
  for (const Observation& observation : observations) {
    const Flow& flow = observation.flow;
    const Connection& connection = round.ConnectionOf(flow);
    Outcome& outcome = outcomes[flow.connection];
    if (observation.grade.symptom == Symptom::kNone) {
      outcome.any_passed = true;
      if (round.attempt > 0 && IsBandwidth(flow.probe))
        coverage_.RateJudged(connection, flow.probe);
      continue;
    }
    if (faults_.Explain(observation.route, flow.probe)) continue;
    const bool is_slow = observation.grade.symptom == Symptom::kSlow;
    if (CountsPairs() && (IsSlowInCompany(observation) || (is_slow && is_matrix())))
      coverage_.RateNotJudged(connection, flow.probe);
    // With so many paths it is likely to have crossed the known fault.
    if (IsSpreadByMatrix(connection) && IsBandwidth(flow.probe) &&
        (is_slow ? faults_.MayExplain(observation.route) : faults_.MayStop(observation.route)))
      continue;
    outcome.to_repeat.Add(flow.probe);
    if (outcome.worst == nullptr || IsWorse(observation.grade, outcome.worst->grade))
      outcome.worst = &observation;
  }
}

void PairScreen::NoteGaps(const RoundResult& result, std::vector<Outcome>& outcomes) {
  const Round& round = result.round;
  std::vector<bool> failed(round.connections.size());
  for (size_t i = 0; i < round.flows.size(); ++i) {
    const Flow& flow = round.flows[i];
    const v1::Outcome ending = result.measurements[i].outcome;
    Outcome& outcome = outcomes[flow.connection];
    outcome.offered_bps = std::max(outcome.offered_bps, flow.offered_bps);
    if (WasMeasured(ending) && ending != v1::OUTCOME_OK) failed[flow.connection] = true;
    if (ending == v1::OUTCOME_SKIPPED) outcome.to_repeat.Add(flow.probe);
    // A probe that was skipped after a failure of the pair is part of that failure.
    const bool accounted =
        WasMeasured(ending) || (ending == v1::OUTCOME_SKIPPED && failed[flow.connection]);
    if (accounted) continue;
    outcome.without_result.Add(flow.probe);
    if (outcome.gap == v1::OUTCOME_OK || outcome.gap == v1::OUTCOME_SKIPPED) outcome.gap = ending;
  }
}

// A port that sends and receives at once may be slow by itself, so those flows say nothing.
void PairScreen::NoteCrowding(const std::vector<Observation>& observations) {
  constexpr int kFewestFlows = 32;
  constexpr double kToleratedSlow = 0.2;
  int flows = 0;
  int slow = 0;
  for (const Observation& observation : observations) {
    if (!observation.flow.shared || observation.flow.duplex) continue;
    ++flows;
    slow += observation.grade.symptom == Symptom::kSlow &&
            !faults_.Explain(observation.route, observation.flow.probe) &&
            !faults_.MayExplain(observation.route);
  }
  style_.crowded |= flows >= kFewestFlows && slow > kToleratedSlow * flows;
}

// Whether what went wrong may be owed to the round's haste or company, so that another may pass.
bool PairScreen::MayBeTheScreens(const Round& round, const Connection& connection,
                                 const Outcome& outcome) {
  if (!is_matrix() || round.attempt >= kCarefulAttempt) return false;
  const Observation* worst = outcome.worst;
  // The ping arrived, and the other end's clock may be off.
  const bool lacks_echo = worst != nullptr && worst->grade.symptom == Symptom::kUnreachable &&
                          outcome.any_passed && outcome.to_repeat == ProbeSet{v1::PROBE_WRITE_LAT};
  if (!lacks_echo) {
    if (round.attempt == 0 && !style_.spreads) return false;
    if (faults_.MayExplain({.out = fabric_.UntracedPath(connection.src, connection.dst)}))
      return false;
    const bool is_mild =
        worst == nullptr || worst->grade.symptom <= Symptom::kDelay ||
        (!fabric_.spec().qos().lossless() && worst->flow.shared &&
         (worst->grade.symptom == Symptom::kLoss || worst->grade.symptom == Symptom::kUnreachable));
    if (!is_mild) return false;
  }
  // Careful rounds are slow, and if so many pairs need them, the retests will find out why.
  constexpr size_t kMostForEachPort = 4;
  return round.attempt + 1 < kCarefulAttempt ||
         ++careful_repeats_ <= kMostForEachPort * fabric_.ports().size();
}

void PairScreen::Retest(const Connection& connection, const Outcome& outcome) {
  const bool missing = outcome.gap == v1::OUTCOME_SKIPPED;
  if (!missing && !retests_.Wants(*outcome.worst)) return;
  PairRetest retest{.connection = connection,
                    .probes = outcome.to_repeat,
                    .offered_bps = outcome.offered_bps,
                    .first = outcome.worst ? *outcome.worst
                                           : Observation{.flow = {.probe = v1::PROBE_WRITE_BW},
                                                         .route = paths_.RouteOf(connection)},
                    .missing = missing};
  if (IsSpreadByMatrix(connection)) {
    // One weak path slows no spread flow, and latency takes only the first. But any may stop it.
    if (IsBandwidth(retest.first.flow.probe) && retest.first.grade.symptom > Symptom::kSlow)
      retest.paths = connection.queue_pairs;
    retest.connection = {connection.src, connection.dst, connection.src_label,
                         connection.dst_label};
    if (!IsBandwidth(retest.first.flow.probe)) retest.first.route.connection = retest.connection;
  }
  retests_.Add(std::move(retest));
}

void PairScreen::Fold(const RoundResult& result, const std::vector<Observation>& observations) {
  const Round& round = result.round;
  std::vector<Outcome> outcomes(round.connections.size());
  NoteGrades(round, observations, outcomes);
  NoteGaps(result, outcomes);
  if (is_matrix() && (style_.spreads || round.attempt > 0)) NoteCrowding(observations);

  PairCoverage::MakeUps later;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const Connection& connection = round.connections[i];
    const Outcome& outcome = outcomes[i];
    const bool missing = outcome.gap == v1::OUTCOME_SKIPPED;
    const bool is_bad = outcome.worst != nullptr || missing;
    const bool awaits_repeat = is_bad && MayBeTheScreens(round, connection, outcome);
    // Flows on one path collide, and only the slowest of them are retested.
    const bool has_collided = is_matrix() && round.attempt == 0 && !style_.spreads &&
                              outcome.worst != nullptr && IsSlowInCompany(*outcome.worst);
    if (pattern_->schedule != nullptr) {
      const bool lacks_result = MayBeMadeUp(outcome.gap) || (missing && awaits_repeat);
      const bool is_grave =
          outcome.worst != nullptr && outcome.worst->grade.symptom > Symptom::kSlow;
      coverage_.Screened(connection, lacks_result ? v1::OUTCOME_OK : outcome.gap);
      coverage_.Settle(round.stage, connection);
      ProbeSet probes = lacks_result ? outcome.without_result : ProbeSet();
      for (const v1::Probe probe : kProbes) {
        if ((awaits_repeat || has_collided) && outcome.to_repeat.Has(probe)) probes.Add(probe);
      }
      if (!probes.empty())
        later.push_back({{connection.src, connection.dst},
                         probes,
                         lacks_result,
                         lacks_result || (awaits_repeat && is_grave)});
    } else if (CountsPairs() &&
               !(pattern_->subject == Subject::kUplinks && MayBeMadeUp(outcome.gap))) {
      // That stage owes links and not pairs, and the diagnosis tests those that were missed.
      coverage_.Plan(connection);
      coverage_.Screened(connection, outcome.gap);
    }
    if (is_bad && !awaits_repeat) Retest(connection, outcome);
  }
  coverage_.Postpone(round.stage, std::move(later));
}

bool PairScreen::FoldLoad(const RoundResult& result, const std::vector<Observation>& observations) {
  bool any = false;
  for (const Observation& observation : observations) {
    const Flow& flow = observation.flow;
    if (observation.grade.symptom <= Symptom::kLoss && observation.problem.empty()) continue;
    if (faults_.Explain(observation.route, flow.probe) || faults_.MayStop(observation.route))
      continue;
    Retest(result.round.ConnectionOf(flow),
           {.worst = &observation, .to_repeat = {flow.probe}, .offered_bps = flow.offered_bps});
    any = true;
  }
  return any;
}

std::vector<PairCoverage::MakeUps> PairScreen::TakeMakeUps(
    int stage, Subject subject, const std::function<bool(PortId)>& ready) {
  std::vector<PairCoverage::MakeUps> batches = coverage_.TakeMakeUps(stage, ready);
  if (subject != Subject::kPairs) return batches;

  PairCoverage::MakeUps open;
  Pairs pairs;
  for (const PairCoverage::MakeUps& batch : batches) {
    for (const PairCoverage::MakeUp& entry : batch) {
      const Connection pair{entry.pair.first, entry.pair.second};
      const Route route{.out = fabric_.UntracedPath(pair.src, pair.dst)};
      const bool is_explained = faults_.Explain(route, v1::PROBE_WRITE_BW);
      bool is_open = false;
      for (const v1::Probe probe : kProbes) {
        if (!entry.probes.Has(probe)) continue;
        if (is_explained && IsBandwidth(probe)) coverage_.RateJudged(pair, probe);
        is_open |= !IsBandwidth(probe) || !coverage_.IsRateJudged(pair, probe);
      }
      if (!entry.lacks_result && is_explained) {
        coverage_.Settle(stage, pair);
        continue;
      }
      if (!entry.is_owed && (!is_open || faults_.MayExplain(route))) continue;
      open.push_back(entry);
      pairs.push_back(entry.pair);
    }
  }
  batches.clear();
  const std::vector<int> rounds = FirstFreeRounds(fabric_, pairs);
  for (size_t i = 0; i < open.size(); ++i) {
    if (rounds[i] == std::ssize(batches)) batches.emplace_back();
    batches[rounds[i]].push_back(open[i]);
  }
  return batches;
}

}  // namespace railcheck
