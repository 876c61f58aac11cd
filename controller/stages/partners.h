#ifndef RAILCHECK_CONTROLLER_STAGES_PARTNERS_H_
#define RAILCHECK_CONTROLLER_STAGES_PARTNERS_H_

#include <functional>
#include <set>
#include <string>

#include "controller/topology/fabric.h"
#include "controller/topology/scope.h"
#include "controller/topology/shared_leaves.h"

namespace railcheck {

// What a run on some parts must borrow to prove them.
struct Partners {
  std::set<PortId> ports;
  // By name: the ports, and the switches below uplinks, that got too few, and would have had more
  // on an idle fabric.
  std::set<std::string> lacking;
};

// It takes only `available` ports, and none that lies across an uplink which `avoided` has.
Partners ChoosePartners(const Fabric& fabric, const Scope& scope, const v1::Profile& profile,
                        const SharedLeaves& avoided, const std::function<bool(PortId)>& available);

// For a scope of any kind, where no job is known.
void BorrowFrom(const Fabric& fabric, const v1::Profile& profile,
                const std::function<bool(HostId)>& available, Scope& scope);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_PARTNERS_H_
