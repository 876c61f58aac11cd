#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_PAIR_RETEST_QUEUE_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_PAIR_RETEST_QUEUE_H_

#include <array>
#include <functional>
#include <map>
#include <vector>

#include "controller/diagnosis/fault_isolator.h"
#include "controller/diagnosis/isolation_test.h"
#include "controller/model/schedule.h"

namespace railcheck {

// A pair that did badly in a screening round, or whose probes were skipped.
struct PairRetest {
  Connection connection;
  ProbeSet probes;  // Those to repeat.
  double offered_bps = 0;
  Observation first;     // The worst result; without a symptom if probes were only skipped.
  bool missing = false;  // Some probe has no result, and no failure of the pair accounts for that.
  int paths = 1;         // So many labels, from the connection's own on, are tried one by one.
  int passes = 0;
  bool passes_elsewhere = false;  // On another path than the one on which it keeps failing.
  bool is_of_a_fault = false;     // Its failures have convicted it, or its path.
  std::vector<Observation> failures;
};

// The pairs that are still unexplained when every link has been cleared or convicted. Each is
// repeated on its own path, with nothing else on it. One that fails again reopens its links.
//
// Every pair with an error, a stall, loss, corruption or excess latency is looked at, within a
// budget. Of those that were merely slow, only each probe's slowest are: collisions can make
// millions.
class PairRetestQueue {
 public:
  enum class Ending {
    kPassed,
    kCharged,  // To a fault.
    kDropped,  // It could not be repeated.
  };
  using Listener = std::function<void(const PairRetest&, Ending)>;

  PairRetestQueue(const Fabric& fabric, PathCache& paths, FaultIsolator& isolator, Faults& faults,
                  Listener on_end)
      : fabric_(fabric),
        paths_(paths),
        isolator_(isolator),
        faults_(faults),
        on_end_(std::move(on_end)) {}

  // False for a pair that was merely slow, and not among the slowest.
  bool Wants(const Observation& worst) const;
  void Add(PairRetest retest);

  // The tests of the next round, or the keys to trace first. Neither means that it is finished.
  std::vector<IsolationTest> Next(const std::function<bool(PortId)>& usable,
                                  std::vector<FlowKey>& traces);

  // Takes the result of test `id` of the last round: whether every probe ran, and the bad ones.
  void Fold(int id, bool ran, const std::vector<Observation>& bad);

  // Ends the stage. Returns how many pairs with more than a low rate were never looked at.
  int64_t Close();

 private:
  struct SlowPool {
    std::vector<PairRetest> retests;
    double cutoff = 1;
  };
  // Failures whose links all passed their own tests, by what they have in common.
  struct PathFault {
    Symptom symptom = Symptom::kNone;
    int place = 0;
  };

  bool IsCharged(const PairRetest& retest) const;
  void EndCharged(std::vector<PairRetest>& retests);
  int PlaceOf(const Route& route) const;
  bool HasFewSlowPairs(int place) const;
  void ConvictPair(const PairRetest& retest);
  void ConvictPaths();
  void FillBatch();
  IsolationTest TestOf(const PairRetest& retest) const;

  const Fabric& fabric_;
  PathCache& paths_;
  FaultIsolator& isolator_;
  Faults& faults_;
  Listener on_end_;
  std::vector<PairRetest> grave_;
  std::array<SlowPool, 2> slow_;  // Writes, and reads.
  std::vector<PairRetest> batch_;
  std::vector<int> running_;  // For each test of the last round, its place in the batch.
  std::vector<PathFault> path_faults_;
  std::map<PortPair, int>
      slow_pairs_;  // Slow on any path, with their places. The lower port is first.
  int64_t overflow_ = 0;
  int looked_at_ = 0;
  int faults_at_slow_batch_ = kNone;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_PAIR_RETEST_QUEUE_H_
