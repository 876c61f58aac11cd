#ifndef RAILCHECK_CONTROLLER_EXEC_HOST_TEST_DRIVER_H_
#define RAILCHECK_CONTROLLER_EXEC_HOST_TEST_DRIVER_H_

#include <map>
#include <optional>
#include <vector>

#include "controller/exec/round_context.h"
#include "controller/model/step.h"
#include "railcheck/v1/host_test.pb.h"

namespace railcheck {

// Runs one step's host tests, and gathers a result for every host. It passes a collective's id from
// its first host to the others, and stops a group that one of its hosts has left.
class HostTestDriver {
 public:
  // `context` must outlive this.
  HostTestDriver(RoundContext& context, uint32_t id, std::vector<TestGroup> groups);

  // When to call it again, or nothing once all have their results.
  std::optional<absl::Time> Advance();
  void Take(HostId host, const v1::HostTestResult& result);
  void Lose(HostId host, v1::Outcome outcome);
  // Stops the groups whose rings may cross a job's links.
  void StopForJobs();
  void StopAll();

  const v1::HostTestResults& results() const { return results_; }
  // Those whose agents kept silent beyond their own deadline.
  const std::vector<HostId>& stragglers() const { return stragglers_; }

 private:
  struct Group {
    TestGroup orders;
    size_t sent = 0;
    absl::Time due = absl::InfiniteFuture();
    bool is_broken = false;
  };

  void Begin();
  void Send(Group& group, size_t up_to);
  bool IsOpen(HostId host) const {
    return group_of_.contains(host) && !results_.by_host().contains(host);
  }
  void End(HostId host, v1::HostTestResult result);
  void Stop(Group& group, v1::HostTestResult::Ending ending, const char* detail);

  RoundContext& context_;
  const uint32_t id_;
  bool begun_ = false;
  std::vector<Group> groups_;
  std::map<HostId, size_t> group_of_;
  v1::HostTestResults results_;
  std::vector<HostId> stragglers_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_HOST_TEST_DRIVER_H_
