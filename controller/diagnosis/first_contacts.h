#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_FIRST_CONTACTS_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_FIRST_CONTACTS_H_

#include <functional>
#include <map>
#include <vector>

#include "controller/model/finding.h"
#include "controller/model/measurement.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Silent hosts: neighbours that resolve slowly, or in one direction only. Once resolved they stay
// so for minutes, so a retest cannot confirm it, and these are warnings.
class FirstContacts {
 public:
  explicit FirstContacts(const Fabric& fabric)
      : fabric_(fabric), longest_ms_(fabric.ports().size(), kNone) {}

  void Fold(const RoundResult& result, const v1::Limits& limits);

  // The longest that the port took to resolve a next hop, or kNone.
  int LongestMs(PortId port) const { return longest_ms_[port]; }

  // Whether one of the two could not resolve the other, while the other could.
  bool WasOneWay(const Connection& pair) const;

  // Pairs with a `convicted` port are left to that port's finding.
  std::vector<Finding> Findings(const std::function<bool(PortId)>& convicted,
                                bool one_way_fails) const;

 private:
  using Contacts = std::map<std::pair<PortId, PortId>, int>;  // Who asked for whom; milliseconds.

  void AddFinding(const Contacts& contacts, bool one_way,
                  const std::function<bool(PortId)>& convicted,
                  std::vector<Finding>& findings) const;

  const Fabric& fabric_;
  std::vector<int> longest_ms_;  // By port.
  Contacts slow_;
  Contacts one_way_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_FIRST_CONTACTS_H_
