#include "controller/results/waivers.h"

#include <algorithm>
#include <initializer_list>
#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "controller/checks/inventory.h"
#include "controller/checks/optics.h"
#include "controller/checks/pcie.h"
#include "controller/model/wire.h"
#include "controller/results/stored_run.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

// A host's or a rail's waiver holds for its ports and GPUs, and a bond's for its members.
bool IsOfPart(const Fabric& fabric, const v1::Waiver& waiver, const std::string& suspect) {
  if (waiver.part() == suspect) return true;
  const std::optional<Part> part = FindPart(fabric, waiver.part());
  if (!part) return false;
  if (PartName(fabric, *part) == suspect) return true;
  const std::optional<Part> whole = FindWholePart(fabric, suspect);
  if (whole && whole->kind == Part::Kind::kGpu) return *part == Part::Host(whole->index);
  if (!whole || whole->kind != Part::Kind::kPort) return false;
  const Port& port = fabric.port(whole->index);
  return *part == Part::Port(whole->index) || *part == Part::Host(port.host) ||
         *part == Part::Rail(port.rail);
}

// A run tells of a bad reading as the cause of another finding, where the watch or a lighter run
// finds the reading alone. That is the same fault.
bool IsOfKind(const v1::Waiver& waiver, const v1::ReportFinding& finding) {
  if (waiver.kind() == finding.kind()) return true;
  const std::string& kind = finding.kind();
  const bool is_reading = kind == "pause_storm" || kind == "link_errors" || kind == "high_ber" ||
                          kind == "optic_power" || kind == "optic_temperature";
  if (!is_reading) return false;
  const Measures measures = MeasuresIn(finding.measures());
  const Measures agreed = MeasuresIn(waiver.at_worst());
  return !measures.empty() &&
         std::ranges::all_of(measures, [&](const auto& one) { return agreed.contains(one.first); });
}

// For each suspect, the waivers that are for it; or nothing, if one has none.
std::vector<std::vector<int>> WaiversBySuspect(const Fabric& fabric, const Waivers& waivers,
                                               const v1::ReportFinding& finding) {
  std::vector<std::vector<int>> found;
  if (!IsFault(finding)) return found;
  for (const std::string& suspect : finding.suspects()) {
    std::vector<int>& own = found.emplace_back();
    for (int i = 0; i < waivers.size(); ++i) {
      if (!waivers[i].expired() && IsOfKind(waivers[i], finding) &&
          IsOfPart(fabric, waivers[i], suspect))
        own.push_back(i);
    }
    if (own.empty()) return {};
  }
  return found;
}

bool IsSignOfABadLink(Quantity quantity) {
  return quantity == Quantity::kLossShare || quantity == Quantity::kRateUnderLoss ||
         quantity == Quantity::kLinkDrops || quantity == Quantity::kBadChecksums ||
         quantity == Quantity::kLinkErrors || quantity == Quantity::kRawBer ||
         quantity == Quantity::kRxLight;
}

// Whether a figure that was not there when the others were agreed tells of another fault. Every
// reading shows an alarm, while a bad link shows now one of its signs and now another.
bool IsOfANewFault(Quantity quantity, const Measures& agreed) {
  switch (quantity) {
    case Quantity::kPauseStorms:
    case Quantity::kRxLight:
    case Quantity::kTxLight:
    case Quantity::kPeakLight:
    case Quantity::kTemperature:
    case Quantity::kRawBer:
    case Quantity::kPcieErrors:
      return true;
    case Quantity::kLinkDrops:
    case Quantity::kBadChecksums:
    case Quantity::kLinkErrors:
      return std::ranges::none_of(agreed,
                                  [](const auto& one) { return IsSignOfABadLink(one.first); });
    default:
      return false;
  }
}

std::string MeasureText(const QuantityInfo& info, double figure) {
  return absl::StrFormat("%.4g%s", info.unit[0] == '%' ? 100 * figure : figure, info.unit);
}

std::optional<v1::ReportFinding::Worsening> WorseningOf(const v1::ReportFinding& finding,
                                                        const v1::Waiver& waiver) {
  const Measures agreed = MeasuresIn(waiver.at_worst());
  Measures measures = MeasuresIn(finding.measures());
  // The waiver is of a bond's member, and now the whole port is dead.
  for (const Quantity left : {Quantity::kLinkSpeed, Quantity::kBondMembers}) {
    if (finding.kind() == "link_down" && finding.measures().empty() && agreed.contains(left))
      measures[left] = 0;
  }
  const bool is_bound =
      std::ranges::any_of(measures, [&](const auto& one) { return agreed.contains(one.first); });
  for (const auto& [quantity, figure] : measures) {
    const auto limit = agreed.find(quantity);
    const bool is_agreed = limit != agreed.end();
    if (is_agreed ? !IsWorseThan(quantity, figure, limit->second)
                  : is_bound && !IsOfANewFault(quantity, agreed))
      continue;
    const QuantityInfo& info = InfoOf(quantity);
    v1::ReportFinding::Worsening worsening;
    worsening.set_measure(info.name);
    worsening.set_figure(figure);
    if (!is_bound) {
      worsening.set_words(absl::StrCat(
          "; its waiver does not cover that: ", info.noun, " is ", MeasureText(info, figure),
          ", and no figure was agreed, since no such fault showed when the waiver was given"));
      return worsening;
    }
    if (is_agreed) worsening.set_agreed(limit->second);
    const std::string agreed_text = is_agreed ? MeasureText(info, limit->second) : "no such fault";
    worsening.set_words(absl::StrCat("; that is worse than its waiver: ", info.noun, " is ",
                                     MeasureText(info, figure), ", and ", agreed_text,
                                     " was agreed"));
    return worsening;
  }
  return std::nullopt;
}

// These are the best that the part did. A good one says nothing of a fault that shows only under
// some loads.
void AddStoredRates(const Fabric& fabric, const std::string& kind, double link_bps,
                    std::initializer_list<double> gbps, Measures& measures) {
  for (const double rate : gbps) {
    const double share = rate * 1e9 / link_bps / PayloadShare({fabric.spec().probe().mtu()});
    if (rate > 0 && share < fabric.spec().limits().bandwidth())
      KeepWorst({{kind == "packet_loss" ? Quantity::kRateUnderLoss : Quantity::kRateShare, share}},
                measures);
  }
}

void AddStoredFigures(const Fabric& fabric, const v1::ReportFinding& finding, const Port& plan,
                      const v1::PortSummary& port, Measures& measures) {
  const std::string& kind = finding.kind();
  const v1::Limits& limits = fabric.spec().limits();
  if (kind == "gpu_path") {
    AddStoredRates(fabric, kind, plan.rate_bps, {port.gpu_send_gbps(), port.gpu_receive_gbps()},
                   measures);
  } else if (kind == "low_bandwidth" || kind == "packet_loss" || kind == "pcie_link") {
    AddStoredRates(fabric, kind, plan.rate_bps,
                   {port.write_send_gbps(), port.write_receive_gbps(), port.read_send_gbps(),
                    port.read_receive_gbps()},
                   measures);
  } else if (kind == "high_latency") {
    if (1e3 * port.write_latency_us() > limits.write_latency_ns())
      KeepWorst({{Quantity::kWriteLatency, port.write_latency_us()}}, measures);
    if (1e3 * port.read_latency_us() > limits.read_latency_ns())
      KeepWorst({{Quantity::kReadLatency, port.read_latency_us()}}, measures);
  }
  if (port.raw_ber() > RawBerLimit(fabric.spec().expect()) &&
      std::ranges::count(finding.checks(), std::string("counters.ber")) > 0)
    KeepWorst({{Quantity::kRawBer, port.raw_ber()}}, measures);
}

void AddStoredFacts(const v1::ReportFinding& finding, const Port& plan, const v1::PortFacts& facts,
                    Measures& measures) {
  const auto tells_of = [&](const std::string& check) {
    return std::ranges::count(finding.checks(), check) > 0;
  };
  const auto keep = [&](Quantity quantity, double figure) {
    KeepWorst({{quantity, figure}}, measures);
  };
  if (finding.kind() == "link_speed" && facts.has_speed_gbps())
    keep(Quantity::kLinkSpeed, facts.speed_gbps());
  if (finding.kind() == "low_mtu" && facts.has_active_mtu())
    keep(Quantity::kMtu, facts.active_mtu());
  if (tells_of("pcie.link") && HasKnownLink(facts.pcie()))
    keep(Quantity::kPcieRate, PcieBps(NarrowestLink(facts.pcie())) / 1e9);
  for (const v1::WireFacts& wire : facts.wires()) {
    const v1::ModuleReading optic = GradeModule(plan, facts, wire);
    if (tells_of("optics.power") && optic.rx_margin_db() < 0)
      keep(Quantity::kRxLight, optic.rx_dbm());
    if (tells_of("optics.power") && optic.tx_margin_db() < 0)
      keep(Quantity::kTxLight, optic.tx_dbm());
    if (tells_of("optics.temperature") && optic.temperature_margin_c() < 0)
      keep(Quantity::kTemperature, optic.temperature_c());
  }
}

Measures StoredMeasures(const Fabric& fabric, const v1::Report& report, const v1::RunRecord& record,
                        const v1::ReportFinding& finding) {
  Cables cables;
  for (const std::string& suspect : finding.suspects()) cables.Add(fabric, suspect);
  Measures measures;
  for (const v1::PortSummary& port : report.ports()) {
    const PortId id = FindPort(fabric, port);
    if (!cables.ports.contains(id)) continue;
    const Port& plan = fabric.port(id);
    AddStoredFigures(fabric, finding, plan, port, measures);
    const auto survey = record.surveys().find(port.host());
    if (survey == record.surveys().end()) continue;
    if (const v1::PortFacts* facts = FactsOfRail(survey->second, plan.rail))
      AddStoredFacts(finding, plan, *facts, measures);
  }
  if (finding.kind() != "low_bandwidth" && finding.kind() != "packet_loss") return measures;
  for (const v1::UplinkSummary& uplink : report.uplinks()) {
    const std::optional<Part> part = FindPart(fabric, uplink.part());
    if (part && cables.uplinks.contains(part->index))
      AddStoredRates(fabric, finding.kind(), fabric.RateOf(fabric.Upward(part->index)),
                     {uplink.up_gbps(), uplink.down_gbps()}, measures);
  }
  return measures;
}

}  // namespace

void MarkExpiredWaivers(absl::Time now, Waivers& waivers) {
  const std::string today = absl::FormatTime("%Y-%m-%d", now, absl::UTCTimeZone());
  for (v1::Waiver& waiver : waivers) waiver.set_expired(waiver.expires() < today);
}

const v1::Waiver* FindSameWaiver(const Waivers& among, const v1::Waiver& waiver) {
  for (const v1::Waiver& one : among) {
    if (one.part() == waiver.part() && one.kind() == waiver.kind()) return &one;
  }
  return nullptr;
}

bool BindWaivers(const Fabric& fabric, const ReportFindings& findings, Waivers& waivers,
                 const Waivers& given) {
  std::map<int, Measures> worst;
  for (const v1::ReportFinding& finding : findings) {
    for (const std::vector<int>& own : WaiversBySuspect(fabric, waivers, finding)) {
      for (const int index : own) {
        if (FindSameWaiver(given, waivers[index]) != nullptr ||
            !WorseningOf(finding, waivers[index]))
          KeepWorst(MeasuresIn(finding.measures()), worst[index]);
      }
    }
  }
  bool changed = false;
  for (auto& [index, measures] : worst) {
    Measures agreed = MeasuresIn(waivers[index].at_worst());
    const size_t before = agreed.size();
    if (before > 0)
      std::erase_if(measures, [&](const auto& one) { return IsOfANewFault(one.first, agreed); });
    agreed.merge(measures);
    changed |= agreed.size() > before;
    WriteMeasures(agreed, *waivers[index].mutable_at_worst());
  }
  return changed;
}

std::vector<int> ApplyWaivers(const Fabric& fabric, const Waivers& waivers,
                              v1::ReportFinding& finding) {
  if (!IsFault(finding)) return {};
  finding.set_summary(SummaryWithoutWaiver(finding));
  finding.set_severity("fail");
  finding.clear_waiver();
  finding.clear_worse_than_waiver();
  std::vector<int> used;
  for (const std::vector<int>& own : WaiversBySuspect(fabric, waivers, finding)) {
    const auto covers =
        std::ranges::find_if(own, [&](int index) { return !WorseningOf(finding, waivers[index]); });
    used.push_back(covers == own.end() ? own.front() : *covers);
  }
  for (const int index : used) {
    const std::optional<v1::ReportFinding::Worsening> worse = WorseningOf(finding, waivers[index]);
    if (!worse) continue;
    *finding.mutable_worse_than_waiver() = *worse;
    finding.mutable_summary()->append(worse->words());
    return used;
  }
  if (used.empty()) return used;
  finding.set_severity("warn");
  *finding.mutable_waiver() = waivers[*std::ranges::min_element(
      used, [&](int a, int b) { return waivers[a].expires() < waivers[b].expires(); })];
  return used;
}

ReportFindings MeasuredFindings(const v1::Report& report, const v1::RunRecord& record) {
  ReportFindings findings = report.findings();
  if (!record.has_fabric()) return findings;
  const Fabric fabric = FabricOf(record);
  for (v1::ReportFinding& finding : findings) {
    if (!IsFault(finding) || !finding.measures().empty()) continue;
    WriteMeasures(StoredMeasures(fabric, report, record, finding), *finding.mutable_measures());
  }
  return findings;
}

std::string UnusedWaiverNote(const v1::Waiver& waiver) {
  return absl::StrCat(
      "The waiver of ", waiver.kind(), " on ", waiver.part(),
      waiver.expired()
          ? absl::StrCat(" expired on ", waiver.expires(), ".")
          : " was not used: no failing finding of that kind has waivers for all its suspects.");
}

}  // namespace railcheck
