// A ring all-reduce on each rail, at several sizes.

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/diagnosis/localiser.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/figures.h"
#include "controller/stages/load_test.h"
#include "controller/stages/patterns.h"
#include "controller/stages/shapes.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

// The variants. Only the largest is held against the limit.
enum Size : uint8_t { kLargest, kMiddle, kSmall, kChecked, kSizes };

constexpr double kLargestChunk = 16 << 20;  // 340 us at 400G, against a few for each step's start.
constexpr double kFewestSteps = 16;         // In the time of a load, however slow the ports.
constexpr uint32_t kSweepFactor = 16;
constexpr uint32_t kCheckedChunk = 256;

// A ring never makes up a pause of any of its ranks, so one must not weigh much.
uint64_t RingMicros(const v1::Stage& stage) { return 3 * LoadMicros(stage); }

// The time of one step of a ring is `alpha_seconds` + bytes / `beta_bytes_per_second`.
struct StepModel {
  double alpha_seconds = 0;
  double beta_bytes_per_second = 0;  // 0 if the sizes do not show it.
};
struct StepTime {
  double bytes = 0;
  double seconds = 0;
};

// Least squares of the relative errors, so that the small sizes count as much as the large.
StepModel FitSteps(const std::vector<StepTime>& steps) {
  double w = 0;
  double wx = 0;
  double wy = 0;
  double wxx = 0;
  double wxy = 0;
  for (const auto& [x, y] : steps) {
    const double weight = 1 / (y * y);
    w += weight;
    wx += weight * x;
    wy += weight * y;
    wxx += weight * x * x;
    wxy += weight * x * y;
  }
  const double spread = w * wxx - wx * wx;
  if (steps.size() < 2 || spread <= 1e-9 * w * wxx) return {};
  const double slope = (w * wxy - wx * wy) / spread;
  const double alpha = (wy - slope * wx) / w;
  if (slope <= 0) return {};
  return alpha < 0 ? StepModel{0, wxx / wxy} : StepModel{alpha, 1 / slope};
}

class AllReduce final : public LoadTest {
 public:
  explicit AllReduce(const WorkloadContext& context)
      : LoadTest(context), rings_(Rings(fabric(), context.SoundPorts())) {
    double chunk = kLargestChunk;
    for (const Group& ring : rings_) {
      for (const auto& [src, dst] : Hops(ring))
        chunk = std::min(
            chunk, fabric().FlowRate(src, dst) / 8 * LoadMicros(stage()) / 1e6 / kFewestSteps);
    }
    const uint32_t message = stage().probe().message_size();
    const uint32_t largest = chunk < message ? chunk : std::floor(chunk / message) * message;
    chunks_ = {largest, largest / kSweepFactor, largest / kSweepFactor / kSweepFactor,
               kCheckedChunk};
    for (uint32_t& bytes : chunks_) bytes = std::max(bytes / 4 * 4, 4U);
    for (int size = 0; size < kSizes; ++size) {
      for (const Group& ring : rings_) units_.push_back({.ports = ring, .variant = size});
    }
    results_.resize(units_.size());
  }

  WorkloadOutcome Assess() const override {
    WorkloadOutcome outcome;
    Account("ring", "rings", outcome);
    for (int ring = 0; ring < std::ssize(rings_); ++ring) AddRow(ring, outcome.result);
    AddFindings(outcome);
    Figures& figures = *outcome.result.mutable_figures();
    if (!figures.contains("bus_gbps")) return outcome;
    outcome.result.set_summary(
        absl::StrCat(Count(rings_.size(), "ring"), " at once; the slowest has a bus bandwidth of ",
                     FormatRate(figures["bus_gbps"] * 1e9), ", ", Percent(figures["share"]),
                     " of theoretical (limit ", Percent(limits().duplex_bandwidth()), ")"));
    return outcome;
  }

 private:
  struct Hop {
    Connection connection;
    double busy_bps = 0;
  };
  struct Result {
    double bus_bps = 0;
    double theoretical_bps = 0;
    uint32_t checked = 0;
    std::vector<Hop> hops;
    std::string trouble;
  };

  int UnitOf(int ring, int size) const { return size * rings_.size() + ring; }

  v1::WorkloadRound Settings(int size) const override {
    v1::WorkloadRound settings;
    settings.set_chunk_bytes(chunks_[size]);
    if (size == kLargest) settings.set_duration_us(RingMicros(stage()));
    if (size == kChecked) {
      settings.set_duration_us(LoadMicros(stage()));
      settings.set_reduce(true);
      settings.set_host_memory(true);
      settings.set_message_size(std::max(stage().probe().message_size(), kCheckedChunk));
    }
    return settings;
  }

  // Every attempt keeps its labels, so that one bad path fails them all, unless hops, or a bond's
  // queue pairs, could collide.
  void AddFlows(int unit, uint64_t seed, Round& round) override {
    const Group& ring = units_[unit].ports;
    const bool may_collide = std::ranges::any_of(ring, [&](PortId port) {
      return fabric().UplinkHops(port, ring.front()) == kNone || fabric().port(port).members > 1;
    });
    for (const auto& [src, dst] : Hops(ring)) {
      Flow& flow =
          AddFlow(round, unit, Connect(fabric(), src, dst, may_collide ? seed : context().seed),
                  v1::PROBE_RING);
      flow.offered_bps = fabric().FlowRate(src, dst);
      flow.duplex = true;
    }
  }

  bool Passes(int unit, absl::Span<const Seen> flows) override {
    Result& result =
        results_[unit] = {.bus_bps = HUGE_VAL, .theoretical_bps = HUGE_VAL, .checked = UINT32_MAX};
    std::vector<double> rates;
    rates.reserve(flows.size());
    for (const Seen& hop : flows) {
      rates.push_back(hop.measurement.payload_bps);
      result.theoretical_bps = std::min(result.theoretical_bps,
                                        context().Payload(hop.flow.offered_bps, hop.measurement));
      result.checked = std::min(result.checked, hop.story.ring().checked());
      result.hops.push_back({hop.connection, hop.story.ring().busy_bps()});
    }
    // The ranks keep step, so each has measured the same rate.
    result.bus_bps = Median(rates);
    result.trouble = FirstTrouble(fabric(), flows);
    const int size = units_[unit].variant;
    if (result.trouble.empty() && size == kChecked && result.checked == 0)
      result.trouble = "not one all-reduce was finished and checked";
    return result.trouble.empty() &&
           (size != kLargest ||
            result.bus_bps >= limits().duplex_bandwidth() * result.theoretical_bps);
  }

  // A hop across a convicted part comes first: a queue there also holds up its neighbour's
  // acknowledgements.
  const Hop& SlowestHop(const Result& result) const {
    return *std::ranges::min_element(result.hops, {}, [&](const Hop& hop) {
      return std::pair(!context().Explains(hop.connection), hop.busy_bps);
    });
  }

  std::string NameOf(int ring) const {
    const Port& port = fabric().port(rings_[ring].front());
    return absl::StrCat(
        "rail ", port.rail,
        port.tenant == 0 ? "" : absl::StrCat(" of ", fabric().spec().tenants(port.tenant - 1)));
  }

  void AddRow(int ring, v1::WorkloadResult& whole) const {
    const Result& largest = results_[UnitOf(ring, kLargest)];
    if (largest.hops.empty()) return;
    v1::WorkloadResult::Row& row = *whole.add_rows();
    row.set_subject(NameOf(ring));
    row.set_remark(absl::StrCat("slowest hop ", Arrow(fabric(), SlowestHop(largest).connection)));
    Figures& figures = *row.mutable_figures();
    const double ranks = rings_[ring].size();
    figures["ranks"] = ranks;
    figures["size_bytes"] = ranks * chunks_[kLargest];
    figures["bus_gbps"] = largest.bus_bps / 1e9;
    figures["algorithm_gbps"] = largest.bus_bps / 1e9 * ranks / (2 * (ranks - 1));
    figures["share"] = largest.bus_bps / largest.theoretical_bps;
    figures["checked"] = results_[UnitOf(ring, kChecked)].checked;
    std::vector<StepTime> steps;
    for (const int size : {kLargest, kMiddle, kSmall}) {
      const Result& result = results_[UnitOf(ring, size)];
      if (result.bus_bps > 0 && result.trouble.empty())
        steps.push_back({1.0 * chunks_[size], 8.0 * chunks_[size] / result.bus_bps});
    }
    if (const StepModel model = FitSteps(steps); model.beta_bytes_per_second > 0) {
      figures["alpha_us"] = model.alpha_seconds * 1e6;
      figures["beta_gbps"] = model.beta_bytes_per_second * 8 / 1e9;
      KeepMost(*whole.mutable_figures(), "alpha_us", figures["alpha_us"]);
      KeepLeast(*whole.mutable_figures(), "beta_gbps", figures["beta_gbps"]);
    }
    for (const char* name : {"bus_gbps", "algorithm_gbps", "share"})
      KeepLeast(*whole.mutable_figures(), name, figures[name]);
  }

  std::string Describe(int ring, const Result& result) const {
    if (!result.trouble.empty()) return absl::StrCat(NameOf(ring), ": ", result.trouble);
    const Hop& hop = SlowestHop(result);
    return absl::StrCat(NameOf(ring), ": ", FormatRate(result.bus_bps), " of ",
                        FormatRate(result.theoretical_bps), "; the slowest hop, ",
                        Arrow(fabric(), hop.connection), ", carries ", FormatRate(hop.busy_bps),
                        " while it is busy");
  }

  // Some hop is always the slowest. Only one that stands out from the others is to blame.
  Trail BehindShortfall(int unit) const {
    const Result& result = results_[unit];
    const Hop& slowest = SlowestHop(result);
    std::vector<double> rates;
    rates.reserve(result.hops.size());
    for (const Hop& hop : result.hops) rates.push_back(hop.busy_bps);
    if (!result.trouble.empty() || StandsOut(slowest.busy_bps, Median(rates)))
      return TrailOf(fabric(), context().paths.RouteOf(slowest.connection).out);
    Trail shared;
    for (const Part& part : SharedBy(unit)) shared.emplace_back(part, true);
    return shared;
  }

  // Rings whose slowest hops meet at one host or switch share a finding.
  void AddFindings(WorkloadOutcome& outcome) const {
    std::vector<int> convicted;
    std::vector<Trail> trails;
    for (int ring = 0; ring < std::ssize(rings_); ++ring) {
      for (int size = 0; size < kSizes; ++size) {
        if (units_[UnitOf(ring, size)].state != State::kConvicted) continue;
        convicted.push_back(UnitOf(ring, size));
        trails.push_back(BehindShortfall(convicted.back()));
        break;
      }
    }
    for (const Culprit& culprit : Localise(trails, {})) {
      const Result& first = results_[convicted[culprit.cases.front()]];
      Finding& finding = outcome.findings.emplace_back(
          Finding{.fails = true,
                  .kind = first.trouble.empty() ? "slow_allreduce" : "failed_allreduce",
                  .suspects = culprit.suspects,
                  .summary = absl::StrCat(
                      "the all-reduce ",
                      first.trouble.empty()
                          ? absl::StrCat("reaches ", Percent(first.bus_bps / first.theoretical_bps),
                                         " of theoretical")
                          : "fails",
                      " on ", Count(culprit.cases.size(), "ring"), ", and is slowest at ",
                      Phrases(fabric(), culprit.suspects, "or")),
                  .action = "Each hop passed by itself, so look for what delays a step: the host's "
                            "CPU power states, its memory and PCIe bandwidth with every rail busy, "
                            "and pause frames on the hop.",
                  .ports = PortsAmong(fabric(), culprit.suspects)});
      for (const int index : culprit.cases) {
        const Result& ring = results_[convicted[index]];
        if (ring.trouble.empty())
          KeepWorst({{Quantity::kWorkloadShare, ring.bus_bps / ring.theoretical_bps}},
                    finding.measures);
        if (finding.evidence.size() < kEvidenceLines)
          finding.evidence.push_back(
              Describe(convicted[index] % rings_.size(), results_[convicted[index]]));
      }
    }
  }

  const std::vector<Group> rings_;
  std::array<uint32_t, kSizes> chunks_{};
  std::vector<Result> results_;  // By unit.
};

StageEstimate EstimateAllReduce(const Fabric& /*fabric*/, const Scope& /*scope*/,
                                const v1::Stage& stage) {
  return EstimateRounds(
      4, (RingMicros(stage) + LoadMicros(stage) + 2 * stage.probe().duration_us()) / 4e6);
}

std::string AllReduceLimitsText(const v1::Stage& stage) {
  return absl::StrCat("bus bandwidth at least ", ExactPercent(stage.limits().duplex_bandwidth()),
                      " of theoretical");
}

}  // namespace

const Pattern kAllReducePattern = {.title = "all-reduce rings on every rail",
                                   .make = MakeWorkload<AllReduce>,
                                   .estimate = EstimateAllReduce,
                                   .limits_text = AllReduceLimitsText,
                                   .uses_every_port = true,
                                   .travels_as_jobs = true};

}  // namespace railcheck
