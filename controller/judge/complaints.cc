#include "controller/judge/complaints.h"

#include <algorithm>
#include <map>
#include <set>

namespace railcheck {
namespace {

constexpr size_t kBatch = 256;
constexpr size_t kSlowKept = 8192;  // For each probe; enough to outlast a few bad ports.
constexpr size_t kGraveKept = 65536;
constexpr int kGraveLookedAt = 8192;     // In one stage. Each may cost two traces and a retest.
constexpr size_t kFailuresToReopen = 2;  // One may be an outlier.
constexpr int kAcrossRails = -1;

double ShareOfLimit(const Complaint& complaint) {
  return complaint.first.grade.figure / complaint.first.grade.limit;
}

bool SlowerFirst(const Complaint& a, const Complaint& b) {
  return ShareOfLimit(a) < ShareOfLimit(b);
}

bool IsMerelySlow(const Complaint& complaint) {
  return complaint.first.grade.symptom == Symptom::kSlow && !complaint.missing;
}

int PassesNeeded(const Complaint& complaint) {
  const Grade& grade = complaint.first.grade;
  if (grade.symptom != Symptom::kLoss) return 1;
  return std::min(kRetestsToConvict, CleanProbesToRuleOut(grade.losses));
}

// The parts that all of these failures have in common, where one of them could be to blame.
std::vector<Part> CommonParts(const Fabric& fabric, const std::vector<Observation>& retests) {
  std::map<Part, size_t> counts;
  std::set<Part> rails;
  for (const Observation& retest : retests) {
    const Connection& connection = retest.route.connection;
    const int rail = fabric.port(connection.src).rail;
    rails.insert({Part::Rail(rail), Part::Rail(fabric.port(connection.dst).rail)});
    const Path& path = retest.route.out;
    const bool untraced = fabric.KindOf(path[1]) >= LinkKind::kGroup;
    for (const LinkId link : path) {
      if (fabric.KindOf(link) == (untraced ? LinkKind::kGroup : LinkKind::kPort)) {
        ++counts[fabric.PartOf(link)];
      }
    }
  }
  std::vector<Part> common;
  for (const auto& [part, count] : counts) {
    if (count == retests.size() && rails.size() == 1) common.push_back(part);
  }
  return common.empty() ? std::vector<Part>(rails.begin(), rails.end()) : common;
}

}  // namespace

bool Complaints::Wants(const Observation& worst) const {
  return worst.grade.symptom != Symptom::kSlow ||
         worst.grade.figure < worst.grade.limit * slow_[IsRead(worst.flow.probe)].cutoff;
}

void Complaints::Add(Complaint complaint) {
  if (!IsMerelySlow(complaint)) {
    if (grave_.size() < kGraveKept) return grave_.push_back(std::move(complaint));
    ++overflow_;
    return;
  }
  SlowPool& pool = slow_[IsRead(complaint.first.flow.probe)];
  pool.complaints.push_back(std::move(complaint));
  if (pool.complaints.size() < 2 * kSlowKept) return;
  std::nth_element(pool.complaints.begin(), pool.complaints.begin() + kSlowKept,
                   pool.complaints.end(), SlowerFirst);
  pool.cutoff = ShareOfLimit(pool.complaints[kSlowKept]);
  pool.complaints.resize(kSlowKept);
}

int Complaints::PlaceOf(const Route& route) const {
  const int rail = fabric_.port(route.connection.src).rail;
  if (fabric_.UplinkHops(route.connection.src, route.connection.dst) == kNone) return route.out[1];
  return rail == fabric_.port(route.connection.dst).rail ? rail : kAcrossRails;
}

bool Complaints::IsCharged(const Complaint& complaint) const {
  const Observation& latest =
      complaint.failures.empty() ? complaint.first : complaint.failures.back();
  const Route route = paths_.RouteOf(latest.route.connection);
  if (convictions_.Explain(route, latest.flow.probe)) return true;
  std::vector<FlowKey> untried;
  if (!paths_.WantsTracing(route.connection, untried) && convictions_.MayExplain(route))
    return true;
  return std::any_of(path_faults_.begin(), path_faults_.end(), [&](const PathFault& fault) {
    const bool stalls = fault.symptom == Symptom::kLoss || fault.symptom == Symptom::kBlackHole;
    return fault.place == PlaceOf(route) &&
           (latest.grade.symptom <= fault.symptom ||
            (stalls && latest.grade.symptom == Symptom::kUnreachable));
  });
}

void Complaints::EndCharged(std::vector<Complaint>& complaints) {
  std::erase_if(complaints, [&](const Complaint& complaint) {
    if (!IsCharged(complaint)) return false;
    on_end_(complaint, Ending::kCharged);
    return true;
  });
}

void Complaints::ConvictPaths() {
  std::map<int, PathFault> faults;
  for (const Complaint& complaint : batch_) {
    if (std::ssize(complaint.failures) < kRetestsToConvict) continue;
    PathFault& fault = faults[PlaceOf(complaint.failures.back().route)];
    // The second gravest, since any one result may be an outlier.
    std::vector<Symptom> symptoms;
    symptoms.reserve(complaint.failures.size());
    for (const Observation& failure : complaint.failures) symptoms.push_back(failure.grade.symptom);
    std::sort(symptoms.rbegin(), symptoms.rend());
    fault.symptom = std::max(fault.symptom, symptoms[1]);
    fault.retests.insert(fault.retests.end(), complaint.failures.begin(), complaint.failures.end());
  }
  for (auto& [place, fault] : faults) {
    fault.place = place;
    convictions_.Add({.suspects = CommonParts(fabric_, fault.retests),
                      .symptom = fault.symptom,
                      .elsewhere = true,
                      .retests = std::move(fault.retests)});
    path_faults_.push_back(std::move(fault));
  }
}

void Complaints::FillBatch() {
  EndCharged(grave_);
  if (!grave_.empty() && looked_at_ < kGraveLookedAt) {
    // Evenly through the list, so that one fault's pairs do not fill the batch.
    const size_t stride = (grave_.size() + 4 * kBatch - 1) / (4 * kBatch);
    std::vector<Complaint> rest;
    for (size_t i = 0; i < grave_.size(); ++i) {
      (i % stride == 0 ? batch_ : rest).push_back(std::move(grave_[i]));
    }
    grave_ = std::move(rest);
    looked_at_ += batch_.size();
    return;
  }
  const int convicted = convictions_.all().size();
  if (std::exchange(convictions_at_slow_batch_, convicted) == convicted) return;
  for (SlowPool& pool : slow_) {
    EndCharged(pool.complaints);
    std::stable_sort(pool.complaints.begin(), pool.complaints.end(), SlowerFirst);
    const auto end = pool.complaints.begin() + std::min(kBatch, pool.complaints.size());
    std::move(pool.complaints.begin(), end, std::back_inserter(batch_));
    pool.complaints.erase(pool.complaints.begin(), end);
  }
}

bool Complaints::WantsTracing(const Complaint& complaint, std::vector<FlowKey>& traces) {
  // Latency needs no link to itself, so its path matters only once there is something to explain.
  const bool matters =
      complaint.probes.HasBandwidth() || convictions_.AnyUplink() || !complaint.failures.empty();
  return matters && paths_.WantsTracing(complaint.connection, traces);
}

Trial Complaints::TrialOf(const Complaint& complaint) const {
  ProbeSet forward = {v1::PROBE_WRITE_LAT};
  for (const v1::Probe probe : kProbes) {
    if (complaint.probes.Has(probe) && !PayloadReturns(probe)) forward.Add(probe);
  }
  Connection connection = complaint.connection;
  if (connection.spread) {
    // Its queue pairs may have hashed badly among themselves, which is no fault of a link.
    const uint64_t hash = Mix(connection.src_label, complaint.failures.size());
    connection.src_label = FlowLabel(hash);
    connection.dst_label = FlowLabel(hash >> 32);
  }
  Trial trial{.legs = {{paths_.RouteOf(connection), forward, complaint.offered_bps}}};
  if (complaint.probes.Has(v1::PROBE_READ_BW)) {
    trial.legs.push_back(
        {paths_.RouteOf(connection.Reversed()), {v1::PROBE_READ_BW}, complaint.offered_bps});
  }
  return trial;
}

std::vector<Trial> Complaints::Next(const std::function<bool(PortId)>& usable,
                                    std::vector<FlowKey>& traces) {
  std::erase_if(batch_, [](const Complaint& complaint) { return complaint.probes.empty(); });
  EndCharged(batch_);
  ConvictPaths();
  while (true) {
    EndCharged(batch_);
    std::erase_if(batch_, [&](const Complaint& complaint) {
      if (usable(complaint.connection.src) && usable(complaint.connection.dst)) return false;
      on_end_(complaint, Ending::kDropped);
      return true;
    });
    if (!batch_.empty()) break;
    FillBatch();
    if (batch_.empty()) return {};
  }
  for (const Complaint& complaint : batch_) WantsTracing(complaint, traces);
  if (!traces.empty()) return {};

  std::vector<Trial> trials;
  Board board(fabric_);
  running_.clear();
  for (int i = 0; i < std::ssize(batch_); ++i) {
    Trial trial = TrialOf(batch_[i]);
    const int id = trials.size();
    const auto is_free = [&](const Trial::Leg& leg) {
      return board.IsFree(leg.route, id, leg.probes.HasBandwidth());
    };
    if (!std::all_of(trial.legs.begin(), trial.legs.end(), is_free)) continue;
    for (const Trial::Leg& leg : trial.legs) board.Claim(leg.route, id, leg.probes.HasBandwidth());
    trials.push_back(std::move(trial));
    running_.push_back(i);
  }
  return trials;
}

void Complaints::Fold(int id, bool ran, const std::vector<Observation>& bad) {
  Complaint& complaint = batch_[running_[id]];
  if (!bad.empty()) {
    complaint.failures.push_back(bad.front());
    if (complaint.failures.size() == kFailuresToReopen) casebook_.Reopen(bad.front());
    if (complaint.failures.size() >= kFailuresToReopen) casebook_.AddTrial(kNone, bad);
    return;
  }
  if (ran && ++complaint.passes < PassesNeeded(complaint)) return;
  on_end_(complaint, ran ? Ending::kPassed : Ending::kDropped);
  complaint.probes = {};
}

int64_t Complaints::Close() {
  EndCharged(batch_);
  EndCharged(grave_);
  for (SlowPool& pool : slow_) EndCharged(pool.complaints);
  const int64_t open = std::count_if(batch_.begin(), batch_.end(), [](const Complaint& complaint) {
    return !complaint.probes.empty() && (!IsMerelySlow(complaint) || !complaint.failures.empty());
  });
  const int64_t unexamined = open + std::ssize(grave_) + std::exchange(overflow_, 0);
  batch_.clear();
  grave_.clear();
  slow_ = {};
  looked_at_ = 0;
  convictions_at_slow_batch_ = kNone;
  return unexamined;
}

}  // namespace railcheck
