#ifndef RAILCHECK_CONTROLLER_STAGES_HOST_ROSTER_H_
#define RAILCHECK_CONTROLLER_STAGES_HOST_ROSTER_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/stages/workload.h"
#include "railcheck/v1/host_test.pb.h"

namespace railcheck {

// Why some hosts were not tested, by reason.
using HostGaps = std::map<std::string, std::set<HostId>>;

// The hosts that take part in a host test, and why others do not.
class HostRoster {
 public:
  // Hosts with fewer GPUs have nothing to test. `context` outlives this.
  HostRoster(const WorkloadContext& context, const std::vector<HostId>& hosts, int fewest_gpus);

  const std::set<HostId>& hosts() const { return hosts_; }
  const HostGaps& gaps() const { return gaps_; }

  // These three also hold for a host that has been dropped.
  const v1::Surveyed& SurveyOf(HostId host) const { return *surveys_.at(host); }
  // Its NVIDIA GPUs, or else its AMD ones, as their parts are numbered.
  std::vector<const v1::Gpu*> GpusOf(HostId host) const;
  // The same for hosts whose figures should be alike.
  std::string ModelOf(HostId host) const;

  // With its GPUs, and the time that a step may take without progress.
  v1::HostTest BlankTest(HostId host) const;

  // Whether the result says nothing of the host. Unless its agent was lost for the first time, or
  // another host stopped it, the host is dropped.
  bool Excuses(HostId host, const v1::HostTestResult& result);
  void DropAbsent();

 private:
  void Drop(HostId host, const std::string& reason);

  const WorkloadContext& context_;
  std::set<HostId> hosts_;
  std::set<HostId> lost_once_;
  std::map<HostId, const v1::Surveyed*> surveys_;
  HostGaps gaps_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_HOST_ROSTER_H_
