#ifndef RAILCHECK_CONTROLLER_STAGES_COUNTER_TEST_H_
#define RAILCHECK_CONTROLLER_STAGES_COUNTER_TEST_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "controller/diagnosis/counted_losses.h"
#include "controller/diagnosis/counted_rates.h"
#include "controller/model/step.h"
#include "controller/stages/uplink_planner.h"

namespace railcheck {

// Proves uplinks one by one from the switches' counters, under any routing. A window is a load on
// the uplinks between two quiet points. Those that one leaves in doubt get another, with other
// partners. Spread flows cannot fill a leaf that lacks ports, and all fail on one with a dead link,
// so where the switches hash, the last windows send each flow over one link, which chance picks.
class CounterTest {
 public:
  struct Context {
    const Fabric& fabric;
    const Scope& scope;
    const v1::Stage& stage;
    PathCache& paths;
    const SwitchReadings& switches;
    Faults& faults;
    std::function<bool(LinkId)> sound;
    uint64_t seed = 0;
    bool nics_count_no_loss = false;  // Some of them.
  };

  // `unpinned` are those whose rate no flow could prove. The context's references must outlive
  // this.
  CounterTest(Context context, std::set<UplinkId> unpinned);

  // Called when the last step has been folded.
  Step Next();
  bool is_loading() const { return planner_.has_value(); }
  void Fold(const RoundResult& result) { load_.Add(context_.fabric, stage_.probe(), result); }
  void NoteSwitches(v1::SwitchReading reading);

  // Why the counters do not prove all that is asked of them for the uplink, or null.
  const char* WhyUnproved(UplinkId uplink) const;
  // Whether it has found a fault, the first time that it is asked after its end.
  bool TakeConvicted() {
    return !std::exchange(was_asked_, true) && known_faults_ < context_.faults.all().size();
  }
  const CountedLosses& losses() const { return losses_; }
  const CountedRates& rates() const { return rates_; }

 private:
  Step Read() const;
  Step NextLoad();
  bool IsSettled() const;
  void EndWindow();
  void BeginWindow();
  void TurnToSingleFlows();
  void ClearProvedGroups();
  bool IsInDoubt(UplinkId uplink) const;

  const Context context_;
  const std::set<UplinkId> unpinned_;
  v1::Stage stage_;
  const double long_seconds_;  // Of a round that can show rare loss.
  CountedLosses losses_;
  CountedRates rates_;
  std::set<UplinkId> due_;
  std::map<UplinkId, const char*> left_out_;
  UplinkPlanner::Meetings meetings_;
  const size_t known_faults_ = context_.faults.all().size();
  bool was_asked_ = false;
  int windows_ = 0;
  int lag_factor_ = 1;
  bool single_flows_ = false;
  int windows_since_a_sign_ = 0;

  // The window at hand.
  std::optional<QuietPoint> before_;
  QuietPoint after_;
  int readings_ = 0;
  Scope scope_;
  std::optional<UplinkPlanner> planner_;
  double seconds_ = 0;
  WindowLoad load_;
};

// How long one window takes, if loading those uplinks takes so many rounds. 0 if none can be
// counted.
double CountingSeconds(const Fabric& fabric, const v1::Stage& stage,
                       const std::vector<UplinkId>& uplinks, int rounds);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_COUNTER_TEST_H_
