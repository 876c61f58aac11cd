#ifndef RAILCHECK_TESTS_CAMPAIGN_MONTH_H_
#define RAILCHECK_TESTS_CAMPAIGN_MONTH_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace railcheck {

struct MonthPlan {
  uint64_t seed = 1;
  int days = 30;
  bool watch = true;
  // Where no run goes and nothing has changed of late, the time of day jumps to the next event.
  // The watch works every second, so that all of a month would take it many minutes.
  bool skips_quiet_time = true;
};

struct MonthOutcome {
  std::vector<std::string> problems;  // The oracle's.
  std::map<std::string, int> events;  // How often each kind happened.
};

// Takes a simulated pod and its controller through jobs, sweeps, runs, faults, repairs, holds and
// restarts. The same plan gives the same outcome.
MonthOutcome SimulateMonth(const MonthPlan& plan);

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CAMPAIGN_MONTH_H_
