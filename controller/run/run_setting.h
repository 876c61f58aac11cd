#ifndef RAILCHECK_CONTROLLER_RUN_RUN_SETTING_H_
#define RAILCHECK_CONTROLLER_RUN_RUN_SETTING_H_

#include <cstdint>
#include <string>

#include "controller/fabric/fabric.h"
#include "controller/run/bookings.h"
#include "controller/run/fleet.h"
#include "controller/store/store.h"

namespace railcheck {

// What runs are made from. The references outlive them.
struct RunSetting {
  const Fabric& fabric;
  Store& store;
  Fleet& fleet;
  const Clock& clock;
  Bookings* bookings = nullptr;  // Null: no host is spoken for.
  uint64_t epoch = 0;
  bool simulated = false;
};

// What makes a run a sweep.
struct SweepTerms {
  std::string name;
  absl::Time deadline = absl::InfiniteFuture();  // As Clock::Now tells the time.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RUN_RUN_SETTING_H_
