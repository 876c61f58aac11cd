#include "controller/diagnosis/evidence.h"

#include <algorithm>

namespace railcheck {
namespace {

float Level(const Need& need) { return IsBandwidth(need.probe) ? need.load_bps : 1; }

bool Counts(const Observation& observation) {
  const Symptom symptom = observation.grade.symptom;
  return symptom == Symptom::kNone || symptom == Symptom::kSlow;
}

}  // namespace

int CleanProbesToRuleOut(uint32_t losses) {
  // As many as convict: a stray reordered packet must not outvote the probes that were clean.
  constexpr int kMostProbes = 4;
  const int64_t seen = std::max<uint32_t>(losses, 1);
  return std::min<int64_t>((kExpectedLosses + seen - 1) / seen, kMostProbes);
}

void Evidence::CreditLatency(const Observation& observation) {
  for (const Path* path : {&observation.route.out, &observation.route.back}) {
    for (const LinkId link : *path) {
      Record& record = links_[link];
      record.prompt_probes = Counts(observation) ? record.prompt_probes + 1 : 0;
      record.ever_held_up |= !Counts(observation);
      if (record.prompt_probes >= std::max(1, record.prompt_probes_needed))
        record.seen[Slot({observation.flow.probe})] = 1;
    }
  }
}

void Evidence::Credit(absl::Span<const Observation> turn) {
  carried_.resize(links_.size());
  for (const Observation& observation : turn) {
    const Flow& flow = observation.flow;
    if (!IsBandwidth(flow.probe)) {
      CreditLatency(observation);
    } else if (Counts(observation)) {
      // The highest wire rate for which this figure would have met the limit.
      const double good_for = flow.offered_bps * observation.grade.figure / observation.grade.limit;
      for (const LinkId link : observation.route.out) carried_[link] += good_for;
    }
  }
  for (const Observation& observation : turn) {
    const Flow& flow = observation.flow;
    if (!Counts(observation) || !IsBandwidth(flow.probe)) continue;
    for (const LinkId link : observation.route.out) {
      const float carried = std::exchange(carried_[link], 0);
      if (carried == 0) continue;
      Record& record = links_[link];
      ++record.clean_probes;
      if (!observation.grade.reordered) ++record.probes_in_order;
      for (const bool duplex : {false, flow.duplex}) {
        float& seen = record.seen[Slot({flow.probe, 0, duplex})];
        seen = std::max(seen, carried);
      }
    }
  }
}

void Evidence::Ask(LinkId link, const Need& need) {
  if (fabric_->KindOf(link) == LinkKind::kOpaque) return;
  Record& record = links_[link];
  record.asked_anything = true;
  // A port that is slow one way at a time says nothing about duplex, so that is asked first.
  for (const bool duplex : {false, need.duplex}) {
    const int slot = Slot({need.probe, 0, duplex});
    record.asked[slot] = std::max(record.asked[slot], Level(need));
    record.wanted[slot] = std::max(record.wanted[slot], Level(need));
  }
}

void Evidence::AskManyPaths(LinkId group, int probes) {
  Record& record = links_[group];
  record.prompt_probes_needed = probes;
  for (const v1::Probe probe : {v1::PROBE_WRITE_LAT, v1::PROBE_READ_LAT}) {
    if (record.prompt_probes < probes) record.seen[Slot({probe})] = 0;
  }
}

int Evidence::LatencyProbesOwed(LinkId link) const {
  return std::max(1, links_[link].prompt_probes_needed - links_[link].prompt_probes);
}

double Evidence::UnfilledRate(LinkId link) const {
  const Record& record = links_[link];
  float unfilled = 0;
  for (size_t slot = 0; slot < record.wanted.size(); ++slot) {
    if (record.seen[slot] < record.wanted[slot]) unfilled = std::max(unfilled, record.wanted[slot]);
  }
  return unfilled;
}

void Evidence::SuspectLoss(LinkId link, const Grade& grade) {
  // Loss that showed as gaps would not show in a flow whose gaps say nothing.
  int& needed =
      grade.reordered ? links_[link].clean_probes_needed : links_[link].probes_in_order_needed;
  needed = std::max(needed, CleanProbesToRuleOut(grade.losses));
}

void Evidence::Settle(LinkId link, const Need& need) {
  links_[link].asked[Slot(need)] = Level(need);
}

void Evidence::Forget(LinkId link) {
  links_[link].seen = {};
  links_[link].clean_probes = links_[link].probes_in_order = links_[link].prompt_probes = 0;
}

void Evidence::Excuse(LinkId link) { links_[link].asked = links_[link].wanted = {}; }

bool Evidence::HasSeen(LinkId link, const Need& need) const {
  return fabric_->KindOf(link) == LinkKind::kOpaque || links_[link].seen[Slot(need)] >= Level(need);
}

bool Evidence::Meets(LinkId link, const Need& need) const {
  if (fabric_->KindOf(link) == LinkKind::kOpaque) return true;
  const Record& record = links_[link];
  if (IsBandwidth(need.probe) && (record.clean_probes < record.clean_probes_needed ||
                                  record.probes_in_order < record.probes_in_order_needed))
    return false;
  return HasSeen(link, need);
}

absl::InlinedVector<Need, 5> Evidence::Unmet(LinkId link) const {
  absl::InlinedVector<Need, 5> unmet;
  for (const bool duplex : {false, true}) {
    for (const v1::Probe probe : kProbes) {
      Need need{probe, 0, duplex};
      need.load_bps = links_[link].asked[Slot(need)];
      if (need.load_bps > 0 && !Meets(link, need)) unmet.push_back(need);
    }
  }
  return unmet;
}

}  // namespace railcheck
