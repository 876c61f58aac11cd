// Half the leaves send to the other half, and then the other way.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/paths/pcie_load.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/design_rates.h"
#include "controller/stages/figures.h"
#include "controller/stages/load_test.h"
#include "controller/stages/patterns.h"
#include "controller/stages/shapes.h"

namespace railcheck {
namespace {

// The variants: flows on many paths each, which fill the uplinks, and flows on one path each.
enum Spread : uint8_t { kManyPaths, kOnePath };

// Fewer flows say little about a hash. With these, chance stays well clear of the limit.
constexpr size_t kFewestHashedFlows = 128;
constexpr double kLeastHashShare = 0.8;

Pairs Reversed(Pairs pairs) {
  for (PortPair& pair : pairs) std::swap(pair.first, pair.second);
  return pairs;
}

// The ports of two leaves, one to one.
Pairs PairLeaves(const Fabric& fabric, const Group& from, const Group& to) {
  // Two leaves may serve the same hosts, so the pairing is shifted until most pairs can talk.
  Pairs best;
  const size_t most = std::min(from.size(), to.size());
  for (size_t shift = 0; shift < to.size() && best.size() < most; ++shift) {
    Pairs pairs;
    for (size_t i = 0; i < most; ++i) {
      const PortId dst = to[(i + shift) % to.size()];
      if (fabric.CanReach(from[i], dst)) pairs.emplace_back(from[i], dst);
    }
    if (pairs.size() > best.size()) best = std::move(pairs);
  }
  return best;
}

// Each leaf that is among the run's parts with its ports and uplinks, paired with one as wide.
void PairNamedLeaves(const Fabric& fabric, const Scope& scope, const std::vector<Group>& leaves,
                     std::vector<Pairs>& halves) {
  std::vector<size_t> paired(leaves.size());  // The most ports of each that are in one crossing.
  for (size_t i = 0; i < leaves.size(); ++i) {
    const Group& own = leaves[i];
    if (paired[i] == own.size() ||
        std::ranges::none_of(own, [&](PortId port) { return scope.IsSubject(port); }) ||
        !scope.Concerns(fabric, Part::UplinkGroup(fabric.port(own.front()).leaf)))
      continue;
    const auto merit = [&](size_t other) {
      return std::make_pair(std::min(leaves[other].size(), own.size()), paired[other] == 0);
    };
    size_t best = i;
    for (size_t other = 0; other < leaves.size(); ++other) {
      if (fabric.UplinkHops(own.front(), leaves[other].front()) > 0 &&
          (best == i || merit(other) > merit(best)))
        best = other;
    }
    if (best == i) continue;
    Pairs pairs = PairLeaves(fabric, own, leaves[best]);
    for (const size_t leaf : {i, best}) paired[leaf] = std::max(paired[leaf], pairs.size());
    if (!pairs.empty()) halves.push_back(std::move(pairs));
  }
}

// Each leaf of one half of a plane, paired with its like in the other half.
std::vector<Pairs> Halves(const Fabric& fabric, const Scope& scope,
                          const std::vector<PortId>& ports) {
  std::vector<PortId> placed = ports;
  std::erase_if(placed, [&](PortId port) { return fabric.port(port).leaf == kNone; });
  std::vector<Pairs> halves;
  for (const std::vector<Group>& leaves : LeavesByIsland(fabric, placed)) {
    if (scope.has_parts()) {
      PairNamedLeaves(fabric, scope, leaves, halves);
      continue;
    }
    const size_t half = (leaves.size() + 1) / 2;
    for (size_t i = 0; i < half && leaves.size() > 1; ++i) {
      const Group& other = leaves[(i + half) % leaves.size()];
      if (fabric.UplinkHops(leaves[i].front(), other.front()) <= 0) continue;
      Pairs pairs = PairLeaves(fabric, leaves[i], other);
      if (!pairs.empty()) halves.push_back(std::move(pairs));
    }
  }
  return halves;
}

class Bisection final : public LoadTest {
 public:
  explicit Bisection(const WorkloadContext& context) : LoadTest(context) {
    const std::vector<Pairs> halves = Halves(fabric(), context.scope, context.SoundPorts());
    for (const Spread spread : {kManyPaths, kOnePath}) {
      for (const Pairs& pairs : halves) Add({.pairs = pairs}, spread);
      for (const Pairs& pairs : halves) Add({.pairs = Reversed(pairs), .back = true}, spread);
    }
  }

  WorkloadOutcome Assess() const override {
    WorkloadOutcome outcome;
    Account("pair of leaves", "pairs of leaves", outcome);
    AddFigures(outcome.result);
    AddFinding(outcome);
    AddHashing(outcome);
    return outcome;
  }

 private:
  // One leaf sending to another.
  struct Crossing {
    Pairs pairs;
    bool back = false;
    SwitchId subject = kNone;  // In a retest against a leaf that passed: the one in doubt.
    int parent = kNone;        // And the unit that it stands in for, with one other.
    int parts_passed = kNone;  // Of those two, once this unit has been replaced by them.
    std::vector<double> rates;
    double total_bps = 0;
    double designed_bps = 0;
    double ports_bps = 0;  // What the ports would reach with nothing in their way.
    std::string trouble;
  };

  SwitchId From(const Crossing& crossing) const {
    return fabric().port(crossing.pairs.front().first).leaf;
  }
  SwitchId To(const Crossing& crossing) const {
    return fabric().port(crossing.pairs.front().second).leaf;
  }

  Unit& Add(Crossing crossing, Spread spread) {
    Unit& unit = units_.emplace_back(Unit{.variant = spread, .owns_leaves = true});
    for (const auto& [src, dst] : crossing.pairs) unit.ports.insert(unit.ports.end(), {src, dst});
    crossings_.push_back(std::move(crossing));
    return unit;
  }

  v1::WorkloadRound Settings(int /*variant*/) const override {
    v1::WorkloadRound settings;
    settings.set_duration_us(LoadMicros(stage()));
    return settings;
  }

  void AddFlows(int unit, uint64_t seed, Round& round) override {
    for (const auto& [src, dst] : crossings_[unit].pairs) {
      Connection connection = Connect(fabric(), src, dst, seed);
      if (units_[unit].variant == kManyPaths) {
        // Enough for a few ports to find every uplink.
        const int uplinks = fabric().node(From(crossings_[unit])).links_out.size();
        connection.spread = true;
        connection.queue_pairs = std::max(
            {connection.queue_pairs, kSpreadQueuePairs,
             std::min<int>(4 * kSpreadQueuePairs, 8 * uplinks / crossings_[unit].pairs.size())});
      }
      AddFlow(round, unit, connection, v1::PROBE_WRITE_BW);
    }
  }

  void Complete(Round& round) override {
    OfferDesignRates(fabric(), round);
    const auto rate_of = [&](const Connection& ends) {
      return std::min(fabric().port(ends.src).rate_bps, fabric().port(ends.dst).rate_bps);
    };
    PcieLoad pcie(fabric(), stage().probe().gpu_memory());
    for (const Connection& ends : round.connections) pcie.Add(ends.src, ends.dst, rate_of(ends));
    for (const Connection& ends : round.connections)
      hosts_bps_[ends.src] = rate_of(ends) * pcie.ShareOf(ends.src, ends.dst);
  }

  bool Passes(int unit, absl::Span<const Seen> flows) override {
    Crossing& crossing = crossings_[unit];
    crossing.rates.clear();
    crossing.total_bps = crossing.designed_bps = crossing.ports_bps = 0;
    for (const Seen& seen : flows) {
      crossing.rates.push_back(seen.measurement.payload_bps);
      crossing.total_bps += seen.measurement.payload_bps;
      crossing.designed_bps += context().Payload(seen.flow.offered_bps, seen.measurement);
      crossing.ports_bps += context().Payload(hosts_bps_[seen.connection.src], seen.measurement);
    }
    crossing.trouble = FirstTrouble(fabric(), flows);
    // Flows on one path each collide, so only what no collision causes can fail them.
    if (units_[unit].variant == kOnePath) return !IsAlarming(unit, flows);
    if (!crossing.trouble.empty() ||
        crossing.total_bps < limits().bisection() * crossing.designed_bps)
      return false;
    // If both leaves are good with others, what lies between the two is still in doubt.
    if (crossing.parent != kNone && ++crossings_[crossing.parent].parts_passed == 2)
      units_[crossing.parent].state = State::kFailing;
    return true;
  }

  // The ports only. A flow or two on each uplink could not tell one bad link from a thin leaf.
  std::vector<Connection> PairsToCheck(int unit) const override {
    std::vector<PortId> ports = units_[unit].ports;
    std::ranges::sort(ports);
    std::vector<Connection> pairs;
    for (const auto& [src, dst] : LeafMateHops(fabric(), ports))
      pairs.push_back(Connect(fabric(), src, dst, context().seed));
    return pairs;
  }

  // Tries each of the two leaves against one that passed.
  void Refine(int unit) override {
    const Crossing doubtful = crossings_[unit];
    if (units_[unit].variant == kOnePath || doubtful.parent != kNone ||
        doubtful.parts_passed != kNone)
      return;
    for (size_t offset = 1; offset < units_.size(); ++offset) {
      const size_t other = (unit + offset) % units_.size();
      const Crossing& good = crossings_[other];
      if (units_[other].state != State::kPassed || units_[other].variant != kManyPaths ||
          good.pairs.size() < doubtful.pairs.size() ||
          fabric().Distance(From(doubtful), To(good)) <= 0 ||
          fabric().Distance(From(good), To(doubtful)) <= 0 || From(good) == From(doubtful) ||
          To(good) == To(doubtful))
        continue;
      Pairs out = PairLeaves(fabric(), Ends(doubtful, true), Ends(good, false));
      Pairs in = PairLeaves(fabric(), Ends(good, true), Ends(doubtful, false));
      if (std::min(out.size(), in.size()) < doubtful.pairs.size()) continue;
      units_[unit].state = State::kReplaced;
      crossings_[unit].parts_passed = 0;
      for (Crossing& part : std::vector<Crossing>{
               {.pairs = std::move(out), .subject = From(doubtful), .parent = unit},
               {.pairs = std::move(in), .subject = To(doubtful), .parent = unit}}) {
        Unit& added = Add(std::move(part), kManyPaths);
        added.state = State::kFailing;
        added.failures = 1;
        added.checked = true;
      }
      return;
    }
  }

  static Group Ends(const Crossing& crossing, bool senders) {
    Group ports;
    ports.reserve(crossing.pairs.size());
    for (const auto& [src, dst] : crossing.pairs) ports.push_back(senders ? src : dst);
    return ports;
  }

  std::string NameOf(const Crossing& crossing) const {
    return absl::StrCat(fabric().node(From(crossing)).name, " -> ",
                        fabric().node(To(crossing)).name);
  }

  void AddFigures(v1::WorkloadResult& result) const {
    double total = 0;
    double designed = 0;
    double ports = 0;
    Figures& whole = *result.mutable_figures();
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      const Crossing& crossing = crossings_[unit];
      if (units_[unit].variant != kManyPaths || crossing.subject != kNone || crossing.rates.empty())
        continue;
      total += crossing.total_bps;
      designed += crossing.designed_bps;
      ports += crossing.ports_bps;
      v1::WorkloadResult::Row& row = *result.add_rows();
      row.set_subject(NameOf(crossing));
      Figures& figures = *row.mutable_figures();
      figures["total_gbps"] = crossing.total_bps / 1e9;
      figures["designed_gbps"] = crossing.designed_bps / 1e9;
      figures["share"] = crossing.total_bps / crossing.designed_bps;
      KeepLeast(whole, "share", figures["share"]);
    }
    if (total == 0) return;
    whole["total_gbps"] = total / 2 / 1e9;
    whole["designed_gbps"] = designed / 2 / 1e9;
    whole["oversubscription"] = ports / total;
    whole["designed_oversubscription"] = ports / designed;
    result.set_summary(
        absl::StrFormat("%s each way, or %.2f:1 where %.2f:1 is designed; the slowest leaf has %s "
                        "of its design (limit %s)",
                        FormatRate(total / 2), ports / total, ports / designed,
                        Percent(whole["share"]), Percent(limits().bisection())));
  }

  void AddFinding(WorkloadOutcome& outcome) const {
    Finding finding{
        .fails = true,
        .kind = "low_bisection",
        .action =
            "Run `quick`, which tests each uplink. If they pass, check that all of them are in the "
            "leaf's ECMP group, and that its hash includes the UDP source port."};
    std::set<SwitchId> certain;
    std::set<SwitchId> leaves;
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      if (units_[unit].state == State::kConvicted && crossings_[unit].subject != kNone)
        certain.insert(crossings_[unit].subject);
    }
    double worst = 1;
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      const Crossing& crossing = crossings_[unit];
      if (units_[unit].state != State::kConvicted) continue;
      if (!certain.contains(From(crossing)) && !certain.contains(To(crossing)))
        leaves.insert({From(crossing), To(crossing)});
      if (units_[unit].variant == kManyPaths)
        worst = std::min(worst, crossing.total_bps / crossing.designed_bps);
      if (finding.evidence.size() == kEvidenceLines) continue;
      finding.evidence.push_back(
          absl::StrCat("retest ", NameOf(crossing), ": ", FormatRate(crossing.total_bps), " of ",
                       FormatRate(crossing.designed_bps), " designed",
                       crossing.trouble.empty() ? "" : "; ", crossing.trouble));
    }
    const bool told_apart = leaves.empty();
    leaves.merge(certain);
    if (leaves.empty()) return;
    for (const SwitchId leaf : leaves) finding.suspects.push_back(Part::UplinkGroup(leaf));
    finding.summary =
        absl::StrCat(Phrases(fabric(), finding.suspects, told_apart ? "and" : "or"), ": ",
                     worst < limits().bisection()
                         ? absl::StrCat(Percent(worst), " of the designed bandwidth gets across")
                         : "some paths across fail");
    if (worst < limits().bisection()) finding.measures[Quantity::kWorkloadShare] = worst;
    outcome.findings.push_back(std::move(finding));
  }

  // Flows that keep to one path collide on any fabric. What matters is whether they do so more than
  // a fair hash would make them.
  void AddHashing(WorkloadOutcome& outcome) const {
    std::vector<double> rates;
    std::array<Pairs, 2> ways;
    double total = 0;
    double designed = 0;
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      const Crossing& crossing = crossings_[unit];
      if (units_[unit].variant != kOnePath || crossing.rates.empty()) continue;
      rates.insert(rates.end(), crossing.rates.begin(), crossing.rates.end());
      ways[crossing.back].insert(ways[crossing.back].end(), crossing.pairs.begin(),
                                 crossing.pairs.end());
      total += crossing.total_bps;
      designed += crossing.designed_bps;
    }
    if (total == 0) return;
    if (rates.size() != hashed_flows_) {
      hashed_flows_ = rates.size();
      const bool gpu_memory = stage().probe().gpu_memory();
      fair_bps_ =
          context().Payload(FairlyHashedTotal(fabric(), ways[0], gpu_memory, context().seed) +
                                FairlyHashedTotal(fabric(), ways[1], gpu_memory, context().seed),
                            {});
    }
    Figures& whole = *outcome.result.mutable_figures();
    whole["ecmp_share"] = total / designed;
    whole["ecmp_expected_share"] = fair_bps_ / designed;
    whole["ecmp_fairness"] = JainIndex(rates);
    const std::string words =
        absl::StrCat("unpinned flows reach ", Percent(total / designed),
                     " of the design, where a fair hash gives ", Percent(fair_bps_ / designed));
    absl::StrAppend(outcome.result.mutable_summary(), "; ", words);
    if (rates.size() < kFewestHashedFlows || total >= kLeastHashShare * fair_bps_ ||
        !outcome.findings.empty() || outcome.spoiled)
      return;
    std::set<Part> rails;
    for (const auto& [src, dst] : ways[0]) rails.insert(Part::Rail(fabric().port(src).rail));
    outcome.findings.push_back(
        {.kind = "uneven_ecmp",
         .suspects = {rails.begin(), rails.end()},
         .summary = absl::StrCat("ECMP spreads flows unevenly: ", words),
         .evidence = {absl::StrCat(Count(rates.size(), "flow"), ", with a fairness of ",
                                   Percent(JainIndex(rates)))},
         .action = "Check that the switches hash the UDP source port, each tier with a seed of its "
                   "own."});
  }

  std::vector<Crossing> crossings_;  // By unit.
  // By sender: what its flow would reach if no uplink held it.
  std::map<PortId, double> hosts_bps_;
  mutable size_t hashed_flows_ = 0;  // Every interim report asks, and the answer is slow to find.
  mutable double fair_bps_ = 0;
};

StageEstimate EstimateBisection(const Fabric& /*fabric*/, const Scope& /*scope*/,
                                const v1::Stage& stage) {
  return EstimateRounds(4, LoadMicros(stage) / 1e6);
}

std::string BisectionLimitsText(const v1::Stage& stage) {
  return absl::StrCat("at least ", ExactPercent(stage.limits().bisection()), " of the design");
}

const char* WhyNoBisection(const Fabric& fabric, const Scope& scope, const v1::Stage& /*stage*/) {
  if (scope.IsOfOneHost()) return "a run on one host leaves the uplinks alone";
  if (!Halves(fabric, scope, scope.AllPorts()).empty()) return nullptr;
  if (scope.has_parts()) return "no whole leaf is among the parts, or none has partners on another";
  return HasUnknownUplinks(fabric, scope) ? "no cabling file names the leaves and their uplinks"
                                          : "no uplink lies between the ports";
}

}  // namespace

const Pattern kBisectionPattern = {.title = "the full load across the spines",
                                   .make = MakeWorkload<Bisection>,
                                   .estimate = EstimateBisection,
                                   .limits_text = BisectionLimitsText,
                                   .why_not = WhyNoBisection,
                                   .needs_uplinks = true,
                                   .travels_as_jobs = true};

}  // namespace railcheck
