// `railcheck probe`: one pair, with its paths and a sweep of message sizes.

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/units.h"
#include "controller/model/probe.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/figures.h"
#include "controller/stages/patterns.h"
#include "controller/stages/workload.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr uint32_t kSmallestSize = 64;
constexpr uint32_t kLargestSize = 1 << 20;
constexpr int kSizeFactor = 4;
constexpr double kFewestMessages = 32;  // In a probe's duration.

class PairProbe final : public Workload {
 public:
  explicit PairProbe(const WorkloadContext& context)
      : Workload(context),
        pair_(Connect(fabric(), stage().pair(0), stage().pair(1), context.seed)) {}

  Step Next() override {
    Step step;
    if (!std::exchange(traced_, true) && context().paths.WantsTracing(pair_, step.traces))
      return step;
    if (!std::exchange(judged_, true)) return {.round = context().PairChecks({pair_}).front()};
    const double most = fabric().FlowRate(pair_.src, pair_.dst) / 8 *
                        stage().probe().duration_us() / 1e6 / kFewestMessages;
    if (!works_ || size_ > std::min<double>(kLargestSize, most)) return {};
    Round round =
        ScreeningRound(fabric(), {{pair_.src, pair_.dst}}, {v1::PROBE_WRITE_BW, v1::PROBE_READ_BW},
                       stage().probe(), context().seed);
    round.workload.emplace().set_message_size(std::exchange(size_, size_ * kSizeFactor));
    return {.round = std::move(round)};
  }

  void Fold(const RoundResult& result) override {
    v1::WorkloadResult::Row* row = result.round.workload ? result_.add_rows() : nullptr;
    if (row != nullptr) row->set_subject(FormatSize(result.round.Settings().message_size()));
    Figures& figures = row != nullptr ? *row->mutable_figures() : *result_.mutable_figures();
    for (int i = 0; i < std::ssize(result.round.flows); ++i) {
      const Measurement& measurement = result.measurements[i];
      const v1::Probe probe = result.round.flows[i].probe;
      const std::string operation = IsRead(probe) ? "read" : "write";
      if (measurement.outcome != v1::OUTCOME_OK) {
        works_ &= row != nullptr;
        if (row == nullptr) continue;
        row->set_remark(absl::StrCat(ProbeName(probe), ": ", result.TroubleOf(i)));
        (WasMeasured(measurement.outcome) ? failures_ : gaps_)
            .push_back(absl::StrCat("at ", row->subject(), ", ", row->remark()));
      } else if (IsBandwidth(probe)) {
        figures[operation + "_gbps"] = measurement.payload_bps / 1e9;
      } else {
        figures[operation + "_latency_us"] = measurement.latency.p50_ns / 1e3;
      }
    }
  }

  WorkloadOutcome Assess() const override {
    WorkloadOutcome outcome{.result = result_, .gaps = gaps_, .spoiled = context().Explains(pair_)};
    if (!failures_.empty() && !outcome.spoiled) {
      outcome.findings.push_back(
          {.fails = true,
           .kind = "failed_sweep",
           .suspects = {Part::Port(pair_.src), Part::Port(pair_.dst)},
           .summary = absl::StrCat(Arrow(fabric(), pair_), " fails at some message sizes"),
           .evidence = failures_,
           .action = "Probe each of the two against a third port, to tell which it is.",
           .ports = {pair_.src, pair_.dst}});
    }
    const Route route = context().paths.RouteOf(pair_);
    outcome.result.set_summary(
        absl::StrCat("out ", Describe(route.out), "; back ", Describe(route.back)));
    return outcome;
  }

 private:
  // "gpu1/0 -> leaf0 up1 -> spine1 down3 -> leaf3 -> gpu2/0": each switch with the port that it
  // leaves by.
  std::string Describe(const Path& path) const {
    const PortId dst = fabric().PartOf(path.back()).index;
    std::string text = PortName(fabric(), fabric().PartOf(path.front()).index);
    for (const LinkId link : path) {
      const LinkKind kind = fabric().KindOf(link);
      if (kind == LinkKind::kUplink) {
        const Uplink& uplink = fabric().uplinks()[fabric().PartOf(link).index];
        absl::StrAppend(&text, " -> ", fabric().node(fabric().From(link)).name, " ",
                        Fabric::LeadsUp(link) ? uplink.lower_port : uplink.upper_port);
      } else if (kind == LinkKind::kGroup && Fabric::LeadsUp(link)) {
        absl::StrAppend(&text, " -> ", fabric().node(fabric().PartOf(link).index).name,
                        " -> (not traced)");
      } else if (kind == LinkKind::kOpaque && path.size() == 3) {
        text += " -> (switches that no cabling file names)";
      }
    }
    if (const SwitchId leaf = fabric().port(dst).leaf; leaf != kNone)
      absl::StrAppend(&text, " -> ", fabric().node(leaf).name);
    return absl::StrCat(text, " -> ", PortName(fabric(), dst));
  }

  const Connection pair_;
  bool traced_ = false;
  bool judged_ = false;
  bool works_ = true;
  uint32_t size_ = kSmallestSize;
  v1::WorkloadResult result_;
  std::vector<std::string> failures_;  // Of the sweep.
  std::vector<std::string> gaps_;
};

StageEstimate EstimateProbe(const Fabric& /*fabric*/, const Scope& /*scope*/,
                            const v1::Stage& stage) {
  return EstimateRounds(8, 2 * stage.probe().duration_us() / 1e6);
}

}  // namespace

const Pattern kProbePattern = {.title = "one pair of ports",
                               .default_probes = kAllProbes,
                               .make = MakeWorkload<PairProbe>,
                               .estimate = EstimateProbe,
                               .checks_count = true};

}  // namespace railcheck
