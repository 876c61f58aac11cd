#include "controller/report/optics_text.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/table.h"
#include "common/text.h"

namespace railcheck {

namespace {

std::string ModuleFigure(bool is_known, double value) {
  return is_known ? absl::StrFormat("%.1f", value) : "-";
}

std::string ModuleDrift(bool is_known, double value) {
  return is_known ? absl::StrFormat("%+.1f", value) : "-";
}

TableRow ModuleRow(const v1::ModuleReading& one) {
  std::string errors = one.has_raw_ber() ? absl::StrFormat("%.1e", one.raw_ber()) : "-";
  if (one.has_baseline_raw_ber())
    absl::StrAppendFormat(&errors, " (was %.1e)", one.baseline_raw_ber());
  return {absl::AsciiStrToUpper(one.status()),
          one.part(),
          one.end(),
          one.serial().empty() ? "-" : one.serial(),
          ModuleFigure(one.has_rx_dbm(), one.rx_dbm()),
          ModuleFigure(one.has_rx_margin_db(), one.rx_margin_db()),
          ModuleDrift(one.has_rx_drift_db(), one.rx_drift_db()),
          ModuleFigure(one.has_tx_dbm(), one.tx_dbm()),
          ModuleFigure(one.has_tx_margin_db(), one.tx_margin_db()),
          ModuleDrift(one.has_tx_drift_db(), one.tx_drift_db()),
          ModuleFigure(one.has_temperature_c(), one.temperature_c()),
          ModuleFigure(one.has_temperature_margin_c(), one.temperature_margin_c()),
          ModuleDrift(one.has_temperature_drift_c(), one.temperature_drift_c()),
          errors,
          one.time(),
          one.problem()};
}

std::string UnreadModulesLine(const v1::OpticsList& optics) {
  if (optics.unread().empty()) return "";
  const int named = std::min(optics.unread_size(), 4);
  return absl::StrCat(
      "Not read: ", absl::StrJoin(optics.unread().begin(), optics.unread().begin() + named, ", "),
      named < optics.unread_size()
          ? absl::StrCat(" and ", Thousands(optics.unread_size() - named), " more")
          : "",
      ". `railcheck run quick` reads them.\n");
}

}  // namespace

std::string OpticsText(const v1::OpticsList& optics) {
  if (optics.modules().empty())
    return "No run or watch has read an optical module.\n" + UnreadModulesLine(optics);
  std::vector<TableRow> rows = {{"Status", "Part", "Module at", "Serial", "Rx dBm", "margin",
                                 "drift", "Tx dBm", "margin", "drift", "Temp C", "margin", "drift",
                                 "Raw BER", "Read", "Problem"}};
  for (const v1::ModuleReading& reading : optics.modules()) rows.push_back(ModuleRow(reading));
  return absl::StrCat(
      FormatTable(rows), "\n", Count(optics.total(), "module"), ": ", Thousands(optics.alarms()),
      " in alarm, ", Thousands(optics.warnings()), " with a warning, ", Thousands(optics.unknown()),
      " unknown. A margin is to the module's alarm level; - is unknown.\n",
      optics.has_baseline()
          ? absl::StrCat("Drift is since the baseline, run ", optics.baseline(), ".\n")
          : "Drift needs a baseline; choose one with `railcheck baseline set RUN`.\n",
      UnreadModulesLine(optics));
}

}  // namespace railcheck
