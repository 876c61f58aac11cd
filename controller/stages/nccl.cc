// Collectives by the host's own NCCL or RCCL: within each host, and then between hosts.

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/collectives.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/stages/gpu_test.h"
#include "controller/stages/nccl_groups.h"
#include "controller/stages/nccl_orders.h"
#include "controller/stages/pattern.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr v1::Collective kAllCollectives[] = {v1::COLLECTIVE_ALL_REDUCE, v1::COLLECTIVE_ALL_GATHER,
                                              v1::COLLECTIVE_REDUCE_SCATTER,
                                              v1::COLLECTIVE_ALL_TO_ALL};

// Before 2.9 the minor version had one digit.
std::string NcclVersionText(uint32_t code) {
  const uint32_t major = code < 10'000 ? 1000 : 10'000;
  return absl::StrCat(code / major, ".", code % major / 100, ".", code % 100);
}

// What its switches offer each GPU. 0 where links join the GPUs directly, in patterns of their own.
double SwitchedBps(const v1::HostTestResult& result) {
  double least = std::numeric_limits<double>::infinity();
  for (const v1::GpuState& gpu : result.gpus()) {
    double bps = 0;
    for (const v1::GpuState::Link& link : gpu.links()) bps += link.bps();
    least = std::min(least, gpu.switched() ? bps : 0);
  }
  return least;
}

class Nccl final : public GpuTest {
 public:
  explicit Nccl(const WorkloadContext& context) : GpuTest(context, context.scope.AllHosts(), 1) {}

  Step Next() override {
    if (!groups_) {
      if (Step step = GpuTest::Next(); !step.finished()) return step;
      groups_.emplace(context(), roster_, FitHosts());
    }
    return groups_->Next();
  }

  void NoteHostTests(const v1::HostTestResults& results) override {
    if (groups_) return groups_->NoteHostTests(results);
    GpuTest::NoteHostTests(results);
  }

  void NoteReadings(const v1::Readings& readings) override {
    if (groups_) groups_->NoteReadings(readings);
  }

 private:
  void AddOrder(HostId host, v1::HostTest& test) const override {
    OrderCollectives({std::begin(kAllCollectives), std::end(kAllCollectives)},
                     kLargestCollectiveSize, test.gpus_size(),
                     NcclVariablesOf(context(), roster_, host), test);
  }

  CollectiveTimings TimingsOf(HostId host) const {
    CollectiveTimings timings(done_.at(host).gpus_size());
    timings.Add(done_.at(host).nccl());
    return timings;
  }

  bool FailsAny(HostId host, std::initializer_list<const char*> checks) const {
    return !context().with_waivers.contains(host) &&
           std::ranges::any_of(
               checks, [&](const char* check) { return context().fails_check(host, check); });
  }

  // Such a host would spoil its group, for a fault that has its own finding.
  bool HasKnownFault(HostId host) const {
    return HasEarlierFault(host) ||
           FailsAny(host, {"gpu.count", "gpu.direct", "pcie.acs", "system.memlock"}) ||
           std::ranges::any_of(RailsOf(context(), host), [&](PortId port) {
             return !context().sound(Fabric::Sending(port)) || context().has_setup_problem(port) ||
                    (context().fails_qos(port) && !context().with_waivers.contains(host));
           });
  }

  std::map<HostId, NcclGroups::Member> FitHosts() {
    std::set<HostId> faulty;
    for (const HostDefect& defect : JudgeHosts().defects) {
      const HostId host = HostOf(fabric(), defect.seen.parts.front());
      if (defect.seen.fails && !context().with_waivers.contains(host)) faulty.insert(host);
    }
    std::map<HostId, NcclGroups::Member> members;
    for (const auto& [host, result] : done_) {
      if (faulty.contains(host) || HasKnownFault(host)) {
        left_out_.push_back(host);
      } else if (roster_.hosts().contains(host)) {
        const uint64_t memory =
            std::ranges::min_element(result.gpus(), {}, &v1::GpuState::memory_bytes)
                ->memory_bytes();
        members[host] = {std::max<uint64_t>(std::bit_floor(LargestGpuBuffer(memory)), 1 << 10),
                         TimingsOf(host).BusBps(v1::COLLECTIVE_ALL_GATHER)};
      }
    }
    // A cluster of one has nothing between hosts to test.
    const bool lacks_partners =
        context().scope.AllHosts().size() == 1 && fabric().hosts().size() > 1;
    is_alone_ =
        members.size() == 1 && done_.size() == 1 && roster_.gaps().empty() && !lacks_partners;
    if (is_alone_) members.clear();
    return members;
  }

  void Judge(HostTestOutcome& outcome) const override {
    std::map<bool, std::map<uint32_t, int>> versions;  // NCCL's and RCCL's.
    std::map<std::pair<std::string, v1::Collective>, std::vector<double>> rates;
    for (const auto& [host, result] : done_) {
      ++versions[IsAmd(host)][result.nccl().version()];
      const CollectiveTimings timings = TimingsOf(host);
      for (const v1::Collective collective : kAllCollectives)
        rates[{roster_.ModelOf(host), collective}].push_back(timings.BusBps(collective));
    }
    for (auto& [key, all] : rates) all = {Median(all)};
    for (const auto& [host, result] : done_) {
      // Of two that are as common, the later.
      const auto& counts = versions[IsAmd(host)];
      const uint32_t usual =
          std::max_element(counts.rbegin(), counts.rend(), [](const auto& a, const auto& b) {
            return a.second < b.second;
          })->first;
      if (result.nccl().version() != usual) {
        outcome.defects.push_back(
            {"nccl_version",
             {{Part::Host(host)},
              "its NCCL differs from the other hosts'",
              "Install the same version everywhere.",
              {absl::StrCat("it has ", NcclVersionText(result.nccl().version()), ", and most have ",
                            NcclVersionText(usual))}}});
      }
      const bool has_rdma = std::ranges::any_of(RailsOf(context(), host), [&](PortId port) {
        return context().sound(Fabric::Sending(port));
      });
      if (result.nccl().network() == "Socket" && has_rdma) {
        outcome.defects.push_back(
            {"nccl_sockets",
             {{Part::Host(host)},
              "NCCL falls back to TCP sockets, and does not use RDMA",
              "Remove NCCL_IB_DISABLE and NCCL_NET from /etc/nccl.conf and the agent's "
              "environment, and check that libibverbs and any network plugin load.",
              {"NCCL's log says 'Using network Socket'"}}});
      }
      Observation slow{{Part::Host(host)},
                       "collectives within the host are slow",
                       "Run `railcheck run gpu`, and compare `nvidia-smi topo -m`, ACS and "
                       "/etc/nccl.conf with a good host's."};
      const CollectiveTimings timings = TimingsOf(host);
      for (const v1::Collective collective : kAllCollectives) {
        const double like = rates[{roster_.ModelOf(host), collective}].front();
        RateFloor floor;
        floor.Raise(limits().nvlink(), SwitchedBps(result), "its links");
        floor.Raise(limits().like_gpus(), like, "like hosts'");
        if (collective == v1::COLLECTIVE_ALL_REDUCE)
          floor.RaiseToContract(limits().min_host_bus_bps(), "min_host_bus");
        if (timings.ranks() == 1 || timings.BusBps(collective) >= floor.bps) continue;
        slow.evidence.push_back(absl::StrCat(CollectiveName(collective), ": ",
                                             floor.Against(timings.BusBps(collective))));
        KeepWorst(
            {{Quantity::kWorkloadShare, timings.BusBps(collective) / std::max(like, floor.bps)}},
            slow.measures);
      }
      if (slow.evidence.empty()) continue;
      if (HasEarlierFault(host) || FailsAny(host, {"pcie.acs", "gpu.count"})) {
        outcome.spoiled = true;
      } else {
        outcome.defects.push_back({"nccl_slow", std::move(slow)});
      }
    }
  }

  bool IsAmd(HostId host) const { return roster_.GpusOf(host).front()->vendor() == "AMD"; }

  void AddMore(HostTestOutcome& outcome) const override {
    for (const HostId host : left_out_) {
      outcome.tested.erase(host);
      // Like a waived port in any workload, it is otherwise only noted.
      if (!context().with_waivers.contains(host) || groups_->LargestSweep() == nullptr)
        outcome
            .gaps["its fault kept it from the collectives between hosts; run them after the repair"]
            .insert(host);
    }
    if (is_alone_ && fabric().hosts().size() > 1) outcome.tested.clear();
    if (groups_) groups_->AddTo(outcome);
  }

  void AddFigures(v1::WorkloadResult& whole) const override {
    std::vector<std::pair<double, HostId>> within;
    within.reserve(done_.size());
    for (const auto& [host, result] : done_)
      within.emplace_back(TimingsOf(host).BusBps(v1::COLLECTIVE_ALL_REDUCE), host);
    std::ranges::sort(within);
    const auto [median_bps, median_host] = within[within.size() / 2];
    Figures& figures = *whole.mutable_figures();
    std::string summary = absl::StrCat(IsAmd(median_host) ? "RCCL " : "NCCL ",
                                       NcclVersionText(done_.at(median_host).nccl().version()));
    if (const NcclRun* run = groups_ ? groups_->LargestSweep() : nullptr) {
      const double bps = run->timings.BusBps(v1::COLLECTIVE_ALL_REDUCE);
      SetBothRates(figures, "bus", bps);
      figures["share"] = bps / run->ceiling_bps;
      figures["ranks"] = run->timings.ranks();
      for (const auto& [name, collective] : {std::pair("all_gather_bus", v1::COLLECTIVE_ALL_GATHER),
                                             {"reduce_scatter_bus", v1::COLLECTIVE_REDUCE_SCATTER},
                                             {"all_to_all_bus", v1::COLLECTIVE_ALL_TO_ALL}}) {
        if (run->timings.BusBps(collective) > 0)
          SetBothRates(figures, name, run->timings.BusBps(collective));
      }
      absl::StrAppend(&summary, "; all-reduce of ", FormatSize(run->timings.LargestSize()), " on ",
                      Count(run->timings.ranks(), "GPU"), " has a bus bandwidth of ",
                      FormatByteRate(bps),
                      run->timings.BusBps(v1::COLLECTIVE_ALL_TO_ALL) > 0
                          ? ""
                          : "; all-to-all was not run between hosts");
    }
    if (median_bps > 0) {
      SetBothRates(figures, "host_bus", within.front().first);
      absl::StrAppend(&summary, "; all-reduce within a host has ", FormatByteRate(median_bps),
                      " (worst ", FormatByteRate(within.front().first), ")");
    }
    if (is_alone_)
      absl::StrAppend(&summary, "; no other host has GPUs, so nothing ran between hosts");
    if (!left_out_.empty())
      absl::StrAppend(&summary,
                      "; left out between hosts for their faults: ", HostList(fabric(), left_out_));
    if (groups_ && !groups_->uncounted().empty())
      absl::StrAppend(&summary, "; no counter showed the rails' bytes on ",
                      Count(groups_->uncounted().size(), "host"));
    whole.set_summary(summary);
    whole.set_environment(ShellText(NcclVariablesOf(context(), roster_, median_host)));
    if (groups_) groups_->AddRows(whole);
    TimingsOf(median_host)
        .AddRows("within " + fabric().host(median_host).name, /*all_sizes=*/true, /*ceiling_bps=*/0,
                 whole);
  }

  std::optional<NcclGroups> groups_;
  std::vector<HostId> left_out_;
  bool is_alone_ = false;
};

StageEstimate EstimateNccl(const Fabric& fabric, const Scope& scope, const v1::Stage& /*stage*/) {
  const size_t hosts = scope.AllHosts().size();
  return EstimateRounds(hosts == 1  ? 1
                        : hosts < 4 ? 2
                                    : 3,
                        25 + fabric.rail_count() * (1 + 0.002 * hosts));
}

std::string NcclLimitsText(const v1::Stage& stage) {
  const v1::Limits& limits = stage.limits();
  return absl::StrCat("right values; between hosts ", ExactPercent(limits.nccl()),
                      " of the rails, and ", ExactPercent(limits.like_gpus()),
                      " of like hosts' rate",
                      limits.min_bus_bps() > 0
                          ? "; all-reduce across all at " + FormatByteRate(limits.min_bus_bps())
                          : "",
                      limits.min_host_bus_bps() > 0
                          ? "; within a host at " + FormatByteRate(limits.min_host_bus_bps())
                          : "");
}

}  // namespace

const Pattern kNcclPattern = {.title = "NCCL, within and across hosts",
                              .make = MakeWorkload<Nccl>,
                              .estimate = EstimateNccl,
                              .limits_text = NcclLimitsText,
                              .why_not = WhySkipped,
                              .uses_every_port = true};

}  // namespace railcheck
