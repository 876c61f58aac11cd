#ifndef RAILCHECK_CONTROLLER_RESULTS_PAIR_CAUSES_H_
#define RAILCHECK_CONTROLLER_RESULTS_PAIR_CAUSES_H_

#include <cstdint>
#include <map>
#include <vector>

#include "controller/topology/fabric.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// Which of a report's faults explains a pair's bad result, so that the pair is shown as that fault
// is: failing, waived or mended.
class PairCauses {
 public:
  enum class State : uint8_t {
    kFixed,
    kAccepted,
    kUnexplained,
    kWaived,
    kFailing
  };  // The mildest first.
  struct Cause {
    State state = State::kUnexplained;
    int finding = kNone;        // In the report, if it is waived or failing.
    bool slows_an_end = false;  // So that a low rate was no collision.
  };

  // `fabric` must outlive this.
  PairCauses(const Fabric& fabric, const v1::Report& report);

  // `run` measured the pair, counting the combined runs from 0. A fault of an end comes before one
  // of an uplink that the pair may have crossed.
  Cause Of(PortId src, PortId dst, int run) const;

 private:
  struct Entry {
    Cause cause;
    int last_run = 0;  // That it was there in.
    UplinkId uplink = kNone;
  };

  void Add(const v1::ReportFinding& finding, Entry entry);

  const Fabric& fabric_;
  std::map<PortId, std::vector<Entry>> at_ports_;
  std::map<SwitchId, std::vector<Entry>>
      at_uplinks_;  // By their leaf; those higher up under kNone.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_PAIR_CAUSES_H_
