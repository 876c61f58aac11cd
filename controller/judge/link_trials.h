#ifndef RAILCHECK_CONTROLLER_JUDGE_LINK_TRIALS_H_
#define RAILCHECK_CONTROLLER_JUDGE_LINK_TRIALS_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/judge/casebook.h"
#include "controller/judge/route_finder.h"
#include "controller/judge/trial.h"

namespace railcheck {

// Designs the retests of links that are in doubt: each loads one link to what was asked of it, over
// other links that are as far above suspicion as can be found, and other ones each time.
class LinkTrials {
 public:
  struct Plan {
    std::vector<FlowKey> traces;
    std::vector<Trial> trials;
    std::vector<LinkId> without_route;  // No usable route crosses these.
  };

  LinkTrials(const Fabric& fabric, PathBook& paths, const Evidence& evidence,
             const Casebook& casebook, const Convictions& convictions, uint64_t seed)
      : fabric_(fabric),
        evidence_(evidence),
        casebook_(casebook),
        convictions_(convictions),
        finder_(fabric, paths, seed) {}

  // As many trials as fit side by side, unless paths must be traced first.
  Plan Next(const std::function<bool(PortId)>& usable);

  const RouteFinder& finder() const { return finder_; }

 private:
  struct Goal {
    LinkId link = kNone;
    ProbeSet probes;
    Need lead;  // The need that sets the load.
    const Casebook::History* history = nullptr;
  };
  struct Option {
    Route route;
    int doubts = 0;  // Other links on it that are in doubt themselves.
    double cost = 0;
    bool is_new = false;  // It leaves out or adds a link, compared with the failures so far.
  };
  struct Design {
    Trial trial;
    double load_bps = 0;
    int doubts = 0;
    bool is_new = false;
  };

  std::vector<LinkId> Doubts(const std::function<bool(PortId)>& usable) const;
  Goal GoalOf(LinkId link) const;
  void AddOptions(const Goal& goal, std::vector<Route> routes, std::vector<Option>& options) const;
  Design Fill(const Goal& goal, const std::vector<Option>& options, const Board* board,
              int id) const;
  bool IsIdeal(const Goal& goal, const Design& design) const;
  bool IsWorthRunning(const Goal& goal, const Design& design) const;

  const Fabric& fabric_;
  const Evidence& evidence_;
  const Casebook& casebook_;
  const Convictions& convictions_;
  RouteFinder finder_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_JUDGE_LINK_TRIALS_H_
