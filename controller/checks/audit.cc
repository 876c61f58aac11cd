#include "controller/checks/audit.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "controller/checks/switch_ends.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

std::string FirstAndCount(const Fabric& fabric, const std::set<Part>& parts) {
  return absl::StrCat(
      PartPhrase(fabric, *parts.begin()),
      parts.size() > 1 ? absl::StrCat(" and ", Thousands(parts.size() - 1), " more") : "");
}

// Items that the hardware cannot show for one reason share a note.
class BeyondHardwareList {
 public:
  void Add(const Check& check, const Sheet& sheet) {
    for (const auto& [reason, parts] : sheet.beyond_hardware()) {
      entries_[reason].first.insert(check.name);
      entries_[reason].second.insert(parts.begin(), parts.end());
    }
  }

  void AddNotes(const Fabric& fabric, std::vector<std::string>& notes) const {
    for (const auto& [reason, entry] : entries_) {
      notes.push_back(
          Printable(absl::StrCat("Beyond the hardware: ", absl::StrJoin(entry.first, ", "), " at ",
                                 FirstAndCount(fabric, entry.second), ": ", reason, ".")));
    }
  }

 private:
  std::map<std::string, std::pair<std::set<std::string>, std::set<Part>>> entries_;
};

void NoteUnknownDrivers(const Inventory& inventory, std::vector<std::string>& notes) {
  std::map<std::string, std::set<Part>> by_driver;
  for (const PortView* port : inventory.ports) {
    const v1::PortFacts& facts = *port->facts;
    if (facts.has_driver() && facts.has_traits() && facts.traits().family().empty())
      by_driver[facts.driver()].insert(port->part());
  }
  for (const auto& [driver, parts] : by_driver) {
    notes.push_back(Printable(absl::StrCat("railcheck does not know the driver ", driver, " of ",
                                           FirstAndCount(inventory.fabric, parts),
                                           ". Its counters were looked for under other drivers' "
                                           "names, and any that is missing is unknown.")));
  }
}

// Items that are unknown for one cause share a message.
class UnknownList {
 public:
  void Add(const Check& check, const Obstacle& obstacle, const std::set<Part>& parts) {
    // Reasons name files and netdevs, so those of one item are told by the first.
    const bool told = obstacle.second.empty() && ++reasons_[check.name] > kReasonsOfAnItem;
    Entry& entry = entries_[told                      ? Obstacle("there are other reasons too", "")
                            : obstacle.second.empty() ? obstacle
                                                      : Obstacle("", obstacle.second)];
    entry.items.insert(check.name);
    entry.parts.insert(parts.begin(), parts.end());
  }

  std::vector<std::string> Messages(const Fabric& fabric) const {
    std::vector<std::string> messages;
    for (const auto& [obstacle, entry] : entries_) {
      const std::string items = absl::StrJoin(entry.items, ", ");
      messages.push_back(absl::StrCat(
          items, " at ", FirstAndCount(fabric, entry.parts), ": ",
          obstacle.second.empty()
              ? absl::StrCat(obstacle.first, ". To go without, add")
              : absl::StrCat("the agent lacks ", obstacle.second, ". Grant that, or add"),
          " `skip_checks: [", items, "]`"));
    }
    return messages;
  }

 private:
  static constexpr int kReasonsOfAnItem = 3;

  struct Entry {
    std::set<std::string> items;
    std::set<Part> parts;
  };

  std::map<std::string, int> reasons_;
  std::map<Obstacle, Entry> entries_;
};

void NoteIdleSkips(const v1::FabricSpec& spec, std::vector<std::string>& notes) {
  std::vector<std::string> items = {kEachUplink, "host_copy", "nvlink", "nccl", "storage"};
  for (const Check& check : AllChecks()) items.emplace_back(check.name);
  for (const std::string& name : spec.skip_checks()) {
    if (std::ranges::none_of(items,
                             [&](const std::string& item) { return NamesCheck(name, item); }))
      notes.push_back(absl::StrCat("`skip_checks` names ", Quoted(name),
                                   ", which is no check, so it skips nothing",
                                   DidYouMean(name, items)));
  }
}

// Adds the borrowed ports that fail the check.
void CheckPartners(const Check& check, const Inventory& inventory, const Scope& scope,
                   std::set<Part>& failed) {
  const auto is_partner = [&scope](const Part& part) {
    return part.kind == Part::Kind::kPort && !scope.IsSubject(part.index);
  };
  Sheet sheet(is_partner);
  check.run(inventory, sheet);
  for (const Observation& defect : sheet.defects()) {
    for (const Part& part : defect.parts) {
      if (defect.fails && is_partner(part)) failed.insert(Part::Port(part.index));
    }
  }
}

bool PulledCableFails(const Check& check) {
  const absl::string_view name = check.name;
  return name == "link.flaps" || name == "switch.flaps" || name == "switch.errors" ||
         absl::StartsWith(name, "counters.");
}

}  // namespace

const std::vector<Check>& AllChecks() {
  static const std::vector<Check> checks = [] {
    std::vector<Check> all;
    for (const auto some : {LinkChecks, CounterChecks, SwitchChecks, QosChecks, PcieChecks,
                            GpuChecks, OpticsChecks, CablingChecks, FirmwareChecks, SystemChecks}) {
      for (Check& check : some()) all.push_back(std::move(check));
    }
    return all;
  }();
  return checks;
}

void Audit::NoteLldpNeighbors(std::vector<LldpNeighbor> neighbors) {
  neighbors_ = std::move(neighbors);
  outcome_.reset();
}

void Audit::NoteSurvey(HostId host, v1::Surveyed survey) {
  if (before_.contains(host)) return;
  before_[host] = std::move(survey);
  outcome_.reset();
}

void Audit::NoteReread(v1::Reread reread) {
  after_ = std::move(reread);
  outcome_.reset();
}

void Audit::NoteCnps(const CnpBehaviours& cnps) {
  // A port that an earlier incast has judged keeps that result.
  for (const auto& [port, behaviour] : cnps) {
    if (!behaviour.left_out || !cnps_.contains(port)) cnps_[port] = behaviour;
  }
  outcome_.reset();
}

void Audit::NoteReloads(LinkReloads reloads) {
  reloads_ = std::move(reloads);
  outcome_.reset();
}

const Audit::Outcome& Audit::outcome() const {
  if (!outcome_) outcome_ = Run(fabric_);
  return *outcome_;
}

void Audit::Close() {
  outcome();
  after_ = {};
}

bool Audit::IsSubject(const Part& part) const {
  if (part.kind == Part::Kind::kPort) return scope_.IsSubject(part.index);
  // Only those that the run crosses are looked at.
  if (part.kind == Part::Kind::kUplink ||
      (part.kind == Part::Kind::kSwitch && fabric_.node(part.index).tier > 0))
    return true;
  const std::vector<PortId>& ports = part.kind == Part::Kind::kHost
                                         ? fabric_.host(part.index).ports
                                         : fabric_.node(part.index).ports;
  return std::ranges::any_of(ports, [&](PortId port) { return scope_.IsSubject(port); });
}

Audit::Outcome Audit::OutcomeUnder(const v1::FabricSpec& other) const {
  v1::FabricSpec spec = fabric_.spec();
  *spec.mutable_expect() = other.expect();
  *spec.mutable_qos() = other.qos();
  Surveys surveys;
  for (const auto& [host, survey] : before_) surveys[fabric_.host(host).name] = survey;
  return Run(Fabric(std::move(spec), surveys));
}

Audit::Outcome Audit::Run(const Fabric& fabric) const {
  if (!checks_) return {};
  Inventory inventory{fabric, neighbors_, path_mtu_};
  inventory.cnps = cnps_;
  inventory.reloads = reloads_;
  std::vector<HostId> too_old;
  for (const auto& [host, survey] : before_) {
    const auto after = after_.hosts().find(fabric.host(host).name);
    if (survey.has_host()) {
      inventory.hosts.push_back(ViewOf(fabric, host, survey,
                                       after == after_.hosts().end() ? nullptr : &after->second,
                                       after_.seconds(), figures_));
    } else {
      too_old.push_back(host);
    }
  }
  Outcome outcome;
  for (const HostView& host : inventory.hosts) {
    inventory.any_model |= host.facts->has_model();
    for (const PortView& port : host.ports) inventory.ports.push_back(&port);
  }

  if (switches_ != nullptr && !switches_->empty()) {
    inventory.switches = switches_;
    inventory.cables = CablesAtSwitches(fabric, scope_, *switches_);
  }

  UnknownList unknowns;
  BeyondHardwareList beyond_hardware;
  for (const Check& check : AllChecks()) {
    if (IsOfSwitches(check.name) && inventory.switches == nullptr) continue;
    Sheet sheet([this](const Part& part) { return IsSubject(part); });
    if (IsSkipped(fabric.spec(), check.name) || (disturbed_ && PulledCableFails(check))) {
      outcome.summaries.emplace_back(sheet.Summary(check.name)).set_status("skipped");
      continue;
    }
    check.run(inventory, sheet);
    if (scope_.has_parts() && absl::StartsWith(check.name, "qos."))
      CheckPartners(check, inventory, scope_, outcome.partners_failing_qos);
    for (const HostId host : too_old)
      sheet.Unknown(Part::Host(host), "the agent is too old to audit its host; upgrade it");
    outcome.summaries.push_back(sheet.Summary(check.name));
    for (const auto& [obstacle, parts] : sheet.obstacles()) {
      unknowns.Add(check, obstacle, parts);
      for (const Part& part : parts)
        outcome.summaries.back().add_unknown_parts(PartName(fabric, part));
    }
    for (const Part& part : sheet.unseen())
      outcome.summaries.back().add_unseen_parts(PartName(fabric, part));
    beyond_hardware.Add(check, sheet);
    outcome.stray_blocks.insert(sheet.stray_blocks().begin(), sheet.stray_blocks().end());
    outcome.to_reload.insert(sheet.to_reload().begin(), sheet.to_reload().end());
    for (const std::string& note : sheet.notes()) outcome.notes.push_back(Printable(note));
    if (sheet.defects().empty()) continue;
    outcome.results.push_back({&check, sheet.defects()});
    std::ranges::for_each(outcome.results.back().defects, MakePrintable);
  }
  for (const std::string& message : unknowns.Messages(fabric))
    outcome.unknowns.push_back(Printable(message));
  if (disturbed_)
    outcome.notes.emplace_back(
        "Link flaps and counters were not judged, since a failover test disturbs them.");
  if (!outcome.partners_failing_qos.empty())
    outcome.notes.push_back(absl::StrCat(
        "The QoS checks fail at the borrowed ", FirstAndCount(fabric, outcome.partners_failing_qos),
        ", which this run does not judge; test that with `--parts`."));
  beyond_hardware.AddNotes(fabric, outcome.notes);
  NoteUnknownDrivers(inventory, outcome.notes);
  NoteIdleSkips(fabric.spec(), outcome.notes);
  for (HostView& host : inventory.hosts) {
    for (PortView& port : host.ports) outcome.rises[port.id] = std::move(port.rises);
  }
  std::vector<Finding> findings;
  AddDefects(fabric, outcome.results, findings);
  outcome.failures = std::ranges::count_if(findings, &Finding::fails);
  return outcome;
}

bool NeedsLoad(absl::string_view check) {
  return absl::StartsWith(check, "counters.") || check == "link.flaps" || check == "pcie.aer" ||
         check == "gpu.aer" || check == "qos.priority";
}

// Discards and bad checksums may be a job's, or another part's. A link also drops when its switch
// is restarted.
std::vector<const Check*> ChecksBesideJobs(const v1::FabricSpec& spec) {
  std::vector<const Check*> checks;
  for (const Check& check : AllChecks()) {
    const absl::string_view name = check.name;
    const bool applies = name == "counters.pause" || name == "counters.errors" ||
                         name == "counters.ber" || name == "optics.temperature" ||
                         name == "optics.power" || name == "link.state" || name == "link.speed" ||
                         name == "link.bond";
    if (applies && !IsSkipped(spec, name)) checks.push_back(&check);
  }
  return checks;
}

void MakePrintable(Observation& defect) {
  defect.problem = Printable(defect.problem);
  defect.action = Printable(defect.action);
  for (std::string& line : defect.evidence) line = Printable(line);
}

}  // namespace railcheck
