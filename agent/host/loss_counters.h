#ifndef RAILCHECK_AGENT_HOST_LOSS_COUNTERS_H_
#define RAILCHECK_AGENT_HOST_LOSS_COUNTERS_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/host/files.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// The counters in a port's hw_counters/ that show lost packets, whatever its vendor calls them.
// The files stay open, so a reading costs one system call for each.
class LossCounters {
 public:
  struct Reading {
    std::chrono::steady_clock::time_point time;
    std::vector<std::optional<uint64_t>> values;
  };

  explicit LossCounters(const std::string& port_folder, const FileReader& files = FileReader());

  Reading Read() const;
  // The kernel repeats a reading for `lifespan` ms, so this first waits until `earlier` is stale.
  Reading ReadAfter(const Reading& earlier) const;

  v1::CounterDeltas Rise(const Reading& before, const Reading& after) const;

  // Soft-RoCE leaves a queue pair's timer running when its last packet is acknowledged. If it
  // expires just after the next probe has begun, a timeout is counted with nothing lost.
  bool CountsEarlyTimeouts() const;

 private:
  struct Counter {
    size_t meaning;
    bool counts_all_resends;
    std::unique_ptr<OpenFile> file;
  };

  std::vector<Counter> counters_;
  std::chrono::nanoseconds cache_time_{0};
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_LOSS_COUNTERS_H_
