#include "sim/turn.h"

#include <algorithm>
#include <set>

namespace railcheck::sim {

namespace {

constexpr double kNicSeconds = 1.0e-6;   // Both NICs, one way.
constexpr double kWireSeconds = 0.6e-6;  // A cable and the switch behind it.
constexpr double kNoise = 0.01;
constexpr double kOutliers = 0.001;
constexpr double kSteadyNoise = 0.002;

// For a NIC that picks the source port itself.
uint32_t LabelOfQueuePairs(const Attempt& attempt, uint32_t queue_pair) {
  return Mix(attempt.initiator_queue_pair + queue_pair, attempt.target_queue_pair + queue_pair) %
         (1 << 20);
}

}  // namespace

Course Attempt::CourseOut(const Network& network, uint32_t queue_pair) const {
  uint32_t label = initiator_labels.empty() ? initiator_label + (spread   ? queue_pair
                                                                 : halves ? queue_pair % 2
                                                                          : 0)
                                            : initiator_labels.at(queue_pair);
  if (network.server().nics.ignores_flow_label) label = LabelOfQueuePairs(*this, queue_pair);
  return network.FlowCourse(initiator, target, label, target_queue_pair + queue_pair, ece);
}

Course Attempt::CourseBack(const Network& network, uint32_t queue_pair) const {
  uint32_t label = target_labels.empty() ? target_label + (spread   ? queue_pair
                                                           : halves ? queue_pair % 2
                                                                    : 0)
                                         : target_labels.at(queue_pair);
  if (network.server().nics.ignores_flow_label) label = LabelOfQueuePairs(*this, queue_pair);
  return network.FlowCourse(target, initiator, label, initiator_queue_pair + queue_pair, ece);
}

void PortCounters::Add(const PortCounters& other, double share) {
  for (const auto counter :
       {&PortCounters::sent_bytes, &PortCounters::received_bytes, &PortCounters::sequence_errors,
        &PortCounters::timeouts, &PortCounters::out_of_sequence, &PortCounters::ecn_marked,
        &PortCounters::cnp_sent, &PortCounters::cnp_handled, &PortCounters::pause_received,
        &PortCounters::discards})
    this->*counter += share * other.*counter;
}

void WireCounts::Add(const WireCounts& other, double share) {
  for (const auto count : {&WireCounts::sent, &WireCounts::received, &WireCounts::sent_octets,
                           &WireCounts::received_octets, &WireCounts::damaged, &WireCounts::marked,
                           &WireCounts::dropped, &WireCounts::pauses})
    this->*count += share * other.*count;
}

double TurnResult::MeanRate(int attempt, double from, double to) const {
  const auto& rates = attempts[attempt].phase_bps;
  double bits = 0;
  for (size_t i = 0; i < rates.size(); ++i) {
    const double begin = std::max(from, i == 0 ? 0 : phase_ends[i - 1]);
    bits += rates[i] * std::max(0.0, std::min(to, phase_ends[i]) - begin);
  }
  return to > from ? bits / (to - from) : 0;
}

double Phase::FactorOf(WireId wire) const {
  if (factors.empty()) return 1;
  const auto found = factors.find(wire);
  return found == factors.end() ? 1 : found->second;
}

std::vector<Phase> PhasesOf(const Network& network, const TurnSettings& settings) {
  std::set<double> ends = {settings.seconds};
  for (const Episode& episode : network.episodes()) {
    for (const double time : {episode.begin - settings.begins, episode.end - settings.begins}) {
      if (time > 0 && time < settings.seconds) ends.insert(time);
    }
  }
  std::vector<Phase> phases;
  phases.reserve(ends.size());
  for (const double end : ends) {
    Phase phase{.begin = phases.empty() ? 0 : phases.back().end, .end = end};
    for (const Episode& episode : network.episodes()) {
      if (!episode.Covers(settings.begins + (phase.begin + phase.end) / 2)) continue;
      for (const WireId wire : episode.wires)
        phase.factors.try_emplace(wire, 1).first->second *= episode.factor;
    }
    phases.push_back(std::move(phase));
  }
  return phases;
}

Passage Cross(const Network& network, const Phase& phase, const Course& course,
              uint32_t packet_bytes) {
  Passage passage{.seconds = kNicSeconds};
  double arrives = course.empty() ? 0 : 1;
  for (const Crossing& crossing : course) {
    if (network.passes_all()) {
      passage.seconds += crossing.share * kWireSeconds;
      continue;
    }
    const Wire& wire = network.wire(crossing.wire);
    const double loss = phase.FactorOf(crossing.wire) == 0 ? 1 : wire.LossOf(packet_bytes);
    arrives *= 1 - crossing.share * loss;
    passage.seconds += crossing.share * (kWireSeconds + wire.delay_seconds);
  }
  passage.loss = 1 - arrives;
  return passage;
}

double Noisy(double figure, double outlier_low, double outlier_high, Chance& chance) {
  return figure * (chance.Happens(kOutliers) ? chance.Between(outlier_low, outlier_high)
                                             : chance.Normal(1, kNoise));
}

double Steady(double figure, Chance& chance) {
  return figure * chance.Between(1 - kSteadyNoise, 1 + kSteadyNoise);
}

void Stall(const TurnSettings& settings, double grace_seconds, AttemptResult& result) {
  result.seconds = settings.seconds + grace_seconds;
  result.drained = false;
  *result.seen.mutable_problem() =
      settings.patience_seconds() < result.seconds ? RetriesExceeded() : NothingCompleted();
}

v1::Problem NothingCompleted() {
  v1::Problem problem;
  problem.set_outcome(v1::OUTCOME_STALLED);
  problem.set_detail("nothing completed");
  return problem;
}

v1::Problem RetriesExceeded() {
  v1::Problem problem;
  problem.set_outcome(v1::OUTCOME_RETRY_EXCEEDED);
  problem.set_detail("no acknowledgement came");
  return problem;
}

}  // namespace railcheck::sim
