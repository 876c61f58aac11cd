#ifndef RAILCHECK_TESTS_CAMPAIGN_MONTH_ORACLE_H_
#define RAILCHECK_TESTS_CAMPAIGN_MONTH_ORACLE_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/agent.pb.h"
#include "railcheck/v1/operator.pb.h"
#include "railcheck/v1/upkeep.pb.h"

namespace railcheck {

// Knows where the jobs and the faults really are, and judges a controller by what it sends out.
class MonthOracle {
 public:
  explicit MonthOracle(const Fabric& fabric) : fabric_(fabric) {}

  void StartJob(HostId host, bool is_listed, absl::Time now) {
    jobs_[host] = {.began = now, .during = run_, .is_listed = is_listed};
  }
  void EndJob(HostId host) { jobs_.erase(host); }
  // Each takes a port, an uplink or a leaf.
  void Break(const Part& part) { faults_.insert(part); }
  void Repair(const Part& part) { faults_.erase(part); }

  void OnOrder(HostId host, const v1::ControllerMessage& order, absl::Time now);
  void OnDrain(HostId host, absl::Time now);
  // Whether an open failure names the part, or every port of a leaf.
  bool IsReported(const Part& part, const v1::OpenFindings& open) const;
  // Each fault must have an open failure, and each open failure a fault.
  void Compare(const v1::OpenFindings& open, absl::Time now);
  void Complain(absl::Time now, const std::string& problem);

  const std::vector<std::string>& problems() const { return problems_; }
  const std::set<Part>& faults() const { return faults_; }
  // Orders that loaded an idle host while another had a job.
  int loads_beside_jobs() const { return loads_beside_jobs_; }

 private:
  using EpochAndRun = std::pair<uint64_t, uint64_t>;
  struct Job {
    absl::Time began;
    EpochAndRun during;  // The last run that had sent an order by then.
    bool is_listed = false;
    int loads = 0;
  };

  bool IsBroken(PortId port) const;

  const Fabric& fabric_;
  std::map<HostId, Job> jobs_;
  std::set<Part> faults_;
  EpochAndRun run_;
  int loads_beside_jobs_ = 0;
  std::vector<std::string> problems_;
};

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CAMPAIGN_MONTH_ORACLE_H_
