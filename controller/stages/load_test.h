#ifndef RAILCHECK_CONTROLLER_STAGES_LOAD_TEST_H_
#define RAILCHECK_CONTROLLER_STAGES_LOAD_TEST_H_

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "controller/stages/workload.h"

namespace railcheck {

// One flow of a workload's round, with what became of it.
struct Seen {
  Connection connection;
  Flow flow;
  Measurement measurement;
  Grade grade;
  v1::FlowStory story;
  std::string trouble;  // What went wrong with it, or empty.
};

// A workload made of units, such as rings, that each pass or fail as a whole.
//
// All units are screened together. The pairs of one that fails go to the localiser, so that a bad
// cable is told as that. If it finds none, the unit is convicted when four retests fail in which
// nothing else used its leaves.
class LoadTest : public Workload {
 public:
  using Workload::Workload;

  Step Next() override;
  void Fold(const RoundResult& result) override;
  void NoteReadings(const v1::Readings& readings) override;

 protected:
  enum class State : uint8_t {
    kPending,
    kPassed,
    kFailing,
    kExplained,
    kConvicted,
    kUnmeasured,
    kReplaced
  };

  struct Unit {
    std::vector<PortId> ports;
    int variant = 0;           // A round holds units of one variant.
    bool owns_leaves = false;  // In the screen too.
    State state = State::kPending;
    int failures = 0;
    int interruptions = 0;
    bool checked = false;
    std::vector<Connection> connections;  // Of the last attempt, while it is failing.
    std::string obstacle;                 // Why it is unmeasured.
    bool has_failed = false;
    int alarms = 0;
  };

  virtual v1::WorkloadRound Settings(int variant) const = 0;
  // Adds a unit's flows, by AddFlow.
  virtual void AddFlows(int unit, uint64_t seed, Round& round) = 0;
  // For what depends on all the flows of the round.
  virtual void Complete(Round& /*round*/) {}
  // Keeps the figures. Every flow was measured, well or badly.
  virtual bool Passes(int unit, absl::Span<const Seen> flows) = 0;
  virtual std::vector<Connection> PairsToCheck(int unit) const { return units_[unit].connections; }
  // Whether an attempt that failed showed what congestion cannot cause. Fewer of those convict.
  virtual bool IsAlarming(int unit, absl::Span<const Seen> flows) const;
  virtual bool IsExplained(int unit) const;
  // Called before a failing unit's first retest. It may be replaced by others that tell more.
  virtual void Refine(int /*unit*/) {}
  // Whether Passes needs to know how the ports' counters rose during the round.
  virtual bool reads_hosts() const { return false; }
  // The switches that the unit loads. kNone stands for all that cannot be named.
  virtual std::vector<SwitchId> LeavesOf(const Unit& unit) const;

  static Flow& AddFlow(Round& round, int unit, const Connection& connection, v1::Probe probe,
                       int turn = 0);
  // Null if the port, or that counter, could not be read on both sides of the round.
  std::optional<double> Rise(PortId port, const std::string& counter) const;
  // Adds the gaps of the units that were not judged, which are called `noun`.
  void Account(const char* noun, const char* plural, WorkloadOutcome& outcome) const;

  // Whether a figure is so far below the usual one that its own part is to blame.
  static bool StandsOut(double figure, double usual) { return figure < 0.9 * usual; }
  // The suspects of a shortfall in which nothing stands out: the unit's one leaf, or its rails.
  std::vector<Part> SharedBy(int unit) const;

  std::vector<Unit> units_;

 private:
  std::vector<int> Batch(State state) const;
  Step RoundOf(const std::vector<int>& batch);
  void Judge(const RoundResult& result);
  void ExplainFailures();
  void QueueChecks();

  std::deque<Round> checks_;
  std::optional<RoundResult> unjudged_;  // It waits for the reading after it.
  bool freshly_read_ = false;
  std::map<PortId, v1::Readings::Port> before_;
  std::map<PortId, v1::Readings::Port> after_;
  int rounds_ = 0;
  int retests_ = 0;
};

// The first trouble among the flows, as "gpu1/0 -> gpu2/0: ...", or empty.
std::string FirstTrouble(const Fabric& fabric, absl::Span<const Seen> flows);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_LOAD_TEST_H_
