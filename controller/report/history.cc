#include "controller/report/history.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/checks/inventory.h"
#include "controller/model/profile_names.h"
#include "controller/results/coverage.h"
#include "controller/results/hardware.h"
#include "controller/results/modules.h"
#include "controller/store/run_chain.h"
#include "controller/topology/port_names.h"

namespace railcheck {

namespace {

bool IsHostEndOf(const Fabric& fabric, const v1::RunRecord& record, const Port& port,
                 absl::string_view name) {
  const auto is_it = [&](const std::string& known) { return absl::EqualsIgnoreCase(known, name); };
  if (is_it(port.selector) || is_it(absl::StrCat("rail", port.rail))) return true;
  const auto survey = record.surveys().find(fabric.host(port.host).name);
  const v1::PortFacts* facts =
      survey == record.surveys().end() ? nullptr : FactsOfRail(survey->second, port.rail);
  return facts != nullptr &&
         (is_it(facts->device()) || is_it(facts->netdev()) || is_it(facts->pci_address()) ||
          std::ranges::any_of(facts->wires(),
                              [&](const v1::WireFacts& wire) { return is_it(wire.netdev()); }));
}

// "leaf005/swp3", or "leaf005 swp3" as reports write it.
std::optional<Part> FindCableByEnd(const Fabric& fabric, const v1::RunRecord& record,
                                   absl::string_view end) {
  if (!absl::ConsumePrefix(&end, "port:")) absl::ConsumePrefix(&end, "uplink:");
  const size_t gap = end.find_first_of("/ ");
  if (gap == absl::string_view::npos || gap + 1 == end.size()) return std::nullopt;
  const absl::string_view node = end.substr(0, gap);
  const absl::string_view name = end.substr(gap + 1);
  if (const HostId host = fabric.MatchHost(node); host != kNone) {
    for (const PortId id : fabric.host(host).ports) {
      if (IsHostEndOf(fabric, record, fabric.port(id), name)) return Part::Port(id);
    }
    return std::nullopt;
  }
  const auto is_on = [&](int index) {
    const auto is_it = [&](const v1::CableSpec::End& one) {
      return absl::EqualsIgnoreCase(one.node(), node) && IsSamePortName(one.port(), name);
    };
    return index != kNone &&
           (is_it(fabric.spec().cables(index).a()) || is_it(fabric.spec().cables(index).z()));
  };
  for (PortId id = 0; id < std::ssize(fabric.ports()); ++id) {
    if (std::ranges::any_of(fabric.port(id).cables, is_on)) return Part::Port(id);
  }
  for (UplinkId id = 0; id < std::ssize(fabric.uplinks()); ++id) {
    if (is_on(fabric.uplinks()[id].cable)) return Part::Uplink(id);
  }
  return std::nullopt;
}

// What the user's words stand for in one run.
struct HistorySubject {
  std::string name;
  Cables cables;
  std::vector<v1::ModuleReading> modules;
  bool is_whole = false;
  std::string place;  // Only of a module.
};

std::optional<HistorySubject> FindAsPart(const Fabric& fabric, const StoredRun& run,
                                         const std::string& written) {
  std::optional<Part> part;
  for (const char* prefix : {"", "port:", "host:", "uplink:", "switch:"}) {
    if (!part) part = FindPart(fabric, prefix + written);
  }
  if (!part) part = FindCableByEnd(fabric, run.record, written);
  if (!part) return std::nullopt;
  HistorySubject subject{.name = PartName(fabric, *part),
                         .cables = CablesOf(fabric, {*part}),
                         .is_whole = part->IsWhole()};
  for (const auto& [reader, modules] : ModulesOf(fabric, run, &subject.cables)) {
    for (const v1::ModuleReading& reading : modules) {
      if (part->member == kNone || reading.part() == subject.name)
        subject.modules.push_back(reading);
    }
  }
  return subject;
}

std::optional<HistorySubject> FindAsSerial(const Fabric& fabric, const StoredRun& run,
                                           absl::string_view serial) {
  absl::ConsumePrefix(&serial, "module:");
  HistorySubject subject;
  std::vector<std::string> ends;  // A twin-port module has two, and so has an AOC.
  for (const auto& [reader, modules] : ModulesOf(fabric, run)) {
    for (const v1::ModuleReading& reading : modules) {
      if (serial.empty() || !absl::EqualsIgnoreCase(reading.serial(), serial)) continue;
      subject.name = "module:" + reading.serial();
      if (!absl::StartsWith(reading.part(), "switch:")) subject.cables.Add(fabric, reading.part());
      subject.modules.push_back(reading);
      ends.push_back(reading.end());
    }
  }
  if (ends.empty()) return std::nullopt;
  subject.place = absl::StrJoin(ends, ", ");
  return subject;
}

void AddModuleFigures(const HistorySubject& subject, v1::PartHistory::Entry& entry) {
  for (const v1::ModuleReading& one : subject.modules) {
    if (one.has_rx_dbm() && (!entry.has_rx_dbm() || one.rx_dbm() < entry.rx_dbm()))
      entry.set_rx_dbm(one.rx_dbm());
    if (one.has_temperature_c() &&
        (!entry.has_temperature_c() || one.temperature_c() > entry.temperature_c()))
      entry.set_temperature_c(one.temperature_c());
    if (one.has_raw_ber() && one.raw_ber() >= entry.raw_ber()) entry.set_raw_ber(one.raw_ber());
    if (!subject.is_whole) *entry.add_modules() = one;
  }
}

void KeepGravest(const std::string& verdict, v1::PartHistory::Entry& entry) {
  const std::vector<std::string> gravity = {"", "pass", "untested", "warn", "fail"};
  if (std::ranges::find(gravity, verdict) > std::ranges::find(gravity, entry.verdict()))
    entry.set_verdict(verdict);
}

void KeepSlowest(double one_way, double other_way, v1::PartHistory::Entry& entry) {
  for (const double gbps : {one_way, other_way}) {
    if (gbps > 0 && (!entry.has_write_gbps() || gbps < entry.write_gbps()))
      entry.set_write_gbps(gbps);
  }
}

// Without a verdict if the run did not test the part.
v1::PartHistory::Entry EntryOf(const Fabric& fabric, const Cables& cables,
                               const v1::Report& report) {
  v1::PartHistory::Entry entry;
  entry.set_run(report.run());
  entry.set_started(report.started());
  entry.set_profile(report.profile());
  // A result that a retest carried over is its own run's.
  const auto is_own = [&](const auto& result) {
    return !result.has_run() || result.run() == report.run();
  };
  for (const v1::PortSummary& port : report.ports()) {
    if (!is_own(port) || !cables.ports.contains(FindPort(fabric, port))) continue;
    KeepGravest(port.verdict(), entry);
    KeepSlowest(port.write_send_gbps(), port.write_receive_gbps(), entry);
    if (port.write_latency_us() > entry.write_latency_us())
      entry.set_write_latency_us(port.write_latency_us());
    // A copper cable has errors too.
    if (port.raw_ber() > entry.raw_ber()) entry.set_raw_ber(port.raw_ber());
  }
  for (int i = 0; i < report.uplinks_size() && !cables.uplinks.empty(); ++i) {
    const v1::UplinkSummary& uplink = report.uplinks(i);
    const std::optional<Part> part = FindPart(fabric, uplink.part());
    if (!is_own(uplink) || !part || !cables.uplinks.contains(part->index)) continue;
    KeepGravest(uplink.verdict(), entry);
    if (cables.ports.empty()) KeepSlowest(uplink.up_gbps(), uplink.down_gbps(), entry);
  }
  std::set<std::string> kinds;
  for (const v1::ReportFinding& finding : report.findings()) {
    if (!is_own(finding) ||
        !cables.Overlaps(CablesOf(fabric, FindingFrom(fabric, finding, "").suspects)))
      continue;
    KeepGravest(finding.severity(), entry);
    kinds.insert(finding.kind());
  }
  entry.mutable_findings()->Add(kinds.begin(), kinds.end());
  return entry;
}

}  // namespace

absl::StatusOr<v1::PartHistory> HistoryOf(Store& store, const std::string& part, int limit) {
  ASSIGN_OR_RETURN(std::vector<v1::RunSummary> all, store.ListRuns(0));
  // A busy cluster's epilog checks would crowd out the sweeps, so they are counted apart.
  std::vector<v1::RunSummary> runs;
  int checks = 0;
  int others = 0;
  for (v1::RunSummary& run : all) {
    int& count = run.profile() == kEpilog ? checks : others;
    if (count++ < limit) runs.push_back(std::move(run));
  }
  v1::PartHistory history;
  HardwareList known;
  std::string place;
  for (auto summary = runs.rbegin(); summary != runs.rend(); ++summary) {
    ASSIGN_OR_RETURN(const StoredRun run, LoadRun(store, summary->run()));
    if (!run.record.has_fabric()) continue;
    const Fabric fabric = FabricOf(run.record);
    std::optional<HistorySubject> subject = FindAsPart(fabric, run, part);
    if (!subject) subject = FindAsSerial(fabric, run, part);
    if (!subject) continue;
    history.set_part(subject->name);
    const Cables& cables = subject->cables;
    v1::PartHistory::Entry entry = EntryOf(fabric, cables, run.report);
    // A module's reading counts even where the run did not test its cable.
    if (!subject->place.empty() && entry.verdict().empty()) entry.set_verdict("untested");
    if (entry.verdict().empty()) continue;
    AddModuleFigures(*subject, entry);
    if (!place.empty() && subject->place != place) {
      v1::HardwareChange& moved = *entry.add_changes();
      moved.set_part(subject->name);
      moved.set_what("place");
      moved.set_before(place);
      moved.set_after(subject->place);
    }
    place = subject->place;
    HardwareList hardware = HardwareOf(run.record);
    std::erase_if(hardware, [&](const auto& port) {
      const std::optional<Part> own = FindPart(fabric, port.first);
      return !own || !cables.ports.contains(own->index);
    });
    for (v1::HardwareChange& change : ChangesBetween(known, hardware))
      *entry.add_changes() = std::move(change);
    Update(known, hardware);
    *history.add_entries() = std::move(entry);
  }
  if (!history.part().empty()) return history;
  return absl::NotFoundError(absl::StrCat(
      "none of the last ", Count(runs.size(), "run"), " knows a part ", Quoted(part),
      "; write it as port:gpu017/3, uplink:leaf005/swp40, host:gpu017, switch:spine07 or rail:3, "
      "as the end of a cable such as leaf005/swp3, or as a module's serial"));
}

}  // namespace railcheck
