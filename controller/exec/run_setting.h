#ifndef RAILCHECK_CONTROLLER_EXEC_RUN_SETTING_H_
#define RAILCHECK_CONTROLLER_EXEC_RUN_SETTING_H_

#include <cstdint>
#include <string>

#include "controller/exec/fleet.h"
#include "controller/exec/host_reservations.h"
#include "controller/store/store.h"
#include "controller/switches/switch_reader.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// What runs are made from. The references outlive them.
struct RunSetting {
  const Fabric& fabric;
  Store& store;
  Fleet& fleet;
  const Clock& clock;
  SwitchReader& switches;
  HostReservations* reservations = nullptr;  // Null: no host is spoken for.
  uint64_t epoch = 0;
  bool simulated = false;
};

// What makes a run a sweep.
struct SweepTerms {
  std::string name;
  absl::Time deadline = absl::InfiniteFuture();  // As Clock::Now tells the time.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_RUN_SETTING_H_
