#ifndef RAILCHECK_CONTROLLER_OPS_SWEEP_SCHEDULER_H_
#define RAILCHECK_CONTROLLER_OPS_SWEEP_SCHEDULER_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "controller/store/store.h"
#include "railcheck/v1/fabric.pb.h"
#include "railcheck/v1/operator.pb.h"
#include "railcheck/v1/upkeep.pb.h"

namespace railcheck {

// The first time after `after` at which the sweep is due. Each of its days has exactly one: a time
// that the clocks skip is due when they jump, and one that they repeat is due the first time.
absl::Time NextDue(const v1::Upkeep::Sweep& sweep, absl::Time after);

// Says when each sweep is to start: once for each time that it is due, however the controller is
// restarted or its clock is set. Times are times of day.
class SweepScheduler {
 public:
  struct Start {
    const v1::Upkeep::Sweep* sweep;
    absl::Duration budget;  // What is left of it.
  };

  // The references must outlive this.
  SweepScheduler(const v1::Upkeep& upkeep, Store& store) : upkeep_(upkeep), store_(store) {}

  absl::Status Load(absl::Time now);

  // The sweeps that are due, have not been started, and have some budget left. They count as
  // started.
  std::vector<Start> TakeDue(absl::Time now);
  // When TakeDue next has work, unless the clock is set.
  absl::Time next() const { return next_; }

  void Describe(absl::Time now, v1::ControllerStatus& status) const;

 private:
  const v1::Upkeep& upkeep_;
  Store& store_;
  v1::SweepDiary diary_;
  absl::Time looked_ = absl::InfiniteFuture();
  absl::Time next_ = absl::InfiniteFuture();
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_OPS_SWEEP_SCHEDULER_H_
