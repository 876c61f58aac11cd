#ifndef RAILCHECK_CONTROLLER_SERVE_METRICS_H_
#define RAILCHECK_CONTROLLER_SERVE_METRICS_H_

#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "controller/fabric/fabric.h"
#include "controller/serve/bulletin.h"
#include "controller/store/store.h"

namespace railcheck {

// The /metrics page (docs/metrics.md). It is drawn from the store, so a restart changes nothing on
// it, and each port has a fixed number of series however many runs there have been.
class Metrics {
 public:
  Metrics(const Fabric& fabric, Store& store, const Bulletin& bulletin)
      : fabric_(fabric), store_(store), bulletin_(bulletin) {}

  // Reads the store. Call it at the start and whenever a run has ended.
  absl::Status Refresh();

  std::string Page() const;

 private:
  const Fabric& fabric_;
  Store& store_;
  const Bulletin& bulletin_;
  mutable std::mutex mutex_;
  std::string results_;  // The part of the page that only a run changes.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVE_METRICS_H_
