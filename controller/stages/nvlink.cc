// The links between each host's GPUs: NVLink, or xGMI.

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/stages/gpu_test.h"
#include "controller/stages/pattern.h"

namespace railcheck {
namespace {

constexpr uint64_t kCorrectedLinkErrorsAllowed = 100;
constexpr char kMendNvlink[] =
    "Read `nvidia-smi nvlink -s -e` or `amd-smi xgmi`, and power-cycle the host. If that does not "
    "help, reseat or replace the GPU, its bridge or its baseboard.";

int LinksUp(const v1::GpuState& gpu) {
  return static_cast<int>(std::ranges::count_if(gpu.links(), &v1::GpuState::Link::up));
}

class Nvlink final : public GpuTest {
 public:
  explicit Nvlink(const WorkloadContext& context) : GpuTest(context, context.scope.AllHosts(), 2) {}

 private:
  // What the GPUs of one model of host show.
  struct Like {
    int links = 0;  // The most, as the next is.
    double link_bps = 0;
    std::map<double, std::vector<double>> copies;  // By what their links offer.
    std::map<double, double> median_copy;
  };

  void AddOrder(HostId /*host*/, v1::HostTest& test) const override {
    *test.mutable_peer_copies() = CopiesOrder(test);
  }

  std::map<std::string, Like> Likes() const {
    std::map<std::string, Like> likes;
    for (const auto& [host, result] : done_) {
      Like& like = likes[roster_.ModelOf(host)];
      for (const v1::GpuState& gpu : result.gpus()) {
        // A baseboard with switches uses all the links that its GPUs have.
        like.links = std::max(like.links, gpu.switched() ? gpu.links_size() : LinksUp(gpu));
        for (const v1::GpuState::Link& link : gpu.links())
          like.link_bps = std::max(like.link_bps, link.bps());
      }
      for (const Result::Copy& copy : result.copies())
        like.copies[copy.link_bps()].push_back(copy.bps());
    }
    for (auto& [model, like] : likes) {
      for (const auto& [offered, rates] : like.copies) like.median_copy[offered] = Median(rates);
    }
    return likes;
  }

  void Judge(HostTestOutcome& outcome) const override {
    const std::map<std::string, Like> likes = Likes();
    for (const auto& [host, result] : done_) {
      const Like& like = likes.at(roster_.ModelOf(host));
      const auto unregistered = std::ranges::find_if(
          result.gpus(), [](const v1::GpuState& gpu) { return !gpu.fabric_problem().empty(); });
      if (unregistered != result.gpus().end()) {
        outcome.defects.push_back({"fabric_manager",
                                   {{Part::Host(host)},
                                    "the GPUs have not registered with the fabric manager",
                                    kStartFabricManager,
                                    {unregistered->fabric_problem()}}});
        continue;
      }
      std::set<int> named = JudgeStates(host, like, outcome);
      JudgeSpeedsAndErrors(host, like, named, outcome);
      JudgeCopies(host, like, named, outcome);
      AddGaps(host, like, outcome.gaps);
    }
  }

  void AddGaps(HostId host, const Like& like, HostGaps& gaps) const {
    const Result& result = done_.at(host);
    const auto add = [&](const std::string& reason) {
      gaps[reason + ". To go without, add `skip_checks: [nvlink]`"].insert(host);
    };
    const v1::GpuState& first = result.gpus(0);
    if (!first.links_unknown().empty() && !result.copies().empty())
      add(Printable(first.links_unknown()));
    if (like.links == 0 && !first.links().empty())
      add("no link between GPUs is up, which is right only for cards without bridges");
    if (LinksUp(first) > 0 && result.copies().empty() && like.copies.empty())
      add("links are up, and none is known to join two of the agent's GPUs");
    if (std::ranges::any_of(result.gpus(), [](const v1::GpuState& gpu) {
          return LinksUp(gpu) > 0 && !gpu.has_uncorrected_link_errors();
        }))
      add("the errors of the links between GPUs cannot be read");
  }

  void AddDefect(const char* kind, HostId host, const std::vector<int>& gpus, Observation seen,
                 HostTestOutcome& outcome) const {
    // Of more than two, all can be at fault only for what they share.
    if (gpus.size() > 2 && std::ssize(gpus) == done_.at(host).gpus_size()) {
      seen.parts = {Part::Host(host)};
    } else {
      for (const int gpu : gpus) seen.parts.push_back(Part::Gpu(host, gpu));
    }
    seen.action = kMendNvlink;
    seen.evidence.resize(std::min<size_t>(seen.evidence.size(), 3));
    for (std::string& fact : FactsOf(host, gpus.front())) seen.evidence.push_back(std::move(fact));
    outcome.defects.push_back({kind, std::move(seen)});
  }

  // Returns the GPUs that lack links.
  std::set<int> JudgeStates(HostId host, const Like& like, HostTestOutcome& outcome) const {
    const Result& result = done_.at(host);
    std::set<int> lacking;
    int fewest = like.links;
    for (int gpu = 0; gpu < result.gpus_size(); ++gpu) {
      if (!result.gpus(gpu).links_unknown().empty() || LinksUp(result.gpus(gpu)) == like.links)
        continue;
      lacking.insert(gpu);
      fewest = std::min(fewest, LinksUp(result.gpus(gpu)));
    }
    // Without switches, a link is down at both its ends.
    const bool apart = std::ranges::any_of(result.gpus(), &v1::GpuState::switched) &&
                       std::ssize(lacking) < result.gpus_size();
    std::vector<std::vector<int>> faults;
    for (const int gpu : lacking) {
      if (!apart && LinksUp(result.gpus(gpu)) > fewest) continue;
      if (apart || faults.empty()) faults.emplace_back();
      faults.back().push_back(gpu);
    }
    for (const std::vector<int>& gpus : faults) {
      const int up = LinksUp(result.gpus(gpus.front()));
      AddDefect("nvlink_down", host, gpus,
                {.problem = "a link to the other GPUs is down",
                 .evidence = {absl::StrCat(up, " of ", Count(like.links, "link"), " are up")},
                 .measures = {{Quantity::kWorkloadShare, 1.0 * up / like.links}}},
                outcome);
    }
    return lacking;
  }

  void JudgeSpeedsAndErrors(HostId host, const Like& like, std::set<int>& named,
                            HostTestOutcome& outcome) const {
    const Result& result = done_.at(host);
    for (int gpu = 0; gpu < result.gpus_size(); ++gpu) {
      const v1::GpuState& state = result.gpus(gpu);
      if (named.contains(gpu)) continue;
      const auto slow = std::ranges::find_if(state.links(), [&](const v1::GpuState::Link& link) {
        return link.has_bps() && link.bps() < 0.95 * like.link_bps;
      });
      if (state.uncorrected_link_errors() > 0) {
        named.insert(gpu);
        AddDefect(
            "nvlink_errors", host, {gpu},
            {.problem = "its links to the other GPUs fail under load",
             .evidence = {Count(state.uncorrected_link_errors(), "recovery or uncorrected error",
                                "recoveries and uncorrected errors")}},
            outcome);
      } else if (slow != state.links().end()) {
        named.insert(gpu);
        AddDefect("slow_nvlink", host, {gpu},
                  {.problem = "a link to the other GPUs has trained to a low speed",
                   .evidence = {absl::StrCat("it runs at ", FormatByteRate(slow->bps()),
                                             ", and others at ", FormatByteRate(like.link_bps))},
                   .measures = {{Quantity::kWorkloadShare, slow->bps() / like.link_bps}}},
                  outcome);
      } else if (state.corrected_link_errors() > kCorrectedLinkErrorsAllowed) {
        AddDefect("nvlink_errors", host, {gpu},
                  {.problem = "its links to the other GPUs correct errors under load",
                   .evidence = {Count(state.corrected_link_errors(), "corrected error")},
                   .fails = false},
                  outcome);
      }
    }
  }

  // The GPUs that most of the slow copies have in common take them, until none is left.
  void JudgeCopies(HostId host, const Like& like, const std::set<int>& named,
                   HostTestOutcome& outcome) const {
    const Result& result = done_.at(host);
    std::vector<std::pair<const Result::Copy*, RateFloor>> slow;
    for (const Result::Copy& copy : result.copies()) {
      RateFloor floor;
      floor.Raise(limits().nvlink(), copy.link_bps(), "its links");
      floor.Raise(limits().like_gpus(), like.median_copy.at(copy.link_bps()), "like GPUs'");
      floor.RaiseToContract(limits().min_peer_copy_bps(), "min_peer_copy");
      if (copy.bps() < floor.bps && !named.contains(static_cast<int>(copy.from())) &&
          !named.contains(static_cast<int>(copy.to())))
        slow.emplace_back(&copy, floor);
    }
    while (!slow.empty()) {
      std::vector<std::vector<size_t>> copies_of(result.gpus_size());
      for (size_t i = 0; i < slow.size(); ++i) {
        copies_of[slow[i].first->from()].push_back(i);
        copies_of[slow[i].first->to()].push_back(i);
      }
      const bool all_are_slow = std::ssize(slow) == result.copies_size();
      const std::vector<size_t> most =
          *std::ranges::max_element(copies_of, {}, &std::vector<size_t>::size);
      std::vector<int> gpus;
      for (int gpu = 0; gpu < result.gpus_size(); ++gpu) {
        if (all_are_slow || copies_of[gpu] == most) gpus.push_back(gpu);
      }
      Observation seen{.problem = "copies to or from the other GPUs are slow"};
      std::erase_if(slow, [&](const auto& one) {
        const Result::Copy& copy = *one.first;
        if (std::ranges::none_of(
                gpus, [&](uint32_t gpu) { return gpu == copy.from() || gpu == copy.to(); }))
          return false;
        seen.evidence.push_back(absl::StrCat("GPU ", copy.from(), " -> ", copy.to(), ": ",
                                             one.second.Against(copy.bps())));
        KeepWorst(
            {{Quantity::kWorkloadShare, copy.bps() / std::max(copy.link_bps(), one.second.bps)}},
            seen.measures);
        return true;
      });
      AddDefect("slow_nvlink", host, gpus, std::move(seen), outcome);
    }
  }

  void AddFigures(v1::WorkloadResult& whole) const override {
    std::vector<double> rates;
    int up = 0;
    for (const auto& [host, result] : done_) {
      v1::WorkloadResult::Row& row = *whole.add_rows();
      row.set_subject(fabric().host(host).name);
      Figures& figures = *row.mutable_figures();
      for (const v1::GpuState& gpu : result.gpus()) {
        up += LinksUp(gpu);
        if (gpu.links_unknown().empty()) figures["links_up"] += LinksUp(gpu);
      }
      for (const Result::Copy& copy : result.copies()) {
        rates.push_back(copy.bps());
        KeepLeast(figures, "peer_gbyte_per_s", copy.bps() / 8e9);
      }
    }
    if (rates.empty()) {
      whole.set_summary("only PCIe joins the GPUs");
      if (up == 0) whole.set_status("not_applicable");
      return;
    }
    const double worst = std::ranges::min(rates);
    SetBothRates(*whole.mutable_figures(), "peer", worst);
    (*whole.mutable_figures())["links_up"] = up;
    whole.set_summary(absl::StrCat(Count(up, "link"), " are up, and GPUs copy to each other at ",
                                   FormatByteRate(Median(rates)), " (worst ", FormatByteRate(worst),
                                   ")"));
  }
};

StageEstimate EstimateNvlink(const Fabric& fabric, const Scope& /*scope*/, const v1::Stage& stage) {
  const int gpus = fabric.rail_count();
  return EstimateRounds(1, gpus + gpus * (gpus - 1) * (0.1 + 1e-6 * stage.probe().duration_us()));
}

std::string NvlinkLimitsText(const v1::Stage& stage) {
  const v1::Limits& limits = stage.limits();
  return absl::StrCat(
      "every link up, without errors; copies reach ", ExactPercent(limits.nvlink()),
      " of their links, and ", ExactPercent(limits.like_gpus()), " of like GPUs' rate",
      limits.min_peer_copy_bps() > 0 ? ", and " + FormatByteRate(limits.min_peer_copy_bps()) : "");
}

}  // namespace

const Pattern kNvlinkPattern = {.title = "the links between GPUs (NVLink or xGMI)",
                                .default_probes = {},
                                .make = MakeWorkload<Nvlink>,
                                .estimate = EstimateNvlink,
                                .limits_text = NvlinkLimitsText,
                                .why_not = WhySkipped,
                                .uses_every_port = true,
                                .sends_no_rdma = true};

}  // namespace railcheck
