#include "controller/results/modules.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "controller/checks/check.h"
#include "controller/checks/inventory.h"
#include "controller/checks/optics.h"
#include "controller/topology/switch_index.h"

namespace railcheck {

namespace {

// A count that has always been 0 proves nothing.
bool HasCorrectedBits(const v1::WireFacts& wire) {
  return std::ranges::any_of(wire.counters(), [](const v1::Counter& counter) {
    return counter.name() == "corrected_bits" && counter.value() > 0;
  });
}

void GradeErrorRates(const v1::Expectations& expect, v1::ModuleReading& reading) {
  constexpr double kStrayErrors = 1e-12;  // A good link leaves a block uncorrected now and then.
  if (reading.status() == kModuleAlarm) return;
  if (reading.raw_ber() > RawBerLimit(expect)) {
    reading.set_status(kModuleAlarm);
    reading.set_problem(absl::StrFormat("its bit error rate before FEC is over the limit of %.1e",
                                        RawBerLimit(expect)));
  } else if (reading.effective_ber() > std::max(kStrayErrors, expect.effective_ber()) &&
             reading.status() != kModuleWarning) {
    reading.set_status(kModuleWarning);
    reading.set_problem(
        absl::StrFormat("its bit error rate after FEC is %.1e", reading.effective_ber()));
  }
}

void AddHostModules(const Fabric& fabric, const StoredRun& run, const Cables* only,
                    ModuleLists& lists) {
  std::map<PortId, const v1::PortSummary*> results;
  for (const v1::PortSummary& port : run.report.ports()) {
    if (!port.has_run() || port.run() == run.report.run()) results[FindPort(fabric, port)] = &port;
  }
  for (PortId id = 0; id < std::ssize(fabric.ports()); ++id) {
    if (only != nullptr && !only->ports.contains(id)) continue;
    const auto survey = run.record.surveys().find(fabric.host(fabric.port(id).host).name);
    if (survey == run.record.surveys().end()) continue;
    const v1::PortFacts* facts = FactsOfRail(survey->second, fabric.port(id).rail);
    if (facts == nullptr || facts->wires().empty()) continue;
    const v1::PortSummary& result =
        results.contains(id) ? *results.at(id) : v1::PortSummary::default_instance();
    lists[PartName(fabric, Part::Port(id))] = ModulesAtPort(
        fabric, id, *facts, result.has_raw_ber() ? std::optional(result.raw_ber()) : std::nullopt,
        result.has_effective_ber() ? std::optional(result.effective_ber()) : std::nullopt);
  }
}

std::map<const v1::SwitchPort*, Part> CablesBySwitchPort(const Fabric& fabric,
                                                         const SwitchIndex& index,
                                                         const Cables* only) {
  std::map<const v1::SwitchPort*, Part> cables;
  for (PortId id = 0; id < std::ssize(fabric.ports()); ++id) {
    if (only != nullptr && !only->ports.contains(id)) continue;
    for (const int cable : fabric.port(id).cables)
      cables[index.Find(LeafEndOf(fabric, cable))] = Part::Port(id);
  }
  const std::vector<UplinkEnds> uplinks = UplinksAsCabled(fabric, index);
  for (UplinkId id = 0; id < std::ssize(uplinks); ++id) {
    // Traces do not tell which port a link is.
    if ((only != nullptr && !only->uplinks.contains(id)) ||
        IsLearnedName(PartName(fabric, Part::Uplink(id))))
      continue;
    cables[index.Find(uplinks[id].lower)] = Part::Uplink(id);
    cables[index.Find(uplinks[id].upper)] = Part::Uplink(id);
  }
  return cables;
}

void AddSwitchModules(const Fabric& fabric, const v1::SwitchReading& switches, const Cables* only,
                      ModuleLists& lists) {
  if (switches.switches().empty()) return;
  const SwitchIndex index(fabric, switches);
  const std::map<const v1::SwitchPort*, Part> cables = CablesBySwitchPort(fabric, index, only);
  for (SwitchId id = 0; id < std::ssize(fabric.switches()); ++id) {
    const v1::SwitchFacts* facts = index.FactsOf(id);
    if (facts == nullptr) continue;
    std::vector<v1::ModuleReading>& modules = lists[PartName(fabric, Part::Switch(id))];
    for (const v1::SwitchPort& port : facts->ports()) {
      const auto cable = cables.find(&port);
      const bool is_planned = cable != cables.end();
      // A spare module is dark, and none the worse for it.
      if (!is_planned && (only != nullptr || !port.up())) continue;
      if (!port.has_module() || port.module().copper()) continue;
      v1::ModuleReading& reading = modules.emplace_back(GradeModule(port));
      reading.set_part(PartName(fabric, is_planned ? cable->second : Part::Switch(id)));
      reading.set_end(EndName(fabric, {id, port.name()}));
    }
  }
}

}  // namespace

std::vector<v1::ModuleReading> ModulesAtPort(const Fabric& fabric, PortId port,
                                             const v1::PortFacts& facts,
                                             std::optional<double> raw_ber,
                                             std::optional<double> effective_ber) {
  const PortView view{.id = port, .plan = &fabric.port(port), .facts = &facts};
  std::vector<v1::ModuleReading> modules;
  for (int i = 0; i < facts.wires_size(); ++i) {
    const v1::WireFacts& wire = facts.wires(i);
    const v1::Unknown* unknown = FindUnknown(wire.unknowns(), {"module"});
    if (wire.module().copper() || (!wire.has_module() && unknown == nullptr)) continue;
    v1::ModuleReading& reading = modules.emplace_back(GradeModule(*view.plan, facts, wire));
    reading.set_part(PartName(fabric, view.PartOf(i)));
    reading.set_end(absl::StrCat(fabric.host(view.plan->host).name, " ", Printable(wire.netdev())));
    if (unknown != nullptr && reading.status() == kModuleUnknown)
      reading.set_problem(Printable(unknown->reason()));
    if (raw_ber && (*raw_ber > 0 || HasCorrectedBits(wire))) reading.set_raw_ber(*raw_ber);
    if (effective_ber) reading.set_effective_ber(*effective_ber);
    GradeErrorRates(fabric.spec().expect(), reading);
  }
  return modules;
}

ModuleLists ModulesOf(const Fabric& fabric, const StoredRun& run, const Cables* only) {
  ModuleLists lists;
  AddHostModules(fabric, run, only, lists);
  AddSwitchModules(fabric, run.record.switches(), only, lists);
  for (auto& [reader, modules] : lists) {
    for (v1::ModuleReading& reading : modules) {
      reading.set_run(run.report.run());
      reading.set_time(run.report.started());
    }
  }
  return lists;
}

}  // namespace railcheck
