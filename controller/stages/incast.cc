// Many senders to one port, and what the fabric does about it.

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/checks/audit.h"
#include "controller/model/nic_traits.h"
#include "controller/model/probe.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/design_rates.h"
#include "controller/stages/figures.h"
#include "controller/stages/incast_cnps.h"
#include "controller/stages/incast_queues.h"
#include "controller/stages/load_test.h"
#include "controller/stages/loss_test.h"
#include "controller/stages/patterns.h"
#include "controller/stages/shapes.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

// The first four pass. Of the others, each explains those after it.
enum class Behaviour : uint8_t {
  kLossless,
  kLossyByDesign,
  kReordered,
  kLossUnknown,
  kLossy,
  kPfcWithoutEcn,
  kPauseSpreading,
  kCollapse,
  kUnfair
};

struct Wording {
  const char* name;
  const char* kind = "";
  const char* problem = "";
  const char* action = "";
};

// In the order of Behaviour.
constexpr Wording kWordings[] = {
    {"lossless and healthy"},
    {"lossy, as the fabric file allows"},
    {"healthy, with any loss hidden by reordering"},
    {"loss unknown"},
    {"lossy", "incast_lossy", "drops packets under incast: PFC is off, or has too little headroom",
     "Enable PFC for the RoCE priority on the switch's ports and on the way to it, and check its "
     "headroom buffers. If the fabric is lossy by design, set `qos.lossless: false`."},
    {"PFC without ECN", "pfc_without_ecn",
     "pauses its senders under incast and marks no packet: PFC works, and ECN does not",
     "Enable ECN marking on the switch's RoCE queue, with thresholds below those of PFC."},
    {"pause spreading", "pause_spreading",
     "sends pause frames that reach flows which only share the senders' leaf",
     "Lower the switch's ECN thresholds, so that senders slow down before PFC pauses them, and "
     "check that CNPs have a strict-priority queue."},
    {"low goodput", "incast_goodput", "delivers too little under incast",
     "Check the NICs' DCQCN parameters and the switch's ECN thresholds: the senders back off too "
     "far, or stall."},
    {"unfair", "incast_unfair", "shares its port unfairly among the senders of an incast",
     "Compare the senders' DCQCN parameters, and check that ECN marks before PFC pauses."},
};

const Wording& WordingOf(Behaviour behaviour) { return kWordings[static_cast<int>(behaviour)]; }

// Fewer would not show a queue that drops one packet in a thousand.
constexpr double kLeastNumberedInIncast = 12'000;

int Senders(const v1::Stage& stage) { return stage.senders() > 0 ? stage.senders() : 8; }

std::vector<Incast> IncastsIn(const Fabric& fabric, const Scope& scope,
                              const std::vector<PortId>& ports, const v1::Stage& stage) {
  if (!scope.has_parts()) return Incasts(fabric, ports, Senders(stage));
  return Incasts(fabric, ports, Senders(stage), [&](PortId port) { return scope.IsSubject(port); });
}

// First fit, as the workloads pack them.
int RoundsOfIncasts(const std::vector<Incast>& incasts) {
  std::vector<std::set<PortId>> rounds;
  for (const Incast& incast : incasts) {
    const std::vector<PortId> ports = incast.Ports();
    auto round = std::ranges::find_if(rounds, [&](const std::set<PortId>& busy) {
      return std::ranges::none_of(ports, [&](PortId port) { return busy.contains(port); });
    });
    if (round == rounds.end()) round = rounds.emplace(rounds.end());
    round->insert(ports.begin(), ports.end());
  }
  return rounds.size();
}

class IncastTest final : public LoadTest {
 public:
  explicit IncastTest(const WorkloadContext& context)
      : LoadTest(context), queues_(context.fabric, context.switches), cnps_(this->context()) {}

  Step Next() override {
    if (!planned_) {
      if (Step step = cnps_.Next(); !step.finished()) return step;
      Plan();
    }
    if (Step step = queues_.ReadFirst(); !step.finished()) return step;
    Step step = LoadTest::Next();
    const bool any_convicted = std::ranges::any_of(
        units_, [](const Unit& unit) { return unit.state == State::kConvicted; });
    return step.finished() && any_convicted ? queues_.ReadLast() : step;
  }

  void Fold(const RoundResult& result) override {
    if (planned_) return LoadTest::Fold(result);
    cnps_.Fold(result);
  }

  void NoteReadings(const v1::Readings& readings) override {
    if (planned_) return LoadTest::NoteReadings(readings);
    cnps_.NoteReadings(readings);
  }

  void NoteSwitches(const v1::SwitchReading& reading) override { queues_.Take(reading); }

  WorkloadOutcome Assess() const override {
    WorkloadOutcome outcome;
    Account("incast", "incasts", outcome);
    std::map<Behaviour, int> counts;
    std::vector<Part> hidden;
    bool marks_read = true;
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      const Result& result = results_[unit];
      if (result.figures.empty()) continue;
      ++counts[result.behaviour];
      if (result.behaviour == Behaviour::kReordered && InOrderResult(unit) == nullptr)
        hidden.push_back(Part::Port(incasts_[unit].target));
      marks_read &= result.figures.contains("ecn_marks") && result.figures.contains("pauses");
      AddRow(unit, outcome.result);
    }
    if (counts.empty()) return outcome;
    std::vector<std::string> verdicts;
    for (const auto& [behaviour, count] : counts) {
      verdicts.push_back(absl::StrCat(WordingOf(behaviour).name, " in ", count, " of ",
                                      Count(units_.size(), "incast")));
      AddFinding(behaviour, outcome);
    }
    if (!hidden.empty())
      outcome.gaps.push_back(absl::StrCat(
          "adaptive routing hid any loss on the way to ", Phrases(fabric(), hidden, "and"),
          ", and two more hosts of that leaf are needed for an incast that stays on it"));
    if (counts.contains(Behaviour::kLossUnknown))
      outcome.gaps.emplace_back(
          "the senders' loss counters could not be read, so the fabric is not known to be "
          "lossless");
    if (const auto& figures = outcome.result.figures(); figures.contains("numbered_packets"))
      absl::StrAppend(&outcome.remark,
                      "; numbered packets stood in for loss counters, and show a loss of ",
                      RarestLossShown(figures.at("numbered_packets")));
    outcome.result.set_summary(absl::StrCat(
        absl::StrJoin(verdicts, ", "), "; goodput is at least ",
        Percent(outcome.result.figures().at("share")), " of the port (limit ",
        Percent(limits().incast()), ")",
        marks_read ? "" : "; without pause and ECN counters, PFC and ECN were not told apart"));
    return outcome;
  }

 private:
  struct Result {
    Behaviour behaviour = Behaviour::kLossless;
    Figures figures;
    std::string trouble;
    bool reordered = false;
  };

  // A NIC's own wrong setting has its finding, and would be charged to a switch here.
  void Plan() {
    planned_ = true;
    if (cnps_.has_subjects()) context().note_cnps(cnps_.Behaviours());
    std::vector<PortId> ports = context().SoundPorts();
    std::erase_if(ports, context().fails_qos);
    incasts_ = IncastsIn(fabric(), context().scope, ports, stage());
    for (const Incast& incast : incasts_) units_.push_back({.ports = incast.Ports()});
    results_.resize(units_.size());
  }

  bool reads_hosts() const override { return true; }

  v1::WorkloadRound Settings(int /*variant*/) const override {
    v1::WorkloadRound settings;
    settings.set_duration_us(LoadMicros(stage()));
    return settings;
  }

  // The victim runs alone first, on the same path.
  void AddFlows(int unit, uint64_t seed, Round& round) override {
    const Incast& incast = incasts_[unit];
    for (const int turn : {0, 1}) {
      if (!incast.has_victim()) break;
      const auto [src, dst] = incast.victim;
      AddFlow(round, unit, Connect(fabric(), src, dst, seed), v1::PROBE_WRITE_BW, turn)
          .offered_bps = fabric().FlowRate(src, dst);
    }
    Pairs pairs;
    pairs.reserve(incast.senders.size());
    for (const PortId sender : incast.senders) pairs.emplace_back(sender, incast.target);
    const std::vector<double> rates = EvenlySpreadRates(fabric(), pairs);
    for (size_t i = 0; i < pairs.size(); ++i)
      AddFlow(round, unit, Connect(fabric(), pairs[i].first, incast.target, seed),
              v1::PROBE_WRITE_BW, 1)
          .offered_bps = rates[i];
    // From the target, so that the answers wait in the incast's queue, and every timeout at a
    // sender is the incast's.
    Connection timed = Connect(fabric(), incast.target, incast.senders.front(), seed);
    timed.queue_pairs = 1;
    AddFlow(round, unit, timed, v1::PROBE_READ_LAT, 1);
    if (std::ranges::none_of(incast.senders, [&](PortId port) { return HidesLoss(port); })) return;
    // They wait in the same queues as the writes, and are dropped with them.
    CountLossIn(round);
    for (const PortId sender : incast.senders)
      AddFlow(round, unit, NumberedConnection(fabric(), sender, incast.target, seed),
              v1::PROBE_HEARTBEAT, 1);
  }

  bool HidesLoss(PortId port) const {
    const v1::Surveyed* survey = context().survey(fabric().port(port).host);
    return survey != nullptr && CountsNoLoss(*survey, fabric().port(port).rail);
  }

  static void AddNumberedPackets(absl::Span<const Seen> flows, Figures& figures) {
    double packets = 0;
    double lost = 0;
    for (const Seen& seen : flows) {
      if (seen.flow.probe != v1::PROBE_HEARTBEAT) continue;
      packets += seen.grade.packets;
      lost += seen.grade.gaps;
    }
    if (lost == 0 && packets < kLeastNumberedInIncast) return;
    figures["numbered_packets"] = packets;
    figures["numbered_lost"] = lost;
  }

  // Unset unless every port has the counter.
  void SetRise(Figures& figures, const char* name, const std::vector<PortId>& ports,
               const char* counter) const {
    double sum = 0;
    for (const PortId port : ports) {
      const std::optional<double> rise = Rise(port, counter);
      if (!rise) return;
      sum += *rise;
    }
    figures[name] = sum;
  }

  Figures Measure(const Incast& incast, absl::Span<const Seen> flows) const {
    Figures figures;
    std::vector<double> rates;
    std::array<double, 2> victim{};
    double designed = 0;
    double losses = 0;
    bool loss_known = true;
    for (const Seen& seen : flows) {
      const Measurement& measurement = seen.measurement;
      if (!IsBandwidth(seen.flow.probe)) {
        if (measurement.latency.p50_ns == 0) continue;
        figures["latency_us"] = measurement.latency.p50_ns / 1e3;
        figures["latency_p99_us"] = measurement.latency.p99_ns / 1e3;
      } else if (seen.connection.dst != incast.target) {
        victim[seen.flow.turn] = measurement.payload_bps;
      } else {
        rates.push_back(measurement.payload_bps);
        figures["goodput_gbps"] += measurement.payload_bps / 1e9;
        designed += context().Payload(seen.flow.offered_bps, measurement);
        // The target's count of gaps is in each of its flows.
        losses = std::max<double>(losses, seen.grade.losses);
        loss_known &= measurement.loss_known && !seen.grade.reordered;
      }
    }
    figures["senders"] = rates.size();
    figures["share"] = figures["goodput_gbps"] * 1e9 / designed;
    figures["fairness"] = JainIndex(rates);
    if (loss_known || losses > 0) figures["retransmits"] = losses;
    AddNumberedPackets(flows, figures);
    SetRise(figures, "pauses", incast.senders, "pause_received");
    SetRise(figures, "ecn_marks", {incast.target}, "ecn_marked");
    SetRise(figures, "cnps", incast.senders, "cnp_handled");
    if (victim[0] == 0) return figures;
    figures["victim_share"] = victim[1] / victim[0];
    SetRise(figures, "victim_pauses", {incast.victim.first}, "pause_received");
    return figures;
  }

  Behaviour Classify(const Result& result) const {
    const auto figure = [&](const char* name) {
      return result.figures.contains(name) ? std::optional(result.figures.at(name)) : std::nullopt;
    };
    const bool lost = figure("retransmits") > 0 || figure("numbered_lost") > 0;
    if (lost && fabric().spec().qos().lossless()) return Behaviour::kLossy;
    if (figure("pauses") > 0 && figure("ecn_marks") == 0 && figure("cnps").value_or(0) == 0 &&
        !IsSkipped(fabric().spec(), "qos.ecn"))
      return Behaviour::kPfcWithoutEcn;
    // A victim that was slow and never paused only shared an uplink with the senders.
    if (figure("victim_pauses") > 0 && figure("victim_share") < limits().victim())
      return Behaviour::kPauseSpreading;
    if (!result.trouble.empty() || figure("share") < limits().incast()) return Behaviour::kCollapse;
    if (figure("fairness") < limits().fairness()) return Behaviour::kUnfair;
    if (lost) return Behaviour::kLossyByDesign;
    if (figure("retransmits") || figure("numbered_lost") || !fabric().spec().qos().lossless())
      return Behaviour::kLossless;
    return result.reordered ? Behaviour::kReordered : Behaviour::kLossUnknown;
  }

  bool Passes(int unit, absl::Span<const Seen> flows) override {
    Result& result = results_[unit] = {
        .figures = Measure(incasts_[unit], flows),
        .trouble = FirstTrouble(fabric(), flows),
        .reordered = std::ranges::any_of(flows, [&](const Seen& seen) {
          return seen.connection.dst == incasts_[unit].target && seen.grade.reordered;
        })};
    result.behaviour = Classify(result);
    return result.behaviour <= Behaviour::kLossUnknown;
  }

  bool IsAlarming(int unit, absl::Span<const Seen> flows) const override {
    return results_[unit].behaviour == Behaviour::kLossy || LoadTest::IsAlarming(unit, flows);
  }

  // What another incast into the same port, which no reordering reached, came to.
  const Result* InOrderResult(size_t unit) const {
    for (size_t other = 0; other < units_.size(); ++other) {
      if (other != unit && incasts_[other].target == incasts_[unit].target &&
          !results_[other].reordered)
        return &results_[other];
    }
    return nullptr;
  }

  void AddRow(size_t unit, v1::WorkloadResult& whole) const {
    const Figures& figures = results_[unit].figures;
    v1::WorkloadResult::Row& row = *whole.add_rows();
    row.set_subject(absl::StrCat("into ", PortName(fabric(), incasts_[unit].target)));
    row.set_remark(WordingOf(results_[unit].behaviour).name);
    *row.mutable_figures() = figures;
    for (const char* name :
         {"goodput_gbps", "share", "fairness", "victim_share", "numbered_packets"}) {
      if (figures.contains(name)) KeepLeast(*whole.mutable_figures(), name, figures.at(name));
    }
    for (const char* name : {"latency_us", "latency_p99_us", "retransmits", "numbered_lost",
                             "pauses", "ecn_marks", "cnps"}) {
      if (figures.contains(name)) KeepMost(*whole.mutable_figures(), name, figures.at(name));
    }
  }

  std::string Describe(size_t unit) const {
    const Figures& figures = results_[unit].figures;
    std::string text =
        absl::StrCat("retest of ", figures.at("senders"), " senders into ",
                     PortName(fabric(), incasts_[unit].target), ": ",
                     FormatRate(figures.at("goodput_gbps") * 1e9), " (",
                     Percent(figures.at("share")), "), fairness ", Percent(figures.at("fairness")));
    for (const auto& [name, noun] :
         {std::pair("retransmits", "retransmit"),
          std::pair("numbered_lost", "lost numbered packet"), std::pair("pauses", "pause frame"),
          std::pair("ecn_marks", "ECN mark"), std::pair("cnps", "CNP")}) {
      if (figures.contains(name)) absl::StrAppend(&text, ", ", Count(figures.at(name), noun));
    }
    if (figures.contains("victim_share"))
      absl::StrAppend(&text, "; the victim kept ", Percent(figures.at("victim_share")));
    if (!results_[unit].trouble.empty()) absl::StrAppend(&text, "; ", results_[unit].trouble);
    return text;
  }

  // A setting is wrong for one reason wherever it is wrong, so its switches share a finding.
  void AddFinding(Behaviour behaviour, WorkloadOutcome& outcome) const {
    const Wording& wording = WordingOf(behaviour);
    Finding finding{
        .fails = behaviour != Behaviour::kUnfair, .kind = wording.kind, .action = wording.action};
    std::set<Part> suspects;
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      if (units_[unit].state != State::kConvicted || results_[unit].behaviour != behaviour)
        continue;
      // Of two incasts into one port, the one that can show loss tells the cause.
      const Result* in_order = InOrderResult(unit);
      if (in_order != nullptr && in_order->behaviour >= Behaviour::kLossy &&
          in_order->behaviour < behaviour)
        continue;
      const PortId target = incasts_[unit].target;
      const SwitchId leaf = fabric().port(target).leaf;
      suspects.insert(leaf == kNone ? Part::Port(target) : Part::Switch(leaf));
      const Figures& figures = results_[unit].figures;
      KeepWorst({{Quantity::kWorkloadShare, figures.at("share")}}, finding.measures);
      if (behaviour == Behaviour::kPauseSpreading && figures.contains("victim_share"))
        KeepWorst({{Quantity::kVictimShare, figures.at("victim_share")}}, finding.measures);
      if (finding.evidence.size() >= kEvidenceLines) continue;
      finding.evidence.push_back(Describe(unit));
      if (std::string line = queues_.Describe(target); !line.empty())
        finding.evidence.push_back(std::move(line));
    }
    if (suspects.empty()) return;
    // The target's leaf is only the likeliest place.
    if (behaviour == Behaviour::kLossy) {
      if (std::set<Part> droppers = queues_.Droppers(finding.evidence); !droppers.empty())
        suspects = std::move(droppers);
    }
    finding.suspects.assign(suspects.begin(), suspects.end());
    finding.summary =
        absl::StrCat(suspects.size() > 1 ? "each of " : "",
                     suspects.begin()->kind == Part::Kind::kPort ? "the switch at " : "",
                     Phrases(fabric(), finding.suspects, "and"), " ", wording.problem);
    outcome.findings.push_back(std::move(finding));
  }

  IncastQueues queues_;
  CnpTest cnps_;
  bool planned_ = false;
  std::vector<Incast> incasts_;  // By unit, as the results are.
  std::vector<Result> results_;
};

StageEstimate EstimateIncast(const Fabric& fabric, const Scope& scope, const v1::Stage& stage) {
  constexpr double kReadingSeconds = 0.1;
  return EstimateRounds(RoundsOfIncasts(IncastsIn(fabric, scope, scope.AllPorts(), stage)),
                        2 * LoadMicros(stage) / 1e6 + kReadingSeconds);
}

std::string IncastLimitsText(const v1::Stage& stage) {
  return absl::StrCat("goodput at least ", ExactPercent(stage.limits().incast()), "; fairness ",
                      ExactPercent(stage.limits().fairness()), "; the victim keeps ",
                      ExactPercent(stage.limits().victim()));
}

const char* WhyNoIncast(const Fabric& fabric, const Scope& scope, const v1::Stage& stage) {
  return IncastsIn(fabric, scope, scope.AllPorts(), stage).empty()
             ? "no port can be reached by two others"
             : nullptr;
}

}  // namespace

const Pattern kIncastPattern = {.title = "congestion, with many senders to one port",
                                .make = MakeWorkload<IncastTest>,
                                .estimate = EstimateIncast,
                                .limits_text = IncastLimitsText,
                                .why_not = WhyNoIncast,
                                .causes_loss = true};

}  // namespace railcheck
