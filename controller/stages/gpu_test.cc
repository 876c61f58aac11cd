#include "controller/stages/gpu_test.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "controller/checks/inventory.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr int kGpuTestTries = 2;
constexpr char kGpuCorruption[] = "gpu_corruption";

// Errors that the link could not correct count whenever they came; others only if they go on.
void KeepBetter(const v1::HostTestResult& first, v1::HostTestResult& second) {
  for (int i = 0; i < std::min(first.copies_size(), second.copies_size()); ++i) {
    v1::HostTestResult::Copy& copy = *second.mutable_copies(i);
    if (first.copies(i).from() == copy.from() && first.copies(i).to() == copy.to())
      copy.set_bps(std::max(copy.bps(), first.copies(i).bps()));
  }
  for (int i = 0; i < std::min(first.nccl().timings_size(), second.nccl().timings_size()); ++i) {
    v1::HostTestResult::Timing& timing = *second.mutable_nccl()->mutable_timings(i);
    timing.set_seconds(std::min(timing.seconds(), first.nccl().timings(i).seconds()));
  }
  for (int i = 0; i < second.gpus_size(); ++i) {
    v1::GpuState& gpu = *second.mutable_gpus(i);
    if (const uint64_t errors = first.gpus(i).uncorrected_link_errors(); errors > 0)
      gpu.set_uncorrected_link_errors(gpu.uncorrected_link_errors() + errors);
  }
}

// What follows indexes GPUs and divides by figures.
bool IsWellFormed(const v1::HostTestResult& result, uint32_t gpus) {
  const auto is_gpu = [&](uint32_t index) { return index < gpus; };
  return std::ranges::all_of(result.gpus_at_work(), is_gpu) &&
         (std::cmp_equal(result.gpus_size(), gpus) ||
          (result.gpus().empty() && result.ending() != v1::HostTestResult::ENDING_DONE)) &&
         std::ranges::all_of(result.copies(),
                             [&](const v1::HostTestResult::Copy& copy) {
                               return is_gpu(copy.from()) && is_gpu(copy.to()) &&
                                      std::isfinite(copy.bps());
                             }) &&
         std::ranges::all_of(result.nccl().timings(), [](const v1::HostTestResult::Timing& timing) {
           return timing.seconds() > 0;
         });
}

}  // namespace

GpuTest::GpuTest(const WorkloadContext& context, const std::vector<HostId>& hosts, int fewest_gpus)
    : Workload(context), roster_(this->context(), hosts, fewest_gpus), fewest_gpus_(fewest_gpus) {}

v1::HostTest::Copies GpuTest::CopiesOrder(v1::HostTest& test) const {
  v1::HostTest::Copies copies;
  copies.set_bytes(256 << 20);
  copies.set_duration_us(stage().probe().duration_us());
  test.set_patience_us(test.patience_us() + copies.duration_us());
  test.set_deadline_us(test.deadline_us() +
                       copies.duration_us() * test.gpus_size() * (test.gpus_size() + 1));
  return copies;
}

Step GpuTest::Next() {
  constexpr int kMostSteps = 4;  // An agent may be lost once.
  if (steps_ == kMostSteps) return {};
  std::set<HostId> doubted;
  for (const HostDefect& defect : JudgeHosts().defects)
    doubted.insert(HostOf(fabric(), defect.seen.parts.front()));
  const auto is_due = [&](HostId host) {
    return tries_[host] == 0 ||
           (tries_[host] < kGpuTestTries && (doubted.contains(host) || failed_.contains(host)));
  };
  if (std::ranges::any_of(roster_.hosts(), is_due)) roster_.DropAbsent();
  Step step;
  for (const HostId host : roster_.hosts()) {
    if (!is_due(host)) continue;
    v1::HostTest test = roster_.BlankTest(host);
    AddOrder(host, test);
    step.host_tests.push_back({{host, std::move(test)}});
  }
  steps_ = step.finished() ? kMostSteps : steps_ + 1;
  return step;
}

void GpuTest::NoteHostTests(const v1::HostTestResults& results) {
  for (const HostId host : std::set(roster_.hosts())) {
    const auto found = results.by_host().find(host);
    if (found == results.by_host().end()) continue;
    Result result = found->second;
    if (!IsWellFormed(result, roster_.GpusOf(host).size())) {
      result.set_ending(Result::ENDING_UNAVAILABLE);
      result.set_detail("the agent's result makes no sense; upgrade it");
    }
    if (roster_.Excuses(host, result)) continue;
    ++tries_[host];
    if (result.ending() == Result::ENDING_DONE) {
      if (done_.contains(host)) KeepBetter(done_[host], result);
      done_[host] = std::move(result);
    } else if (failed_[host].ending() != Result::ENDING_CORRUPT) {
      failed_[host] = std::move(result);
    }
  }
}

// A fault that is waived may stay for good, so it excuses the host from nothing.
bool GpuTest::HasEarlierFault(HostId host) const {
  if (context().with_waivers.contains(host)) return false;
  return std::ranges::any_of(context().earlier, [&](const Finding& finding) {
    return finding.fails && std::ranges::any_of(finding.suspects, [&](const Part& part) {
             return HostOf(fabric(), part) == host;
           });
  });
}

bool GpuTest::WasFound(const Part& part, const std::string& kind) const {
  return std::ranges::any_of(context().earlier, [&](const Finding& finding) {
    return (kind.empty() ? finding.fails : finding.kind == kind) &&
           std::ranges::count(finding.suspects, part) > 0;
  });
}

std::vector<std::string> GpuTest::FactsOf(HostId host, int gpu) const {
  const v1::GpuState& state = done_.at(host).gpus(gpu);
  std::vector<std::string> facts;
  if (!state.throttling().empty())
    facts.push_back(
        absl::StrCat("it is throttled by ", absl::StrJoin(state.throttling(), " and ")));
  if (stage().pattern() == v1::PATTERN_HOST_COPY &&
      (state.pcie_generation() < state.max_pcie_generation() ||
       state.pcie_width() < state.max_pcie_width())) {
    facts.push_back(absl::StrCat("under load its PCIe link is Gen", state.pcie_generation(), " x",
                                 state.pcie_width(), ", of Gen", state.max_pcie_generation(), " x",
                                 state.max_pcie_width()));
  }
  facts.push_back(absl::StrCat("GPU ", gpu, " is at ", roster_.GpusOf(host)[gpu]->pci_address(),
                               state.name().empty() ? "" : ", ", state.name(),
                               state.driver_version().empty() ? "" : ", with driver ",
                               state.driver_version()));
  return facts;
}

HostDefect GpuTest::DefectOfFailure(HostId host, const Result& result) const {
  for (const v1::GpuState& gpu : result.gpus()) {
    if (gpu.fabric_problem().empty()) continue;
    return {"fabric_manager",
            {{Part::Host(host)},
             "the GPUs have not registered with the fabric manager",
             kStartFabricManager,
             {gpu.fabric_problem(), TroubleText(result)}}};
  }
  std::vector<Part> parts;
  for (const uint32_t gpu : result.gpus_at_work())
    parts.push_back(Part::Gpu(host, static_cast<int>(gpu)));
  if (parts.empty()) parts = {Part::Host(host)};
  HostDefect defect{"gpu_failed",
                    {parts,
                     "a test of the GPUs failed",
                     "Look for Xid or amdgpu errors in the kernel log, reboot the host, and "
                     "replace the GPU if it fails again.",
                     {TroubleText(result)}}};
  if (result.ending() == Result::ENDING_TIMED_OUT) {
    defect.kind = "gpu_hung";
    defect.seen.problem = "a test of the GPUs hung";
  } else if (result.ending() == Result::ENDING_CORRUPT) {
    defect.kind = kGpuCorruption;
    defect.seen.problem = "wrong bytes came out of a GPU";
    defect.seen.action =
        "Keep jobs off the host, and run the maker's diagnostics on its GPUs and memory.";
  }
  return defect;
}

void GpuTest::JudgeHealth(HostId host, const Result& result, HostTestOutcome& outcome) const {
  for (int gpu = 0; gpu < result.gpus_size(); ++gpu) {
    const v1::GpuState& state = result.gpus(gpu);
    const Part part = Part::Gpu(host, gpu);
    const bool is_named =
        WasFound(part, "") || std::ranges::any_of(outcome.defects, [&](const HostDefect& defect) {
          return defect.seen.fails && std::ranges::count(defect.seen.parts, part) > 0;
        });
    if (!state.throttling().empty() && !is_named) {
      outcome.defects.push_back({"gpu_throttled",
                                 {{part},
                                  "it is throttled, although its load is light",
                                  "Check the host's fans, coolant, airflow and power supplies.",
                                  FactsOf(host, gpu)}});
    }
    std::vector<std::string> errors;
    if (state.uncorrected_memory_errors() > 0)
      errors.push_back(Count(state.uncorrected_memory_errors(), "uncorrected error") +
                       " since the driver was loaded");
    if (state.remapping_pending()) errors.emplace_back("a row waits to be remapped");
    if (state.remapping_failed()) errors.emplace_back("a row could not be remapped");
    if (errors.empty() || WasFound(part, "gpu_memory")) continue;
    errors.push_back(FactsOf(host, gpu).back());
    outcome.defects.push_back({"gpu_memory",
                               {{part},
                                "its memory has errors",
                                "Reset the GPU, so that bad rows are remapped. Replace it if "
                                "remapping fails, or errors come back.",
                                errors}});
  }
}

void GpuTest::JudgeDrivers(HostTestOutcome& outcome) const {
  Census<std::string> census;
  for (const auto& [host, result] : done_)
    census.Add(roster_.ModelOf(host), result.gpus(0).driver_version());
  for (const auto& [host, result] : done_) {
    const std::string& own = result.gpus(0).driver_version();
    const auto most = census.Of(roster_.ModelOf(host));
    if (!most || most->value == own || WasFound(Part::Host(host), "gpu_driver")) continue;
    outcome.defects.push_back({"gpu_driver",
                               {{Part::Host(host)},
                                "its GPU driver differs from like hosts'",
                                "Install the same version everywhere.",
                                {absl::StrCat("it has ", own, ", and most have ", most->value)},
                                /*fails=*/false}});
  }
}

HostTestOutcome GpuTest::JudgeHosts() const {
  HostTestOutcome outcome;
  Judge(outcome);
  for (const auto& [host, result] : done_) JudgeHealth(host, result, outcome);
  JudgeDrivers(outcome);
  for (const auto& [host, result] : failed_) {
    if (result.ending() != Result::ENDING_CORRUPT && done_.contains(host)) {
      outcome.defects.push_back(
          TransientDefect(context(), {Part::Host(host)}, TroubleText(result)));
    } else if (HasEarlierFault(host) &&
               (result.ending() != Result::ENDING_CORRUPT ||
                WasFound(DefectOfFailure(host, result).seen.parts.front(), kGpuCorruption))) {
      outcome.spoiled = true;
    } else {
      outcome.defects.push_back(DefectOfFailure(host, result));
    }
  }
  return outcome;
}

WorkloadOutcome GpuTest::Assess() const {
  HostTestOutcome outcome = JudgeHosts();
  std::erase_if(outcome.defects, [&](const HostDefect& defect) {
    const HostId host = HostOf(fabric(), defect.seen.parts.front());
    if (tries_.at(host) == kGpuTestTries || defect.kind == kGpuCorruption) return false;
    if (roster_.hosts().contains(host))
      outcome.gaps["a bad result was not tried again"].insert(host);
    return true;
  });
  for (const auto& [host, result] : done_) outcome.tested.insert(host);
  outcome.AddHostsWithoutLikes(context(), roster_, outcome.tested);
  AddMore(outcome);
  outcome.AddGaps(roster_.gaps());
  v1::WorkloadResult result;
  if (!done_.empty()) AddFigures(result);
  if (roster_.hosts().empty() && roster_.gaps().empty()) {
    result.set_status("not_applicable");
    result.set_summary(fewest_gpus_ > 1 ? "no host has two of NVIDIA's or AMD's GPUs"
                                        : "no host has NVIDIA's or AMD's GPUs");
  } else if (done_.empty() && !failed_.empty()) {
    result.set_summary("no host got through it");
  }
  if (!outcome.gaps.empty() || !outcome.defects.empty()) result.clear_status();
  return outcome.Conclude(context(), std::move(result));
}

}  // namespace railcheck
