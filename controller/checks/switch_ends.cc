#include "controller/checks/switch_ends.h"

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "controller/diagnosis/switch_rises.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

// Why the end cannot be judged, or "".
std::string EndObstacle(const Inventory& inventory, const CableView::End& end, bool over_the_run) {
  if (inventory.switches->first().FactsOf(end.place.node) == nullptr)
    return "its switch could not be read";
  if (end.first == nullptr)
    return "its switch has no port of the name in the cabling file; `railcheck check --switches` "
           "lists them";
  if (!over_the_run) return "";
  if (end.last == nullptr) return "its switch was not read at the end of the run";
  const v1::SwitchPort::Counters& had = end.first->counters();
  const SwitchRises rises(end.first, end.last);
  const bool is_lost = (had.has_in_unicast() && !rises.in_packets) ||
                       (had.has_fcs_errors() && !rises.fcs_errors) ||
                       (had.has_uncorrected_blocks() && !rises.uncorrected_blocks) ||
                       (had.has_link_changes() && !rises.link_changes) ||
                       (!end.first->queues().empty() && end.last->queues().empty());
  return is_lost ? "its switch's counters were cleared, or missing at the end of the run" : "";
}

}  // namespace

std::vector<CableView> CablesAtSwitches(const Fabric& fabric, const Scope& scope,
                                        const SwitchReadings& switches) {
  std::set<SwitchId> tried;
  for (const v1::SwitchFacts& facts : switches.first().reading().switches())
    tried.insert(fabric.FindSwitch(facts.name()));
  std::vector<CableView> cables;
  const auto add = [&](const Part& part, const std::vector<SwitchEnd>& ends) {
    CableView cable{part};
    for (const SwitchEnd& end : ends) {
      if (end.node != kNone && tried.contains(end.node))
        cable.ends.push_back({end, switches.first().Find(end),
                              switches.last() == nullptr ? nullptr : switches.last()->Find(end)});
    }
    if (!cable.ends.empty()) cables.push_back(std::move(cable));
  };
  for (const PortId port : scope.AllPorts()) {
    std::vector<SwitchEnd> ends;
    for (const int cable : fabric.port(port).cables) ends.push_back(LeafEndOf(fabric, cable));
    add(Part::Port(port), ends);
  }
  for (const UplinkId uplink : UplinksInScope(fabric, scope.WithoutFocus())) {
    // Traces do not tell which port a link is.
    if (!IsLearnedName(PartName(fabric, Part::Uplink(uplink))))
      add(Part::Uplink(uplink), {switches.EndsOf(uplink).lower, switches.EndsOf(uplink).upper});
  }
  return cables;
}

void ForEachSwitchEnd(const Inventory& inventory, Sheet& sheet, const char* what, bool over_the_run,
                      absl::FunctionRef<EndResult(const CableView&, const CableView::End&)> rule) {
  std::map<SwitchId, bool> tells;
  std::map<std::string, Observation> shared;
  for (const CableView& cable : inventory.cables) {
    EndResult gravest{.told = false};
    std::string obstacle;
    for (const CableView::End& end : cable.ends) {
      if (std::string why = EndObstacle(inventory, end, over_the_run); !why.empty()) {
        obstacle = std::move(why);
        continue;
      }
      EndResult result = rule(cable, end);
      tells[end.place.node] |= result.told;
      gravest.told |= result.told;
      gravest.failed_elsewhere |= result.failed_elsewhere;
      // A module that sends too little explains what the far one receives.
      const auto weight = [](const Observation& one) {
        return std::pair(one.fails, !one.end.empty());
      };
      if (result.defect && (!gravest.defect || weight(*result.defect) > weight(*gravest.defect))) {
        gravest.defect = std::move(result.defect);
        gravest.shared_cause = std::move(result.shared_cause);
      }
    }
    if (gravest.defect && !gravest.shared_cause.empty()) {
      shared.try_emplace(gravest.shared_cause, *std::move(gravest.defect))
          .first->second.parts.push_back(cable.part);
    } else if (gravest.defect) {
      gravest.defect->parts = {cable.part};
      sheet.Fail(*std::move(gravest.defect));
    } else if (gravest.failed_elsewhere) {
      sheet.FailedElsewhere(cable.part);
    } else if (!obstacle.empty()) {
      sheet.Unknown(cable.part, obstacle);
    } else if (gravest.told) {
      sheet.Pass(cable.part);
    } else {
      sheet.NotApplicable(cable.part);
    }
  }
  for (auto& [cause, defect] : shared) sheet.Fail(std::move(defect));
  std::vector<std::string> silent;
  for (const auto& [node, told] : tells) {
    if (!told) silent.push_back(inventory.fabric.node(node).name);
  }
  if (!silent.empty())
    sheet.Note(absl::StrCat("Not told by ", CompressHostList(silent),
                            ", and so not checked there: ", what, "."));
}

}  // namespace railcheck
