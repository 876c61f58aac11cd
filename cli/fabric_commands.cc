// The commands that only read a fabric file.

#include <iostream>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/switch_check.h"
#include "common/exit_code.h"
#include "common/hostfile.h"
#include "common/json.h"
#include "common/names.h"
#include "common/status_macros.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/config/cable_line.h"
#include "controller/config/fabric_file.h"
#include "controller/exec/assignment.h"
#include "controller/model/pattern.h"
#include "controller/stages/estimate.h"
#include "controller/stages/partners.h"
#include "controller/stages/patterns.h"
#include "controller/topology/part_names.h"
#include "railcheck/v1/plan.pb.h"

namespace railcheck {

namespace {

v1::Plan MakePlan(const Fabric& fabric, const Scope& scope, const v1::Profile& profile) {
  v1::Plan plan;
  plan.set_profile(profile.name());
  plan.set_fabric(fabric.spec().name());
  plan.set_hosts(scope.subject_hosts().size());
  plan.set_ports(scope.AllPorts().size());
  plan.set_pairs(static_cast<double>(CountPairs(fabric, scope, profile)));
  const std::vector<StageEstimate> estimates = EstimateStages(fabric, scope, profile);
  for (int i = 0; i < profile.stages_size(); ++i) {
    v1::Plan::Stage& stage = *plan.add_stages();
    stage.set_pattern(PatternName(profile.stages(i).pattern()));
    for (const v1::Probe probe : kProbes) {
      if (!IsWorkload(profile.stages(i).pattern()) && ProbesOf(profile.stages(i)).Has(probe))
        stage.add_probes(ProbeName(probe));
    }
    stage.set_rounds(estimates[i].rounds);
    stage.set_pairs(static_cast<double>(estimates[i].pairs));
    stage.set_uplinks(estimates[i].uplinks);
    stage.set_expected_seconds(estimates[i].seconds);
    plan.set_rounds(plan.rounds() + stage.rounds());
    plan.set_expected_seconds(plan.expected_seconds() + stage.expected_seconds());
  }
  return plan;
}

std::string Covers(const v1::Plan::Stage& stage) {
  if (stage.probes().empty()) return stage.rounds() > 0 ? "a workload" : "not applicable";
  return stage.pattern() == PatternName(v1::PATTERN_UPLINKS)
             ? Count(stage.uplinks(), "uplink")
             : Count(static_cast<int64_t>(stage.pairs()), "pair");
}

std::string PlanText(const v1::Plan& plan) {
  std::vector<TableRow> rows = {{"Stage", "Probes", "Rounds", "Covers", "Time"}};
  for (const v1::Plan::Stage& stage : plan.stages()) {
    rows.push_back({stage.pattern(), absl::StrJoin(stage.probes(), " "), Thousands(stage.rounds()),
                    Covers(stage), FormatDuration(absl::Seconds(stage.expected_seconds()))});
  }
  return absl::StrCat(plan.profile(), " on ", plan.fabric(), ": ", Count(plan.hosts(), "host"),
                      ", ", Count(plan.ports(), "port"), "\n\n", FormatTable(rows), "\n",
                      Count(plan.rounds(), "round"), " and ",
                      Count(static_cast<int64_t>(plan.pairs()), "distinct ordered pair"),
                      " in about ", FormatDuration(absl::Seconds(plan.expected_seconds())),
                      " (projected, for a healthy fabric)\n");
}

// A management switch in the cabling would be taken for part of the fabric.
void NoteSpareHostCables(const Fabric& fabric) {
  std::set<int> on_rails;
  for (const Port& port : fabric.ports()) on_rails.insert(port.cables.begin(), port.cables.end());
  std::vector<const v1::CableSpec*> spare;
  for (int i = 0; i < fabric.spec().cables_size(); ++i) {
    const v1::CableSpec& cable = fabric.spec().cables(i);
    if (!on_rails.contains(i) && fabric.FindHost(cable.a().node()) != kNone)
      spare.push_back(&cable);
  }
  if (spare.empty()) return;
  std::cout << "Note: hosts have " << Count(std::ssize(spare), "cable")
            << " more than rails, such as the one to " << Quoted(spare[0]->z().node()) << " on "
            << LineOf(*spare[0]).Text() << " of the cabling file; unless these are in bonds, "
            << "list the other network's switches under `ignore_cables`\n";
}

}  // namespace

CommandResult CheckCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(v1::FabricSpec spec, LoadFabricFile(arguments.fabric));
  const Fabric fabric(std::move(spec));
  std::cout << arguments.fabric << " is valid: " << Count(std::ssize(fabric.hosts()), "host")
            << ", " << Count(fabric.rail_count(), "rail") << ", "
            << Count(std::ssize(fabric.ports()), "port");
  if (fabric.spec().cables().empty()) {
    std::cout << ", no cabling file\n";
  } else {
    std::cout << ", " << Count(std::ssize(fabric.switches()), "switch", "switches") << ", "
              << Count(std::ssize(fabric.uplinks()), "uplink") << "\n";
  }
  for (const std::string& note : fabric.cabling_notes()) std::cout << "Note: " << note << "\n";
  NoteSpareHostCables(fabric);
  NoteSwitchAccess(fabric);
  return arguments.try_switches ? TrySwitches(fabric) : kExitPass;
}

CommandResult PlanCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(v1::FabricSpec spec, LoadFabricFile(arguments.fabric));
  const Fabric fabric(std::move(spec));
  ASSIGN_OR_RETURN(const v1::RunRequest request, RequestOf(arguments));
  ASSIGN_OR_RETURN(Assignment assignment, ResolveRequest(fabric, request));
  BorrowFrom(
      fabric, assignment.profile, [](HostId) { return true; }, assignment.scope);
  const v1::Plan plan = MakePlan(fabric, assignment.scope, assignment.profile);
  std::cout << (arguments.json ? ToJson(plan) : PlanText(plan));
  if (const Scope& scope = assignment.scope; scope.has_parts() && !arguments.json) {
    std::cout << "It proves only " << PartListText(scope.parts()) << ".";
    if (!scope.borrowed_hosts().empty())
      std::cout << " On an idle fabric it borrows " << HostList(fabric, scope.borrowed_hosts())
                << ".";
    std::cout << "\n";
  }
  return kExitPass;
}

}  // namespace railcheck
