#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_COUNTED_LOSSES_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_COUNTED_LOSSES_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/diagnosis/counter_window.h"
#include "controller/diagnosis/faults.h"
#include "controller/model/finding.h"

namespace railcheck {

// Names the uplinks and switches that lose packets, from their counters over several windows.
class CountedLosses {
 public:
  // Each way, an uplink must carry `enough` packets. The references must outlive this.
  CountedLosses(const Fabric& fabric, Faults& faults, double enough)
      : fabric_(fabric), faults_(faults), enough_(enough) {}

  // Of a window that loaded these uplinks. One that is not `long_enough` to show rare loss clears
  // no suspect.
  void Take(const CounterWindow& window, const std::set<UplinkId>& uplinks, bool long_enough);

  // Of a window that holds the flows which convicted uplinks. Names loss where it is the cause.
  void ExplainFaults(const CounterWindow& window);

  // It, or one of its switches, lost packets, and has not yet passed often enough since.
  bool IsSuspect(UplinkId uplink) const;
  // Why it is not known to be free of loss, or null.
  const char* WhyUnproved(UplinkId uplink) const;
  // In the direction that carried fewer, and fewer still where noise would hide a loss.
  double LossFreePackets(UplinkId uplink) const;

  // Loss that did not come back. With `strict` it fails.
  std::vector<Finding> Transients(bool strict) const;

 private:
  struct Record {
    void Add(const Balance& balance, bool long_enough);
    bool IsSuspect() const;
    bool IsGuilty() const;

    const char* obstacle = nullptr;  // In the latest window.
    std::array<double, 2> packets{};
    // As many as would show as much without noise.
    double clean_packets = 0;
    double lost = 0;  // Of the lossy windows, as the noise is.
    double noise = 0;
    int lossy = 0;
    int clean = 0;  // Since the last of those.
    std::vector<std::string> facts;
  };

  void TakeUplink(UplinkId uplink, const UplinkWindow& window, bool long_enough);
  void TakeSwitch(SwitchId node, const Balance& balance, bool long_enough);

  const Fabric& fabric_;
  Faults& faults_;
  const double enough_;
  std::map<Part, Record> records_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_COUNTED_LOSSES_H_
