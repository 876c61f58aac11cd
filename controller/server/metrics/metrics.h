#ifndef RAILCHECK_CONTROLLER_SERVER_METRICS_METRICS_H_
#define RAILCHECK_CONTROLLER_SERVER_METRICS_METRICS_H_

#include <memory>
#include <string>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "controller/server/metrics/run_metrics.h"
#include "controller/server/status_snapshot.h"
#include "controller/store/store.h"

namespace railcheck {

// The /metrics page (docs/reference/metrics.md). A thread of its own keeps a snapshot of it, so
// that neither a scrape nor the event loop does that work.
class Metrics {
 public:
  // The references must outlive this.
  Metrics(const Fabric& fabric, Store& store, const StatusSnapshot& snapshot)
      : fabric_(fabric), store_(store), snapshot_(snapshot), thread_([this] { Loop(); }) {}
  ~Metrics();

  // The status snapshot has a new health. A scrape waits a moment for the snapshot that shows it.
  void Outdate();

  std::string Page() const;

 private:
  void Loop();

  const Fabric& fabric_;
  Store& store_;
  const StatusSnapshot& snapshot_;
  mutable absl::Mutex mutex_;
  uint64_t wanted_ = 0;  // Editions of the health.
  uint64_t shown_ = 0;
  bool stopping_ = false;
  RunMetrics runs_;
  std::string health_text_;
  std::string watch_text_;
  std::thread thread_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_METRICS_METRICS_H_
