#include "tests/campaign/routing_scenarios.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "controller/model/switch_access.h"
#include "controller/topology/part_names.h"
#include "sim/chance.h"
#include "sim/network.h"
#include "tests/campaign/scenarios.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

namespace {

using sim::Fault;
using sim::SwitchKind;

constexpr int kKinds = 12;

sim::Shape DrawShape(sim::Chance& chance) {
  const sim::Shape shapes[] = {
      {.hosts = 32, .rails = 2, .hosts_per_leaf = 8, .spines = 8},
      {.hosts = 32, .rails = 2, .hosts_per_leaf = 8, .spines = 4},
      {.hosts = 32, .rails = 2, .hosts_per_leaf = 8, .spines = 4, .links_per_spine = 2},
      {.hosts = 64, .rails = 2}};
  sim::Shape shape = shapes[chance.Below(std::size(shapes))];
  shape.addresses = false;
  return shape;
}

Fault DrawUplinkFault(const Fabric& fabric, Fault::Kind kind, sim::Chance& chance) {
  Fault fault{.part = Part::Uplink(chance.Below(fabric.uplinks().size())), .kind = kind};
  if (kind != Fault::Kind::kDown) fault.direction = static_cast<Fault::Direction>(chance.Below(3));
  fault.factor = std::round(chance.Between(10, 90)) / 100;
  fault.rate = std::pow(10, chance.Between(fabric.spec().switch_access().empty() ? -5 : -6, -1));
  fault.bytes = chance.Happens(0.5) ? 1500 : 4096;
  return fault;
}

// Whether a suspect is the faulty link: by its port, by an address that answers from it, or as the
// one of its leaf that did not answer.
bool IsTheLink(const sim::Network& network, const Fault& fault, const std::string& suspect) {
  const Fabric& fabric = network.fabric();
  if (!fabric.spec().switch_access().empty()) return suspect == PartName(fabric, fault.part);
  const std::string leaf =
      absl::StrCat("uplink:", fabric.node(fabric.uplinks()[fault.part.index].lower).name, "/");
  const sim::WireId up = network.UpwardWire(fault.part.index);
  const bool may_be_silent =
      fault.kind == Fault::Kind::kDown || fault.kind == Fault::Kind::kBlackHole;
  return suspect == absl::StrCat(leaf, kAnswersAt, network.AnswersFrom(up)) ||
         suspect == absl::StrCat(leaf, kAnswersAt, network.AnswersFrom(up ^ 1)) ||
         (may_be_silent && suspect == absl::StrCat(leaf, kUnanswered, 1));
}

}  // namespace

std::string RoutingOutcome::Error() const {
  if (!blamed.empty()) return absl::StrCat("it blames ", absl::StrJoin(blamed, "; "));
  if (faulty && verdict == "pass") return "it passes";
  return !faulty && provable && verdict != "pass" ? "it does not pass" : "";
}

RoutingOutcome RunRoutingScenario(uint64_t seed, int number, bool with_access) {
  constexpr int kFaultKinds = 5;
  const std::array<const char*, kFaultKinds> finding_kinds = {
      "low_bandwidth", "packet_loss", "unreachable", "path_mtu",
      with_access ? "link_down" : "unreachable"};
  sim::Chance chance(Mix(seed, number));
  const int routing = number % kKinds / 3;
  const int replies = number % 3;
  const int kind = number / kKinds % (kFaultKinds + 1);
  sim::Shape shape = DrawShape(chance);
  const int platform = chance.Below(kGnmiPlatformNames.size() + 1);
  const std::string access =
      platform == 0 ? "protocol: snmp"
                    : absl::StrCat("protocol: gnmi, platform: ", kGnmiPlatformNames[platform - 1]);
  if (with_access) shape.more_keys = absl::StrCat("switch_access: [{", access, "}]");
  sim::Scenario scenario{.built = MadeFabric(shape),
                         .switches = {static_cast<SwitchKind::Routing>(routing),
                                      static_cast<SwitchKind::Replies>(replies)},
                         .seed = Mix(seed, number) % 1'000'000'000};
  scenario.request.set_profile("quick");
  const Fabric fabric(scenario.built);
  RoutingOutcome outcome{
      .description = absl::StrCat(
          "--routing ", sim::kRoutingNames[routing], " --trace-replies ", sim::kReplyNames[replies],
          " --seed ", scenario.seed, ", ", shape.hosts, " hosts, ", shape.spines, " x ",
          shape.links_per_spine, " uplinks", with_access ? ", " + access : ""),
      .faulty = kind < kFaultKinds,
      .provable = with_access || (scenario.switches.routing <= SwitchKind::Routing::kQueuePair &&
                                  (scenario.switches.replies == SwitchKind::Replies::kLink ||
                                   (scenario.switches.replies == SwitchKind::Replies::kLoopback &&
                                    shape.links_per_spine == 1)))};
  if (outcome.faulty) {
    scenario.faults = {DrawUplinkFault(fabric, static_cast<Fault::Kind>(kind), chance)};
    absl::StrAppend(&outcome.description, ", ", FaultText(fabric, scenario.faults.front()));
  }
  const v1::Report report = sim::Simulate(scenario).value().report;
  outcome.verdict = report.verdict();
  const sim::Network network(fabric, {}, scenario.seed, scenario.switches);
  for (const v1::ReportFinding& finding : report.findings()) {
    if (finding.severity() != "fail") continue;
    outcome.findings.push_back(
        absl::StrCat(finding.kind(), " ", absl::StrJoin(finding.suspects(), ",")));
    bool includes = false;
    for (const std::string& suspect : finding.suspects()) {
      if (!outcome.faulty) break;
      const Fault& fault = scenario.faults.front();
      const bool is_link = IsTheLink(network, fault, suspect);
      includes |=
          is_link ||
          suspect == PartName(fabric, Part::UplinkGroup(fabric.uplinks()[fault.part.index].lower));
      outcome.named |=
          is_link && finding.suspects_size() == 1 && finding.kind() == finding_kinds[kind];
    }
    if (!includes) outcome.blamed.push_back(outcome.findings.back());
  }
  return outcome;
}

}  // namespace railcheck
