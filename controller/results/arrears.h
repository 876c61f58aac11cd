#ifndef RAILCHECK_CONTROLLER_RESULTS_ARREARS_H_
#define RAILCHECK_CONTROLLER_RESULTS_ARREARS_H_

#include <functional>
#include <map>
#include <vector>

#include "controller/model/pair_set.h"
#include "controller/model/probe.h"
#include "controller/model/schedule.h"

namespace railcheck {

// The probes that screening rounds missed for that reason, by stage.
class Arrears {
 public:
  struct Entry {
    PortPair pair;
    ProbeSet probes;
  };
  using Batch = std::vector<Entry>;  // Of one round, so that they can run together.

  void Add(int stage, Batch batch);
  // Takes the stage's entries whose ports are both `ready`. They are owed until they are settled.
  std::vector<Batch> Take(int stage, const std::function<bool(PortId)>& ready);
  void Settle(int stage, const PortPair& pair);

  PairSet OwedPairs() const;

 private:
  struct Account {
    std::vector<Batch> waiting;
    PairSet owed;
  };

  std::map<int, Account> stages_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_ARREARS_H_
