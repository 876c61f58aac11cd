#include "controller/checks/optics.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "controller/checks/switch_ends.h"

namespace railcheck {
namespace {

constexpr double kDarkDbm = -30;
constexpr double kLeastDbm = -39.9;  // A reading or a threshold of 0 or 1 is -40 dBm.
// For a module without a low threshold. No receiver for a data centre's distances works down here.
constexpr double kFloorDbm = -20;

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
  std::string netdev;  // In a host.
};

// What one reading shows.
struct Verdict {
  std::optional<Observation> defect;
  const char* lack = nullptr;  // Why it cannot pass, if it lacks what that takes.
  bool by_design = false;      // The module has no such monitor.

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

// A module that is not at work is dark whatever the state of the fibre.
std::optional<Observation> StateDefect(const Optic& optic) {
  const v1::Module& module = *optic.module;
  const auto is_lit = [](const v1::Module::Lane& lane) {
    return !lane.has_rx_dbm() || lane.rx_dbm() > kDarkDbm;
  };
  if (optic.at_full_speed &&
      (module.lanes().empty() || std::ranges::any_of(module.lanes(), is_lit)))
    return std::nullopt;
  const std::string bring_up =
      absl::StrCat("Bring the port up: `ip link set dev ", optic.netdev, " up`. If it is up, ");
  Observation defect{.parts = optic.parts, .evidence = {Label(module)}, .end = optic.end};
  if (module.state() == "fault") {
    defect.problem = "its module reports a fault";
    defect.action = "Reseat the module; if the fault stays, replace it.";
  } else if (!module.state().empty() && module.state() != "ready") {
    defect.problem = absl::StrCat("its module is not powered up: its state is ", module.state());
    defect.action =
        bring_up + "check that the NIC can supply the module's power; then reseat the module.";
  } else if (!module.lanes().empty() &&
             std::ranges::all_of(module.lanes(), &v1::Module::Lane::off)) {
    defect.problem = "its module has all its lanes turned off";
    defect.action =
        bring_up + "check that the module has the port's speed; then reseat the module.";
  } else {
    return std::nullopt;
  }
  return defect;
}

// One direction of one lane.
struct Light {
  bool sending = false;
  double dbm = 0;
  const v1::Module::Thresholds* limits = nullptr;  // Null if the module gives none.

  bool has_low_limit() const { return limits != nullptr && limits->low_alarm() > kLeastDbm; }
};

std::vector<Light> LightsOf(const v1::Module& module, const v1::Module::Lane& lane) {
  std::vector<Light> lights;
  if (lane.has_rx_dbm())
    lights.push_back(
        {false, lane.rx_dbm(), module.has_rx_limits() ? &module.rx_limits() : nullptr});
  if (lane.has_tx_dbm())
    lights.push_back({true, lane.tx_dbm(), module.has_tx_limits() ? &module.tx_limits() : nullptr});
  return lights;
}

// Whether darkness here says nothing of the module or the fibre.
bool IsDarkWithoutFault(const Optic& optic, const v1::Module::Lane& lane, const Light& light) {
  if (light.dbm > kDarkDbm) return false;
  if (lane.off() || light.limits == nullptr) return true;
  // A port that is down may have turned its own laser off.
  if (light.sending) return optic.at_full_speed || !optic.up;
  // Lanes that the port does not use are dark too, which only a link at full speed can prove. Where
  // the thresholds reach down to no light at all, anything above that is light.
  const bool is_faint = !light.has_low_limit() && light.dbm > kLeastDbm && lane.tx_dbm() > kDarkDbm;
  return optic.at_full_speed && !is_faint;
}

std::optional<Excess> LightExcess(const Light& light) {
  if (!light.has_low_limit() && light.dbm < kFloorDbm) {
    return Excess{
        true, true,
        absl::StrFormat("%.1f dBm, below the floor of %.1f for a module with no alarm level",
                        light.dbm, kFloorDbm)};
  }
  return light.limits == nullptr ? std::nullopt : ExcessOf(light.dbm, *light.limits, "dBm");
}

Verdict Power(const Optic& optic) {
  constexpr const char* kNoLevels = "the module gives no light levels, or no thresholds for them";
  const v1::Module& module = *optic.module;
  if (std::optional<Observation> defect = StateDefect(optic))
    return {WithMeasure(*std::move(defect), Quantity::kRxLight, kLeastDbm)};
  Verdict verdict;
  Measures alarms;
  bool judged_received = false;
  for (const v1::Module::Lane& lane : module.lanes()) {
    for (const Light& light : LightsOf(module, lane)) {
      if (light.limits == nullptr) verdict.lack = kNoLevels;
      if (IsDarkWithoutFault(optic, lane, light)) continue;
      judged_received |= !light.sending;
      const std::optional<Excess> excess = LightExcess(light);
      if (excess && excess->alarm) {
        const Quantity dim = light.sending ? Quantity::kTxLight : Quantity::kRxLight;
        KeepWorst({{excess->low ? dim : Quantity::kPeakLight, light.dbm}}, alarms);
      }
      if (!excess || verdict.fails() || (verdict.defect && !excess->alarm)) continue;
      verdict.defect = PowerDefect(optic, lane.lane(), light.sending, light.dbm, *excess);
    }
  }
  if (verdict.defect) verdict.defect->measures = std::move(alarms);
  // What it sends says nothing of the fibre.
  if (!judged_received) verdict.lack = kNoLevels;
  verdict.by_design = std::ranges::none_of(module.lanes(), &v1::Module::Lane::has_rx_dbm);
  return verdict;
}

Verdict Temperature(const Optic& optic) {
  const v1::Module& module = *optic.module;
  if (!module.has_temperature_c() || !module.has_temperature_limits())
    return {.lack = "the module gives no temperature, or no thresholds for it",
            .by_design = !module.has_temperature_c()};
  const std::optional<Excess> excess =
      ExcessOf(module.temperature_c(), module.temperature_limits(), "C");
  if (!excess) return {};
  return {Observation{
      optic.parts,
      absl::StrCat("its optic is at ", excess->text),
      "Check the airflow over the cage; if its neighbours are cooler, replace the module.",
      {Label(module)},
      excess->alarm,
      optic.end,
      excess->low ? Measures() : Measures{{Quantity::kTemperature, module.temperature_c()}}}};
}

// A module as the run found it and as it left it.
struct Readings {
  Optic first;
  Optic last;
  const v1::WireFacts* latest = nullptr;  // Of one of its ports, for why a reading is lacking.
};

void AddLinkState(const Port& plan, const v1::PortFacts& facts, const v1::WireFacts& wire,
                  Optic& optic) {
  if (optic.up) optic.netdev = wire.netdev();  // The first that is down, if any is.
  optic.up &= facts.state() == "active" && (!wire.has_up() || wire.up());
  optic.at_full_speed &= optic.up && (facts.wires_size() > 1 || !facts.has_speed_gbps() ||
                                      facts.speed_gbps() * 1e9 >= 0.99 * plan.link_bps);
}

void AddUser(const PortView& port, int index, const v1::PortFacts& facts, const v1::WireFacts& wire,
             Optic& optic) {
  if (wire.has_module()) optic.module = &wire.module();
  optic.parts.push_back(port.PartOf(index));
  AddLinkState(*port.plan, facts, wire, optic);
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
  // What the first reading had, the module can show.
  const bool by_design =
      verdict.by_design && (readings.first.module == nullptr || rule(readings.first).by_design);
  for (const Part& part : readings.first.parts) {
    if (verdict.lack == nullptr) {
      if (!verdict.defect) sheet.Pass(part);
    } else if (!sheet.NoteIfUnread(part, readings.latest->unknowns(), {"module"})) {
      by_design ? sheet.CannotShow(part, verdict.lack) : sheet.Unknown(part, verdict.lack);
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

double Hundredths(double value) { return std::round(100 * value) / 100; }

// An ageing module dims, so its high alarm counts only once the warning before it is passed.
std::optional<double> LightMargin(const Light& light) {
  if (const std::optional<Excess> excess = LightExcess(light); excess && !excess->low)
    return Hundredths(light.limits->high_alarm() - light.dbm);
  if (!light.has_low_limit()) return std::nullopt;
  return Hundredths(light.dbm - light.limits->low_alarm());
}

void AddLightFigures(const Optic& optic, v1::ModuleReading& reading) {
  for (const v1::Module::Lane& lane : optic.module->lanes()) {
    v1::Module::Lane used;
    used.set_lane(lane.lane());
    for (const Light& light : LightsOf(*optic.module, lane)) {
      if (IsDarkWithoutFault(optic, lane, light)) continue;
      const double dbm = Hundredths(light.dbm);
      const std::optional<double> margin = LightMargin(light);
      if (light.sending) {
        used.set_tx_dbm(dbm);
        if (!reading.has_tx_dbm() || dbm < reading.tx_dbm()) reading.set_tx_dbm(dbm);
        if (margin && (!reading.has_tx_margin_db() || *margin < reading.tx_margin_db()))
          reading.set_tx_margin_db(*margin);
      } else {
        used.set_rx_dbm(dbm);
        if (!reading.has_rx_dbm() || dbm < reading.rx_dbm()) reading.set_rx_dbm(dbm);
        if (margin && (!reading.has_rx_margin_db() || *margin < reading.rx_margin_db()))
          reading.set_rx_margin_db(*margin);
      }
    }
    if (used.has_rx_dbm() || used.has_tx_dbm()) *reading.add_lanes() = std::move(used);
  }
}

void AddTemperatureFigures(const v1::Module& module, v1::ModuleReading& reading) {
  if (!module.has_temperature_c()) return;
  const double degrees = module.temperature_c();
  reading.set_temperature_c(Hundredths(degrees));
  if (!module.has_temperature_limits()) return;
  const v1::Module::Thresholds& limits = module.temperature_limits();
  const std::optional<Excess> excess = ExcessOf(degrees, limits, "C");
  reading.set_temperature_margin_c(Hundredths(
      excess && excess->low ? degrees - limits.low_alarm() : limits.high_alarm() - degrees));
}

v1::ModuleReading GradeOptic(const Optic& optic) {
  const v1::Module& module = *optic.module;
  v1::ModuleReading reading;
  if (!module.part().empty())
    reading.set_type(Printable(absl::StrCat(module.vendor(), " ", module.part())));
  reading.set_serial(Printable(module.serial()));
  AddLightFigures(optic, reading);
  AddTemperatureFigures(module, reading);
  const auto gravity = [](const Verdict& one) {
    return one.fails() ? 3 : one.defect ? 2 : one.lack != nullptr ? 1 : 0;
  };
  const Verdict power = Power(optic);
  const Verdict heat = Temperature(optic);
  const Verdict& worse = gravity(heat) > gravity(power) ? heat : power;
  constexpr const char* kByGravity[] = {kModuleOk, kModuleUnknown, kModuleWarning, kModuleAlarm};
  reading.set_status(kByGravity[gravity(worse)]);
  if (worse.defect) {
    reading.set_problem(Printable(worse.defect->problem));
  } else if (worse.lack != nullptr) {
    reading.set_problem(worse.lack);
  }
  return reading;
}

}  // namespace

v1::ModuleReading GradeModule(const Port& plan, const v1::PortFacts& facts,
                              const v1::WireFacts& wire) {
  Optic optic{.module = &wire.module()};
  AddLinkState(plan, facts, wire, optic);
  return GradeOptic(optic);
}

v1::ModuleReading GradeModule(const v1::SwitchPort& port) {
  return GradeOptic({.module = &port.module(), .up = port.up(), .at_full_speed = port.up()});
}

std::vector<Check> OpticsChecks() {
  const std::vector<std::string> errors = {"link_down", "link_speed",   "link_flap",
                                           "bond",      "packet_loss",  "link_errors",
                                           "high_ber",  "intermittent", "overheating"};
  std::vector<std::string> either_end = errors;
  either_end.emplace_back("optic_power");
  return {{"optics.temperature", "the temperature of the hosts' optics", "optic_temperature",
           Check::kHardware, ForEachOptic<Temperature>, errors},
          {"optics.power", "the light levels of the hosts' optics", "optic_power", Check::kHardware,
           ForEachOptic<Power>, errors},
          {"switch.optic_temperature", "the temperature of the switches' optics",
           "optic_temperature", Check::kHardware, ForEachSwitchOptic<Temperature>, errors},
          {"switch.optic_power", "the light levels of the switches' optics", "optic_power",
           Check::kHardware, ForEachSwitchOptic<Power>, either_end}};
}

}  // namespace railcheck
