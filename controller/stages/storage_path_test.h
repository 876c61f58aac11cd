#ifndef RAILCHECK_CONTROLLER_STAGES_STORAGE_PATH_TEST_H_
#define RAILCHECK_CONTROLLER_STAGES_STORAGE_PATH_TEST_H_

#include <array>
#include <deque>
#include <map>
#include <set>
#include <vector>

#include "controller/stages/host_roster.h"
#include "controller/stages/host_test_outcome.h"

namespace railcheck {

uint64_t StoragePassMicros(const v1::Stage& stage);

// One path on all hosts. They go in batches, which grow for as long as that slows none of them;
// those that look wrong go again by themselves; and then all go together.
class StoragePathTest {
 public:
  // The references outlive this.
  StoragePathTest(const WorkloadContext& context, const v1::StoragePath& path);

  Step Next();
  void Note(const v1::HostTestResults& results);

  void AddTo(HostTestOutcome& outcome) const;
  // Returns its part of the summary.
  std::string AddFigures(v1::WorkloadResult& result) const;

 private:
  using Result = v1::HostTestResult;
  using Rates = std::array<double, 3>;  // Of reads, writes and random reads.
  enum class Phase : uint8_t { kBatches, kRepeats, kTogether, kTogetherAgain, kOver };

  static Rates RatesOf(const Result::Storage& storage) {
    return {storage.read_bps(), storage.write_bps(), storage.read_iops()};
  }
  static Rates MedianOf(const std::vector<Rates>& all);

  void BeginNextPhase();
  void SizeNextBatch(const std::map<HostId, Result::Storage>& batch);
  std::vector<HostDefect> Defects() const;
  HostDefect DefectOfFailure(HostId host, const Result& result) const;

  const WorkloadContext& context_;
  const v1::StoragePath& path_;
  HostRoster roster_;
  Phase phase_ = Phase::kBatches;
  std::deque<HostId> waiting_;
  std::vector<HostId> running_;
  size_t batch_size_ = 1;
  size_t most_in_a_batch_ = SIZE_MAX;
  Rates uncrowded_{};  // The best median of a batch.
  uint64_t free_bytes_ = 0;

  std::map<HostId, Result::Storage> best_;
  std::map<HostId, Result> failed_;  // The last failure, or any with wrong bytes.
  std::set<HostId> passed_last_;
  std::set<HostId> repeated_;
  std::vector<Rates> together_;
  bool together_failed_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_STORAGE_PATH_TEST_H_
