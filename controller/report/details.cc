#include "controller/report/details.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/status_macros.h"
#include "common/units.h"
#include "controller/model/pattern.h"
#include "controller/model/wire.h"
#include "controller/report/rail_matrices.h"
#include "controller/results/hardware.h"
#include "controller/stages/patterns.h"
#include "controller/store/run_chain.h"
#include "controller/topology/part_names.h"
#include "controller/topology/switch_index.h"

namespace railcheck {

namespace {

std::string RackOf(const Fabric& fabric, const std::string& node) {
  const HostId host = fabric.FindHost(node);
  return host != kNone ? fabric.host(host).rack : fabric.node(fabric.FindSwitch(node)).rack;
}

std::string SerialAt(const Fabric& fabric, const SwitchIndex& switches,
                     const v1::CableSpec::End& end) {
  const v1::SwitchPort* port = switches.Find({fabric.FindSwitch(end.node()), end.port()});
  return port == nullptr ? "" : port->module().serial();
}

// The end at `near` comes first.
void SetCable(const Fabric& fabric, const SwitchIndex& switches, int index, const std::string& near,
              v1::Repair& repair) {
  const v1::CableSpec& cable = fabric.spec().cables(index);
  const v1::CableSpec::End& a = cable.a().node() == near ? cable.a() : cable.z();
  const v1::CableSpec::End& z = cable.a().node() == near ? cable.z() : cable.a();
  repair.set_rack(RackOf(fabric, a.node()));
  repair.set_a_end(absl::StrCat(a.node(), " ", a.port()));
  repair.set_z_rack(RackOf(fabric, z.node()));
  repair.set_z_end(absl::StrCat(z.node(), " ", z.port()));
  repair.set_cable(cable.type());
  if (repair.serial().empty()) repair.set_serial(SerialAt(fabric, switches, a));
  repair.set_z_serial(SerialAt(fabric, switches, z));
}

// One for each cable of a bond, unless the finding names the member.
std::vector<v1::Repair> RepairsOfPort(const Fabric& fabric, const SwitchIndex& switches,
                                      const Part& part, const v1::Hardware& hardware) {
  const Port& port = fabric.port(part.index);
  const Host& host = fabric.host(port.host);
  v1::Repair repair;
  repair.set_rack(host.rack);
  repair.set_a_end(absl::StrCat(host.name, " ", port.selector));
  repair.set_z_end(hardware.neighbour());
  const std::vector<std::string> serials = absl::StrSplit(hardware.module_serial(), ", ");
  repair.set_serial(part.member != kNone && std::ssize(serials) == port.members
                        ? serials[part.member]
                        : hardware.module_serial());
  std::vector<v1::Repair> repairs;
  for (const int cable : port.cables) {
    SetCable(fabric, switches, cable, host.name, repairs.emplace_back(repair));
    if (fabric.spec().cables(cable).a().port() == absl::StrCat("rail", port.rail, ".", part.member))
      return {repairs.back()};
  }
  return repairs.empty() ? std::vector{repair} : repairs;
}

std::vector<v1::Repair> RepairsOf(const Fabric& fabric, const SwitchIndex& switches,
                                  const std::string& suspect, HardwareList& hardware) {
  v1::Repair repair;
  const std::optional<Part> part = FindPart(fabric, suspect);
  if (!part) return {repair};
  switch (part->kind) {
    case Part::Kind::kPort:
      return RepairsOfPort(fabric, switches, *part,
                           hardware[PartName(fabric, Part::Port(part->index))]);
    case Part::Kind::kUplink: {
      const Uplink& uplink = fabric.uplinks()[part->index];
      SetCable(fabric, switches, uplink.cable, fabric.node(uplink.lower).name, repair);
      break;
    }
    case Part::Kind::kGpu:
      repair.set_a_end(absl::StrCat(fabric.host(part->index).name, " GPU ", part->member));
      repair.set_rack(fabric.host(part->index).rack);
      break;
    case Part::Kind::kRail:
      repair.set_a_end(PartPhrase(fabric, *part));
      break;
    default:
      repair.set_a_end(suspect.substr(suspect.find(':') + 1));
      repair.set_rack(RackOf(fabric, repair.a_end()));
  }
  return {repair};
}

void AddRepairs(const Fabric& fabric, const SwitchIndex& switches, const v1::Report& report,
                HardwareList& hardware, v1::ReportDetails& details) {
  for (int i = 0; i < report.findings_size(); ++i) {
    if (report.findings(i).severity() != "fail") continue;
    for (const std::string& suspect : report.findings(i).suspects()) {
      for (v1::Repair& repair : RepairsOf(fabric, switches, suspect, hardware)) {
        repair.set_finding(i);
        repair.set_part(suspect);
        *details.add_repairs() = std::move(repair);
      }
    }
  }
  // Rack 9 comes before rack 10, and parts without a rack come last.
  std::stable_sort(details.mutable_repairs()->pointer_begin(),
                   details.mutable_repairs()->pointer_end(),
                   [](const v1::Repair* a, const v1::Repair* b) {
                     return a->rack().empty() != b->rack().empty()
                                ? b->rack().empty()
                                : strverscmp(a->rack().c_str(), b->rack().c_str()) < 0;
                   });
}

void AddLimits(const v1::FabricSpec& spec, const v1::Profile& profile, v1::ReportDetails& details) {
  const auto add = [&](const std::string& name, const std::string& value) {
    if (value.empty()) return;
    v1::ReportDetails::Setting& setting = *details.add_limits();
    setting.set_name(name);
    setting.set_value(value);
  };
  for (const v1::Stage& stage : profile.stages())
    add(PatternName(stage.pattern()), PatternOf(stage).limits_text(stage));
  add("qos", absl::StrCat("DSCP ", spec.qos().dscp(), ", priority ", spec.qos().priority(),
                          spec.qos().lossless() ? ", lossless" : ", lossy by design"));
  add("expect", spec.expect().ShortDebugString());
  add("skip_checks", absl::StrJoin(spec.skip_checks(), ", "));
  details.set_write_latency_limit_us(profile.stages(0).limits().write_latency_ns() / 1e3);
  details.set_read_latency_limit_us(profile.stages(0).limits().read_latency_ns() / 1e3);
}

}  // namespace

v1::ReportDetails RepairsWithoutPlaces(const v1::Report& report) {
  v1::ReportDetails details;
  HardwareList hardware;
  const Fabric unknown{v1::FabricSpec()};
  AddRepairs(unknown, SwitchIndex(unknown, {}), report, hardware, details);
  return details;
}

absl::StatusOr<v1::ReportDetails> BuildDetails(Store& store, const std::string& run) {
  ASSIGN_OR_RETURN(const std::vector<StoredRun> chain, LoadChain(store, run));
  v1::ReportDetails details;
  const StoredRun& last = chain.back();
  if (!last.record.has_fabric()) return details;
  const Fabric fabric = FabricOf(last.record);
  const v1::Profile& profile = chain.front().record.profile();
  HardwareList hardware = HardwareOf(chain);
  AddRepairs(fabric, SwitchIndex(fabric, last.record.switches()), last.report, hardware, details);
  AddLimits(fabric.spec(), profile, details);
  const v1::Stage& first = profile.stages(0);
  for (const v1::PortSummary& summary : last.report.ports()) {
    v1::PortDetails& added = *details.add_ports();
    const PortId id = FindPort(fabric, summary);
    if (id == kNone) continue;
    const Port& port = fabric.port(id);
    added.set_rack(fabric.host(port.host).rack);
    if (port.leaf != kNone) added.set_leaf(fabric.node(port.leaf).name);
    added.set_limit_gbps(first.limits().bandwidth() * port.rate_bps *
                         PayloadShare({first.probe().mtu(), first.probe().message_size()}) / 1e9);
    *added.mutable_hardware() = hardware[PartOf(summary)];
  }
  RailMatrices matrices(fabric, last.report);
  for (int i = 0; i < std::ssize(chain); ++i) RETURN_IF_ERROR(matrices.Fold(store, chain[i], i));
  matrices.AddTo(details);
  return details;
}

}  // namespace railcheck
