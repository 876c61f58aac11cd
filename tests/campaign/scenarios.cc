#include "tests/campaign/scenarios.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "controller/topology/part_names.h"
#include "sim/chance.h"
#include "sim/faults_file.h"
#include "tests/campaign/audit_faults.h"

namespace railcheck {

namespace {

using sim::Fault;

constexpr int kMostFaults = 40;
constexpr int kHealthyPerFamily = 8;

struct Family {
  const char* name;
  int faulty;
  int acceptance_every;
  std::vector<sim::Shape> shapes;
};

std::vector<Family> Families() {
  return {
      {"reference", 32, 20, {{}}},
      {"parallel links",
       32,
       6,
       {{.hosts = 64, .hosts_per_leaf = 16, .spines = 4, .links_per_spine = 4}}},
      {"2:1", 32, 6, {{.hosts = 128, .spines = 16}}},
      {"partly filled leaf",
       32,
       6,
       {{.hosts = 69, .hosts_per_leaf = 16, .spines = 16},
        {.hosts = 33, .rails = 4, .hosts_per_leaf = 8, .spines = 8}}},
      {"three tiers",
       32,
       6,
       {{.hosts = 64,
         .rails = 4,
         .hosts_per_leaf = 8,
         .spines = 8,
         .leaves_per_pod = 8,
         .cores_per_spine = 8}}},
      {"one switch", 24, 4, {{.hosts = 8, .spines = 0}, {.hosts = 16, .rails = 4, .spines = 0}}},
      {"2 to 5 hosts",
       40,
       3,
       {{.hosts = 2, .spines = 0},
        {.hosts = 3, .rails = 4, .hosts_per_leaf = 4, .spines = 2},
        {.hosts = 4, .rails = 2, .hosts_per_leaf = 2, .spines = 2},
        {.hosts = 5, .rails = 4, .hosts_per_leaf = 3, .spines = 3},
        {.hosts = 2, .rails = 4, .hosts_per_leaf = 2, .spines = 2}}},
  };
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

}  // namespace

std::vector<Draw> CampaignDraws(uint64_t seed) {
  std::vector<Draw> draws;
  for (const Family& family : Families()) {
    for (int i = 0; i < family.faulty + kHealthyPerFamily; ++i) {
      draws.push_back({.family = family.name,
                       .shape = family.shapes[i % family.shapes.size()],
                       .profile = (i + 1) % family.acceptance_every == 0 ? "acceptance" : "quick",
                       .healthy = i >= family.faulty,
                       .seed = Mix(seed, draws.size()) % 1'000'000'000});
    }
  }
  return draws;
}

std::vector<Fault> DrawFaults(const Fabric& fabric, uint64_t seed) {
  sim::Chance chance(seed);
  const size_t cables = fabric.ports().size() + fabric.uplinks().size();
  const size_t count = 1 + chance.Below(std::clamp<size_t>(cables / 6, 1, kMostFaults));
  const double write_limit_ns = fabric.spec().limits().write_latency_ns();
  std::vector<Fault> faults;
  for (std::set<Part> taken; faults.size() < count;) {
    Fault fault{.part = DrawPart(fabric, chance),
                .kind = static_cast<Fault::Kind>(chance.Below(std::size(kFaultNames)))};
    // A host that is off has no agent, which is a gap in a run and not a fault of the fabric.
    const bool absent = fault.part.kind == Part::Kind::kHost && fault.kind == Fault::Kind::kDown;
    if (absent || !taken.insert(fault.part).second) continue;
    if (fault.kind != Fault::Kind::kDown && fault.part.kind != Part::Kind::kSwitch)
      fault.direction = static_cast<Fault::Direction>(chance.Below(3));
    fault.factor = std::round(chance.Between(10, 90)) / 100;
    fault.rate = LogBetween(chance, 1e-5, 0.1);
    fault.bytes = chance.Happens(0.5) ? 1500 : 4096;
    fault.delay = absl::Ceil(absl::Nanoseconds(write_limit_ns * LogBetween(chance, 4, 100)),
                             absl::Microseconds(1));
    faults.push_back(fault);
  }
  DrawAuditFaults(fabric, seed, faults);
  return faults;
}

std::string FaultText(const Fabric& fabric, const Fault& fault) {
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
