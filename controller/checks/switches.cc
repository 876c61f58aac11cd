// The switches' ends of cables. An uplink that is down, slow or short of MTU is a fault of the
// diagnosis, since it also decides what can be probed. Here it is only counted.

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/checks/switch_ends.h"
#include "controller/config/cable_line.h"
#include "controller/diagnosis/switch_rises.h"

namespace railcheck {

namespace {

using CableEnd = CableView::End;

bool IsUplink(const CableView& cable) { return cable.part.kind == Part::Kind::kUplink; }

// A host knows its own cable's state and speed.
void SwitchLink(const Inventory& inventory, Sheet& sheet) {
  ForEachSwitchEnd(inventory, sheet, "the state of ports", false,
                   [](const CableView&, const CableEnd& end) {
                     return EndResult{end.first->has_up(), !StateFlaw(*end.first).empty()};
                   });
}

void SwitchSpeed(const Inventory& inventory, Sheet& sheet) {
  ForEachSwitchEnd(inventory, sheet, "the speed of ports", false,
                   [&](const CableView& cable, const CableEnd& end) {
                     return EndResult{
                         end.first->has_speed_gbps(),
                         IsUplink(cable) &&
                             !SpeedFlaw(*end.first, inventory.fabric.spec().uplink_bps()).empty()};
                   });
}

void SwitchMtu(const Inventory& inventory, Sheet& sheet) {
  ForEachSwitchEnd(
      inventory, sheet, "the MTU of ports", false,
      [&](const CableView& cable, const CableEnd& end) {
        const std::string flaw = MtuFlaw(*end.first, inventory.path_mtu);
        if (flaw.empty() || IsUplink(cable)) return EndResult{end.first->has_mtu(), !flaw.empty()};
        const std::string place = EndName(inventory.fabric, end.place);
        return EndResult{
            .defect =
                Observation{.problem = absl::StrCat(place, " ", flaw),
                            .action = "Raise the switch port's MTU to that of the hosts.",
                            .end = place,
                            .measures = {{Quantity::kMtu, static_cast<double>(end.first->mtu())}}}};
      });
}

// The damaged frames that a switch took in by its other ports, if it tells. One that cuts through
// sends them on, whereas uncorrectable blocks stay on their own link.
std::optional<double> DamagedFramesAt(const SwitchReadings& switches, const SwitchEnd& sender) {
  std::optional<double> frames;
  if (sender.node == kNone) return frames;
  for (const SwitchEnd& end : switches.EndsAt(sender.node)) {
    const SwitchRises rises(switches.first().Find(end), switches.last()->Find(end));
    if (!rises.fcs_errors && !(rises.uncorrected_blocks > 0)) continue;
    const bool is_other = switches.first().Find(end) != switches.first().Find(sender);
    frames = frames.value_or(0) + (is_other ? rises.fcs_errors.value_or(HUGE_VAL) : 0);
  }
  return frames;
}

void SwitchErrors(const Inventory& inventory, Sheet& sheet) {
  const SwitchReadings& switches = *inventory.switches;
  ForEachSwitchEnd(
      inventory, sheet, "FCS and FEC errors", true,
      [&](const CableView& cable, const CableEnd& end) {
        const SwitchRises rises(end.first, end.last);
        const double frames = rises.fcs_errors.value_or(0);
        const double blocks = rises.uncorrected_blocks.value_or(0);
        if (frames + blocks == 0) return EndResult{rises.fcs_errors || rises.uncorrected_blocks};
        std::optional<double> passed_on = 0;
        if (blocks == 0 && IsUplink(cable)) {
          const UplinkEnds& ends = switches.EndsOf(cable.part.index);
          passed_on = DamagedFramesAt(switches,
                                      end.place.node == ends.lower.node ? ends.upper : ends.lower);
          if (frames <= passed_on) return EndResult{.told = false};
        }
        const std::string place = EndName(inventory.fabric, end.place);
        return EndResult{
            .defect = Observation{
                .problem = absl::StrCat(
                    place, " received ", Count(frames, "frame"), " with FCS errors",
                    blocks > 0 ? absl::StrCat(" and ", Count(blocks, "uncorrectable block")) : "",
                    " during the run",
                    passed_on ? "" : ", which the far switch may only have passed on"),
                .action =
                    passed_on
                        ? "Clean and reseat both ends of the cable; then replace the module at the "
                          "end that counts the errors, the far one, and the cable, in that order."
                        : "Look at the far switch's FCS errors, which could not be read. If it has "
                          "none, clean and reseat both ends of this cable.",
                .fails = passed_on.has_value(),
                .end = place,
                .measures = {{Quantity::kLinkErrors,
                              PerHour(std::max(frames, blocks), inventory.seconds())}}}};
      });
}

// Hosts count their own cables' drops.
void SwitchFlaps(const Inventory& inventory, Sheet& sheet) {
  ForEachSwitchEnd(
      inventory, sheet, "how often links have dropped", true,
      [&](const CableView& cable, const CableEnd& end) {
        const std::optional<double> changes = SwitchRises(end.first, end.last).link_changes;
        const bool went_down = StateFlaw(*end.first).empty() && !StateFlaw(*end.last).empty();
        if (!IsUplink(cable) || (changes.value_or(0) == 0 && !went_down))
          return EndResult{changes.has_value(), changes > 0};
        return EndResult{
            .defect = Observation{
                .problem =
                    went_down ? "its link went down during the run"
                              : absl::StrCat("its link went down or up ",
                                             Count(changes.value_or(0), "time"), " during the run"),
                .action = kMendFlaps,
                .measures = {{Quantity::kLinkDrops, PerHour(std::max(1.0, changes.value_or(0) / 2),
                                                            inventory.seconds())}}}};
      });
}

void SwitchWatchdog(const Inventory& inventory, Sheet& sheet) {
  ForEachSwitchEnd(
      inventory, sheet, "the PFC watchdog", true, [&](const CableView&, const CableEnd& end) {
        const SwitchRises rises(end.first, end.last);
        for (const SwitchRises::Queue& queue : rises.queues) {
          if (queue.watchdog_events == 0) continue;
          return EndResult{
              .defect = Observation{
                  .problem =
                      absl::StrCat("the PFC watchdog of ", EndName(inventory.fabric, end.place),
                                   " found queue ", queue.name, " stuck ",
                                   Count(queue.watchdog_events, "time"), " during the run"),
                  .action = "The other end kept that queue paused. Look there for a NIC "
                            "that has stalled, or for a port that the pauses come from.",
                  .measures = {{Quantity::kPauseStorms,
                                PerHour(queue.watchdog_events, inventory.seconds())}}}};
        }
        return EndResult{std::ranges::any_of(
            end.last->queues(),
            [](const v1::SwitchPort::Queue& queue) { return queue.has_watchdog_events(); })};
      });
}

std::string PlannedEnds(const Fabric& fabric, UplinkId id) {
  const Uplink& uplink = fabric.uplinks()[id];
  return absl::StrCat(LineOf(fabric.spec().cables(uplink.cable)).Text(),
                      " of the cabling file joins ",
                      EndName(fabric, {uplink.lower, uplink.lower_port}), " to ",
                      EndName(fabric, {uplink.upper, uplink.upper_port}));
}

// Cables that have taken each other's upper ports are one fault.
void AddCrossedUplinks(const Inventory& inventory, std::set<UplinkId> wrong, Sheet& sheet) {
  const Fabric& fabric = inventory.fabric;
  const SwitchReadings& switches = *inventory.switches;
  std::map<const v1::SwitchPort*, UplinkId> planned_at;
  for (const UplinkId id : wrong)
    planned_at[switches.first().Find(
        {fabric.uplinks()[id].upper, fabric.uplinks()[id].upper_port})] = id;
  planned_at.erase(nullptr);
  while (!wrong.empty()) {
    Observation defect;
    for (UplinkId id = *wrong.begin(); wrong.erase(id) > 0;) {
      defect.parts.push_back(Part::Uplink(id));
      defect.evidence.push_back(
          absl::StrCat(switches.EndsOf(id).heard, "; ", PlannedEnds(fabric, id)));
      if (const auto displaced = planned_at.find(switches.first().Find(switches.EndsOf(id).upper));
          displaced != planned_at.end())
        id = displaced->second;
    }
    std::ranges::sort(defect.parts);
    defect.problem = defect.parts.size() == 1 ? switches.EndsOf(defect.parts[0].index).heard
                                              : "their cables are in each other's places";
    defect.action =
        "Plug each in as the cabling file says. If the cabling file is what is wrong, correct "
        "that.";
    sheet.Fail(std::move(defect));
  }
}

// The hosts hear their own cables' far ends. A switch adds to that only where a host sends LLDP
// too.
void JudgeHostNeighbour(const Inventory& inventory, const CableView& cable, Sheet& sheet) {
  const Fabric& fabric = inventory.fabric;
  bool heard = false;
  for (const CableEnd& end : cable.ends) {
    const HostId host =
        end.first == nullptr ? kNone : fabric.MatchHost(end.first->neighbour().system_name());
    heard |= host != kNone;
    if (host == kNone || host == fabric.port(cable.part.index).host) continue;
    return sheet.Fail({{cable.part},
                       absl::StrCat("its place, ", EndName(fabric, end.place),
                                    ", has a cable from ", fabric.host(host).name),
                       "Plug both in as the cabling file says, or correct that."});
  }
  if (heard) return sheet.Pass(cable.part);
  sheet.NotApplicable(cable.part);
}

void SwitchNeighbours(const Inventory& inventory, Sheet& sheet) {
  std::set<UplinkId> wrong;
  for (const CableView& cable : inventory.cables) {
    if (!IsUplink(cable)) {
      JudgeHostNeighbour(inventory, cable, sheet);
      continue;
    }
    const UplinkEnds::Lldp lldp = inventory.switches->EndsOf(cable.part.index).lldp;
    const v1::SwitchPort* port = cable.ends.front().first;
    if (lldp == UplinkEnds::Lldp::kElsewhere) {
      wrong.insert(cable.part.index);
    } else if (lldp == UplinkEnds::Lldp::kAsPlanned) {
      sheet.Pass(cable.part);
    } else if (port != nullptr && !StateFlaw(*port).empty()) {
      sheet.NotApplicable(cable.part);
    } else {
      sheet.Unknown(cable.part,
                    "no switch's LLDP names its far end; turn LLDP on, with names for port ids");
    }
  }
  AddCrossedUplinks(inventory, std::move(wrong), sheet);
}

}  // namespace

std::vector<Check> SwitchChecks() {
  return {
      {kSwitchLink, "the uplinks' link state", "link_down", Check::kHardware, SwitchLink},
      {kSwitchSpeed, "the uplinks' speed", "link_speed", Check::kHardware, SwitchSpeed},
      {kSwitchMtu, "the switch ports' MTU", "path_mtu", Check::kHardware, SwitchMtu, {"path_mtu"}},
      {"switch.errors",
       "damaged frames at the switches",
       "link_errors",
       Check::kHardware,
       SwitchErrors,
       {"packet_loss", "link_errors", "transient", "intermittent"}},
      {"switch.flaps",
       "uplinks that drop under load",
       "link_flap",
       Check::kHardware,
       SwitchFlaps,
       {"link_down", "unreachable", "packet_loss", "link_errors", "transient", "intermittent",
        "outage"}},
      {"switch.watchdog",
       "the switches' PFC watchdogs",
       "pfc_watchdog",
       Check::kHardware,
       SwitchWatchdog,
       {"pause_storm", "unreachable", "packet_loss"}},
      {kSwitchNeighbour,
       "whether each uplink goes to its planned switch port",
       "miswired",
       Check::kHardware,
       SwitchNeighbours,
       {"miswired", "unreachable"}}};
}

}  // namespace railcheck
