#include "controller/diagnosis/pair_retest_queue.h"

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
constexpr int kOtherPaths = 2;         // On which a slow pair must fail too, for it to be the pair.
constexpr size_t kMostSlowPairs = 16;  // Of one rail. More have a cause in common.
constexpr int kAcrossRails = -1;

double ShareOfLimit(const PairRetest& retest) {
  return retest.first.grade.figure / retest.first.grade.limit;
}

bool SlowerFirst(const PairRetest& a, const PairRetest& b) {
  return ShareOfLimit(a) < ShareOfLimit(b);
}

bool IsMerelySlow(const PairRetest& retest) {
  return retest.first.grade.symptom == Symptom::kSlow && !retest.missing;
}

int PassesNeeded(const PairRetest& retest) {
  const Grade& grade = retest.first.grade;
  if (retest.paths > 1 || grade.symptom != Symptom::kLoss) return retest.paths;
  return std::min(kRetestsToConvict, CleanProbesToRuleOut(grade.losses));
}

PortPair EitherWay(const Connection& connection) {
  return std::minmax(connection.src, connection.dst);
}

// The second gravest, since any one result may be an outlier.
Symptom SymptomOf(const PairRetest& retest) {
  std::vector<Symptom> symptoms;
  symptoms.reserve(retest.failures.size());
  for (const Observation& failure : retest.failures) symptoms.push_back(failure.grade.symptom);
  std::sort(symptoms.rbegin(), symptoms.rend());
  return symptoms[1];
}

Connection OnPath(Connection connection, int path) {
  connection.src_label += path;
  connection.dst_label += path;
  return connection;
}

// With the labels of its next test.
Connection NextConnection(const PairRetest& retest) {
  Connection connection = OnPath(retest.connection, retest.passes % retest.paths);
  // A spread one's queue pairs may have hashed badly among themselves, which is no fault of a link.
  if (connection.spread || std::ssize(retest.failures) >= kRetestsToConvict) {
    const uint64_t hash = Mix(connection.src_label, retest.failures.size());
    connection.src_label = FlowLabel(hash);
    connection.dst_label = FlowLabel(hash >> 32);
  }
  return connection;
}

// The parts that all of these failures have in common, where one of them could be to blame.
std::vector<Part> CommonParts(const Fabric& fabric, const std::vector<Observation>& retests) {
  std::map<Part, size_t> counts;
  std::set<Part> rails;
  for (const Observation& retest : retests) {
    const Connection& connection = retest.route.connection;
    for (const PortId port : {connection.src, connection.dst})
      rails.insert(Part::Rail(fabric.port(port).rail));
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
    if (count == retests.size() && (rails.size() == 1 || part.kind == Part::Kind::kUplinkGroup))
      common.push_back(part);
  }
  return common.empty() ? std::vector<Part>(rails.begin(), rails.end()) : common;
}

}  // namespace

bool PairRetestQueue::Wants(const Observation& worst) const {
  return worst.grade.symptom != Symptom::kSlow ||
         worst.grade.figure < worst.grade.limit * slow_[IsRead(worst.flow.probe)].cutoff;
}

void PairRetestQueue::Add(PairRetest retest) {
  if (!IsMerelySlow(retest)) {
    if (grave_.size() < kGraveKept) return grave_.push_back(std::move(retest));
    ++overflow_;
    return;
  }
  SlowPool& pool = slow_[IsRead(retest.first.flow.probe)];
  pool.retests.push_back(std::move(retest));
  if (pool.retests.size() < 2 * kSlowKept) return;
  std::nth_element(pool.retests.begin(), pool.retests.begin() + kSlowKept, pool.retests.end(),
                   SlowerFirst);
  pool.cutoff = ShareOfLimit(pool.retests[kSlowKept]);
  pool.retests.resize(kSlowKept);
}

int PairRetestQueue::PlaceOf(const Route& route) const {
  const int rail = fabric_.port(route.connection.src).rail;
  if (fabric_.UplinkHops(route.connection.src, route.connection.dst) == kNone) return route.out[1];
  return rail == fabric_.port(route.connection.dst).rail ? rail : kAcrossRails;
}

bool PairRetestQueue::IsCharged(const PairRetest& retest) const {
  if (retest.is_of_a_fault) return true;
  const Observation& latest = retest.failures.empty() ? retest.first : retest.failures.back();
  const Route route = paths_.RouteOf(latest.route.connection);
  if (faults_.Explain(route, latest.flow.probe)) return true;
  std::vector<FlowKey> untried;
  if (retest.paths > 1 && retest.failures.empty()) {
    if (faults_.MayStop(route)) return true;
  } else if (!paths_.WantsTracing(route.connection, untried) && faults_.MayExplain(route)) {
    return true;
  }
  if (latest.grade.symptom == Symptom::kSlow && slow_pairs_.contains(EitherWay(retest.connection)))
    return true;
  return std::ranges::any_of(path_faults_, [&](const PathFault& fault) {
    const bool stalls = fault.symptom == Symptom::kLoss || fault.symptom == Symptom::kBlackHole;
    return fault.place == PlaceOf(route) &&
           (latest.grade.symptom <= fault.symptom ||
            (stalls && latest.grade.symptom == Symptom::kUnreachable));
  });
}

void PairRetestQueue::EndCharged(std::vector<PairRetest>& retests) {
  std::erase_if(retests, [&](const PairRetest& retest) {
    if (!IsCharged(retest)) return false;
    on_end_(retest, Ending::kCharged);
    return true;
  });
}

// Whether the slow pairs of a place have nothing in common, and so each is a fault of its own.
bool PairRetestQueue::HasFewSlowPairs(int place) const {
  std::set<PortPair> pairs;
  for (const auto& [pair, its_place] : slow_pairs_) {
    if (its_place == place) pairs.insert(pair);
  }
  for (const PairRetest& retest : batch_) {
    if (std::ssize(retest.failures) >= kRetestsToConvict &&
        PlaceOf(retest.failures.back().route) == place)
      pairs.insert(EitherWay(retest.connection));
  }
  std::set<PortId> ports;
  for (const auto& [a, b] : pairs) ports.insert({a, b});
  return pairs.size() <= kMostSlowPairs && ports.size() == 2 * pairs.size();
}

void PairRetestQueue::ConvictPair(const PairRetest& retest) {
  const PortPair pair = EitherWay(retest.connection);
  if (!slow_pairs_.emplace(pair, PlaceOf(retest.failures.back().route)).second) return;
  faults_.Add(
      {.suspects = {Part::Port(pair.first), Part::Port(pair.second)},
       .symptom = Symptom::kSlow,
       .elsewhere = true,
       .retests = retest.failures,
       .facts = {
           "it is slow on every path that was tried, and each port passes with other partners"}});
}

void PairRetestQueue::ConvictPaths() {
  std::map<int, Fault> faults;
  for (PairRetest& retest : batch_) {
    if (std::ssize(retest.failures) < kRetestsToConvict) continue;
    const int place = PlaceOf(retest.failures.back().route);
    if (SymptomOf(retest) == Symptom::kSlow && !retest.passes_elsewhere && HasFewSlowPairs(place)) {
      const bool has_one_path =
          fabric_.UplinkHops(retest.connection.src, retest.connection.dst) == 0;
      retest.is_of_a_fault =
          has_one_path || std::ssize(retest.failures) >= kRetestsToConvict + kOtherPaths;
      if (retest.is_of_a_fault) ConvictPair(retest);
      continue;
    }
    retest.is_of_a_fault = true;
    Fault& fault = faults[place];
    fault.symptom = std::max(fault.symptom, SymptomOf(retest));
    fault.retests.insert(fault.retests.end(), retest.failures.begin(), retest.failures.end());
  }
  for (auto& [place, fault] : faults) {
    path_faults_.push_back({fault.symptom, place});
    for (const auto& [pair, its_place] : slow_pairs_) {
      if (its_place != place || fault.symptom != Symptom::kSlow) continue;
      const std::vector<Observation> retests = faults_.WithdrawPair(pair.first, pair.second);
      fault.retests.insert(fault.retests.end(), retests.begin(), retests.end());
    }
    fault.suspects = CommonParts(fabric_, fault.retests);
    fault.elsewhere = true;
    faults_.Add(std::move(fault));
  }
}

void PairRetestQueue::FillBatch() {
  EndCharged(grave_);
  if (!grave_.empty() && looked_at_ < kGraveLookedAt) {
    // Evenly through the list, so that one fault's pairs do not fill the batch.
    const size_t stride = (grave_.size() + 4 * kBatch - 1) / (4 * kBatch);
    std::vector<PairRetest> rest;
    for (size_t i = 0; i < grave_.size(); ++i) {
      (i % stride == 0 ? batch_ : rest).push_back(std::move(grave_[i]));
    }
    grave_ = std::move(rest);
    looked_at_ += batch_.size();
    return;
  }
  const int convicted = faults_.all().size();
  if (std::exchange(faults_at_slow_batch_, convicted) == convicted) return;
  for (SlowPool& pool : slow_) {
    EndCharged(pool.retests);
    std::ranges::stable_sort(pool.retests, SlowerFirst);
    const auto end = pool.retests.begin() + std::min(kBatch, pool.retests.size());
    std::move(pool.retests.begin(), end, std::back_inserter(batch_));
    pool.retests.erase(pool.retests.begin(), end);
  }
}

IsolationTest PairRetestQueue::TestOf(const PairRetest& retest) const {
  ProbeSet forward = {v1::PROBE_WRITE_LAT};
  for (const v1::Probe probe : kProbes) {
    if (retest.probes.Has(probe) && !PayloadReturns(probe)) forward.Add(probe);
  }
  const Connection connection = NextConnection(retest);
  IsolationTest test{.legs = {{paths_.RouteOf(connection), forward, retest.offered_bps}}};
  if (retest.probes.Has(v1::PROBE_READ_BW)) {
    test.legs.push_back(
        {paths_.RouteOf(connection.Reversed()), {v1::PROBE_READ_BW}, retest.offered_bps});
  }
  return test;
}

std::vector<IsolationTest> PairRetestQueue::Next(const std::function<bool(PortId)>& usable,
                                                 std::vector<FlowKey>& traces) {
  std::erase_if(batch_, [](const PairRetest& retest) { return retest.probes.empty(); });
  EndCharged(batch_);
  ConvictPaths();
  while (true) {
    EndCharged(batch_);
    std::erase_if(batch_, [&](const PairRetest& retest) {
      if (usable(retest.connection.src) && usable(retest.connection.dst)) return false;
      on_end_(retest, Ending::kDropped);
      return true;
    });
    if (!batch_.empty()) break;
    FillBatch();
    if (batch_.empty()) return {};
  }
  for (const PairRetest& retest : batch_) {
    // Latency needs no link to itself, so its path matters only once there is something to explain.
    if (!retest.probes.HasBandwidth() && !faults_.AnyUplink() && retest.failures.empty()) continue;
    for (int path = 0; path < retest.paths; ++path)
      paths_.WantsTracing(OnPath(retest.connection, path), traces);
    if (std::ssize(retest.failures) >= kRetestsToConvict)
      paths_.WantsTracing(NextConnection(retest), traces);
  }
  if (!traces.empty()) return {};

  std::vector<IsolationTest> tests;
  LinkReservations reserved(fabric_);
  running_.clear();
  for (int i = 0; i < std::ssize(batch_); ++i) {
    IsolationTest test = TestOf(batch_[i]);
    const int id = tests.size();
    const auto is_free = [&](const IsolationTest::Leg& leg) {
      return reserved.IsFree(leg.route, id, leg.probes.HasBandwidth());
    };
    if (!std::ranges::all_of(test.legs, is_free)) continue;
    for (const IsolationTest::Leg& leg : test.legs)
      reserved.Claim(leg.route, id, leg.probes.HasBandwidth());
    tests.push_back(std::move(test));
    running_.push_back(i);
  }
  return tests;
}

void PairRetestQueue::Fold(int id, bool ran, const std::vector<Observation>& bad) {
  PairRetest& retest = batch_[running_[id]];
  if (!bad.empty()) {
    retest.failures.push_back(bad.front());
    if (retest.failures.size() == kFailuresToReopen) isolator_.Reopen(bad.front());
    if (retest.failures.size() >= kFailuresToReopen) isolator_.AddTest({}, bad);
    return;
  }
  if (ran && std::ssize(retest.failures) >= kRetestsToConvict) {
    retest.passes_elsewhere = true;
    return;
  }
  if (ran && ++retest.passes < PassesNeeded(retest)) return;
  on_end_(retest, ran ? Ending::kPassed : Ending::kDropped);
  retest.probes = {};
}

int64_t PairRetestQueue::Close() {
  EndCharged(batch_);
  EndCharged(grave_);
  for (SlowPool& pool : slow_) EndCharged(pool.retests);
  const int64_t open = std::ranges::count_if(batch_, [](const PairRetest& retest) {
    return !retest.probes.empty() && (!IsMerelySlow(retest) || !retest.failures.empty());
  });
  const int64_t unexamined = open + std::ssize(grave_) + std::exchange(overflow_, 0);
  batch_.clear();
  grave_.clear();
  slow_ = {};
  looked_at_ = 0;
  faults_at_slow_batch_ = kNone;
  return unexamined;
}

}  // namespace railcheck
