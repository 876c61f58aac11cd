#ifndef RAILCHECK_AGENT_CONTROL_VERBS_WATCH_H_
#define RAILCHECK_AGENT_CONTROL_VERBS_WATCH_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "agent/control/backend.h"
#include "agent/control/rails.h"
#include "agent/host/sysfs.h"
#include "agent/verbs/verbs.h"

namespace railcheck::agent {

// What it refers to outlives the watch.
struct WatchSources {
  Verbs& verbs;
  const Sysfs& sysfs;
  std::string device_glob;
  std::function<v1::Surveyed(const RailList&)> read;  // It can take seconds.
};

// Starts the threads that keep the watch on all of a host's ports.
absl::StatusOr<std::unique_ptr<WatchBackend>> OpenVerbsWatch(WatchSources sources,
                                                             Reply<v1::WatchReport> report);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_VERBS_WATCH_H_
