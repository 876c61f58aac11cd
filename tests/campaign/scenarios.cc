#include "tests/campaign/scenarios.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "controller/topology/part_names.h"
#include "sim/chance.h"
#include "sim/faults_file.h"
#include "sim/servers/server_kind.h"
#include "tests/campaign/audit_faults.h"

namespace railcheck {

namespace {

using sim::Fault;

constexpr int kMostFaults = 40;
constexpr char kAdaptive[] = "load_balancing: adaptive\n";
constexpr char kGroupsAccepted[] = "skip_checks: [uplinks.each]\n";
constexpr char kFirmware[] = "\nexpect: {firmware: '*'}\n";

enum class Hosts : uint8_t { kAll, kExcluded, kSelected };

struct Family {
  const char* name;
  int runs;              // Faulty ones, and as many healthy ones.
  int acceptance_every;  // Of the faulty runs.
  std::vector<sim::Shape> shapes;
  Hosts hosts = Hosts::kAll;
};

sim::Shape Clos(const std::string& more_keys, bool addresses = true) {
  return {.hosts = 32,
          .rails = 2,
          .hosts_per_leaf = 8,
          .spines = 8,
          .addresses = addresses,
          .more_keys = more_keys};
}

std::vector<Family> Families() {
  const sim::Shape pod{.hosts = 64, .rails = 2};
  const sim::Shape tiers{.hosts = 32,
                         .rails = 4,
                         .hosts_per_leaf = 4,
                         .spines = 4,
                         .leaves_per_pod = 4,
                         .cores_per_spine = 4};
  return {
      {"reference", 8, 20, {{}}},
      {"parallel links",
       32,
       6,
       {{.hosts = 64, .hosts_per_leaf = 16, .spines = 4, .links_per_spine = 4}}},
      {"2:1", 24, 6, {{.hosts = 128, .spines = 16}}},
      {"partly filled leaf",
       40,
       6,
       {{.hosts = 69, .hosts_per_leaf = 16, .spines = 16},
        {.hosts = 33, .rails = 4, .hosts_per_leaf = 8, .spines = 8}}},
      {"three tiers",
       48,
       5,
       {{.hosts = 64,
         .rails = 4,
         .hosts_per_leaf = 8,
         .spines = 8,
         .leaves_per_pod = 8,
         .cores_per_spine = 8},
        {.hosts = 64,
         .rails = 8,
         .hosts_per_leaf = 8,
         .spines = 8,
         .leaves_per_pod = 4,
         .cores_per_spine = 4},
        tiers}},
      {"one switch", 40, 4, {{.hosts = 8, .spines = 0}, {.hosts = 16, .rails = 4, .spines = 0}}},
      {"2 to 5 hosts",
       60,
       3,
       {{.hosts = 2, .spines = 0},
        {.hosts = 3, .rails = 4, .hosts_per_leaf = 4, .spines = 2},
        {.hosts = 4, .rails = 2, .hosts_per_leaf = 2, .spines = 2},
        {.hosts = 5, .rails = 4, .hosts_per_leaf = 3, .spines = 3},
        {.hosts = 2, .rails = 4, .hosts_per_leaf = 2, .spines = 2}}},
      {"bonds",
       60,
       5,
       {{.hosts = 16, .rails = 2, .hosts_per_leaf = 8, .spines = 8, .bond_members = 2},
        {.hosts = 16, .rails = 2, .spines = 0, .bond_members = 2},
        {.hosts = 8, .rails = 2, .spines = 0, .bond_members = 3},
        {.hosts = 8, .rails = 1, .spines = 0, .bond_members = 4}}},
      {"exclusions", 48, 5, {pod, Clos(""), tiers}, Hosts::kExcluded},
      {"subsets", 48, 5, {pod, Clos(""), tiers}, Hosts::kSelected},
      {"silent switches", 48, 5, {Clos("", false), Clos(kGroupsAccepted, false)}},
      {"adaptive routing",
       48,
       5,
       {Clos(kAdaptive), Clos(absl::StrCat(kAdaptive, kGroupsAccepted))}},
  };
}

// A run of `count` hosts, and one more anywhere.
std::string DrawHosts(sim::Chance& chance, int hosts, int count) {
  const int first = 1 + chance.Below(hosts - count + 1);
  const int other = 1 + chance.Below(hosts);
  return absl::StrFormat(
      "gpu[%03d-%03d]%s", first, first + count - 1,
      other < first || other >= first + count ? absl::StrFormat(",gpu%03d", other) : "");
}

Draw DrawOf(const Family& family, int number, uint64_t seed) {
  sim::Chance chance(Mix(seed, 2));
  Draw draw{.family = family.name,
            .shape = family.shapes[chance.Below(family.shapes.size())],
            .profile = "quick",
            .healthy = number >= family.runs,
            .seed = seed};
  if ((number + 1) % family.acceptance_every == 0) draw.profile = "acceptance";
  // Workloads are where a healthy fabric is likeliest to be failed.
  if (draw.healthy && draw.shape.hosts < 128)
    draw.profile = std::array{"quick", "acceptance", "handover"}[number % 3];
  if (draw.profile == "handover") draw.shape.more_keys += kFirmware;
  const int hosts = draw.shape.hosts;
  if (family.hosts == Hosts::kExcluded)
    absl::StrAppend(&draw.shape.more_keys, "exclude: ['",
                    DrawHosts(chance, hosts, 1 + chance.Below(4)), "']\n");
  if (family.hosts == Hosts::kSelected)
    draw.hosts = DrawHosts(chance, hosts, 3 + chance.Below(hosts - 4));
  return draw;
}

double LogBetween(sim::Chance& chance, double low, double high) {
  return std::exp(chance.Between(std::log(low), std::log(high)));
}

// Mostly cables; now and then a whole host or switch.
Part DrawPart(const Fabric& fabric, sim::Chance& chance) {
  if (fabric.hosts().size() > 2 && chance.Happens(0.02))
    return Part::Host(chance.Below(fabric.hosts().size()));
  if (fabric.uplinks().empty()) return Part::Port(chance.Below(fabric.ports().size()));
  if (chance.Happens(0.02)) return Part::Switch(chance.Below(fabric.switches().size()));
  return chance.Happens(0.5) ? Part::Port(chance.Below(fabric.ports().size()))
                             : Part::Uplink(chance.Below(fabric.uplinks().size()));
}

bool IsInScope(const Fabric& fabric, const Scope& scope, const std::vector<UplinkId>& uplinks,
               const Part& part) {
  const Cables cables = CablesOf(fabric, {part});
  return std::all_of(cables.ports.begin(), cables.ports.end(),
                     [&](PortId port) { return scope.IsSubject(port); }) &&
         std::includes(uplinks.begin(), uplinks.end(), cables.uplinks.begin(),
                       cables.uplinks.end());
}

}  // namespace

bool CanPinUplinks(const v1::FabricSpec& spec) {
  return !spec.adaptive_routing() &&
         std::any_of(spec.cables().begin(), spec.cables().end(),
                     [](const v1::CableSpec& cable) { return !cable.z().ip().empty(); });
}

std::vector<Draw> CampaignDraws(uint64_t seed) {
  std::vector<Draw> draws;
  for (const Family& family : Families()) {
    for (int i = 0; i < 2 * family.runs; ++i)
      draws.push_back(DrawOf(family, i, Mix(seed, draws.size()) % 1'000'000'000));
  }
  for (size_t i = 0; i < draws.size(); ++i) draws[i].number = i;
  return draws;
}

std::vector<Draw> ServerDraws(uint64_t seed) {
  constexpr int kFaultyRuns = 60;
  constexpr int kHealthyRuns = 12;
  const std::string access = "switch_access: [{protocol: gnmi, platform: cumulus}]\n";
  // Only `acceptance` has the incasts and the GPU memory that some faults need.
  Family family{"",
                kFaultyRuns,
                /*acceptance_every=*/1,
                {Clos(access),
                 {.hosts = 16,
                  .rails = 4,
                  .hosts_per_leaf = 8,
                  .spines = 4,
                  .links_per_spine = 2,
                  .more_keys = access},
                 {.hosts = 16, .rails = 4, .spines = 0, .more_keys = access}}};
  std::vector<Draw> draws;
  for (int server = 0; server < std::ssize(sim::kServerModels); ++server) {
    family.name = sim::kServerModels[server].name;
    for (int i = 0; i < kFaultyRuns + kHealthyRuns; ++i) {
      Draw draw = DrawOf(family, i, Mix(~seed, draws.size()) % 1'000'000'000);
      draw.number = draws.size();
      draw.server = server;
      draws.push_back(draw);
    }
  }
  return draws;
}

std::vector<Fault> DrawFaults(const Fabric& fabric, const Scope& scope, uint64_t seed) {
  sim::Chance chance(seed);
  const std::vector<UplinkId> uplinks = UplinksInScope(fabric, scope);
  const size_t cables = scope.AllPorts().size() + uplinks.size();
  const size_t count = 1 + chance.Below(std::clamp<size_t>(cables / 6, 1, kMostFaults));
  const double write_limit_ns = fabric.spec().limits().write_latency_ns();
  std::vector<Fault> faults;
  for (std::set<Part> taken; faults.size() < count;) {
    Fault fault{.part = DrawPart(fabric, chance),
                .kind = static_cast<Fault::Kind>(chance.Below(std::size(kFaultNames)))};
    // A host that is off has no agent, which is a gap in a run and not a fault of the fabric.
    const bool absent = fault.part.kind == Part::Kind::kHost && fault.kind == Fault::Kind::kDown;
    if (absent || !IsInScope(fabric, scope, uplinks, fault.part) ||
        !taken.insert(fault.part).second)
      continue;
    const int members =
        fault.part.kind == Part::Kind::kPort ? fabric.port(fault.part.index).members : 1;
    if (members > 1 && chance.Happens(0.8)) fault.part.member = chance.Below(members);
    if (fault.kind != Fault::Kind::kDown && fault.part.kind != Part::Kind::kSwitch)
      fault.direction = static_cast<Fault::Direction>(chance.Below(3));
    fault.factor = std::round(chance.Between(10, 90)) / 100;
    fault.rate = LogBetween(chance, 1e-5, 0.1);
    fault.bytes = chance.Happens(0.5) ? 1500 : 4096;
    fault.delay = absl::Ceil(absl::Nanoseconds(write_limit_ns * LogBetween(chance, 4, 100)),
                             absl::Microseconds(1));
    faults.push_back(fault);
  }
  if (scope.subject_hosts().size() == fabric.hosts().size() && fabric.port(0).members == 1)
    DrawAuditFaults(fabric, seed, faults);
  return faults;
}

std::string FaultText(const Fabric& fabric, const Fault& fault) {
  if (fault.is_of_host_tests()) {
    return absl::StrCat("{part: \"", PartName(fabric, fault.part),
                        "\", fault: ", sim::FaultName(fault.kind),
                        fault.factor < 1 ? absl::StrCat(", factor: ", fault.factor) : "", "}");
  }
  if (fault.shows_in_facts()) {
    return absl::StrCat("{part: \"", PartName(fabric, fault.part),
                        "\", fault: ", sim::FaultName(fault.kind),
                        fault.kind == Fault::Kind::kSwap
                            ? absl::StrCat(", with: \"", PartName(fabric, fault.with), "\"")
                            : "",
                        "}");
  }
  const std::string figures[] = {
      absl::StrCat(", factor: ", fault.factor),
      absl::StrCat(", rate: ", fault.rate),
      "",
      absl::StrCat(", bytes: ", fault.bytes),
      "",
      absl::StrCat(", time: ", absl::ToInt64Microseconds(fault.delay), "us")};
  constexpr const char* kDirections[] = {"", ", direction: up", ", direction: down"};
  const int kind = static_cast<int>(fault.kind);
  return absl::StrCat("{part: \"", PartName(fabric, fault.part), "\", fault: ", kFaultNames[kind],
                      figures[kind], kDirections[static_cast<int>(fault.direction)], "}");
}

}  // namespace railcheck
