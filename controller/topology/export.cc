#include "controller/topology/export.h"

#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/topology/as_built.h"
#include "controller/topology/dot_file.h"
#include "controller/topology/slurm_file.h"

namespace railcheck {
namespace {

constexpr char kUnverified[] = "unverified";

std::string PlaceOf(const v1::CableSpec::End& end) {
  return absl::StrCat(end.node(), " ", end.port());
}

struct Counts {
  int confirmed = 0;
  int switch_only = 0;
  int corrected = 0;
  int contradicted = 0;
};

CableCheck CheckOf(const LldpNeighbor& seen, Counts& counts) {
  if (seen.match == LldpNeighbor::Match::kUnheard) return {false, kUnverified};
  if (seen.match == LldpNeighbor::Match::kAsPlanned) {
    ++counts.confirmed;
    return {true, ""};
  }
  if (seen.match == LldpNeighbor::Match::kSwitchOnly) {
    ++counts.switch_only;
    return {true, absl::StrCat("port unverified: LLDP calls it ", seen.found.port())};
  }
  if (seen.known_switch) {
    ++counts.corrected;
    return {true, absl::StrCat("corrected: planned to ", PlaceOf(seen.planned))};
  }
  ++counts.contradicted;
  return {false, absl::StrCat("wrong: LLDP shows ", PlaceOf(seen.found),
                              ", a switch that the plan lacks")};
}

// A cable that was not seen cannot be on a port where another one was.
void VacateTakenPorts(v1::FabricSpec& built, std::vector<CableCheck>& checks) {
  std::set<std::string> taken;
  for (int i = 0; i < built.cables_size(); ++i) {
    if (checks[i].verified) taken.insert(PlaceOf(built.cables(i).z()));
  }
  for (int i = 0; i < built.cables_size(); ++i) {
    for (v1::CableSpec::End* end :
         {built.mutable_cables(i)->mutable_a(), built.mutable_cables(i)->mutable_z()}) {
      if (checks[i].verified || !taken.contains(PlaceOf(*end))) continue;
      absl::StrAppend(&checks[i].remark, "; another cable is on its planned port, ", end->port());
      end->set_port(absl::StrCat("unknown", i + 1));
      end->clear_ip();
    }
  }
}

std::vector<std::string> Heading(const v1::Report& report, const Fabric& plan,
                                 const Counts& counts) {
  const int64_t uplinks = plan.uplinks().size();
  const int64_t cables = plan.spec().cables_size() - uplinks;
  const int64_t unheard =
      cables - counts.confirmed - counts.switch_only - counts.corrected - counts.contradicted;
  std::string lldp = absl::StrCat(report.simulated() ? "Simulated " : "", "LLDP confirmed ",
                                  Thousands(counts.confirmed), " of ", Count(cables, "host cable"));
  for (const auto& [count, what] :
       {std::pair<int64_t, const char*>(counts.corrected, " found elsewhere and corrected"),
        {counts.switch_only, " on the planned switch under another port name"},
        {counts.contradicted, " found on a switch outside the plan and left as planned"},
        {unheard, " not heard and UNVERIFIED"}}) {
    if (count > 0) absl::StrAppend(&lldp, "; ", Thousands(count), what);
  }
  std::vector<std::string> lines = {
      absl::StrCat("Topology of ", plan.spec().name(), " from railcheck run ", report.run(), ", ",
                   report.simulated() ? "which was SIMULATED: no hardware was seen."
                                      : "which was not simulated."),
      absl::StrCat("The run started at ", report.started(), ". State: ", report.state(),
                   ". Verdict: ", report.verdict(), "."),
      lldp + "."};
  if (uplinks > 0) {
    lines.push_back(absl::StrCat("Hosts cannot see where the ", Count(uplinks, "uplink"),
                                 " end: those are unverified, and as the cabling file has them."));
  }
  return lines;
}

absl::StatusOr<std::string> Write(const CheckedCabling& cabling,
                                  v1::TopologyRequest::Format format) {
  if (cabling.fabric.spec().cables().empty()) {
    return absl::FailedPreconditionError(
        "the fabric file names no cabling, so there is no topology to export; `railcheck discover` "
        "writes a cabling file");
  }
  if (format == v1::TopologyRequest::FORMAT_DOT) return DotFile(cabling);
  if (format != v1::TopologyRequest::FORMAT_SLURM)
    return absl::InvalidArgumentError("the format must be slurm or dot");
  if (cabling.fabric.switches().empty()) {
    return absl::FailedPreconditionError(
        "the hosts are cabled back to back, so there is no switch for Slurm; try --format dot");
  }
  return SlurmFile(cabling);
}

}  // namespace

absl::StatusOr<std::string> TopologyOfRun(const v1::RunRecord& record, const v1::Report& report,
                                          v1::TopologyRequest::Format format) {
  if (!record.has_fabric()) {
    return absl::FailedPreconditionError(
        absl::StrCat("run ", report.run(), " has not surveyed its hosts; name another, from ",
                     "`railcheck runs`"));
  }
  const Surveys surveys(record.surveys().begin(), record.surveys().end());
  const Fabric plan(record.fabric(), surveys);
  const std::vector<LldpNeighbor> neighbors = MatchLldpNeighbors(plan, surveys);
  std::vector<CableCheck> checks(plan.spec().cables_size(), {false, kUnverified});
  Counts counts;
  for (const LldpNeighbor& seen : neighbors) checks[seen.cable] = CheckOf(seen, counts);
  v1::FabricSpec built = AsBuilt(plan.spec(), neighbors);
  VacateTakenPorts(built, checks);
  return Write(
      {Fabric(std::move(built), surveys), std::move(checks), Heading(report, plan, counts)},
      format);
}

absl::StatusOr<std::string> TopologyOfPlan(const v1::FabricSpec& plan,
                                           v1::TopologyRequest::Format format) {
  return Write({Fabric(plan),
                std::vector<CableCheck>(plan.cables_size(), {false, kUnverified}),
                {absl::StrCat("Topology of ", plan.name(),
                              " as PLANNED in its cabling file. No run has verified it.")}},
               format);
}

}  // namespace railcheck
