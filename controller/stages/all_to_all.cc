// Every port of a group sends to all the others at once.

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/diagnosis/localiser.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/design_rates.h"
#include "controller/stages/figures.h"
#include "controller/stages/load_test.h"
#include "controller/stages/patterns.h"
#include "controller/stages/shapes.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

// With fewer, an unlucky hash could hold one port back by itself.
constexpr int kFewestQueuePairs = 8;

int GroupSize(const v1::Stage& stage) { return stage.group_size() > 0 ? stage.group_size() : 32; }

// Each ring, dealt into groups of at most `size` that span as many leaves as they can.
std::vector<Group> AllToAllGroups(const Fabric& fabric, const std::vector<PortId>& ports,
                                  int size) {
  std::vector<Group> groups;
  for (const Group& ring : Rings(fabric, ports)) {
    const size_t first = groups.size();
    const size_t count = std::min((ring.size() + size - 1) / size, ring.size() / 2);
    groups.resize(first + count);
    for (size_t i = 0; i < ring.size(); ++i) groups[first + i % count].push_back(ring[i]);
  }
  return groups;
}

class AllToAll final : public LoadTest {
 public:
  explicit AllToAll(const WorkloadContext& context) : LoadTest(context) {
    for (Group& group : AllToAllGroups(fabric(), context.SoundPorts(), GroupSize(stage())))
      units_.push_back({.ports = std::move(group)});
    results_.resize(units_.size());
  }

  WorkloadOutcome Assess() const override {
    WorkloadOutcome outcome;
    Account("group", "groups", outcome);
    Figures& whole = *outcome.result.mutable_figures();
    const PortRate* slowest = nullptr;
    for (const Result& result : results_) {
      if (result.ports.empty()) continue;
      const PortRate& own = result.ports.front();
      if (slowest == nullptr || own.share() < slowest->share()) slowest = &own;
      v1::WorkloadResult::Row& row = *outcome.result.add_rows();
      row.set_subject(absl::StrCat("group ", outcome.result.rows_size()));
      row.set_remark(absl::StrCat("slowest port ", PortName(fabric(), own.port)));
      Figures& figures = *row.mutable_figures();
      figures["ports"] = result.ports.size() / 2.0;
      figures["total_gbps"] = result.total_bps / 1e9;
      figures["slowest_gbps"] = own.bps / 1e9;
      figures["share"] = own.share();
      figures["fairness"] = result.fairness;
      whole["total_gbps"] += figures["total_gbps"];
      for (const char* name : {"slowest_gbps", "share", "fairness"})
        KeepLeast(whole, name, figures[name]);
    }
    if (slowest == nullptr) return outcome;
    outcome.result.set_summary(absl::StrCat(FormatRate(whole["total_gbps"] * 1e9), " in ",
                                            Count(units_.size(), "group"), ", with a fairness of ",
                                            Percent(whole["fairness"]), "; ", Describe(*slowest)));
    AddFinding(outcome);
    return outcome;
  }

 private:
  struct PortRate {
    PortId port = kNone;
    bool sends = false;
    double bps = 0;
    double designed_bps = 0;
    double share() const { return bps / designed_bps; }
  };
  struct Result {
    std::vector<PortRate> ports;  // Both directions of each, the slowest first.
    double total_bps = 0;
    double fairness = 0;
    std::string trouble;
  };

  v1::WorkloadRound Settings(int /*variant*/) const override {
    v1::WorkloadRound settings;
    settings.set_duration_us(LoadMicros(stage()));
    return settings;
  }

  void AddFlows(int unit, uint64_t seed, Round& round) override {
    const Group& group = units_[unit].ports;
    const int peers = group.size() - 1;
    for (int shift = 1; shift <= peers; ++shift) {
      for (const auto& [src, dst] : Hops(group, shift)) {
        Connection connection = Connect(fabric(), src, dst, seed);
        const int wanted = std::max(connection.queue_pairs, kFewestQueuePairs);
        connection.queue_pairs = (wanted + peers - 1) / peers;
        connection.spread = true;
        AddFlow(round, unit, connection, v1::PROBE_WRITE_BW).duplex = true;
      }
    }
  }

  void Complete(Round& round) override { OfferDesignRates(fabric(), round); }

  bool Passes(int unit, absl::Span<const Seen> flows) override {
    std::map<std::pair<PortId, bool>, PortRate> rates;
    Result& result = results_[unit] = {.trouble = FirstTrouble(fabric(), flows)};
    for (const Seen& seen : flows) {
      result.total_bps += seen.measurement.payload_bps;
      for (const bool sends : {true, false}) {
        const PortId port = sends ? seen.connection.src : seen.connection.dst;
        PortRate& rate = rates.try_emplace({port, sends}, PortRate{port, sends}).first->second;
        rate.bps += seen.measurement.payload_bps;
        rate.designed_bps += context().Payload(seen.flow.offered_bps, seen.measurement);
      }
    }
    std::vector<double> shares;
    for (const auto& [key, rate] : rates) {
      result.ports.push_back(rate);
      if (rate.sends) shares.push_back(rate.share());
    }
    std::ranges::stable_sort(
        result.ports, [](const PortRate& a, const PortRate& b) { return a.share() < b.share(); });
    result.fairness = JainIndex(shares);
    troubled_[unit].clear();
    for (const Seen& seen : flows) {
      if (!seen.trouble.empty() && troubled_[unit].size() < units_[unit].ports.size())
        troubled_[unit].push_back(seen.connection);
    }
    return result.trouble.empty() && result.ports.front().share() >= limits().all_to_all() &&
           result.fairness >= limits().fairness();
  }

  // One ring through the group tries every port, and is far shorter than all of its pairs.
  std::vector<Connection> PairsToCheck(int unit) const override {
    std::vector<Connection> pairs = troubled_.at(unit);
    for (Connection& pair : pairs) pair.spread = pair.queue_pairs > 1;
    for (const auto& [src, dst] : Hops(units_[unit].ports))
      pairs.push_back(Connect(fabric(), src, dst, context().seed));
    return pairs;
  }

  std::string Describe(const PortRate& rate) const {
    return absl::StrCat(PortName(fabric(), rate.port), rate.sends ? " sends " : " receives ",
                        FormatRate(rate.bps), ", ", Percent(rate.share()),
                        " of its designed share (limit ", Percent(limits().all_to_all()), ")");
  }

  // Of the ports that reach the limit, or else of the best.
  double UsualShare(const Result& result) const {
    std::vector<double> shares;
    for (const PortRate& rate : result.ports) {
      if (rate.share() >= limits().all_to_all() || &rate == &result.ports.back())
        shares.push_back(rate.share());
    }
    return Median(shares);
  }

  // A port that is just under the limit, among others just over it, is no worse than they are.
  bool IsToBlame(const Result& result, const PortRate& rate, double usual) const {
    if (&rate == result.ports.data() && !result.trouble.empty()) return true;
    return StandsOut(rate.share(), usual) &&
           (rate.share() < limits().all_to_all() || &rate == result.ports.data());
  }

  void AddFinding(WorkloadOutcome& outcome) const {
    Finding finding{
        .fails = true,
        .kind = "slow_all_to_all",
        .action =
            "Each port passed by itself. Run `quick` to test the uplinks; if they pass, check the "
            "switches' hashing and buffers, and the NICs' congestion control."};
    std::vector<Observation> ports;
    std::set<Part> shared;
    for (int unit = 0; unit < std::ssize(units_); ++unit) {
      const Result& result = results_[unit];
      if (result.ports.empty()) continue;
      const bool convicted = units_[unit].state == State::kConvicted;
      const double usual = UsualShare(result);
      for (const PortRate& rate : result.ports) {
        const bool is_slow = convicted && IsToBlame(result, rate, usual);
        if (!is_slow && rate.share() < limits().all_to_all()) continue;
        ports.push_back({.route = {.out = {rate.sends ? Fabric::Sending(rate.port)
                                                      : Fabric::Receiving(rate.port)}},
                         .grade = {is_slow ? Symptom::kSlow : Symptom::kNone}});
      }
      if (convicted && !IsToBlame(result, result.ports.front(), usual))
        std::ranges::copy(SharedBy(unit), std::inserter(shared, shared.end()));
      if (convicted)
        KeepWorst({{Quantity::kWorkloadShare, result.ports.front().share()}}, finding.measures);
      if (!convicted || finding.evidence.size() == kEvidenceLines) continue;
      finding.evidence.push_back(result.trouble.empty()
                                     ? absl::StrCat(Describe(result.ports.front()),
                                                    "; its group's fairness is ",
                                                    Percent(result.fairness))
                                     : result.trouble);
    }
    finding.suspects = AllSuspects(Localise(fabric(), ports));
    const bool is_shared = finding.suspects.empty();
    finding.suspects.insert(finding.suspects.end(), shared.begin(), shared.end());
    if (finding.suspects.empty()) return;
    finding.ports = PortsAmong(fabric(), finding.suspects);
    finding.summary = absl::StrCat("all-to-all traffic falls short at ",
                                   Phrases(fabric(), finding.suspects, "and"),
                                   is_shared ? ", where no port stands out" : "");
    outcome.findings.push_back(std::move(finding));
  }

  std::vector<Result> results_;  // By unit.
  std::map<int, std::vector<Connection>> troubled_;
};

StageEstimate EstimateAllToAll(const Fabric& /*fabric*/, const Scope& /*scope*/,
                               const v1::Stage& stage) {
  return EstimateRounds(1, LoadMicros(stage) / 1e6);
}

std::string AllToAllLimitsText(const v1::Stage& stage) {
  return absl::StrCat("each port at least ", ExactPercent(stage.limits().all_to_all()),
                      " of its share; fairness ", ExactPercent(stage.limits().fairness()));
}

}  // namespace

const Pattern kAllToAllPattern = {.title = "all hosts sending to all",
                                  .make = MakeWorkload<AllToAll>,
                                  .estimate = EstimateAllToAll,
                                  .limits_text = AllToAllLimitsText,
                                  .uses_every_port = true,
                                  .travels_as_jobs = true};

}  // namespace railcheck
