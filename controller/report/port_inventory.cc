#include "controller/report/port_inventory.h"

#include <cmath>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "controller/report/message_table.h"
#include "controller/results/modules.h"

namespace railcheck {

namespace {

// The modules of all the runs, the newest first, by their cable.
class ModuleReadings {
 public:
  ModuleReadings(const Fabric& fabric, const std::vector<StoredRun>& chain) {
    for (const StoredRun& run : std::views::reverse(chain)) {
      for (auto& [reader, modules] : ModulesOf(fabric, run)) {
        auto& by_part = absl::StartsWith(reader, "switch:") ? at_switches_ : at_hosts_;
        for (v1::ModuleReading& reading : modules) {
          reading.clear_lanes();
          by_part[reading.part()].push_back(std::move(reading));
        }
      }
    }
  }

  bool HasUplink(const std::string& part) const { return at_switches_.contains(part); }

  // The newest that has light, unless another module has been fitted since. Null if there is none.
  const v1::ModuleReading* AtHost(const std::string& part) const {
    return Newest(at_hosts_, part, "");
  }
  // `node` is a switch's name and a space. `serial` tells the members of a bond apart.
  const v1::ModuleReading* AtSwitch(const std::string& part, const std::string& node,
                                    const std::string& serial) const {
    return Newest(at_switches_, part, node, serial);
  }

 private:
  using ByPart = absl::flat_hash_map<std::string, std::vector<v1::ModuleReading>>;

  static const v1::ModuleReading* Newest(const ByPart& by_part, const std::string& part,
                                         const std::string& node, std::string serial = "") {
    const auto found = by_part.find(part);
    if (found == by_part.end()) return nullptr;
    const v1::ModuleReading* newest = nullptr;
    for (const v1::ModuleReading& reading : found->second) {
      if (!absl::StartsWith(reading.end(), node)) continue;
      if (serial.empty()) serial = reading.serial();
      if (reading.serial() != serial) continue;
      if (reading.has_rx_dbm()) return &reading;
      if (newest == nullptr) newest = &reading;
    }
    return newest;
  }

  ByPart at_hosts_;
  ByPart at_switches_;
};

v1::InventoryEntry EntryAt(const v1::Repair& place, const std::string& part,
                           const std::string& verdict) {
  v1::InventoryEntry entry;
  entry.set_part(part);
  entry.set_verdict(verdict);
  entry.set_a_end(place.a_end());
  entry.set_rack(place.rack());
  entry.set_rack_unit(place.rack_unit());
  entry.set_serial(place.serial());
  entry.set_label(place.label());
  entry.set_cable(place.cable());
  entry.set_length(place.length());
  entry.set_z_end(place.z_end());
  entry.set_z_rack(place.z_rack());
  entry.set_z_rack_unit(place.z_rack_unit());
  entry.set_z_serial(place.z_serial());
  return entry;
}

double Hundredths(double value) { return std::round(value * 100) / 100; }

void SetModules(const v1::ModuleReading* near, const v1::ModuleReading* far,
                v1::InventoryEntry& entry) {
  if (near != nullptr) {
    if (!near->serial().empty()) {
      entry.set_module_type(near->type());
      entry.set_serial(near->serial());
    }
    if (near->has_rx_dbm()) entry.set_rx_dbm(Hundredths(near->rx_dbm()));
    if (near->has_tx_dbm()) entry.set_tx_dbm(Hundredths(near->tx_dbm()));
    if (near->has_temperature_c()) entry.set_temperature_c(Hundredths(near->temperature_c()));
    if (near->has_raw_ber()) entry.set_raw_ber(near->raw_ber());
    entry.set_run(near->run());
  }
  if (far == nullptr) return;
  if (!far->serial().empty()) entry.set_z_serial(far->serial());
  if (far->has_rx_dbm()) entry.set_z_rx_dbm(Hundredths(far->rx_dbm()));
  if (far->has_tx_dbm()) entry.set_z_tx_dbm(Hundredths(far->tx_dbm()));
}

// "leaf003 " for "leaf003 swp7".
std::string NodeOfEnd(const std::string& end) { return end.substr(0, end.find(' ')) + " "; }

v1::InventoryEntry EntryOfPort(const Fabric& fabric, const Places& places,
                               const ModuleReadings& readings, const Part& part,
                               const v1::PortSummary& summary) {
  std::vector<v1::Repair> cables = places.Of(part);
  if (cables.size() > 1) {
    // Nothing tells which of a bond's cables is this member's.
    v1::Repair host = places.Of(Part::Host(fabric.port(part.index).host)).front();
    host.set_serial(cables.front().serial());
    cables = {host};
  }
  const v1::Repair& place = cables.front();
  v1::InventoryEntry entry = EntryAt(place, PartName(fabric, part), summary.verdict());
  const v1::Hardware& hardware = places.HardwareAt(part.index);
  entry.set_server(hardware.model());
  entry.set_kernel(hardware.kernel());
  entry.set_board_id(hardware.board_id());
  entry.set_firmware(hardware.firmware());
  entry.set_driver_version(hardware.driver_version());
  entry.set_module_type(hardware.module_type());
  // A copper cable has errors too.
  if (summary.raw_ber() > 0) entry.set_raw_ber(summary.raw_ber());
  const bool knows_far_end = part.member == kNone || !place.z_serial().empty();
  SetModules(readings.AtHost(entry.part()),
             knows_far_end
                 ? readings.AtSwitch(PartOf(summary), NodeOfEnd(place.z_end()), place.z_serial())
                 : nullptr,
             entry);
  return entry;
}

}  // namespace

void AddInventory(const Fabric& fabric, const Places& places, const std::vector<StoredRun>& chain,
                  v1::ReportDetails& details) {
  const ModuleReadings readings(fabric, chain);
  for (const v1::PortSummary& summary : chain.back().report.ports()) {
    const PortId port = FindPort(fabric, summary);
    const int members = port == kNone ? 0 : fabric.port(port).members;
    for (int member = 0; member < members; ++member)
      *details.add_inventory() =
          EntryOfPort(fabric, places, readings,
                      {Part::Kind::kPort, port, members == 1 ? kNone : member}, summary);
  }
  for (const v1::UplinkSummary& uplink : chain.back().report.uplinks()) {
    const std::string& part = uplink.part();
    if (!readings.HasUplink(part)) continue;
    const v1::Repair place = places.Of(part).front();
    SetModules(readings.AtSwitch(part, NodeOfEnd(place.a_end()), place.serial()),
               readings.AtSwitch(part, NodeOfEnd(place.z_end()), place.z_serial()),
               *details.add_inventory() = EntryAt(place, part, uplink.verdict()));
  }
}

std::string InventoryCsv(const v1::Report& /*report*/, const v1::ReportDetails& details) {
  return TableOf(details.inventory(), TableFormat::kCsv);
}

}  // namespace railcheck
