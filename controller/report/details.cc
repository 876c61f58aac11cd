#include "controller/report/details.h"

#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/host_list.h"
#include "common/proto_text.h"
#include "common/status_macros.h"
#include "controller/checks/audit.h"
#include "controller/model/pattern.h"
#include "controller/model/wire.h"
#include "controller/report/port_inventory.h"
#include "controller/report/rail_matrices.h"
#include "controller/report/repairs.h"
#include "controller/results/hardware.h"
#include "controller/stages/patterns.h"
#include "controller/store/run_chain.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

constexpr char kNotSelected[] = "Not selected for this run";

void AddTitles(const v1::Profile& profile, const v1::Report& report, v1::ReportDetails& details) {
  const auto add = [&](const std::string& name, const char* title) {
    v1::ReportDetails::Setting& setting = *details.add_titles();
    setting.set_name(name);
    setting.set_value(title);
  };
  for (const v1::Stage& stage : profile.stages())
    add(PatternName(stage.pattern()), PatternOf(stage).title);
  // A retest soaks what was repaired, whatever its profile.
  if (report.has_retest_of()) add(PatternName(v1::PATTERN_SOAK), kSoakPattern.title);
  for (const Check& check : AllChecks()) add(check.name, check.title);
}

// By host: why the run did not judge it, or "".
std::vector<std::string> WhyLeftOut(const Fabric& fabric, const v1::HostCoverage& hosts) {
  std::vector<std::string> reasons(fabric.hosts().size(), kNotSelected);
  const auto set = [&](const std::string& list, const std::string& what,
                       const std::string& reason = "") {
    for (const std::string& name : ExpandHostList(list).value_or(std::vector<std::string>())) {
      if (const HostId host = fabric.FindHost(name); host != kNone)
        reasons[host] = absl::StrCat(what, reason.empty() ? "" : ": ", reason);
    }
  };
  set(hosts.borrowed(), "Only a partner, which this run does not judge");
  set(hosts.list(), "");
  for (const v1::HostCoverage::Exclusion& some : hosts.skipped())
    set(some.hosts(), "Skipped", some.reason());
  for (const v1::HostCoverage::Exclusion& some : hosts.excluded())
    set(some.hosts(), "Excluded", some.reason());
  return reasons;
}

void AddNodes(const Fabric& fabric, const v1::Report& report, v1::ReportDetails& details) {
  const auto add = [&](const Part& part, const auto& found) -> v1::Node& {
    v1::Node& node = *details.add_nodes();
    node.set_part(PartName(fabric, part));
    node.set_rack(found.rack);
    node.set_rack_unit(found.rack_unit);
    return node;
  };
  const std::vector<std::string> reasons = WhyLeftOut(fabric, report.hosts());
  std::vector<HostId> unselected;
  for (HostId id = 0; id < std::ssize(fabric.hosts()); ++id) {
    add(Part::Host(id), fabric.host(id)).set_left_out(reasons[id]);
    if (reasons[id] == kNotSelected) unselected.push_back(id);
  }
  details.set_unselected_hosts(HostList(fabric, unselected));
  for (SwitchId id = 0; id < std::ssize(fabric.switches()); ++id)
    add(Part::Switch(id), fabric.node(id));
  std::set<std::string> grouped;
  for (const std::string& uplink : report.grouped_uplinks()) {
    if (const SwitchId below = SwitchBelow(fabric, uplink); below != kNone)
      grouped.insert(fabric.node(below).name);
  }
  details.set_grouped_leaves(CompressHostList({grouped.begin(), grouped.end()}));
  details.set_rails(fabric.rail_count());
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
  add("expect", ProtoLine(spec.expect()));
  add("skip_checks", absl::StrJoin(spec.skip_checks(), ", "));
  details.set_write_latency_limit_us(profile.stages(0).limits().write_latency_ns() / 1e3);
  details.set_read_latency_limit_us(profile.stages(0).limits().read_latency_ns() / 1e3);
}

absl::StatusOr<v1::ReportDetails> DetailsOf(Store& store, const std::vector<StoredRun>& chain) {
  v1::ReportDetails details;
  const StoredRun& last = chain.back();
  if (!last.record.has_fabric()) return RepairsWithoutPlaces(last.report);
  const Fabric fabric = FabricOf(last.record);
  const v1::Profile& profile = chain.front().record.profile();
  const Places places(fabric, last.record.switches(), HardwareOf(chain));
  const FaultHistory history(fabric, chain);
  AddRepairs(places, history, last.report, details);
  for (v1::EndedFault& fault : history.Ended(last.report)) *details.add_ended() = std::move(fault);
  AddInventory(fabric, places, chain, details);
  AddNodes(fabric, last.report, details);
  details.set_stages(profile.stages_size());
  AddTitles(profile, last.report, details);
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
    *added.mutable_hardware() = places.HardwareAt(id);
  }
  RailMatrices matrices(fabric, last.report);
  for (int i = 0; i < std::ssize(chain); ++i) RETURN_IF_ERROR(matrices.Fold(store, chain[i], i));
  matrices.AddTo(details);
  return details;
}

}  // namespace

v1::ReportDetails RepairsWithoutPlaces(const v1::Report& report) {
  v1::ReportDetails details;
  const Fabric unknown{v1::FabricSpec()};
  AddRepairs(Places(unknown, {}, {}), FaultHistory(unknown, {}), report, details);
  return details;
}

absl::StatusOr<v1::ReportDetails> BuildDetails(Store& store, const std::string& run) {
  ASSIGN_OR_RETURN(const std::vector<StoredRun> chain, LoadChain(store, run));
  return DetailsOf(store, chain);
}

absl::StatusOr<v1::ReportDetails> BuildDetails(Store& store, const v1::Report& report) {
  ASSIGN_OR_RETURN(std::vector<StoredRun> chain, LoadChain(store, report.run()));
  chain.back().report = report;
  return DetailsOf(store, chain);
}

}  // namespace railcheck
