#include "controller/diagnosis/uplink_ledger.h"

#include <algorithm>

namespace railcheck {

UplinkLedger::UplinkLedger(const Fabric& fabric, const Scope& scope, ProbeSet probes,
                           Evidence& evidence)
    : fabric_(fabric),
      scope_(scope),
      probes_(probes),
      evidence_(evidence),
      planned_(UplinksInScope(fabric, scope)) {
  for (const UplinkId uplink : planned_) {
    const LinkId upward = fabric.Upward(uplink);
    for (const LinkId link : {upward, Fabric::Opposite(upward)}) Ask(link, fabric.RateOf(link));
  }
}

void UplinkLedger::Ask(LinkId link, double load_bps) {
  for (const v1::Probe probe : kProbes) {
    if (probes_.Has(probe)) evidence_.Ask(link, {probe, load_bps});
  }
}

void UplinkLedger::TestAsGroup(LinkId link) {
  evidence_.Excuse(link);
  grouped_.insert(link);
  const LinkId group = fabric_.Enclosing(link);
  if (fabric_.KindOf(group) != LinkKind::kGroup || !groups_.insert(group).second) return;
  double demand = 0;
  for (const PortId port : fabric_.node(fabric_.PartOf(group).index).ports) {
    if (scope_.Includes(port)) demand += fabric_.port(port).rate_bps;
  }
  Ask(group, std::min(demand, fabric_.RateOf(group)));
}

std::string UplinkLedger::Shortfall(LinkId link, const Faults& faults) const {
  const LinkId tested = grouped_.contains(link) ? fabric_.Enclosing(link) : link;
  if (faults.IsConvicted(link) || faults.IsConvicted(tested)) return "";
  if (fabric_.KindOf(tested) == LinkKind::kOpaque) {
    // Above the spines, all that stands for a link is that the groups below it carried their load.
    const bool groups_passed =
        !groups_.empty() && std::none_of(groups_.begin(), groups_.end(),
                                         [&](LinkId group) { return evidence_.InDoubt(group); });
    return groups_passed ? "" : "no flow could be pinned to it";
  }
  if (!evidence_.InDoubt(tested) && !underloaded_.contains(tested)) return "";
  const auto reason = reasons_.find(tested);
  return reason != reasons_.end() ? reason->second : "its test was not finished";
}

UplinkCoverage UplinkLedger::Coverage(const Faults& faults) const {
  UplinkCoverage coverage{.planned = static_cast<int>(planned_.size())};
  for (const UplinkId uplink : planned_) {
    const LinkId upward = fabric_.Upward(uplink);
    for (const LinkId link : {upward, Fabric::Opposite(upward)}) {
      std::string shortfall = Shortfall(link, faults);
      if (!shortfall.empty()) coverage.uncovered[uplink] = std::move(shortfall);
      if (grouped_.contains(link)) coverage.grouped.insert(uplink);
    }
    if (coverage.uncovered.contains(uplink)) coverage.grouped.erase(uplink);
  }
  return coverage;
}

}  // namespace railcheck
