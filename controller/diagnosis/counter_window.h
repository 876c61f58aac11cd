#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_COUNTER_WINDOW_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_COUNTER_WINDOW_H_

#include <array>
#include <memory>
#include <vector>

#include "controller/diagnosis/switch_readings.h"
#include "controller/diagnosis/switch_rises.h"

namespace railcheck {

// Two readings of a fabric that should be idle, a counter refresh apart.
struct QuietPoint {
  std::shared_ptr<const SwitchIndex> earlier;
  std::shared_ptr<const SwitchIndex> later;
};

// Whether an uplink carried no more than the switches' own protocols between the two.
bool IsQuiet(const Fabric& fabric, const SwitchReadings& switches, const QuietPoint& point,
             UplinkId uplink);

inline constexpr char kNotQuiet[] = "other traffic kept it from being quiet";

// What the counters show of one uplink, or of the inside of one switch, from a quiet point to the
// next.
struct Balance {
  const char* obstacle = nullptr;  // Why its loss cannot be judged.
  // Sent minus received, of both directions together. Each switch counts what it sends and receives
  // at one moment, and BGP and BFD go both ways alike, so the sum is free of the counters' lag.
  double lost = 0;
  double noise = 0;  // The most that `lost` can be without any loss.
};

struct UplinkWindow : Balance {
  struct Way {
    double sent = 0;
    double received = 0;
    double background = 0;  // The most of those that BGP and BFD account for.
    double skew = 0;        // The most by which the lag can make them differ.
    std::optional<double> sent_octets;
    std::optional<double> received_octets;
    // As the lower switch counts them, like those of its other uplinks.
    std::optional<double> octets;
    bool marked = false;
    bool paused = false;
  };

  std::array<Way, 2> ways;  // Up, and down.
};

// The arithmetic of one window.
class CounterWindow {
 public:
  // With `may_be_stale`, heavy loss on most links of a switch is put down to its counters. The
  // references must outlive this.
  CounterWindow(const Fabric& fabric, const SwitchReadings& switches, QuietPoint before,
                QuietPoint after, bool may_be_stale);

  const UplinkWindow& Of(UplinkId uplink) const { return uplinks_[uplink]; }
  Balance Inside(SwitchId node) const;

  // Some counters seem to lag by more than was waited.
  bool seems_stale() const { return seems_stale_; }

 private:
  SwitchRises RisesAt(const SwitchEnd& end) const {
    return {before_.later->Find(end), after_.later->Find(end)};
  }
  double seconds() const;
  UplinkWindow Count(UplinkId uplink) const;
  bool MayBePassedOn(const SwitchEnd& sender, const SwitchRises& receiver) const;
  void VoidStaleSwitches(bool may_be_stale);

  const Fabric& fabric_;
  const SwitchReadings& switches_;
  const QuietPoint before_;
  const QuietPoint after_;
  std::vector<double> packets_at_;  // By switch, as the next is.
  std::vector<double> fcs_errors_at_;
  std::vector<UplinkWindow> uplinks_;
  bool seems_stale_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_COUNTER_WINDOW_H_
