#ifndef RAILCHECK_CONTROLLER_OPS_COUNTER_HISTORY_H_
#define RAILCHECK_CONTROLLER_OPS_COUNTER_HISTORY_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "controller/monitor/watch_view.h"
#include "controller/ops/fabric_health.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// How far the counters of one port or uplink rose.
struct CounterTotals {
  enum Index : uint8_t {
    kSentBytes,
    kReceivedBytes,
    kPausesReceived,
    kPausesSent,
    kPauseStorms,
    kCnps,
    kRetransmits,
    kFlaps,
    kErrors,
    kRawBerSeconds,  // The rate times the seconds, so that it adds up.
    kCount,
  };

  void Add(const CounterTotals& other);
  void Set(Index index, std::optional<double> rise);
  bool Lacks(Index index) const { return (lacking >> index & 1) != 0; }

  std::array<float, kCount> rises{};
  float seconds = 0;     // That the readings cover.
  uint16_t lacking = 0;  // A bit for each counter that some reading did not have.
  bool was_reset = false;
};

// A fault that has been repaired still explains the jobs that ran before.
struct ClosedFailure {
  std::shared_ptr<const v1::OpenFinding> open;
  absl::Time until;
};

struct CounterPeriod {
  void Add(const CounterPeriod& other);

  absl::Time from;
  absl::Time to;
  bool had_run = false;  // One on several hosts, which makes congestion of its own.
  std::vector<CounterTotals> ports;
  std::vector<CounterTotals> uplinks;
  std::vector<ClosedFailure> closed;
};

// Oldest first. No period is ever changed, so any thread may read a copy of the list.
using CounterPeriods = std::vector<std::shared_ptr<const CounterPeriod>>;

// The sum of the periods that overlap a time, whose own times it has. Nothing if none does.
std::optional<CounterPeriod> SumOfPeriods(const CounterPeriods& periods, absl::Time from,
                                          absl::Time to);

// How much of a period may lack readings, only because of when they happen to be taken.
absl::Duration ReadingSlack(const Fabric& fabric);

// A week of the watch's readings. A period is a minute long, or up to an eighth of its age.
class CounterHistory {
 public:
  explicit CounterHistory(const Fabric& fabric) : slack_(ReadingSlack(fabric)) {}

  void Add(const WatchView& view, std::shared_ptr<const FabricHealth> health,
           absl::Time time_of_day);
  const CounterPeriods& periods() const { return periods_; }

 private:
  struct Reading {
    std::shared_ptr<const v1::PortFacts> facts;
    absl::Time time;
  };

  void AddRises(const WatchView& view, absl::Duration elapsed, CounterPeriod& period);
  void Merge(absl::Time now);

  absl::Duration slack_;
  std::vector<Reading> readings_;
  std::vector<std::optional<double>> uplink_errors_;
  std::shared_ptr<const FabricHealth> health_;
  CounterPeriods periods_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_OPS_COUNTER_HISTORY_H_
