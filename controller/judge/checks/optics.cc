#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "controller/judge/checks/check.h"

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

// Lanes that the port does not use are dark too, which only a link at full speed can prove.
void Power(const PortView& port, const Part& part, bool at_full_speed, const v1::Module& module,
           Sheet& sheet) {
  std::optional<Defect> worst;
  int judged = 0;
  for (const v1::Module::Lane& lane : module.lanes()) {
    for (const bool sending : {false, true}) {
      if (sending ? !lane.has_tx_dbm() || !module.has_tx_limits()
                  : !lane.has_rx_dbm() || !module.has_rx_limits())
        continue;
      const double dbm = sending ? lane.tx_dbm() : lane.rx_dbm();
      // A port that is down may have turned its own laser off.
      if (dbm <= kDarkDbm && (at_full_speed || (sending && !port.is_up()))) continue;
      ++judged;
      const std::optional<Excess> excess =
          ExcessOf(dbm, sending ? module.tx_limits() : module.rx_limits(), "dBm");
      if (!excess || (worst && (worst->fails || !excess->alarm))) continue;
      const char* action =
          sending        ? "Replace the module."
          : !excess->low ? "Check that the far module is of the same type."
          : dbm <= kDarkDbm
              ? "Check that the fibre is plugged in at both ends, and that the switch port is on."
              : "Clean both ends of the fibre, and look for a tight bend; then replace it, or the "
                "far module.";
      worst =
          Defect{{part},
                 absl::StrCat("its optic's lane ", lane.lane(), sending ? " sends " : " receives ",
                              dbm <= kDarkDbm ? "no light" : excess->text),
                 action,
                 {Label(module)},
                 excess->alarm};
    }
  }
  if (worst) return sheet.Fail(*std::move(worst));
  if (judged > 0) return sheet.Pass(part);
  sheet.Unknown(part, "the module gives no light levels, or no thresholds for them");
}

void Temperature(const PortView& /*port*/, const Part& part, bool /*at_full_speed*/,
                 const v1::Module& module, Sheet& sheet) {
  if (!module.has_temperature_c() || !module.has_temperature_limits())
    return sheet.Unknown(part, "the module gives no temperature, or no thresholds for it");
  const std::optional<Excess> excess =
      ExcessOf(module.temperature_c(), module.temperature_limits(), "C");
  if (!excess) return sheet.Pass(part);
  sheet.Fail({{part},
              absl::StrCat("its optic is at ", excess->text),
              "Check the airflow over the cage; if its neighbours are cooler, replace the module.",
              {Label(module)},
              excess->alarm});
}

template <void (*kRule)(const PortView&, const Part&, bool, const v1::Module&, Sheet&)>
void ForEachOptic(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) {
    for (int i = 0; i < port->facts->wires_size(); ++i) {
      // After the load, a module is at its warmest.
      const bool reread = port->WireAfter(i) != nullptr && port->WireAfter(i)->has_module();
      const v1::PortFacts& facts = reread ? *port->after : *port->facts;
      const v1::WireFacts& wire = reread ? *port->WireAfter(i) : port->facts->wires(i);
      const bool at_full_speed = facts.state() == "active" && (!wire.has_up() || wire.up()) &&
                                 (facts.wires_size() > 1 || !facts.has_speed_gbps() ||
                                  facts.speed_gbps() * 1e9 >= 0.99 * port->plan->link_bps);
      if (!wire.has_module()) {
        sheet.Missing(port->PartOf(i), wire.unknowns(), {"module"});
      } else if (wire.module().copper()) {
        sheet.NotApplicable(port->PartOf(i));
      } else {
        kRule(*port, port->PartOf(i), at_full_speed, wire.module(), sheet);
      }
    }
  }
}

}  // namespace

std::vector<Check> OpticsChecks() {
  const std::vector<std::string> errors = {"link_down",   "link_speed",  "link_flap", "bond",
                                           "packet_loss", "link_errors", "high_ber"};
  return {{"optics.temperature", "optic_temperature", Check::kHardware, ForEachOptic<Temperature>,
           errors},
          {"optics.power", "optic_power", Check::kHardware, ForEachOptic<Power>, errors}};
}

}  // namespace railcheck
