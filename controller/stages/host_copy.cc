// Copies between each GPU and its host.

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/stages/gpu_test.h"
#include "controller/stages/pattern.h"
#include "controller/topology/pcie_links.h"

namespace railcheck {
namespace {

// The narrowest link above the GPU as it was built, each way. 0 if that is not known.
double PcieCeilingOf(const v1::Gpu& gpu, const v1::GpuState& state) {
  std::vector<v1::PciDevice> links = PcieLinksAbove(gpu.pcie());
  if (const uint32_t generation = state.max_pcie_generation(); generation > 0) {
    v1::PciDevice& own = links.emplace_back();
    own.set_max_speed_gts(generation < 3 ? 2.5 * generation
                                         : std::ldexp(1, static_cast<int>(generation)));
    own.set_max_width(state.max_pcie_width());
  }
  double ceiling = 0;
  for (v1::PciDevice& link : links) {
    link.set_speed_gts(link.max_speed_gts());
    link.set_width(link.max_width());
    if (HasKnownLink(link))
      ceiling = ceiling == 0 ? PcieBps(link) : std::min(ceiling, PcieBps(link));
  }
  return ceiling;
}

int GpuOfCopy(const v1::HostTestResult::Copy& copy) {
  return static_cast<int>(copy.has_to() ? copy.to() : copy.from());
}

class HostCopy final : public GpuTest {
 public:
  explicit HostCopy(const WorkloadContext& context)
      : GpuTest(context, context.scope.AllHosts(), 1) {}

 private:
  using Medians = std::map<std::tuple<std::string, bool, int>, double>;

  void AddOrder(HostId /*host*/, v1::HostTest& test) const override {
    *test.mutable_host_copies() = CopiesOrder(test);
  }

  // By model, direction and GPU, since slots may differ by design. A host that has no like is
  // compared with itself, under kNone.
  Medians LikeRates() const {
    std::map<Medians::key_type, std::vector<double>> rates;
    for (const auto& [host, result] : done_) {
      for (const Result::Copy& copy : result.copies()) {
        for (const int gpu : {GpuOfCopy(copy), kNone})
          rates[{roster_.ModelOf(host), copy.has_to(), gpu}].push_back(copy.bps());
      }
    }
    Medians medians;
    for (const auto& [key, all] : rates) {
      if (all.size() > 1 || std::get<2>(key) == kNone) medians[key] = Median(all);
    }
    return medians;
  }

  void Judge(HostTestOutcome& outcome) const override {
    const Medians like = LikeRates();
    for (const auto& [host, result] : done_) {
      const std::string model = roster_.ModelOf(host);
      std::map<int, Observation> slow;
      for (const Result::Copy& copy : result.copies()) {
        const int gpu = GpuOfCopy(copy);
        const double ceiling = PcieCeilingOf(*roster_.GpusOf(host)[gpu], result.gpus(gpu));
        const double usual = like.at(
            {model, copy.has_to(), like.contains({model, copy.has_to(), gpu}) ? gpu : kNone});
        RateFloor floor;
        floor.Raise(limits().host_copy(), ceiling, "its PCIe link");
        floor.Raise(limits().like_gpus(), usual, "like GPUs'");
        floor.RaiseToContract(limits().min_host_copy_bps(), "min_host_copy");
        if (copy.bps() >= floor.bps) continue;
        slow[gpu].evidence.push_back(
            absl::StrCat(copy.has_to() ? "from" : "to", " the host: ", floor.Against(copy.bps())));
        KeepWorst({{Quantity::kWorkloadShare, copy.bps() / std::max(ceiling, usual)}},
                  slow[gpu].measures);
      }
      for (auto& [gpu, seen] : slow) AddSlowGpu(host, gpu, std::move(seen), outcome);
    }
  }

  void AddSlowGpu(HostId host, int gpu, Observation seen, HostTestOutcome& outcome) const {
    if (done_.at(host).gpus(gpu).copied_from_other_node()) {
      outcome
          .gaps
              ["copies were slow, and the agent may use no CPU of the GPU's NUMA node; give it all "
               "CPUs"]
          .insert(host);
      return;
    }
    if (context().fails_check(host, "gpu.link")) {
      outcome.spoiled = true;
      return;
    }
    seen.parts = {Part::Gpu(host, gpu)};
    seen.problem = "copies between it and the host are slow";
    seen.action =
        "Check its PCIe link under load (`lspci -vv`), the BIOS's PCIe and NUMA settings, and that "
        "all the host's memory channels are filled.";
    for (std::string& fact : FactsOf(host, gpu)) seen.evidence.push_back(std::move(fact));
    outcome.defects.push_back({"slow_copy", std::move(seen)});
  }

  void AddFigures(v1::WorkloadResult& whole) const override {
    std::array<std::vector<double>, 2> rates;  // To the host, and to the GPU.
    for (const auto& [host, result] : done_) {
      v1::WorkloadResult::Row& row = *whole.add_rows();
      row.set_subject(fabric().host(host).name);
      for (const Result::Copy& copy : result.copies()) {
        rates[copy.has_to()].push_back(copy.bps());
        const std::string name = copy.has_to() ? "to_gpu" : "to_host";
        KeepLeast(*row.mutable_figures(), name + "_gbyte_per_s", copy.bps() / 8e9);
        KeepLeast(*whole.mutable_figures(), name + "_gbyte_per_s", copy.bps() / 8e9);
        KeepLeast(*whole.mutable_figures(), name + "_gbps", copy.bps() / 1e9);
      }
    }
    Figures& figures = *whole.mutable_figures();
    figures["gpus"] = rates[1].size();
    whole.set_summary(absl::StrCat(Count(rates[1].size(), "GPU"), ": ",
                                   FormatByteRate(Median(rates[1])), " from the host (worst ",
                                   FormatByteRate(figures["to_gpu_gbps"] * 1e9), "), ",
                                   FormatByteRate(Median(rates[0])), " to it (worst ",
                                   FormatByteRate(figures["to_host_gbps"] * 1e9), ")"));
  }
};

// Before the hosts are asked, a GPU for each rail is the best guess.
StageEstimate EstimateHostCopy(const Fabric& fabric, const Scope& /*scope*/,
                               const v1::Stage& stage) {
  return EstimateRounds(1, fabric.rail_count() * (1.5 + 2e-6 * stage.probe().duration_us()));
}

std::string HostCopyLimitsText(const v1::Stage& stage) {
  const v1::Limits& limits = stage.limits();
  return absl::StrCat(
      "at least ", ExactPercent(limits.host_copy()), " of the PCIe link, and ",
      ExactPercent(limits.like_gpus()), " of like GPUs' rate",
      limits.min_host_copy_bps() > 0 ? ", and " + FormatByteRate(limits.min_host_copy_bps()) : "");
}

}  // namespace

const Pattern kHostCopyPattern = {.title = "copies between each GPU and its host",
                                  .default_probes = {},
                                  .make = MakeWorkload<HostCopy>,
                                  .estimate = EstimateHostCopy,
                                  .limits_text = HostCopyLimitsText,
                                  .why_not = WhySkipped,
                                  .uses_every_port = true,
                                  .sends_no_rdma = true};

}  // namespace railcheck
