#ifndef RAILCHECK_CONTROLLER_EXEC_SWITCH_CALL_H_
#define RAILCHECK_CONTROLLER_EXEC_SWITCH_CALL_H_

#include <future>
#include <optional>

#include "controller/exec/fleet.h"
#include "controller/switches/switch_reader.h"

namespace railcheck {

// One reading of the switches, for a thread that must not block.
class SwitchCall {
 public:
  // The references must outlive this.
  SwitchCall(SwitchReader& reader, const Clock& clock, SwitchOrder order)
      : reader_(reader),
        clock_(clock),
        order_(std::move(order)),
        due_(clock.Now() + order_.after) {}

  // When to call it again, or nothing once the reading can be taken.
  std::optional<absl::Time> Advance() {
    constexpr absl::Duration kPollInterval = absl::Milliseconds(20);
    if (clock_.Now() < due_) return due_;
    if (!reading_.valid()) {
      asked_ = clock_.TimeOfDay();
      reading_ = reader_.Read(order_);
    }
    if (reading_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
      return std::nullopt;
    return clock_.Now() + kPollInterval;
  }

  v1::SwitchReading Take() {
    v1::SwitchReading reading = reading_.get();
    reading.set_unix_ms(absl::ToUnixMillis(asked_));
    return reading;
  }

 private:
  SwitchReader& reader_;
  const Clock& clock_;
  const SwitchOrder order_;
  const absl::Time due_;
  absl::Time asked_;
  std::future<v1::SwitchReading> reading_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_SWITCH_CALL_H_
