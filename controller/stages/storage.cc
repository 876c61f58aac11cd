// Each of the fabric file's `storage` paths in turn.

#include <bit>
#include <deque>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "controller/stages/pattern.h"
#include "controller/stages/storage_path_test.h"

namespace railcheck {
namespace {

class Storage final : public Workload {
 public:
  explicit Storage(const WorkloadContext& context) : Workload(context) {}

  Step Next() override {
    Step step = paths_.empty() ? Step() : paths_.back().Next();
    while (step.finished() && std::ssize(paths_) < stage().storage_size())
      step =
          paths_.emplace_back(context(), stage().storage(static_cast<int>(paths_.size()))).Next();
    return step;
  }

  void Fold(const RoundResult& /*result*/) override {}
  void NoteHostTests(const v1::HostTestResults& results) override { paths_.back().Note(results); }

  WorkloadOutcome Assess() const override {
    const std::vector<HostId>& hosts = context().scope.subject_hosts();
    HostTestOutcome outcome;
    if (std::ssize(paths_) == stage().storage_size())
      outcome.tested.insert(hosts.begin(), hosts.end());
    v1::WorkloadResult result;
    std::vector<std::string> summaries;
    for (const StoragePathTest& path : paths_) {
      path.AddTo(outcome);
      summaries.push_back(path.AddFigures(result));
    }
    result.set_summary(absl::StrJoin(summaries, "; "));
    return outcome.Conclude(context(), std::move(result));
  }

 private:
  std::deque<StoragePathTest> paths_;
};

// As for servers that keep up with every batch. Slower ones take more.
StageEstimate EstimateStorage(const Fabric& /*fabric*/, const Scope& scope,
                              const v1::Stage& stage) {
  const size_t hosts = scope.AllHosts().size();
  return EstimateRounds(
      stage.storage_size() * static_cast<int>(std::bit_width(hosts) + (hosts > 1 ? 1 : 0)),
      3e-6 * StoragePassMicros(stage));
}

std::string StorageLimitsText(const v1::Stage& stage) {
  const auto limit = [&](double bps) {
    return bps > 0 ? FormatByteRate(bps)
                   : ExactPercent(stage.limits().like_storage()) + " of like hosts' rate";
  };
  return absl::StrJoin(stage.storage(), "; ", [&](std::string* text, const v1::StoragePath& path) {
    absl::StrAppend(text, path.path(), ": right bytes, reads at ", limit(path.min_read_bps()),
                    ", writes at ", limit(path.min_write_bps()));
  });
}

const char* WhyNoStorage(const Fabric& fabric, const Scope& scope, const v1::Stage& stage) {
  return stage.storage().empty() ? "the fabric file has no `storage`"
                                 : WhySkipped(fabric, scope, stage);
}

}  // namespace

const Pattern kStoragePattern = {.title = "storage",
                                 .default_probes = {},
                                 .make = MakeWorkload<Storage>,
                                 .estimate = EstimateStorage,
                                 .limits_text = StorageLimitsText,
                                 .why_not = WhyNoStorage,
                                 .sends_no_rdma = true,
                                 .needs_no_rails = true};

}  // namespace railcheck
