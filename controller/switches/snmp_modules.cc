#include "controller/switches/snmp_modules.h"

#include <cmath>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/status_macros.h"

namespace railcheck {

namespace {

constexpr char kEntities[] = "1.3.6.1.2.1.47.1.1.1.1.";
constexpr char kSensorTable[] = "1.3.6.1.2.1.99.1.1.1.";
constexpr char kCiscoSensorTable[] = "1.3.6.1.4.1.9.9.91.1.1.1.1.";
constexpr char kCiscoLimits[] = "1.3.6.1.4.1.9.9.91.1.2.1.1.";
constexpr char kAristaLimits[] = "1.3.6.1.4.1.30065.3.12.1.1.1.";
constexpr char kJuniperModules[] = "1.3.6.1.4.1.2636.3.60.1.1.1.1.";
constexpr char kJuniperLanes[] = "1.3.6.1.4.1.2636.3.60.1.2.1.1.";

using SnmpTable = std::map<int, SnmpRows>;  // By column.

absl::StatusOr<SnmpTable> WalkColumns(const SnmpWalk& walk, const char* table,
                                      const std::vector<int>& columns) {
  SnmpTable found;
  for (const int column : columns) {
    ASSIGN_OR_RETURN(found[column], walk(absl::StrCat(table, column)));
    if (found[columns.front()].empty()) break;
  }
  return found;
}

// Where an entity is, by its description: "DOM RX Power Sensor for Ethernet52/1", or "Ethernet1/29
// Lane 1 Transceiver Receive Power Sensor".
struct Cage {
  std::string port;
  std::string lane = "1";
};

Cage CageIn(absl::string_view description, const FactsBuilder& facts) {
  Cage cage;
  const std::vector<absl::string_view> words = absl::StrSplit(description, absl::ByAnyChar(" ()"));
  for (size_t i = 0; i < words.size(); ++i) {
    if (i > 0 && absl::EqualsIgnoreCase(words[i - 1], "lane")) cage.lane = std::string(words[i]);
    if (!absl::StartsWith(words[i], "Eth")) continue;
    const absl::string_view stem = words[i].substr(0, words[i].rfind('/'));
    for (const std::string& name : {std::string(words[i]), std::string(stem),
                                    absl::StrCat(words[i], "/1"), absl::StrCat(stem, "/1")}) {
      if (!cage.port.empty() || !facts.HasPort(facts.NameOfAlias(name))) continue;
      cage.port = facts.NameOfAlias(name);
      if (stem != words[i] && !absl::StartsWith(name, words[i]))
        cage.lane = std::string(words[i].substr(stem.size() + 1));
    }
  }
  return cage;
}

// A sensor, as ENTITY-SENSOR-MIB and Cisco's forerunner of it describe one.
struct Sensor {
  Cage cage;
  SwitchFact fact = SwitchFact::kNone;
  SwitchFact low = SwitchFact::kNone;
  SwitchFact high = SwitchFact::kNone;
  bool in_watts = false;
  double unit = 1;

  std::string Scaled(const std::string& text) const {
    double number = 0;
    if (!absl::SimpleAtod(text, &number)) return "";
    return absl::StrCat(in_watts ? 10 * std::log10(number * unit * 1e3) : number * unit);
  }
};

Sensor SensorOf(const std::string& description, const std::string& type, const std::string& scale,
                const std::string& precision, const FactsBuilder& facts) {
  using enum SwitchFact;
  constexpr int kUnits = 9;  // The scales go by thousands.
  const std::string words = absl::AsciiStrToLower(description);
  const bool is_power = type == "6" || type == "14";  // Watts, or Cisco's dBm.
  Sensor sensor;
  if (type == "8") {
    sensor = {{}, kTemperature, kTemperatureLow, kTemperatureHigh};
  } else if (is_power && (absl::StrContains(words, "rx") || absl::StrContains(words, "receive"))) {
    sensor = {{}, kRxDbm, kRxLow, kRxHigh};
  } else if (is_power) {
    sensor = {{}, kTxDbm, kTxLow, kTxHigh};
  }
  int thousands = 0;
  int digits = 0;
  if (!absl::SimpleAtoi(scale, &thousands) || !absl::SimpleAtoi(precision, &digits)) return {};
  sensor.cage = CageIn(description, facts);
  sensor.in_watts = type == "6";
  sensor.unit = std::pow(10, 3.0 * thousands - 3 * kUnits - digits);
  return sensor;
}

absl::Status ReadSensorLimits(const SnmpWalk& walk, std::map<std::string, Sensor>& sensors,
                              FactsBuilder& facts) {
  const auto set = [&](const std::string& entity, bool low, bool alarm, const std::string& value) {
    const Sensor& sensor = sensors[entity];
    facts.Set(low ? sensor.low : sensor.high, sensor.cage.port, alarm ? kAlarmLevel : kWarningLevel,
              sensor.Scaled(value));
  };
  // Low warning, low alarm, high warning and high alarm.
  ASSIGN_OR_RETURN(const SnmpTable arista, WalkColumns(walk, kAristaLimits, {1, 2, 3, 4}));
  for (const auto& [column, rows] : arista) {
    for (const auto& [entity, value] : rows) set(entity, column <= 2, column % 2 == 0, value);
  }
  // Severity, relation and value.
  ASSIGN_OR_RETURN(SnmpTable cisco, WalkColumns(walk, kCiscoLimits, {2, 3, 4}));
  for (const auto& [index, severity] : cisco[2])
    set(index.substr(0, index.find('.')), cisco[3][index] == "1" || cisco[3][index] == "2",
        severity != "10", cisco[4][index]);
  return absl::OkStatus();
}

absl::Status ReadEntities(const SnmpWalk& walk, FactsBuilder& facts) {
  enum Column : uint8_t { kDescription = 2, kParent = 4, kSerial = 11, kMaker = 12, kModel = 13 };
  ASSIGN_OR_RETURN(SnmpTable entities,
                   WalkColumns(walk, kEntities, {kDescription, kParent, kSerial, kMaker, kModel}));
  const SnmpRows descriptions = entities[kDescription];
  for (const auto& [entity, description] : descriptions) {
    const Cage cage = CageIn(description, facts);
    // On NX-OS only a module's sensors name its port.
    const std::string& parent = entities[kParent][entity];
    const std::string& module =
        absl::StartsWith(entities[kDescription][parent], "Transceiver") ? parent : entity;
    if (entities[kSerial][module].empty()) continue;
    facts.Set(SwitchFact::kSerial, cage.port, "", entities[kSerial][module]);
    facts.Set(SwitchFact::kVendor, cage.port, "", entities[kMaker][module]);
    facts.Set(SwitchFact::kPart, cage.port, "", entities[kModel][module]);
  }
  std::map<std::string, Sensor> sensors;
  for (const char* table : {kSensorTable, kCiscoSensorTable}) {
    // Type, scale, precision, value and status.
    ASSIGN_OR_RETURN(SnmpTable columns, WalkColumns(walk, table, {1, 2, 3, 4, 5}));
    for (const auto& [entity, type] : columns[1]) {
      if (columns[5].contains(entity) && columns[5][entity] != "1") continue;
      // NX-OS gives 0 dBm for a port that it does not measure.
      if (type == "14" && columns[4][entity] == "0") continue;
      const Sensor& sensor = sensors[entity] = SensorOf(
          entities[kDescription][entity], type, columns[2][entity], columns[3][entity], facts);
      facts.Set(sensor.fact, sensor.cage.port, sensor.cage.lane, sensor.Scaled(columns[4][entity]));
    }
  }
  return ReadSensorLimits(walk, sensors, facts);
}

// Light is in hundredths of a dBm, and what is not measured reads 0.
absl::Status ReadJuniperModules(const SnmpWalk& walk, const SnmpRows& names, FactsBuilder& facts) {
  using enum SwitchFact;
  struct Column {
    const char* table;
    int number;
    SwitchFact fact;
    const char* item = "";
  };
  constexpr Column kColumns[] = {{kJuniperModules, 8, kTemperature},
                                 {kJuniperModules, 5, kRxDbm, "0"},
                                 {kJuniperModules, 7, kTxDbm, "0"},
                                 {kJuniperLanes, 6, kRxDbm},
                                 {kJuniperLanes, 8, kTxDbm},
                                 {kJuniperModules, 9, kRxHigh, kAlarmLevel},
                                 {kJuniperModules, 10, kRxLow, kAlarmLevel},
                                 {kJuniperModules, 11, kRxHigh, kWarningLevel},
                                 {kJuniperModules, 12, kRxLow, kWarningLevel},
                                 {kJuniperModules, 17, kTxHigh, kAlarmLevel},
                                 {kJuniperModules, 18, kTxLow, kAlarmLevel},
                                 {kJuniperModules, 19, kTxHigh, kWarningLevel},
                                 {kJuniperModules, 20, kTxLow, kWarningLevel},
                                 {kJuniperModules, 21, kTemperatureHigh, kAlarmLevel},
                                 {kJuniperModules, 22, kTemperatureLow, kAlarmLevel},
                                 {kJuniperModules, 23, kTemperatureHigh, kWarningLevel},
                                 {kJuniperModules, 24, kTemperatureLow, kWarningLevel}};
  for (const Column& column : kColumns) {
    ASSIGN_OR_RETURN(const SnmpRows rows, walk(absl::StrCat(column.table, column.number)));
    if (rows.empty() && column.fact == kTemperature) break;
    const bool is_light = column.fact >= kRxDbm && column.fact <= kTxHigh;
    for (const auto& [index, value] : rows) {
      const std::pair<std::string, std::string> parts = absl::StrSplit(index, '.');
      if (!names.contains(parts.first) || (value == "0" && column.fact <= kTxDbm)) continue;
      facts.Set(column.fact, names.at(parts.first),
                parts.second.empty() ? column.item : parts.second,
                is_light ? value + "e-2" : value);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadSnmpModules(const SnmpWalk& walk, const SnmpRows& names, FactsBuilder& facts) {
  RETURN_IF_ERROR(ReadEntities(walk, facts));
  return ReadJuniperModules(walk, names, facts);
}

}  // namespace railcheck
