#ifndef RAILCHECK_CONTROLLER_STAGES_GPU_TEST_H_
#define RAILCHECK_CONTROLLER_STAGES_GPU_TEST_H_

#include <map>
#include <string>
#include <vector>

#include "controller/stages/host_roster.h"
#include "controller/stages/host_test_outcome.h"
#include "controller/stages/workload.h"

namespace railcheck {

// A test that all hosts run on their own GPUs at once. A host that looks wrong runs it again, and
// is judged by the better of its two figures.
class GpuTest : public Workload {
 public:
  Step Next() override;
  void Fold(const RoundResult& /*result*/) override {}
  void NoteHostTests(const v1::HostTestResults& results) override;
  WorkloadOutcome Assess() const override;

 protected:
  using Result = v1::HostTestResult;

  GpuTest(const WorkloadContext& context, const std::vector<HostId>& hosts, int fewest_gpus);

  virtual void AddOrder(HostId host, v1::HostTest& test) const = 0;
  // Of the hosts that are done.
  virtual void Judge(HostTestOutcome& outcome) const = 0;
  virtual void AddFigures(v1::WorkloadResult& result) const = 0;
  // What the stage has found beyond single hosts.
  virtual void AddMore(HostTestOutcome& /*outcome*/) const {}

  // Copies that are long enough to hide the cost of starting one.
  v1::HostTest::Copies CopiesOrder(v1::HostTest& test) const;

  HostTestOutcome JudgeHosts() const;
  // Whether an earlier stage has a failing finding on the host or one of its GPUs.
  bool HasEarlierFault(HostId host) const;
  // What the GPU is, and what is known that could slow it.
  std::vector<std::string> FactsOf(HostId host, int gpu) const;

  HostRoster roster_;
  std::map<HostId, Result> done_;  // Each has a state for every GPU.

 private:
  bool WasFound(const Part& part, const std::string& kind) const;
  HostDefect DefectOfFailure(HostId host, const Result& result) const;
  void JudgeHealth(HostId host, const Result& result, HostTestOutcome& outcome) const;
  void JudgeDrivers(HostTestOutcome& outcome) const;

  const int fewest_gpus_;
  int steps_ = 0;
  std::map<HostId, int> tries_;
  std::map<HostId, Result> failed_;  // The last failure, or any with wrong bytes.
};

inline constexpr char kStartFabricManager[] =
    "Start nvidia-fabricmanager, in the driver's own version, and read its log.";

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_GPU_TEST_H_
