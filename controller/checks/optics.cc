#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "controller/checks/switch_ends.h"

namespace railcheck {
namespace {

constexpr double kDarkDbm = -30;

// A reading outside a module's own thresholds.
struct Excess {
  bool alarm = false;
  bool low = false;
  std::string text;
};

std::optional<Excess> ExcessOf(double value, const v1::Module::Thresholds& limits,
                               const char* unit) {
  const bool low = value < limits.low_warning() || value < limits.low_alarm();
  if (!low && value <= limits.high_warning() && value <= limits.high_alarm()) return std::nullopt;
  const bool alarm = value < limits.low_alarm() || value > limits.high_alarm();
  const double limit = low ? (alarm ? limits.low_alarm() : limits.low_warning())
                           : (alarm ? limits.high_alarm() : limits.high_warning());
  return Excess{alarm, low,
                absl::StrFormat("%.1f %s, %s the module's %s level of %.1f", value, unit,
                                low ? "below" : "above", alarm ? "alarm" : "warning", limit)};
}

std::string Label(const v1::Module& module) {
  return absl::StrCat("module: ", module.vendor(), " ", module.part(), ", serial ",
                      module.serial());
}

// A module, and the ports that use it: a twin-port one serves two NICs.
struct Optic {
  const v1::Module* module = nullptr;
  std::vector<Part> parts;
  std::string end;  // Where it is.
  bool up = true;
  bool at_full_speed = true;
};

// What one reading shows.
struct Verdict {
  std::optional<Observation> defect;
  const char* lack = nullptr;  // Why it cannot pass, if it lacks what that takes.

  bool fails() const { return defect && defect->fails; }
};

Observation PowerDefect(const Optic& optic, uint32_t lane, bool sending, double dbm,
                   const Excess& excess) {
  const char* action =
      sending       ? "Replace the module."
      : !excess.low ? "Check that the far module is of the same type."
      : dbm <= kDarkDbm
          ? "Check that the fibre is plugged in at both ends, and that the switch port is on."
          : "Clean both ends of the fibre, and look for a tight bend; then replace it, or the far "
            "module.";
  return {optic.parts,
          absl::StrCat("its optic's lane ", lane, sending ? " sends " : " receives ",
                       dbm <= kDarkDbm ? "no light" : excess.text),
          action,
          {Label(*optic.module)},
          excess.alarm,
          sending ? optic.end : ""};
}

// Lanes that the port does not use are dark too, which only a link at full speed can prove.
Verdict Power(const Optic& optic) {
  constexpr const char* kNoLevels = "the module gives no light levels, or no thresholds for them";
  const v1::Module& module = *optic.module;
  Verdict verdict;
  bool judged_received = false;
  for (const v1::Module::Lane& lane : module.lanes()) {
    for (const bool sending : {false, true}) {
      if (sending ? !lane.has_tx_dbm() : !lane.has_rx_dbm()) continue;
      if (sending ? !module.has_tx_limits() : !module.has_rx_limits()) {
        verdict.lack = kNoLevels;
        continue;
      }
      const double dbm = sending ? lane.tx_dbm() : lane.rx_dbm();
      // A port that is down may have turned its own laser off.
      if (dbm <= kDarkDbm && (optic.at_full_speed || (sending && !optic.up))) continue;
      judged_received |= !sending;
      const std::optional<Excess> excess =
          ExcessOf(dbm, sending ? module.tx_limits() : module.rx_limits(), "dBm");
      if (!excess || verdict.fails() || (verdict.defect && !excess->alarm)) continue;
      verdict.defect = PowerDefect(optic, lane.lane(), sending, dbm, *excess);
    }
  }
  // What it sends says nothing of the fibre.
  if (!judged_received) verdict.lack = kNoLevels;
  return verdict;
}

Verdict Temperature(const Optic& optic) {
  const v1::Module& module = *optic.module;
  if (!module.has_temperature_c() || !module.has_temperature_limits())
    return {.lack = "the module gives no temperature, or no thresholds for it"};
  const std::optional<Excess> excess =
      ExcessOf(module.temperature_c(), module.temperature_limits(), "C");
  if (!excess) return {};
  return {
      Observation{optic.parts,
             absl::StrCat("its optic is at ", excess->text),
             "Check the airflow over the cage; if its neighbours are cooler, replace the module.",
             {Label(module)},
             excess->alarm,
             optic.end}};
}

// A module as the run found it and as it left it.
struct Readings {
  Optic first;
  Optic last;
  const v1::WireFacts* latest = nullptr;  // Of one of its ports, for why a reading is lacking.
};

void AddUser(const PortView& port, int index, const v1::PortFacts& facts, const v1::WireFacts& wire,
             Optic& optic) {
  if (wire.has_module()) optic.module = &wire.module();
  optic.parts.push_back(port.PartOf(index));
  optic.up &= facts.state() == "active" && (!wire.has_up() || wire.up());
  optic.at_full_speed &= optic.up && (facts.wires_size() > 1 || !facts.has_speed_gbps() ||
                                      facts.speed_gbps() * 1e9 >= 0.99 * port.plan->link_bps);
}

// After the load a module is at its warmest, so only the last reading can pass it. Where that one
// is lacking, the first can still convict it.
void Judge(Verdict (*rule)(const Optic&), const Readings& readings, Sheet& sheet) {
  Verdict verdict = readings.last.module != nullptr
                        ? rule(readings.last)
                        : Verdict{.lack = "the module was not read at the end of the run"};
  if (verdict.lack != nullptr && !verdict.fails() && readings.first.module != nullptr) {
    if (Verdict first = rule(readings.first); first.fails() || !verdict.defect)
      verdict.defect = std::move(first.defect);
  }
  if (verdict.defect) sheet.Fail(*verdict.defect);
  if (verdict.fails()) return;
  for (const Part& part : readings.first.parts) {
    if (verdict.lack == nullptr) {
      if (!verdict.defect) sheet.Pass(part);
    } else if (!sheet.NoteIfUnread(part, readings.latest->unknowns(), {"module"})) {
      sheet.Unknown(part, verdict.lack);
    }
  }
}

std::map<std::string, Readings> OpticsOf(const Fabric& fabric, const HostView& host, Sheet& sheet) {
  std::map<std::string, Readings> optics;
  for (const PortView& port : host.ports) {
    sheet.NoteIfNoWires(port);
    for (int i = 0; i < port.facts->wires_size(); ++i) {
      const v1::WireFacts& first = port.facts->wires(i);
      const v1::WireFacts* last = port.WireAfter(i);
      const v1::WireFacts& latest = last == nullptr ? first : *last;
      const v1::Module& module = latest.has_module() ? latest.module() : first.module();
      if (!first.has_module() && !latest.has_module()) {
        sheet.Missing(port.PartOf(i), first.unknowns(), {"module"});
      } else if (module.copper()) {
        sheet.NotApplicable(port.PartOf(i));
      } else {
        Readings& readings = optics[module.serial().empty() ? first.netdev() : Label(module)];
        readings.latest = &latest;
        readings.first.end = readings.last.end =
            absl::StrCat(fabric.host(host.id).name, " ", first.netdev());
        AddUser(port, i, *port.facts, first, readings.first);
        if (last != nullptr) AddUser(port, i, *port.after, *last, readings.last);
      }
    }
  }
  return optics;
}

template <Verdict (*kRule)(const Optic&)>
void ForEachOptic(const Inventory& inventory, Sheet& sheet) {
  for (const HostView& host : inventory.hosts) {
    for (const auto& [name, readings] : OpticsOf(inventory.fabric, host, sheet))
      Judge(kRule, readings, sheet);
  }
}

template <Verdict (*kRule)(const Optic&)>
void ForEachSwitchOptic(const Inventory& inventory, Sheet& sheet) {
  const char* what = kRule == Power ? "the light of optics, with its limits"
                                    : "the temperature of optics, with its limits";
  ForEachSwitchEnd(
      inventory, sheet, what, false, [&](const CableView& cable, const CableView::End& end) {
        const v1::SwitchPort& port =
            end.last != nullptr && end.last->has_module() ? *end.last : *end.first;
        // A switch that is off darkens all its neighbours' optics.
        if (!port.up() &&
            std::ranges::any_of(cable.ends, [](const auto& one) { return !one.first; }))
          return EndResult{.told = false};
        const std::string place = EndName(inventory.fabric, end.place);
        Verdict verdict = kRule(
            {.module = &port.module(), .end = place, .up = port.up(), .at_full_speed = port.up()});
        EndResult result{.told = verdict.lack == nullptr, .defect = std::move(verdict.defect)};
        if (!result.defect) return result;
        // A switch does not tell which of a module's lanes are which port's.
        if (!port.module().serial().empty())
          result.shared_cause =
              absl::StrCat(end.place.node, Label(port.module()), result.defect->problem);
        result.defect->problem = absl::StrCat("at ", place, ", ", result.defect->problem);
        return result;
      });
}

}  // namespace

std::vector<Check> OpticsChecks() {
  const std::vector<std::string> errors = {"link_down", "link_speed",   "link_flap",
                                           "bond",      "packet_loss",  "link_errors",
                                           "high_ber",  "intermittent", "overheating"};
  std::vector<std::string> either_end = errors;
  either_end.emplace_back("optic_power");
  return {{"optics.temperature", "optic_temperature", Check::kHardware, ForEachOptic<Temperature>,
           errors},
          {"optics.power", "optic_power", Check::kHardware, ForEachOptic<Power>, errors},
          {"switch.optic_temperature", "optic_temperature", Check::kHardware,
           ForEachSwitchOptic<Temperature>, errors},
          {"switch.optic_power", "optic_power", Check::kHardware, ForEachSwitchOptic<Power>,
           either_end}};
}

}  // namespace railcheck
