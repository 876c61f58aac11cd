#ifndef RAILCHECK_CONTROLLER_MONITOR_SWITCH_WATCH_H_
#define RAILCHECK_CONTROLLER_MONITOR_SWITCH_WATCH_H_

#include <optional>

#include "controller/exec/run_setting.h"
#include "controller/exec/switch_call.h"
#include "controller/monitor/switch_view.h"

namespace railcheck {

// Reads the switches between runs.
class SwitchWatch {
 public:
  // The setting's references must outlive this.
  explicit SwitchWatch(const RunSetting& setting);

  // While `paused`, a run has the switches. Returns when it must be called again at the latest.
  absl::Time Advance(bool paused);

  const SwitchView& view() const { return view_; }

 private:
  void Take(v1::SwitchReading reading);

  const RunSetting setting_;
  SwitchOrder order_{.queues = true, .inventory = true};
  std::optional<SwitchCall> call_;
  absl::Time due_ = absl::InfinitePast();
  SwitchView view_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_SWITCH_WATCH_H_
