#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_COUNTED_RATES_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_COUNTED_RATES_H_

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "controller/diagnosis/counter_window.h"
#include "controller/diagnosis/faults.h"
#include "controller/model/measurement.h"

namespace railcheck {

// What the hosts sent between leaves in one window.
class WindowLoad {
 public:
  struct LeafWay {
    SwitchId partner = kNone;
    int rounds = 0;
    double wire_bps = 0;  // The sum over those rounds.
    bool whole = true;    // Every flow ran to its end, or sent next to nothing.
    bool single = false;  // Each flow took one link, so most links had one flow or none.
  };

  void Add(const Fabric& fabric, const v1::ProbeSettings& probe, const RoundResult& result);

  bool empty() const { return rounds_.empty(); }
  // By leaf, and 0 for what it sent or 1 for what it received.
  const std::map<std::pair<SwitchId, int>, LeafWay>& leaves() const { return leaves_; }
  // In how many rounds flows may have crossed an uplink's `link`.
  int RoundsOver(const Fabric& fabric, LinkId link) const;

 private:
  std::map<std::pair<SwitchId, int>, LeafWay> leaves_;
  std::vector<std::set<std::pair<SwitchId, SwitchId>>> rounds_;
};

// Proves each uplink's rate from its share of the octets, and names the slow ones. Adaptive routing
// steers round a slow link, and hashing now and then gives a good one few flows. So a link is slow
// only if it stays at one rate, behind its switch's other uplinks or with a queue that they lack.
class CountedRates {
 public:
  // A link must reach `limit` of its rate. The references must outlive this.
  CountedRates(const Fabric& fabric, const SwitchReadings& switches, Faults& faults, double limit)
      : fabric_(fabric), switches_(switches), faults_(faults), limit_(limit) {}

  // Each round of the window was to last `seconds`. Losses must have been taken first.
  void Take(const CounterWindow& window, const WindowLoad& load, double seconds,
            const std::set<UplinkId>& uplinks);

  bool IsProved(UplinkId uplink) const;
  // It has looked slow, and has not been proved since.
  bool IsSuspect(UplinkId uplink) const;
  // It rises whenever a window proves a link, or shows one slow.
  int signs() const { return signs_; }
  double BestRate(LinkId link) const { return ways_.contains(link) ? ways_.at(link).best_bps : 0; }

 private:
  // A window in which a link looked slow.
  struct Sample {
    SwitchId partner = kNone;  // Unknown above the leaves.
    double bps = 0;
    double usual_bps = 0;  // Of its switch's other uplinks.
    bool queued = false;
    bool single = false;
  };
  struct Way {
    bool IsSuspect() const { return !proved && !samples.empty(); }

    double best_bps = 0;
    bool proved = false;
    std::vector<Sample> samples;
  };

  std::optional<double> LoadedSeconds(const CounterWindow& window, const WindowLoad& load,
                                      double seconds) const;
  bool IsQueued(const CounterWindow& window, LinkId link, SwitchId partner) const;
  void TakeSwitch(const CounterWindow& window, const WindowLoad& load, double seconds,
                  SwitchId lower, int way, const std::set<UplinkId>& uplinks);
  bool IsExplained(LinkId link, const Sample& sample) const;
  std::vector<Sample> Evidence(LinkId link) const;
  void Convict(LinkId link, const std::vector<Sample>& samples);

  const Fabric& fabric_;
  const SwitchReadings& switches_;
  Faults& faults_;
  const double limit_;
  std::map<LinkId, Way> ways_;
  int signs_ = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_COUNTED_RATES_H_
